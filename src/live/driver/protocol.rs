//! What gputopo and its worker say to each other: one JSON line each, with an ID that ties a reply to its request.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{IdSet, Text};
use crate::evidence::{Activity, CopyKind, DriverState, GpuRecord, Memory};
use crate::pci::{Address, Link};

/// Where a host buffer should be. With no node, wherever the kernel puts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Home {
    pub node: Option<u32>,
    pub cpus: Option<IdSet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Length {
    Samples(usize),
    /// Looks for the least disturbed run of copies, until one reaches `enough_gb_s`, all agree, or time is up.
    BestRun {
        enough_gb_s: Option<f64>,
        trusts_steadiness: bool,
    },
    /// Replies `Running` once copies flow, and goes on until `Release`.
    UntilReleased,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Copy {
    pub kind: CopyKind,
    pub memory: Memory,
    pub bytes: usize,
    /// The second host buffer instead of the first.
    pub away: bool,
    pub peer: Option<Address>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    StartNvml,
    ListGpus,
    /// `watch_traffic` takes 40 ms, and waits for a passing load to end.
    Describe {
        gpu: Address,
        watch_traffic: bool,
    },
    Peers {
        gpu: Address,
        among: Vec<Address>,
    },
    Sample {
        gpu: Address,
        watch_traffic: bool,
    },
    /// In CUDA's order.
    ListCudaGpus,
    /// Creates a context and buffers for copies of up to `bytes`.
    Open {
        gpu: Address,
        bytes: usize,
        homes: Vec<Home>,
    },
    /// Moves the second host buffer.
    Rehome {
        gpu: Address,
        home: Home,
    },
    Copy {
        gpu: Address,
        copy: Copy,
        length: Length,
    },
    /// Ends the copy with the same ID, which reports on its last `window`.
    Release {
        window: Duration,
    },
    CheckBytes {
        gpu: Address,
        peer: Option<Address>,
    },
}

/// A link and the load on it, from one moment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub activity: Activity,
    pub link: Option<Link>,
    pub replays: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rates {
    pub bytes: usize,
    pub samples: usize,
    pub min_gb_s: f64,
    pub median_gb_s: f64,
    pub max_gb_s: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Driver(DriverState),
    Addresses(Vec<Address>),
    Gpu(Box<GpuRecord>),
    Sample(Sample),
    /// For each home, why its pages are not known to be on its node.
    Housed(Vec<Option<Text>>),
    Running,
    Copied(Rates),
    Checked {
        bytes: u64,
        wrong_bytes: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// Circumstances forbid it, and the GPU is not to blame. `owed` if it should have been possible.
    Refused {
        why: Text,
        how: Text,
        owed: bool,
    },
    Failed(Text),
    Hung(Duration),
    /// The worker died, perhaps of another GPU.
    Died,
}

impl Fault {
    pub fn refused(why: impl Into<Text>, how: &str, owed: bool) -> Self {
        Self::Refused {
            why: why.into(),
            how: how.into(),
            owed,
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused { why, .. } | Self::Failed(why) => why.fmt(f),
            Self::Hung(deadline) => write!(
                f,
                "no answer from the driver in {} s",
                deadline.as_secs_f32()
            ),
            Self::Died => f.write_str("the driver crashed the process"),
        }
    }
}

impl std::error::Error for Fault {}
