use super::rule::Rule;
use crate::checks::{
    Blame, Checks, Context, Culprit, Finding, Gap, Scope, Severity, Subject, Wording,
};
use crate::machine::{Endpoint, Machine};
use crate::vendor::nvidia::GpuDirect;

pub(super) const RULE: Rule = Rule {
    name: "gpudirect-unavailable",
    severity: "warning",
    summary: "An RDMA NIC is present, but neither nvidia-peermem nor DMA-BUF is usable.",
    meaning: "Network traffic for GPUs is then staged through host memory. Either way is enough: \
        DMA-BUF needs NVIDIA's open kernel module and Linux 5.12. GeForce cards have no GPUDirect \
        RDMA, and a NIC whose ports are all down does not count.",
    fix: "Run `sudo modprobe nvidia-peermem` and load it at boot, or change to the open kernel \
        module.",
    confirm: "lsmod | grep peer; cat /proc/driver/nvidia/version",
    topic: None,
    check,
};

struct GpuDirectUnavailable<'a> {
    gpus_and_nics: Vec<&'a Endpoint>,
    dma_buf_needs: &'static str,
}

impl<'a> Finding<'a> for GpuDirectUnavailable<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Config, self.gpus_and_nics.clone())
            .caused_by(Culprit::Host)
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "GPUDirect RDMA is unavailable: nvidia-peermem is not loaded, and DMA-BUF needs {}",
                self.dma_buf_needs
            ),
            cost: "Network traffic for GPUs is staged through host memory.".into(),
            fix: RULE.fix.into(),
            confirm: RULE.confirm.into(),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let gpus: Vec<&Endpoint> = context
        .gpus()
        .filter(|gpu| gpu.has_cuda() && !gpu.model.consumer)
        .collect();
    let nics: Vec<&Endpoint> = machine
        .nics()
        .iter()
        .filter(|nic| does_rdma(machine, nic))
        .collect();
    if gpus.is_empty() || nics.is_empty() {
        return;
    }
    let dma_buf_needs = match GpuDirect::on(&machine.evidence.host) {
        Some(GpuDirect::NeedsOpenModule) => "the open kernel module",
        Some(GpuDirect::NeedsNewerKernel) => "Linux 5.12",
        Some(GpuDirect::Available) => {
            return checks.verified(Subject::Machine, "nvidia-peermem or DMA-BUF is usable");
        }
        None => {
            let gap = Gap::minor("the kernel's modules or the driver are not in the evidence");
            return checks.unknown(Subject::Machine, gap);
        }
    };
    checks.found(GpuDirectUnavailable {
        gpus_and_nics: [gpus, nics].concat(),
        dma_buf_needs,
    });
}

/// Whether it has an RDMA port that is not known to be down.
fn does_rdma(machine: &Machine, nic: &Endpoint) -> bool {
    let Some(function) = machine.function(nic.address) else {
        return false;
    };
    nic.has_rdma
        && function
            .ports
            .iter()
            .any(|port| port.rdma && port.up != Some(false))
}
