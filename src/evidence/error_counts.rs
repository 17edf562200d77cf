//! A GPU's own counters of errors on its PCIe link. A guest can read them too, where it has no AER.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::origin::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    #[serde(
        untagged,
        serialize_with = "write_lane",
        deserialize_with = "read_lane"
    )]
    Lane(u8),
}

/// As `lane_5`, so that every counter's name is a string.
fn write_lane<S: Serializer>(lane: &u8, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("lane_{lane}"))
}

fn read_lane<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    let name = String::deserialize(deserializer)?;
    let lane = name
        .strip_prefix("lane_")
        .and_then(|lane| lane.parse().ok());
    lane.ok_or_else(|| de::Error::custom("no such counter"))
}

impl ErrorCounter {
    /// Whether it grows on healthy links too, as they save power or software probes them.
    pub(crate) fn is_routine(self) -> bool {
        matches!(self, Self::Recoveries | Self::UnsupportedRequests)
    }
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
