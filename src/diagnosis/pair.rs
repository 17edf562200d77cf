//! Copies from one GPU to another, as the JSON and the matrix have them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::assessment::{PairAssessment, PairCause};
use crate::base::rounded;
use crate::checks::Context;
use crate::evidence::PeerAccess;
use crate::machine::Transport;

/// One direction between two GPUs, by their numbers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PairSummary {
    pub from: u32,
    pub to: u32,
    /// Null between GPUs whose NVLinks are not in the evidence.
    pub transport: Option<Transport>,
    /// Null where there is no peer access.
    pub gb_s: Option<f64>,
    /// What healthy machines usually reach over this path.
    pub expected_gb_s: Option<f64>,
    /// Whether it is far below its path, like pairs, or a copy staged through the host.
    pub slow: bool,
    pub cause: PairCause,
}

impl PairSummary {
    fn measured(pair: &PairAssessment) -> Self {
        Self {
            from: pair.from.index,
            to: pair.to.index,
            transport: pair.measurement.transport,
            gb_s: Some(rounded(pair.gb_s(), 2)),
            expected_gb_s: pair.expected_gb_s().map(|gb_s| rounded(gb_s, 1)),
            slow: pair.shortfall.is_some(),
            cause: pair.cause,
        }
    }
}

/// Empty unless some pair was measured.
pub(super) fn summarise(context: Context) -> Vec<PairSummary> {
    let machine = context.machine;
    let mut pairs: Vec<PairSummary> = context.pairs.iter().map(PairSummary::measured).collect();
    if pairs.is_empty() {
        return pairs;
    }
    for (direction, stated) in &machine.peer_access {
        if stated.access != PeerAccess::Granted {
            pairs.push(PairSummary {
                from: machine.endpoints[direction.from].index,
                to: machine.endpoints[direction.to].index,
                transport: None,
                gb_s: None,
                expected_gb_s: None,
                slow: false,
                cause: PairCause::NoPeerAccess,
            });
        }
    }
    // The sort is stable, so a figure outlasts a denial from another run.
    pairs.sort_by_key(|pair| (pair.from, pair.to));
    pairs.dedup_by_key(|pair| (pair.from, pair.to));
    pairs
}
