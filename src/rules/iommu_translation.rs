use super::rule::Rule;
use super::shared::commands;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, Machine, labels};

pub(super) const RULE: Rule = Rule {
    name: "iommu-translation",
    severity: "warning",
    summary: "The IOMMU translates DMA for devices that copy to each other over PCIe.",
    meaning: "NVIDIA does not support PCIe peer-to-peer on x86 bare metal with translation on: \
        copies have hung, crashed GPUs and arrived as zeros. It goes by the type of the GPU's \
        IOMMU group, and needs a pair that really supports peer-to-peer. Grace, guests and hosts \
        of virtual machines need the IOMMU, and do not count.",
    fix: "Boot with iommu=pt. That gives up DMA isolation: devices can then reach all of memory.",
    confirm: "cat /sys/bus/pci/devices/ADDRESS/iommu_group/type",
    topic: None,
    check,
};

struct IommuTranslation<'a> {
    gpus: Vec<&'a Endpoint>,
}

impl<'a> Finding<'a> for IommuTranslation<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Config, self.gpus.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "the IOMMU translates DMA for {}, which can use PCIe peer-to-peer",
                labels(self.gpus.clone())
            ),
            cost: "Peer copies and NCCL can be slow, hang or deliver wrong data.".into(),
            fix: RULE.fix.into(),
            confirm: commands::sysfs_file(self.gpus[0].address, "iommu_group/type"),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    if machine.is_guest || machine.hosts_guests() {
        return;
    }
    let mut translated = Vec::new();
    for gpu in context
        .gpus()
        .filter(|gpu| gpu.has_cuda() && has_pcie_peer(machine, gpu))
    {
        let group_type = machine
            .function(gpu.address)
            .and_then(|function| function.iommu.as_ref());
        match group_type {
            _ if machine.translates_dma(gpu) => translated.push(gpu),
            Some(group_type) => checks.verified(gpu, format!("its IOMMU group is {group_type}")),
            // gputopo itself would have seen a group.
            None if machine.is_first_hand() => checks.verified(gpu, "it is in no IOMMU group"),
            None => checks.unknown(gpu, Gap::minor("its IOMMU group is not in the evidence")),
        }
    }
    if !translated.is_empty() {
        checks.found(IommuTranslation { gpus: translated });
    }
}

/// A NIC counts only under the GPU's own switch.
fn has_pcie_peer(machine: &Machine, gpu: &Endpoint) -> bool {
    machine.endpoints.iter().any(|other| {
        machine.are_pcie_peers(gpu, other)
            && (other.is_gpu() || machine.turning_hops(gpu, other).is_some())
    })
}
