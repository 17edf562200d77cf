use super::Origin;
use crate::base::{IdSet, Text, fill};
use crate::pci::{Address, Identity, Link, Registers, config::Config};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parent {
    RootBus,
    Bridge(Address),
}

/// What firmware says of a function's NUMA node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatedNode {
    Node(u32),
    /// sysfs's -1.
    Unassigned,
}

impl StatedNode {
    pub fn id(self) -> Option<u32> {
        match self {
            Self::Node(id) => Some(id),
            Self::Unassigned => None,
        }
    }
}

/// Whether the device was working when its link was read. Later variants outrank earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    Idle,
    Unknown,
    Loaded,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub link: Link,
    pub load: Load,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NicPort {
    /// The network interface or RDMA device.
    pub name: Text,
    pub rdma: bool,
    pub number: u8,
    pub up: Option<bool>,
    pub gbit_s: Option<f64>,
}

impl NicPort {
    /// udev can name an interface after its MAC address or GUID, as in `enx001122334455`, and neither may be sent on.
    pub fn public_name(name: &str, address: Address) -> String {
        let digits = name.bytes().rev().take_while(u8::is_ascii_hexdigit).count();
        match name.len() - digits {
            kept if digits >= 12 => {
                format!(
                    "{}-{:02x}{:02x}f{}",
                    &name[..kept],
                    address.bus,
                    address.device,
                    address.function
                )
            }
            _ => name.to_owned(),
        }
    }
}

/// One PCI function.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub address: Address,
    pub origin: Origin,
    /// How full the account is, so that an excerpt never replaces a whole block. Zero for a mere mention.
    pub detail: u32,
    pub identity: Identity,
    pub registers: Registers,
    pub parent: Option<Parent>,
    pub numa_node: Option<StatedNode>,
    pub local_cpus: Option<IdSet>,
    /// From `max_link_speed` and `max_link_width`, which need no privilege.
    pub capability_file: Option<Link>,
    pub readings: Vec<Reading>,
    /// hwloc's one figure for a link, with no word on load or capability.
    pub stated_gb_s: Option<f64>,
    pub driver: Option<Text>,
    pub slot: Option<Text>,
    /// The IOMMU group's type: `DMA`, `DMA-FQ`, `identity`.
    pub iommu: Option<Text>,
    pub asleep: Option<bool>,
    pub all_ones: bool,
    pub virtual_function: bool,
    /// AER errors of all severities since boot.
    pub aer_total: Option<u64>,
    pub ports: Vec<NicPort>,
}

impl Function {
    pub fn new(address: Address, origin: Origin) -> Self {
        Self {
            address,
            origin,
            ..Self::default()
        }
    }

    /// Fills what is still unknown from raw config space.
    pub fn fill_from_config(&mut self, bytes: &[u8]) {
        let config = Config(bytes);
        self.all_ones |= config.is_all_ones();
        self.identity.fill_from(config.identity());
        self.registers.fill_from(config.registers());
    }

    pub fn add_reading(&mut self, reading: Reading) {
        const MOST: usize = 64;
        let is_new = !self
            .readings
            .iter()
            .any(|known| (known.link, known.load) == (reading.link, reading.load));
        if is_new && self.readings.len() < MOST {
            self.readings.push(reading);
        }
    }

    pub fn port(&mut self, name: &str, rdma: bool, number: u8) -> &mut NicPort {
        const MOST: usize = 64;
        let name = Text::from(NicPort::public_name(name, self.address));
        let known = self
            .ports
            .iter()
            .position(|port| (&port.name, port.rdma, port.number) == (&name, rdma, number));
        let at = known.unwrap_or_else(|| {
            self.ports.truncate(MOST - 1);
            self.ports.push(NicPort {
                name,
                rdma,
                number,
                ..NicPort::default()
            });
            self.ports.len() - 1
        });
        &mut self.ports[at]
    }

    pub fn capability(&self) -> Option<Link> {
        self.registers.capability.or(self.capability_file)
    }

    pub fn is_held_by_vfio(&self) -> bool {
        self.driver
            .as_deref()
            .is_some_and(|driver| driver.contains("vfio"))
    }

    pub(super) fn fill_from(&mut self, other: Self) {
        self.identity.fill_from(other.identity);
        self.registers.fill_from(other.registers);
        fill!(self, other; parent, numa_node, local_cpus, capability_file, stated_gb_s, driver, slot, iommu, asleep);
        fill!(self, other; aer_total);
        self.all_ones |= other.all_ones;
        self.virtual_function |= other.virtual_function;
        other
            .readings
            .into_iter()
            .for_each(|reading| self.add_reading(reading));
        for theirs in other.ports {
            let ours = self.port(&theirs.name, theirs.rdma, theirs.number);
            fill!(ours, theirs; up, gbit_s);
        }
    }
}
