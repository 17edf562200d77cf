//! hwloc's XML, versions 1 to 3. It has the whole tree, but for a link only one rate, with no word on load.

use super::document::Held;
use super::xml::Element;
use crate::base::{IdSet, Text};
use crate::evidence::StatedNode;
use crate::evidence::{Evidence, Function, GpuKey, GpuRecord, Host, Parent};
use crate::pci::DeviceId;
use crate::pci::{Address, vendor_id};

/// What an object inherits from those around it.
#[derive(Clone, Copy, Default)]
struct Around {
    /// The innermost object that has a set of nodes, as an index into `Walk::localities`.
    locality: Option<usize>,
    socket: Option<u32>,
    parent: Option<Parent>,
}

struct Walk<'a> {
    held: &'a Held,
    evidence: &'a mut Evidence,
    is_version_3: bool,
    /// Each mask of nodes, with the functions in it. Which of those are host nodes is known only at the end.
    localities: Vec<(String, Vec<Address>)>,
}

fn info(object: &Element, name: &str) -> Option<Text> {
    let info = object
        .all("info")
        .find(|info| info.attribute("name").as_deref() == Some(name))?;
    Text::known(&info.attribute("value")?)
}

/// Cores and their caches are most of a file.
pub fn abridge(line: &str) -> &str {
    let kind = line
        .strip_prefix("<object type=\"")
        .and_then(|rest| rest.get(..2));
    match (
        kind,
        memchr::memchr(b'>', line.as_bytes()).is_some_and(|end| end + 1 == line.len()),
    ) {
        (Some("PU" | "Co" | "L1" | "L2"), true) => {
            if line.ends_with("/>") {
                ""
            } else {
                "<object>"
            }
        }
        _ => line,
    }
}

pub fn read(root: &Element, held: &Held, evidence: &mut Evidence) {
    let is_version_3 = root
        .number::<f32>("version")
        .is_some_and(|version| version >= 3.0);
    let mut walk = Walk {
        held,
        evidence,
        is_version_3,
        localities: Vec::new(),
    };
    for machine in root.all("object") {
        let host = &mut walk.evidence.host;
        let value = |name| info(machine, name).or_else(|| info(root, name));
        (host.name, host.kernel, host.architecture) =
            (value("HostName"), value("OSRelease"), value("Architecture"));
        (host.maker, host.product) = (value("DMISysVendor"), value("DMIProductName"));
        (host.board, host.bios) = (value("DMIBoardName"), value("DMIBIOSVersion"));
        host.portable = value("DMIChassisType")
            .and_then(|code| code.parse().ok())
            .map(Host::is_portable_chassis);
        walk.object(machine, Around::default());
    }
    let Walk {
        localities,
        evidence,
        ..
    } = walk;
    let host_nodes: IdSet = evidence.host.nodes.keys().copied().collect();
    for (nodes, addresses) in localities {
        let node = IdSet::from_hex_mask(&nodes)
            .and(&host_nodes)
            .only()
            .map(StatedNode::Node);
        for address in addresses {
            evidence
                .functions
                .entry(address)
                .and_modify(|function| function.numa_node = function.numa_node.or(node));
        }
    }
}

impl Walk<'_> {
    fn object(&mut self, object: &Element, mut around: Around) {
        match object.attribute("type").as_deref() {
            None | Some("OSDev") => return,
            Some("Bridge" | "PCIDev") => {
                around.parent = Some(
                    self.function(object, around)
                        .map_or(Parent::RootBus, Parent::Bridge),
                )
            }
            kind => {
                around.locality = Some(self.localities.len());
                self.localities.push((
                    object.attribute("nodeset").unwrap_or_default().into(),
                    Vec::new(),
                ));
                match kind {
                    Some("Package" | "Socket") => around.socket = object.number("os_index"),
                    Some("NUMANode")
                        if object.attribute("subtype").as_deref() != Some("GPUMemory") =>
                    {
                        self.node(object, around)
                    }
                    _ => {}
                }
            }
        }
        object
            .all("object")
            .for_each(|child| self.object(child, around));
    }

    fn node(&mut self, object: &Element, around: Around) {
        let Some(node) = object
            .number("os_index")
            .and_then(|id| self.evidence.host.node(id))
        else {
            return;
        };
        node.cpus = object
            .attribute("cpuset")
            .map(|mask| IdSet::from_hex_mask(&mask));
        (node.memory_bytes, node.socket) = (object.number("local_memory"), around.socket);
    }

    fn function(&mut self, object: &Element, around: Around) -> Option<Address> {
        let [address, kind, rate] = object.attributes(["pci_busid", "pci_type", "pci_link_speed"]);
        let address = Address::parse(&address?)?;
        let mut function = Function::new(address, self.held.origin(object.offset));
        (function.detail, function.parent) = (2, around.parent);
        // For example "0302 [10de:1db8] [10de:131d] a1".
        let kind = kind.unwrap_or_default();
        let mut fields = kind.split_ascii_whitespace();
        let ids = |field: &str| DeviceId::parse(field.strip_prefix('[')?.strip_suffix(']')?);
        function.identity.class = fields
            .next()
            .and_then(|code| u16::from_str_radix(code, 16).ok());
        function.identity.set_id(fields.next().and_then(ids));
        function.identity.subsystem = fields.next().and_then(ids);
        function.identity.description = info(object, "PCIDevice");
        function.slot = info(object, "PCISlot");
        function.stated_gb_s = rate.and_then(|rate| super::rate(&rate));
        for device in object
            .all("object")
            .filter(|child| child.attribute("type").as_deref() == Some("OSDev"))
        {
            self.os_device(device, &mut function);
        }
        if let Some(locality) = around.locality {
            self.localities[locality].1.push(address);
        }
        self.evidence.add_function(function);
        Some(address)
    }

    fn os_device(&mut self, device: &Element, function: &mut Function) {
        let (name, kind) = (
            device.attribute("name").unwrap_or_default(),
            device.number("osdev_type").unwrap_or(0u32),
        );
        // Version 3 turned the type into a mask.
        let (is_network, is_rdma) = if self.is_version_3 {
            (kind & 16 != 0, kind & 32 != 0)
        } else {
            (kind == 2, kind == 3)
        };
        if is_network || is_rdma {
            function.port(&name, is_rdma, 1).up =
                info(device, "Port1State").map(|state| &*state == "4");
        } else if let Some(model) =
            info(device, "GPUModel").filter(|_| function.identity.is_from(vendor_id::NVIDIA))
        {
            self.evidence.add_gpu(GpuRecord {
                name: Some(model),
                uuid: info(device, "NVIDIAUUID"),
                serial: info(device, "NVIDIASerial"),
                ..GpuRecord::new(GpuKey::Address(function.address), function.origin.clone())
            });
        }
    }
}
