//! How each GPU stands in each of the things that a pass can cover.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::machine::{Endpoint, EndpointId, Role};

/// Something that a pass can cover.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Topic {
    /// The width of a GPU's PCIe links.
    Links,
    /// A GPU's pinned copies with the host.
    Copies,
    /// A GPU's NVLinks.
    Nvlink,
    /// An AMD GPU's xGMI links.
    Xgmi,
    /// A GPU's copies with other GPUs.
    PeerCopies,
    /// The state of a NIC's RDMA ports.
    NicPorts,
}

impl Topic {
    pub(crate) const ALL: [Self; 6] = [
        Self::Links,
        Self::Copies,
        Self::Nvlink,
        Self::Xgmi,
        Self::PeerCopies,
        Self::NicPorts,
    ];

    /// The devices that it is about.
    pub(crate) fn role(self) -> Role {
        match self {
            Self::NicPorts => Role::Nic,
            _ => Role::Gpu,
        }
    }

    /// As the last line of a diagnosis has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Links => "links",
            Self::Copies => "copies",
            Self::Nvlink => "NVLink",
            Self::Xgmi => "xGMI",
            Self::NicPorts => "NIC ports",
            Self::PeerCopies => "peer copies",
        }
    }
}

/// Of several answers for one GPU, the later variant stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Unknown,
    Verified,
    Failed,
}

#[derive(Default)]
pub(crate) struct Standings(BTreeMap<(Topic, EndpointId), Standing>);

impl Standings {
    pub(super) fn record(&mut self, topic: Topic, device: &Endpoint, standing: Standing) {
        let known = self.0.entry((topic, device.id)).or_insert(standing);
        *known = standing.max(*known);
    }

    /// `None` if the topic does not apply to the GPU.
    pub(crate) fn of(&self, topic: Topic, gpu: &Endpoint) -> Option<Standing> {
        self.0.get(&(topic, gpu.id)).copied()
    }

    /// Whether it is verified or has failed.
    pub(crate) fn is_judged(&self, topic: Topic, gpu: &Endpoint) -> bool {
        matches!(
            self.of(topic, gpu),
            Some(Standing::Verified | Standing::Failed)
        )
    }

    pub(crate) fn is_verified(&self, topic: Topic, gpu: &Endpoint) -> bool {
        self.of(topic, gpu) == Some(Standing::Verified)
    }
}
