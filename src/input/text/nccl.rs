//! NCCL's and RCCL's topology XML. It has capabilities and no state, and shows a switch as its upstream port alone.

use super::document::Held;
use super::xml::Element;
use crate::base::IdSet;
use crate::evidence::StatedNode;
use crate::evidence::{Evidence, Function, GpuKey, GpuRecord, NvLinks, Parent};
use crate::pci::DeviceId;
use crate::pci::{Address, Link, PortKind, class, vendor_id};

pub fn read(root: &Element, held: &Held, evidence: &mut Evidence) {
    for cpu in root.all("cpu") {
        let id = cpu.number::<u32>("numaid");
        if let Some(node) = id.and_then(|id| evidence.host.node(id)) {
            node.cpus = cpu
                .attribute("affinity")
                .map(|mask| IdSet::from_hex_mask(&mask))
                .filter(|cpus| !cpus.is_empty());
        }
        cpu.all("pci")
            .for_each(|pci| read_function(pci, None, id, held, evidence));
    }
}

fn read_function(
    pci: &Element,
    parent: Option<Parent>,
    node: Option<u32>,
    held: &Held,
    evidence: &mut Evidence,
) {
    let Some(address) = pci.attribute("busid").and_then(|id| Address::parse(&id)) else {
        return;
    };
    let hex = |name| u32::from_str_radix(pci.attribute(name)?.trim_start_matches("0x"), 16).ok();
    let id = |name| hex(name).map(|id| id as u16);
    let mut function = Function::new(address, held.origin(pci.offset));
    (function.detail, function.parent, function.numa_node) =
        (1, parent, node.map(StatedNode::Node));
    let speed_and_width = pci.attribute("link_speed").zip(pci.attribute("link_width"));
    function.capability_file =
        speed_and_width.and_then(|(speed, width)| Link::from_files(&speed, &width));

    let identity = &mut function.identity;
    (identity.vendor, identity.device) = (id("vendor"), id("device"));
    identity.subsystem = DeviceId::from_parts(id("subsystem_vendor"), id("subsystem_device"));
    let gpu = pci.all("gpu").next();
    identity.class = hex("class")
        .map(|code| (code >> 8) as u16)
        .or(gpu.map(|_| class::GPU_3D));
    if identity.is_display_or_accelerator() {
        let is_amd =
            gpu.is_some_and(|gpu| gpu.attribute("gcn").is_some()) || identity.class == Some(0x0380);
        identity.vendor.get_or_insert(if is_amd {
            vendor_id::ATI
        } else {
            vendor_id::NVIDIA
        });
    } else if identity.is_bridge() {
        function.registers.port = Some(PortKind::Upstream);
    }
    for net in pci.all("nic").flat_map(|nic| nic.all("net")) {
        let is_rdma = net.number::<u32>("gdr") == Some(1)
            || net
                .attribute("name")
                .is_some_and(|name| name.starts_with("mlx"));
        let port = function.port(&net.attribute("name").unwrap_or_default(), is_rdma, 1);
        port.gbit_s = net
            .attribute("speed")
            .and_then(|speed| super::rate(&speed))
            .map(|mbit_s| mbit_s / 1000.0);
    }
    if let Some(gpu) = gpu.filter(|gpu| gpu.all("nvlink").next().is_some()) {
        const MOST_LINKS: usize = 64;
        let links = gpu.all("nvlink").flat_map(|link| {
            let target = link
                .attribute("target")
                .and_then(|target| Address::parse(&target));
            std::iter::repeat_n(target, link.number("count").unwrap_or(0))
        });
        let nvlinks = Some(NvLinks {
            active: links.take(MOST_LINKS).collect(),
        });
        evidence.add_gpu(GpuRecord {
            nvlinks,
            ..GpuRecord::new(GpuKey::Address(address), function.origin.clone())
        });
    }
    evidence.add_function(function);
    pci.all("pci").for_each(|child| {
        read_function(child, Some(Parent::Bridge(address)), node, held, evidence)
    });
}
