//! Hops, settings and versions: all that `diff` and `fleet` compare.

use std::collections::BTreeMap;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::assessment::Assessment;
use crate::base::{Text, rounded};
use crate::evidence::{Company, CopyKind, Trouble};
use crate::machine::{Endpoint, Hop, HopKind, Machine, Role};
use crate::pci::{Address, Link};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    pub host: Option<Text>,
    /// When gputopo looked at it, in UTC.
    pub time: Option<Text>,
    pub product: Option<Text>,
    pub guest: bool,
    /// Whether the evidence lists every PCI function, so that a device that it lacks is not there.
    pub complete: bool,
    /// As `domain:bus`, in order.
    pub root_buses: Vec<Text>,
    /// Versions and settings, by name.
    pub settings: BTreeMap<Text, Text>,
    pub devices: Vec<Device>,
    pub links: Vec<LinkSummary>,
}

/// A GPU or a fast NIC.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// The root bus and the device numbers below it, which stay the same when bus numbers shift.
    pub place: Text,
    pub role: Role,
    pub index: u32,
    pub address: Option<Address>,
    pub model: Option<Text>,
    /// Vendor and device ID.
    pub ids: Option<Text>,
    /// The serial number or, failing that, the UUID.
    pub serial: Option<Text>,
    pub numa_node: Option<u32>,
    pub replays: Option<u64>,
    pub settings: BTreeMap<Text, Text>,
    /// The best undisturbed figures from near memory, in GB/s.
    pub rates: BTreeMap<CopyKind, f64>,
    /// Its links, as places in `links`, its own first.
    pub path: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LinkSummary {
    pub place: Text,
    pub port: Option<Address>,
    pub device: Address,
    pub kind: HopKind,
    pub slot: Option<Text>,
    pub port_supports: Option<Link>,
    pub device_supports: Option<Link>,
    /// As it was read.
    pub state: Option<Link>,
    /// As it runs under load. Where `idle`, the speed is what its ends support.
    pub working: Option<Link>,
    pub idle: bool,
    pub acs_redirect: Option<bool>,
    /// On both ends, since boot.
    pub aer_errors: Option<u64>,
}

/// The place of the lower end of the hop that is `depth` hops above an endpoint's own.
fn place(machine: &Machine, endpoint: &Endpoint, depth: usize) -> String {
    let ends: Vec<Address> = endpoint.path[depth..]
        .iter()
        .rev()
        .flat_map(|&hop| machine.hops[hop].ends())
        .collect();
    let mut place = format!(
        "{}{}",
        if endpoint.root.is_some() { "" } else { "?" },
        ends[0].on_bus()
    );
    for end in ends {
        _ = write!(place, "/{:02x}.{}", end.device, end.function);
    }
    place
}

fn settings<'a>(
    pairs: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> BTreeMap<Text, Text> {
    pairs
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?.into())))
        .collect()
}

fn text(value: &Option<Text>) -> Option<String> {
    value.as_ref().map(Text::to_string)
}

impl LinkSummary {
    pub fn new(machine: &Machine, hop: &Hop) -> Self {
        let endpoint = &machine.endpoints[hop.serves[0]];
        let depth = endpoint
            .path
            .iter()
            .position(|&id| id == hop.id)
            .unwrap_or(0);
        Self {
            place: place(machine, endpoint, depth).into(),
            port: hop.port,
            device: hop.device,
            kind: hop.kind,
            slot: hop.slot.clone(),
            port_supports: hop.port_supports,
            device_supports: hop.device_supports,
            state: hop.state(),
            working: hop.working(),
            idle: hop.may_be_idling(),
            acs_redirect: machine
                .function(hop.port)
                .and_then(|port| port.registers.acs_redirect),
            aer_errors: hop
                .ends()
                .filter_map(|end| machine.function(end)?.aer_total)
                .reduce(u64::saturating_add),
        }
    }
}

impl Device {
    fn new(machine: &Machine, endpoint: &Endpoint) -> Self {
        let (function, record) = (machine.function(endpoint.address), &endpoint.record);
        let place = match endpoint.address {
            Some(address) => format!("{}#{}", place(machine, endpoint, 0), address.function),
            None => endpoint.label(),
        };
        let ports = function
            .map(|function| &function.ports)
            .filter(|ports| ports.iter().any(|port| port.up.is_some()));
        let up_rate = ports.map(|ports| {
            ports
                .iter()
                .filter(|port| port.up == Some(true))
                .filter_map(|port| port.gbit_s)
                .fold(0.0, f64::max)
        });
        let nvlinks = record
            .nvlinks
            .as_ref()
            .filter(|_| record.answering)
            .map(|links| links.active.len().to_string());
        let state = matches!(record.trouble, Some(Trouble::Lost(_)))
            .then_some(Self::LOST)
            .or(record.answering.then_some("answering"));
        Self {
            place: place.into(),
            role: endpoint.role,
            index: endpoint.index,
            address: endpoint.address,
            model: endpoint.name.clone(),
            ids: function
                .and_then(|function| function.identity.id())
                .map(|ids| ids.to_string().into()),
            serial: record.serial.clone().or(record.uuid.clone()),
            numa_node: endpoint.node,
            replays: record.replays,
            settings: settings([
                ("VBIOS", text(&record.vbios)),
                (Self::STATE, state.map(String::from)),
                (
                    Self::IOMMU,
                    function.and_then(|function| text(&function.iommu)),
                ),
                (
                    Self::PAYLOAD,
                    function
                        .and_then(|function| function.registers.payload)
                        .map(|bytes| bytes.to_string()),
                ),
                (Self::NVLINKS, nvlinks),
                (Self::PORT_RATE, up_rate.map(|rate| rate.to_string())),
            ]),
            rates: BTreeMap::new(),
            path: endpoint.path.clone(),
        }
    }

    pub const STATE: &str = "state";
    pub const LOST: &str = "lost";
    pub const IOMMU: &str = "IOMMU mode";
    pub const PAYLOAD: &str = "MaxPayload";
    pub const NVLINKS: &str = "active NVLinks";
    pub const PORT_RATE: &str = "port rate in Gb/s";
}

impl Inventory {
    pub const DRIVER: &str = "driver";
    pub const DIMMS: &str = "DIMMs";

    pub fn new(machine: &Machine, assessments: &[Assessment]) -> Self {
        let host = &machine.evidence.host;
        let mut devices: Vec<Device> = machine
            .endpoints
            .iter()
            .map(|endpoint| Device::new(machine, endpoint))
            .collect();
        let on_device = machine
            .evidence
            .probes
            .measurements
            .iter()
            .filter(|figure| figure.kind == CopyKind::D2d);
        let figures = assessments
            .iter()
            .flat_map(|at| at.near.iter())
            .chain(on_device);
        for figure in figures
            .filter(|at| at.contended.is_none() && at.company == Company::Alone && at.is_large())
        {
            if let Some(gpu) = machine.gpu(figure.gpu) {
                let best = devices[gpu.id].rates.entry(figure.kind).or_default();
                *best = best.max(rounded(figure.gb_s, 2));
            }
        }
        let memory: Option<u64> = host
            .nodes
            .values()
            .map(|node| node.memory_bytes)
            .reduce(|a, b| a?.checked_add(b?))
            .flatten();
        let dimms = host
            .firmware
            .dimms
            .iter()
            .filter(|dimm| dimm.bytes > 0)
            .count();
        let parameters = host
            .parameters
            .as_deref()
            .map(|given| if given.is_empty() { "none" } else { given }.to_owned());
        Self {
            host: host.name.clone(),
            time: host.time.clone(),
            product: host.product.clone().or(host.board.clone()),
            guest: machine.is_guest,
            complete: machine.evidence.complete,
            root_buses: machine
                .root_buses
                .iter()
                .map(|&bus| bus.to_string().into())
                .collect(),
            settings: settings([
                (Self::DRIVER, text(&host.driver)),
                ("kernel", text(&host.kernel)),
                ("BIOS", text(&host.bios)),
                ("CPU", text(&host.cpu)),
                ("PCI and IOMMU kernel parameters", parameters),
                (
                    "NUMA nodes",
                    memory.map(|_| machine.numa.host_nodes.len().to_string()),
                ),
                (Self::DIMMS, (dimms > 0).then(|| dimms.to_string())),
            ]),
            devices,
            links: machine
                .hops
                .iter()
                .map(|hop| LinkSummary::new(machine, hop))
                .collect(),
        }
    }
}
