//! The exceptions that NICs, switches and hypervisors make to what their registers say. Those of
//! GPUs are with their vendors.

use super::HopKind;
use crate::evidence::{Evidence, Function, Parent};
use crate::pci::{DeviceId, Identity, PortKind, class, vendor_id};

/// Words in the names of NICs of 25 Gb/s and up.
#[rustfmt::skip]
const FAST_NICS: &[&str] = &[
    "25g", "40g", "50g", "100g", "200g", "400g", "800g", "e810", "e830", "xl710", "xxv710",
    "elastic fabric", "omni-path", "cassini", "slingshot",
];
const FAST_PORT_GBIT_S: f64 = 25.0;

/// Whether a GPU could be fed through it. An SR-IOV function has its parent's link, and is left out.
pub(super) fn is_fast_nic(function: &Function) -> bool {
    let identity = &function.identity;
    if !identity.is_network() || function.virtual_function {
        return false;
    }
    if identity.mentions(&["virtual function"]) {
        return false;
    }
    let mut rates = function.ports.iter().filter_map(|port| port.gbit_s);
    is_rdma_nic(function)
        || rates.any(|rate| rate >= FAST_PORT_GBIT_S)
        || identity.mentions(FAST_NICS)
}

pub(super) fn is_rdma_nic(function: &Function) -> bool {
    let identity = &function.identity;
    let is_efa =
        identity.is_from(vendor_id::AMAZON) && matches!(identity.device, Some(0xefa0..=0xefaf));
    let is_infiniband = matches!(
        identity.class,
        Some(class::INFINIBAND | class::INFINIBAND_BUS)
    );
    if is_efa || is_infiniband || identity.is_from(vendor_id::MELLANOX) {
        return true;
    }
    // Onboard 10 Gb/s ports register RDMA devices too, and nobody feeds a GPU through them.
    let is_slow = identity.mentions(&["x722", "10g"]) && !identity.mentions(FAST_NICS);
    !is_slow && function.ports.iter().any(|port| port.rdma)
}

pub(super) fn is_guest(evidence: &Evidence, gpus: &[&Function]) -> bool {
    let host = &evidence.host;
    let maker = host.maker.as_deref().unwrap_or_default();
    let product = host.product.as_deref().unwrap_or_default();
    host.hypervisor == Some(true)
        || is_cloud_or_hypervisor(maker, product)
        || evidence
            .gpus
            .iter()
            .any(|gpu| gpu.passed_through == Some(true))
        || evidence
            .functions
            .values()
            .any(|function| is_made_by_hypervisor(function))
        || gpus.iter().any(|gpu| is_card_on_root_bus(gpu))
}

fn is_cloud_or_hypervisor(maker: &str, product: &str) -> bool {
    const MAKERS: [&str; 5] = ["QEMU", "VMware", "Xen", "innotek", "Amazon EC2"];
    const PRODUCTS: [&str; 4] = [
        "Virtual Machine",
        "Google Compute Engine",
        "KVM",
        "OpenStack",
    ];
    let by_maker = MAKERS.iter().any(|name| maker.starts_with(name)) && !product.contains("metal");
    by_maker || PRODUCTS.iter().any(|name| product.starts_with(name))
}

/// On bare metal a card always has a port above it. Old Radeon chips can sit on the root bus.
fn is_card_on_root_bus(gpu: &Function) -> bool {
    // Below a port a card is device 0, and a listing that omits bridges shows it with no parent.
    let has_no_port = gpu.parent == Some(Parent::RootBus) && gpu.address.device != 0;
    (gpu.address.bus == 0 || has_no_port) && gpu.identity.is_from(vendor_id::NVIDIA)
}

/// A DPU can show virtio devices to a bare-metal host, but not on the root bus.
fn is_made_by_hypervisor(function: &Function) -> bool {
    let is_virtio = function.address.bus == 0 && function.identity.is_from(vendor_id::VIRTIO);
    is_virtio || is_emulated(&function.identity)
}

/// Whether it is a part that hypervisors are known to play.
pub(crate) fn is_emulated(identity: &Identity) -> bool {
    /// The 440FX and 440BX, which QEMU, VMware and Hyper-V play.
    const EMULATED_HOST_BRIDGES: [u16; 3] = [0x1237, 0x7190, 0x7192];
    /// TI's XIO3130, which is QEMU's switch.
    const EMULATED_SWITCH: [DeviceId; 2] =
        [DeviceId::new(0x104c, 0x8232), DeviceId::new(0x104c, 0x8233)];

    match identity.vendor {
        Some(vendor_id::QEMU | vendor_id::VMWARE | vendor_id::XEN | vendor_id::MICROSOFT) => true,
        Some(vendor_id::INTEL) if identity.class == Some(class::HOST_BRIDGE) => {
            identity
                .device
                .is_some_and(|id| EMULATED_HOST_BRIDGES.contains(&id))
                || identity.mentions(&["440fx", "440bx"])
        }
        Some(vendor_id::INTEL) => false,
        _ => {
            identity
                .id()
                .is_some_and(|id| EMULATED_SWITCH.contains(&id))
                || (identity.is_bridge() && identity.mentions(&["xio3130"]))
        }
    }
}

/// The kind of the link between a port and a switch's upstream port.
pub(super) fn uplink_kind(port: Option<&Function>, switch: &Function) -> HopKind {
    let Some(port) = port else {
        let is_tunnel = switch.identity.is_thunderbolt() && has_placeholder_speed(switch);
        return if is_tunnel {
            HopKind::Tunnel
        } else {
            HopKind::Real
        };
    };
    if is_emulated(&switch.identity) {
        HopKind::Emulated
    } else if is_tunnel(port, switch) {
        HopKind::Tunnel
    } else if is_inner_level(&switch.identity) && port.identity.id() == switch.identity.id() {
        HopKind::InChip
    } else {
        HopKind::Real
    }
}

/// A host's own Thunderbolt controller hangs on a real link, below a port that is not Thunderbolt's.
fn is_tunnel(port: &Function, switch: &Function) -> bool {
    match (
        port.identity.is_thunderbolt(),
        switch.identity.is_thunderbolt(),
    ) {
        (true, true) => true,
        (true, false) => port.registers.port == Some(PortKind::Root),
        (false, true) => port.capability().is_some() && has_placeholder_speed(port),
        (false, false) => false,
    }
}

/// A tunnel's ports claim 2.5 GT/s, whatever it carries.
fn has_placeholder_speed(function: &Function) -> bool {
    function
        .capability()
        .is_none_or(|link| link.generation == 1)
}

/// NCCL knows the levels inside a PEX88000 or PEX89000 by their subsystem IDs, which a board's own
/// switch changes.
fn is_inner_level(switch: &Identity) -> bool {
    const PEX88000: DeviceId = DeviceId::new(vendor_id::LSI, 0xc010);
    const PEX89000: DeviceId = DeviceId::new(vendor_id::LSI, 0xc030);
    let Some(DeviceId {
        vendor: vendor_id::LSI,
        device: subsystem,
    }) = switch.subsystem
    else {
        return false;
    };
    matches!(
        (switch.id(), subsystem),
        (Some(PEX88000), 0xa000..=0xafff) | (Some(PEX89000), 0x1000..=0x1fff)
    )
}
