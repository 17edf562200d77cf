//! A NIC's port, as the JSON has it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::Text;
use crate::evidence::{LinkLayer, PortCounters};
use crate::machine::Endpoint;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PortSummary {
    /// The RDMA device or, if there is none, the network interface.
    pub name: Text,
    pub number: u8,
    /// Whether it can carry traffic.
    pub up: Option<bool>,
    /// Null while it is down.
    pub gbit_s: Option<f64>,
    pub link_layer: Option<LinkLayer>,
    pub counters: PortCounters,
}

impl PortSummary {
    pub(crate) fn all_of(endpoint: &Endpoint) -> Vec<Self> {
        let ports = endpoint.nic.ports.iter();
        ports
            .map(|port| Self {
                name: port.name.clone(),
                number: port.number,
                up: port.up,
                gbit_s: port.working_gbit_s(),
                link_layer: port.link_layer,
                counters: port.counters.clone(),
            })
            .collect()
    }

    /// "400 Gb/s", "up" or "down". `None` if nothing is known.
    pub(crate) fn state(&self) -> Option<String> {
        match (self.gbit_s, self.up) {
            (Some(gbit_s), _) => Some(format!("{gbit_s} Gb/s")),
            (None, Some(true)) => Some("up".into()),
            (None, Some(false)) => Some("down".into()),
            (None, None) => None,
        }
    }
}
