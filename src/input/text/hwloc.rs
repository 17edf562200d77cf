//! hwloc's XML, versions 1 to 3. It has the whole tree, but for a link only one rate, with no word on load.

use super::document::Held;
use super::xml::Element;
use crate::base::{IdSet, Text};
use crate::evidence::{Evidence, Function, GpuKey, GpuRecord, Host, Parent};
use crate::pci::{Address, Identity, vendor};

/// What an object inherits from those around it.
#[derive(Clone, Copy, Default)]
struct Around<'a> {
    /// The innermost object that has a set of nodes.
    locality: Option<&'a Element<'a>>,
    socket: Option<u32>,
    parent: Option<Parent>,
}

struct Walk<'a> {
    held: &'a Held,
    evidence: &'a mut Evidence,
    is_version_3: bool,
    /// Each function with the nodes around it. Which of those are host nodes is known only at the end.
    functions: Vec<(Function, IdSet)>,
}

fn info(object: &Element, name: &str) -> Option<Text> {
    let info = object.all("info").find(|info| info.attribute("name").as_deref() == Some(name))?;
    Text::known(&info.attribute("value")?)
}

/// Cores and their caches are most of a file.
pub fn abridge(line: &str) -> &str {
    let kind = line.strip_prefix("<object type=\"").and_then(|rest| rest.get(..2));
    match (kind, memchr::memchr(b'>', line.as_bytes()).is_some_and(|end| end + 1 == line.len())) {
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
    let is_version_3 = root.number::<f32>("version").is_some_and(|version| version >= 3.0);
    let mut walk = Walk { held, evidence, is_version_3, functions: Vec::new() };
    for machine in root.all("object") {
        let host = &mut walk.evidence.host;
        let value = |name| info(machine, name).or_else(|| info(root, name));
        (host.name, host.kernel, host.architecture) = (value("HostName"), value("OSRelease"), value("Architecture"));
        (host.maker, host.product) = (value("DMISysVendor"), value("DMIProductName"));
        (host.board, host.bios) = (value("DMIBoardName"), value("DMIBIOSVersion"));
        host.portable = value("DMIChassisType").and_then(|code| code.parse().ok()).map(Host::is_portable_chassis);
        walk.object(machine, Around::default());
    }
    let Walk { functions, evidence, .. } = walk;
    let host_nodes: IdSet = evidence.host.nodes.keys().copied().collect();
    for (function, nodes) in functions {
        evidence.add_function(Function { numa_node: nodes.and(&host_nodes).only().map(Some), ..function });
    }
}

impl Walk<'_> {
    fn object<'e>(&mut self, object: &'e Element<'e>, mut around: Around<'e>) {
        match object.attribute("type").as_deref() {
            None | Some("OSDev") => return,
            Some("Bridge" | "PCIDev") => {
                around.parent = Some(self.function(object, around).map_or(Parent::RootBus, Parent::Bridge))
            }
            kind => {
                around.locality = Some(object);
                match kind {
                    Some("Package" | "Socket") => around.socket = object.number("os_index"),
                    Some("NUMANode") if object.attribute("subtype").as_deref() != Some("GPUMemory") => {
                        self.node(object, around)
                    }
                    _ => {}
                }
            }
        }
        object.all("object").for_each(|child| self.object(child, around));
    }

    fn node(&mut self, object: &Element, around: Around) {
        let Some(node) = object.number("os_index").and_then(|id| self.evidence.host.node(id)) else { return };
        node.cpus = object.attribute("cpuset").map(|mask| IdSet::from_hex_mask(&mask));
        (node.memory_bytes, node.socket) = (object.number("local_memory"), around.socket);
    }

    fn function(&mut self, object: &Element, around: Around) -> Option<Address> {
        let address = Address::parse(&object.attribute("pci_busid")?)?;
        let mut function = Function::new(address, self.held.origin(object.offset));
        (function.detail, function.parent) = (2, around.parent);
        // For example "0302 [10de:1db8] [10de:131d] a1".
        let kind = object.attribute("pci_type").unwrap_or_default();
        let mut fields = kind.split(' ').map(|field| field.trim_matches(['[', ']']));
        function.identity.class = fields.next().and_then(|code| u16::from_str_radix(code, 16).ok());
        (function.identity.vendor, function.identity.device) = fields.next().and_then(Identity::id_pair).unzip();
        function.identity.subsystem = fields.next().and_then(Identity::id_pair);
        function.identity.description = info(object, "PCIDevice");
        function.slot = info(object, "PCISlot");
        function.stated_gb_s = object.attribute("pci_link_speed").and_then(|rate| super::rate(&rate));
        for device in object.all("object").filter(|child| child.attribute("type").as_deref() == Some("OSDev")) {
            self.os_device(device, &mut function);
        }
        let nodes = around.locality.and_then(|locality| locality.attribute("nodeset")).unwrap_or_default();
        self.functions.push((function, IdSet::from_hex_mask(&nodes)));
        Some(address)
    }

    fn os_device(&mut self, device: &Element, function: &mut Function) {
        let (name, kind) = (device.attribute("name").unwrap_or_default(), device.number("osdev_type").unwrap_or(0u32));
        // Version 3 turned the type into a mask.
        let (is_network, is_rdma) =
            if self.is_version_3 { (kind & 16 != 0, kind & 32 != 0) } else { (kind == 2, kind == 3) };
        if is_network || is_rdma {
            function.port(&name, is_rdma, 1).up = info(device, "Port1State").map(|state| &*state == "4");
        } else if let Some(model) = info(device, "GPUModel").filter(|_| function.identity.is_from(vendor::NVIDIA)) {
            self.evidence.add_gpu(GpuRecord {
                name: Some(model),
                uuid: info(device, "NVIDIAUUID"),
                serial: info(device, "NVIDIASerial"),
                ..GpuRecord::new(GpuKey::Address(function.address), function.origin.clone())
            });
        }
    }
}
