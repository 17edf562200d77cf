//! Pair classes, as `nvidia-smi topo -m` has them.

use serde::Serialize;

use super::or_dash;
use super::table::columns;
use crate::base::{IdSet, Text, rounded};
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;

const LEGEND: &str = "\nNV# that many NVLinks; PIX one switch; PXB several switches; PHB one host bridge; NODE host bridges in one\n\
    NUMA node; SYS across nodes; ? not in the evidence.\n";

#[derive(Serialize)]
pub struct Device {
    pub label: String,
    pub address: Option<Address>,
    pub name: Option<Text>,
    pub cpus: Option<IdSet>,
    pub numa_node: Option<u32>,
}

#[derive(Serialize)]
pub struct Matrix {
    pub devices: Vec<Device>,
    pub classes: Vec<Vec<Option<String>>>,
    /// What each pair can expect in one direction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gb_s: Option<Vec<Vec<Option<f64>>>>,
}

fn expected_gb_s(machine: &Machine, a: &Endpoint, b: &Endpoint) -> Option<f64> {
    let line_rate = machine.way_between(a, b).line_rate_gb_s()?;
    Some(rounded(crate::thresholds::USUAL_SHARE * line_rate, 1))
}

impl Matrix {
    pub fn new(machine: &Machine, with_bandwidth: bool) -> Self {
        let all = &machine.endpoints;
        let device = |endpoint: &Endpoint| {
            let local = || machine.function(endpoint.address)?.local_cpus.as_ref();
            let cpus = endpoint
                .node
                .and_then(|node| machine.numa.cpus(node))
                .or(endpoint.record.cpu_affinity.as_ref())
                .or_else(local);
            let (label, name) = (
                format!("{}{}", endpoint.role.noun(), endpoint.index),
                endpoint.port_name.clone().or(endpoint.name.clone()),
            );
            Device {
                label,
                address: endpoint.address,
                name,
                cpus: cpus.cloned(),
                numa_node: endpoint.node,
            }
        };
        Self {
            devices: all.iter().map(device).collect(),
            classes: all
                .iter()
                .map(|a| {
                    all.iter()
                        .map(|b| machine.pair_class(a, b).map(|class| class.to_string()))
                        .collect()
                })
                .collect(),
            gb_s: with_bandwidth.then(|| {
                all.iter()
                    .map(|a| all.iter().map(|b| expected_gb_s(machine, a, b)).collect())
                    .collect()
            }),
        }
    }

    pub fn text(&self) -> String {
        if self.devices.is_empty() {
            return "No GPU or fast NIC was found.\n".into();
        }
        let head = |more: &[&str]| {
            [""].into_iter()
                .chain(self.devices.iter().map(|device| &*device.label))
                .chain(more.iter().copied())
                .map(String::from)
                .collect()
        };
        let mut rows = vec![head(&["CPU Affinity", "NUMA", "Address", "Name"])];
        for (device, classes) in self.devices.iter().zip(&self.classes) {
            let facts = [
                or_dash(device.cpus.as_ref()),
                or_dash(device.numa_node),
                or_dash(device.address),
                or_dash(device.name.as_ref()),
            ];
            rows.push(
                [device.label.clone()]
                    .into_iter()
                    .chain(
                        classes
                            .iter()
                            .map(|class| class.clone().unwrap_or("?".into())),
                    )
                    .chain(facts)
                    .collect(),
            );
        }
        let mut text = columns(&rows, &[]) + LEGEND;
        if let Some(rates) = &self.gb_s {
            let row = |(device, rates): (&Device, &Vec<Option<f64>>)| {
                [device.label.clone()]
                    .into_iter()
                    .chain(
                        rates
                            .iter()
                            .map(|rate| or_dash(rate.map(|rate| format!("{rate:.0}")))),
                    )
                    .collect()
            };
            let rows: Vec<Vec<String>> = [head(&[])]
                .into_iter()
                .chain(self.devices.iter().zip(rates).map(row))
                .collect();
            text += "\nGB/s to expect each way: 85% of the slowest link. Root complexes and the link between sockets may give less.\n";
            text += &columns(&rows, &(1..rows.len()).collect::<Vec<_>>());
        }
        text
    }
}
