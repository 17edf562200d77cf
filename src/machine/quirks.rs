//! Every exception that real hardware makes to what its registers say.

use super::HopKind;
use crate::evidence::Function;
use crate::pci::{Identity, PortKind, class, vendor_id};

/// Displays on the processor or chipset, and the server console chips that ATI made.
const AMD_INTEGRATED: &[&str] = &[
    "wrestler",
    "sumo",
    "trinity",
    "richland",
    "kabini",
    "mullins",
    "kaveri",
    "carrizo",
    "wani",
    "stoney",
    "raven",
    "picasso",
    "renoir",
    "lucienne",
    "cezanne",
    "barcelo",
    "vangogh",
    "rembrandt",
    "raphael",
    "mendocino",
    "phoenix",
    "hawkpoint",
    "granite ridge",
    "strix",
    "krackan",
    "es1000",
    "rage",
    "supersumo",
    "rs4",
    "rs6",
    "rs7",
    "rs8",
];
const NVIDIA_INTEGRATED: &[&str] = &["mcp", "nforce", "c51", "c61", "c77", "c79", "[ion", "tegra"];
const FAST_NICS: &[&str] = &[
    "25g",
    "40g",
    "50g",
    "100g",
    "200g",
    "400g",
    "800g",
    "e810",
    "e830",
    "xl710",
    "xxv710",
    "elastic fabric",
    "omni-path",
    "cassini",
    "slingshot",
];

pub fn is_discrete_gpu(function: &Function, parent: Option<&Function>) -> bool {
    let (identity, bus) = (&function.identity, function.address.bus);
    let is_accelerator = identity.class == Some(class::ACCELERATOR);
    identity.is_display_or_accelerator()
        && !is_virtual_function(function)
        && match identity.vendor {
            Some(vendor_id::NVIDIA) => !identity.mentions(NVIDIA_INTEGRATED),
            Some(vendor_id::ATI) => {
                // Every Ryzen's own display hangs on the internal port 00:08.1.
                let is_internal = |port: &Function| {
                    (port.address.bus, port.address.device, port.address.function) == (0, 8, 1)
                };

                is_accelerator
                    || !(identity.mentions(AMD_INTEGRATED) || parent.is_some_and(is_internal))
            }
            // On the root bus it is the processor's, unless it is a card that was passed to a guest.
            Some(vendor_id::INTEL) => {
                let is_card = matches!(
                    identity.device,
                    Some(0x0bd0..=0x0bdf | 0x4905..=0x4909 | 0x5690..=0x56cf | 0xe200..=0xe2ff)
                );
                !is_accelerator && (bus != 0 || is_card)
            }
            _ => false,
        }
}

/// An SR-IOV function has its parent's link.
fn is_virtual_function(function: &Function) -> bool {
    function.virtual_function
        || function.identity.is_network() && function.identity.mentions(&["virtual function"])
}

/// RDMA-capable, or 25 Gb/s and up.
pub fn is_fast_nic(function: &Function) -> bool {
    let is_fast = || {
        function
            .ports
            .iter()
            .any(|port| port.gbit_s.is_some_and(|rate| rate >= 25.0))
    };
    function.identity.is_network()
        && !is_virtual_function(function)
        && (is_rdma_nic(function) || is_fast() || function.identity.mentions(FAST_NICS))
}

/// Onboard gigabit and 10 Gb/s ports register RDMA devices too, and nobody feeds a GPU through them.
pub fn is_rdma_nic(function: &Function) -> bool {
    let identity = &function.identity;
    let is_slow = identity.mentions(&["x722", "10g"]) && !identity.mentions(FAST_NICS);
    let is_efa =
        identity.is_from(vendor_id::AMAZON) && identity.device.is_some_and(|id| id >> 4 == 0xefa);
    let is_infiniband = matches!(identity.class, Some(class::INFINIBAND | 0x0c06));
    is_infiniband
        || is_efa
        || identity.is_from(vendor_id::MELLANOX)
        || (!is_slow && function.ports.iter().any(|port| port.rdma))
}

/// Radeon, Instinct and Arc cards carry a bridge of their own, behind which the GPU shows a made-up link.
pub fn is_on_card_port(gpu: &Identity, port: &Function, is_root_port: bool) -> bool {
    const AMD_CARD_PORTS: [u16; 4] = [0x1471, 0x14c7, 0x1501, 0x14a1];
    let port = &port.identity;
    let is_amds =
        port.is_from(vendor_id::AMD) && port.device.is_some_and(|id| AMD_CARD_PORTS.contains(&id));
    let is_unnamed = port.vendor.is_none() && gpu.mentions(&["navi", "vega", "instinct", "[arc "]);
    !is_root_port
        && match gpu.vendor {
            Some(vendor_id::ATI) => {
                port.is_from(vendor_id::ATI) || is_amds || is_unnamed || port.mentions(&["vega"])
            }
            Some(vendor_id::INTEL) => {
                is_unnamed || port.is_from(vendor_id::INTEL) && !is_thunderbolt(port)
            }
            _ => false,
        }
}

/// Whether a hypervisor made this function up.
pub fn is_emulated(identity: &Identity) -> bool {
    const INTEL_EMULATED: [u16; 3] = [0x1237, 0x7190, 0x7192];
    const TI_SWITCH: [(u16, u16); 2] = [(0x104c, 0x8232), (0x104c, 0x8233)];
    match identity.vendor {
        Some(vendor_id::QEMU | vendor_id::VMWARE | vendor_id::XEN | vendor_id::MICROSOFT) => true,
        Some(vendor_id::INTEL) => {
            identity.class == Some(class::HOST_BRIDGE)
                && (identity
                    .device
                    .is_some_and(|id| INTEL_EMULATED.contains(&id))
                    || identity.mentions(&["440fx", "440bx"]))
        }
        _ => {
            pair(identity.id()).is_some_and(|ids| TI_SWITCH.contains(&ids))
                || identity.is_bridge() && identity.mentions(&["xio3130"])
        }
    }
}

/// A DPU can show virtio devices to a bare-metal host, but not on the root bus.
pub fn betrays_a_guest(function: &Function) -> bool {
    is_emulated(&function.identity)
        || (function.address.bus == 0 && function.identity.is_from(vendor_id::VIRTIO))
}

pub fn is_cloud_or_hypervisor(maker: &str, product: &str) -> bool {
    let is_metal = product.contains("metal");
    ["QEMU", "VMware", "Xen", "innotek", "Amazon EC2"]
        .iter()
        .any(|name| maker.starts_with(name) && !is_metal)
        || [
            "Virtual Machine",
            "Google Compute Engine",
            "KVM",
            "OpenStack",
        ]
        .iter()
        .any(|name| product.starts_with(name))
}

/// POWER8 and POWER9 wire their GPU modules to the processor with NVLink. So do Frontier's nodes, with Infinity Fabric.
pub fn has_coherent_host(gpu: &Identity, is_module: bool, root_port: Option<&Function>) -> bool {
    const MI250X: (u16, u16) = (vendor_id::ATI, 0x7408);
    pair(gpu.id()) == Some(MI250X)
        || is_module && root_port.is_some_and(|port| port.identity.is_from(vendor_id::IBM))
}

fn is_thunderbolt(identity: &Identity) -> bool {
    identity.mentions(&["thunderbolt", "usb4"])
}

/// The kind of the link between a port and a switch's upstream port.
pub fn uplink_kind(port: Option<&Function>, device: &Function) -> HopKind {
    // NCCL knows the levels inside a PEX88000 or PEX89000 by their subsystem IDs, which a board's own switch changes.
    let is_inner_level = |function: &Function| match (
        pair(function.identity.id()),
        pair(function.identity.subsystem),
    ) {
        (Some((vendor_id::LSI, 0xc010)), Some((vendor_id::LSI, subsystem))) => {
            subsystem >> 12 == 0xa
        }
        (Some((vendor_id::LSI, 0xc030)), Some((vendor_id::LSI, subsystem))) => subsystem >> 12 == 1,
        _ => false,
    };
    let is_placeholder = |function: &Function| {
        function
            .capability()
            .is_none_or(|link| link.generation == 1)
    };
    let Some(port) = port else {
        let is_tunnel = is_thunderbolt(&device.identity) && is_placeholder(device);
        return if is_tunnel {
            HopKind::Tunnel
        } else {
            HopKind::Real
        };
    };
    // A host's own Thunderbolt controller hangs on a real link, below a port that is not Thunderbolt's.
    let is_tunnel = is_thunderbolt(&port.identity)
        && (is_thunderbolt(&device.identity) || port.registers.port == Some(PortKind::Root))
        || is_thunderbolt(&device.identity) && port.capability().is_some() && is_placeholder(port);
    if is_emulated(&device.identity) {
        HopKind::Emulated
    } else if is_tunnel {
        HopKind::Tunnel
    } else if is_inner_level(device) && port.identity.id() == device.identity.id() {
        HopKind::InChip
    } else {
        HopKind::Real
    }
}

fn pair(id: Option<crate::pci::DeviceId>) -> Option<(u16, u16)> {
    id.map(|id| (id.vendor, id.device))
}
