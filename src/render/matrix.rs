//! Pair classes, as `nvidia-smi topo -m` has them, and the rate that each pair can expect.

use serde::Serialize;

use super::phrases::{DASH, or_dash};
use super::table::{columns, row};
use crate::base::{IdSet, Text, rounded, words};
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;
use crate::thresholds::{ACROSS_SOCKETS_USUAL_SHARE, USUAL_SHARE};

const CLASS_LEGEND: &str = "NV# that many NVLinks; PIX one switch; PXB several switches; \
    PHB one host bridge; NODE host bridges in one\n\
    NUMA node; SYS across nodes; ? not in the evidence.\n";

/// A row for each device, with a cell for each device. `None` is not known.
type Grid<T> = Vec<Vec<Option<T>>>;

#[derive(Serialize)]
pub(crate) struct Matrix {
    devices: Vec<Device>,
    classes: Grid<String>,
    /// What each pair can expect in one direction.
    #[serde(skip_serializing_if = "Option::is_none")]
    gb_s: Option<Grid<f64>>,
}

#[derive(Serialize)]
struct Device {
    label: String,
    address: Option<Address>,
    name: Option<Text>,
    cpus: Option<IdSet>,
    numa_node: Option<u32>,
}

impl Matrix {
    pub(crate) fn new(machine: &Machine) -> Self {
        let endpoints = machine.endpoints.iter();
        Self {
            devices: endpoints
                .map(|endpoint| Device::new(machine, endpoint))
                .collect(),
            classes: grid(machine, class_name),
            gb_s: None,
        }
    }

    pub(crate) fn with_bandwidth(machine: &Machine) -> Self {
        Self {
            gb_s: Some(grid(machine, expected_gb_s)),
            ..Self::new(machine)
        }
    }

    pub(crate) fn text(&self) -> String {
        if self.devices.is_empty() {
            return "No GPU or fast NIC was found.\n".into();
        }
        let mut text = format!("{}\n{CLASS_LEGEND}", self.class_table());
        if let Some(rates) = &self.gb_s {
            text += &format!(
                "\nGB/s to expect each way: {} of the slowest link, and {} across sockets. \
                Root complexes may give less.\n",
                words::percent(USUAL_SHARE, 1.0),
                words::percent(ACROSS_SOCKETS_USUAL_SHARE, 1.0)
            );
            text += &self.rate_table(rates);
            text += &format!(
                "\nA pair is \"{DASH}\" if the evidence lacks its links, \
                or does not say whether NVLinks join it.\n"
            );
        }
        text
    }

    fn class_table(&self) -> String {
        let mut head = self.head();
        head.extend(row(["CPU Affinity", "NUMA", "Address", "Name"]));
        let mut rows = vec![head];
        for (device, classes) in self.devices.iter().zip(&self.classes) {
            let mut cells = vec![device.label.clone()];
            for class in classes {
                cells.push(class.as_deref().unwrap_or("?").to_owned());
            }
            cells.extend([
                or_dash(device.cpus.as_ref()),
                or_dash(device.numa_node),
                or_dash(device.address),
                or_dash(device.name.as_ref()),
            ]);
            rows.push(cells);
        }
        columns(&rows, &[])
    }

    fn rate_table(&self, rates: &Grid<f64>) -> String {
        let mut rows = vec![self.head()];
        for (device, rates) in self.devices.iter().zip(rates) {
            let mut cells = vec![device.label.clone()];
            for gb_s in rates {
                cells.push(or_dash(gb_s.map(|gb_s| format!("{gb_s:.0}"))));
            }
            rows.push(cells);
        }
        let rate_columns: Vec<usize> = (1..=self.devices.len()).collect();
        columns(&rows, &rate_columns)
    }

    /// An empty corner, then each device.
    fn head(&self) -> Vec<String> {
        let mut head = vec![String::new()];
        head.extend(self.devices.iter().map(|device| device.label.clone()));
        head
    }
}

impl Device {
    fn new(machine: &Machine, endpoint: &Endpoint) -> Self {
        Self {
            label: format!("{}{}", endpoint.role.noun(), endpoint.index),
            address: endpoint.address,
            name: endpoint.port_name.clone().or(endpoint.name.clone()),
            cpus: near_cpus(machine, endpoint).cloned(),
            numa_node: endpoint.node,
        }
    }
}

/// Those of its node, else those that its driver names, else those that the kernel names.
fn near_cpus<'a>(machine: &'a Machine, endpoint: &'a Endpoint) -> Option<&'a IdSet> {
    let of_node = endpoint.node.and_then(|node| machine.numa.cpus(node));
    of_node
        .or(endpoint.record.cpu_affinity.as_ref())
        .or_else(|| machine.function(endpoint.address)?.local_cpus.as_ref())
}

fn grid<T>(machine: &Machine, cell: fn(&Machine, &Endpoint, &Endpoint) -> Option<T>) -> Grid<T> {
    let mut rows = Vec::new();
    for from in &machine.endpoints {
        let others = machine.endpoints.iter();
        rows.push(others.map(|to| cell(machine, from, to)).collect());
    }
    rows
}

fn class_name(machine: &Machine, from: &Endpoint, to: &Endpoint) -> Option<String> {
    Some(machine.pair_class(from, to)?.to_string())
}

fn expected_gb_s(machine: &Machine, from: &Endpoint, to: &Endpoint) -> Option<f64> {
    let way = machine.way_between(from, to);
    let share = if way.crosses_sockets {
        ACROSS_SOCKETS_USUAL_SHARE
    } else {
        USUAL_SHARE
    };
    Some(rounded(share * way.line_rate_gb_s()?, 1))
}
