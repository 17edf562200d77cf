//! A GPU's own counters of errors on its PCIe link. A guest can read them too, where it has no AER.

use std::collections::BTreeMap;
use std::fmt;

use super::origin::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ErrorCounter {
    Replays,
    ReplayRollovers,
    /// The link also retrains whenever the GPU changes its speed to save power.
    Recoveries,
    Correctable,
    NaksReceived,
    NaksSent,
    ReceiverErrors,
    BadTlps,
    BadDllps,
    BadChecksums,
    NonFatal,
    Fatal,
    UnsupportedRequests,
    Lane(u8),
}

impl fmt::Display for ErrorCounter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Replays => "replays",
            Self::ReplayRollovers => "replay rollovers",
            Self::Recoveries => "recoveries",
            Self::Correctable => "correctable errors",
            Self::NaksReceived => "NAKs received",
            Self::NaksSent => "NAKs sent",
            Self::ReceiverErrors => "receiver errors",
            Self::BadTlps => "bad TLPs",
            Self::BadDllps => "bad DLLPs",
            Self::BadChecksums => "LCRC errors",
            Self::NonFatal => "non-fatal errors",
            Self::Fatal => "fatal errors",
            Self::UnsupportedRequests => "unsupported requests",
            Self::Lane(lane) => return write!(f, "errors on lane {lane}"),
        })
    }
}

/// One reading. Totals since reset are no fault, since healthy links collect some while they train.
#[derive(Clone, Debug)]
pub(crate) struct ErrorCounts {
    /// Of the counters that the GPU has and the tool shows.
    pub totals: BTreeMap<ErrorCounter, u64>,
    pub origin: Origin,
}

impl ErrorCounts {
    pub(crate) fn new(origin: Origin) -> Self {
        Self {
            totals: BTreeMap::new(),
            origin,
        }
    }

    /// Zero unless both readings have the counter.
    pub(crate) fn growth_since(&self, earlier: &Self, counter: ErrorCounter) -> u64 {
        match (earlier.totals.get(&counter), self.totals.get(&counter)) {
            (Some(&before), Some(&after)) => after.saturating_sub(before),
            _ => 0,
        }
    }
}
