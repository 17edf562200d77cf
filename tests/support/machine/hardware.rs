//! Adds ports, switches, GPUs and NICs.
//!
//! Buses are numbered in the order of the calls, so build depth first.

use super::{Function, GEN4, Id, Kind, Machine, Model, class};
use crate::support::description::{Gpu, Link};

const INTEL_SYSTEM_AGENT: (u16, u16) = (0x8086, 0x09a2);
const INTEL_ROOT_PORT: (u16, u16) = (0x8086, 0x347a);
const BROADCOM_SWITCH: (u16, u16) = (0x1000, 0xc010);
const CONNECTX_6: (u16, u16) = (0x15b3, 0x101b);

const NO_LINK: Link = (0, 0);
const BUSES_IN_A_DOMAIN: u32 = 256;
/// A `devfn` is a device number times this, plus a function number.
const FUNCTIONS_OF_A_DEVICE: u8 = 8;

#[derive(Clone, Debug)]
pub(super) struct RootComplex {
    domain: u32,
    root_bus: u8,
    last_bus: u8,
}

impl RootComplex {
    fn new(domain: u32, root_bus: u8) -> Self {
        Self {
            domain,
            root_bus,
            last_bus: root_bus,
        }
    }

    fn new_bus(&mut self) -> u8 {
        self.last_bus += 1;
        self.last_bus
    }
}

impl Machine {
    /// The nodes' first root complexes share the buses of domain 0 evenly.
    pub(super) fn add_first_root_complex(&mut self, node: u32, nodes: u32) {
        let root_bus = node * BUSES_IN_A_DOMAIN / nodes;
        self.roots.push(RootComplex::new(0, root_bus as u8));
        self.onboard(node, 0, class::HOST_BRIDGE);
    }

    /// Whatever is added to the node from now on is in a new root complex, in a domain of its own.
    pub fn new_root_complex(&mut self, node: u32) {
        let last_domain = self.roots.iter().map(|root| root.domain).max().unwrap();
        self.roots[node as usize] = RootComplex::new(last_domain + 1, 0);
    }

    /// A part of the processor, at this device and function number of the root bus.
    pub fn onboard(&mut self, node: u32, devfn: u8, class: u16) -> Id {
        let part = Function::new(Kind::Integrated, class, INTEL_SYSTEM_AGENT, NO_LINK);
        self.insert(node, self.root_bus(node), devfn, part)
    }

    /// Each has a slot, and the slots are numbered from 1.
    pub fn root_port(&mut self, node: u32, supports: Link) -> Id {
        let mut port = Function::new(Kind::Root, class::PCI_BRIDGE, INTEL_ROOT_PORT, supports);
        port.slot = Some(self.count(Kind::Root, "") as u16 + 1);
        let bus = self.root_bus(node);
        // Device 0 is the host bridge.
        let device = 1 + self.count(Kind::Root, &self.bus_name(node, bus)) as u8;
        self.insert(node, bus, device * FUNCTIONS_OF_A_DEVICE, port)
    }

    /// Returns the switch's upstream port.
    pub fn switch(&mut self, port: Id, supports: Link) -> Id {
        let switch = Function::new(Kind::Upstream, class::PCI_BRIDGE, BROADCOM_SWITCH, supports);
        self.plug_in(port, switch)
    }

    pub fn switch_port(&mut self, switch: Id, supports: Link) -> Id {
        let ids = self.functions[switch].ids;
        let port = Function::new(Kind::Downstream, class::PCI_BRIDGE, ids, supports);
        self.insert_below(switch, port)
    }

    /// The driver plays it too, at the rates of a healthy machine.
    pub fn gpu(&mut self, port: Id, model: Model) -> Id {
        let mut card = Function::new(Kind::Endpoint, class::GPU_3D, model.ids, model.link);
        card.driver = "nvidia";
        let id = self.plug_in(port, card);
        self.gpus.push(id);

        let number = self.gpus.len();
        let (_, device_id) = model.ids;
        self.driver.gpus.push(Gpu {
            address: self.address(id),
            name: format!("NVIDIA {}", model.name),
            device_id,
            uuid: format!("GPU-{number:08x}-0000-0000-0000-000000000000"),
            serial: format!("165{number:010}"),
            node: self.functions[id].node as u32,
            // Small, so that tests copy little.
            memory_bytes: 2 << 30,
            supports: model.link,
            ..Gpu::default()
        });
        self.derive_rates();
        id
    }

    /// A ConnectX-6 whose port is up at 200 Gb/s.
    pub fn nic(&mut self, port: Id) -> Id {
        let mut card = Function::new(Kind::Endpoint, class::INFINIBAND, CONNECTX_6, GEN4);
        card.driver = "mlx5_core";
        let folder = format!("infiniband/mlx5_{}/ports/1", self.nics.len());
        for (file, text) in [("rate", "200 Gb/sec (4X HDR)"), ("state", "4: ACTIVE")] {
            card.files.insert(format!("{folder}/{file}"), text.into());
        }
        let id = self.plug_in(port, card);
        self.nics.push(id);
        id
    }

    /// Adds a card to a port, and trains their link to the best that both support.
    fn plug_in(&mut self, port: Id, card: Function) -> Id {
        let (port_generation, port_width) = self.functions[port].supports;
        let (generation, width) = card.supports;
        let id = self.insert_below(port, card);
        self.set_link(id, (generation.min(port_generation), width.min(port_width)));
        id
    }

    fn insert_below(&mut self, bridge: Id, mut function: Function) -> Id {
        function.parent = Some(bridge);
        let node = self.functions[bridge].node as u32;
        let bus = self.functions[bridge].secondary_bus;
        let device = self.count(function.kind, &self.bus_name(node, bus)) as u8;
        self.insert(node, bus, device * FUNCTIONS_OF_A_DEVICE, function)
    }

    fn insert(&mut self, node: u32, bus: u8, devfn: u8, mut function: Function) -> Id {
        function.node = node as i32;
        function.address = format!(
            "{}:{:02x}.{}",
            self.bus_name(node, bus),
            devfn / FUNCTIONS_OF_A_DEVICE,
            devfn % FUNCTIONS_OF_A_DEVICE
        );
        if function.is_bridge() {
            function.secondary_bus = self.roots[node as usize].new_bus();
        }
        self.functions.push(function);
        self.functions.len() - 1
    }

    fn root_bus(&self, node: u32) -> u8 {
        self.roots[node as usize].root_bus
    }

    /// "0000:3b".
    fn bus_name(&self, node: u32, bus: u8) -> String {
        format!("{:04x}:{bus:02x}", self.roots[node as usize].domain)
    }

    fn count(&self, kind: Kind, address_prefix: &str) -> usize {
        self.functions
            .iter()
            .filter(|other| other.kind == kind && other.address.starts_with(address_prefix))
            .count()
    }
}
