use super::{Case, Outcome, Rule};
use crate::diagnosis::{Scope, Severity};
use crate::machine::labels;

pub const RULE: Rule = Rule {
    name: "iommu-translation",
    severity: "warning",
    summary: "The IOMMU translates DMA for devices that copy to each other over PCIe.",
    meaning: "NVIDIA does not support PCIe peer-to-peer on x86 bare metal with translation on: copies have hung, crashed \
        GPUs and arrived as zeros. It goes by the type of the GPU's IOMMU group, and needs a pair that really supports \
        peer-to-peer. Grace, guests and hosts of virtual machines need the IOMMU, and do not count.",
    fix: "Boot with iommu=pt. That gives up DMA isolation: devices can then reach all of memory.",
    confirm: "cat /sys/bus/pci/devices/ADDRESS/iommu_group/type",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let has_peer = |gpu: &&crate::machine::Endpoint| {
        let is_near = |other: &crate::machine::Endpoint| {
            other.is_gpu() || machine.turning_hops(gpu, other).is_some()
        };
        machine
            .endpoints
            .iter()
            .any(|other| machine.are_pcie_peers(gpu, other) && is_near(other))
    };
    let gpus: Vec<_> = case
        .gpus()
        .filter(|gpu| gpu.is_nvidia && machine.translates_dma(gpu))
        .filter(has_peer)
        .collect();
    let Some(address) = gpus
        .first()
        .and_then(|gpu| gpu.address)
        .filter(|_| !machine.hosts_guests())
    else {
        return;
    };
    outcome.find(
        case.finding(
            Severity::Warning,
            Scope::Config,
            gpus.clone(),
            format!(
                "the IOMMU translates DMA for {}, which can use PCIe peer-to-peer",
                labels(gpus.clone())
            ),
        )
        .costing("Peer copies and NCCL can be slow, hang or deliver wrong data.")
        .fixed_by(RULE.fix)
        .confirmed_by(RULE.confirm.replace("ADDRESS", &address.to_string())),
    );
}
