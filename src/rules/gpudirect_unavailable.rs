use super::{Case, Outcome, Rule};
use crate::diagnosis::{Finding, Scope, Severity};
use crate::machine::Endpoint;

pub const RULE: Rule = Rule {
    name: "gpudirect-unavailable",
    severity: "warning",
    summary: "An RDMA NIC is present, but neither nvidia-peermem nor DMA-BUF is usable.",
    meaning: "Network traffic for GPUs is then staged through host memory. Either way is enough: DMA-BUF needs NVIDIA's \
        open kernel module and Linux 5.12. GeForce cards have no GPUDirect RDMA, and a NIC whose ports are all down does not count.",
    fix: "Run `sudo modprobe nvidia-peermem` and load it at boot, or change to the open kernel module.",
    confirm: "lsmod | grep peer; cat /proc/driver/nvidia/version",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let (machine, host) = (case.machine, &case.machine.evidence.host);
    let Some((modules, is_open)) = host.modules.as_ref().zip(host.open_driver) else {
        return;
    };
    let is_in_use = |nic: &&Endpoint| {
        let mut ports = machine
            .function(nic.address)
            .into_iter()
            .flat_map(|function| &function.ports);
        nic.rdma && ports.any(|port| port.rdma && port.up != Some(false))
    };
    let nics: Vec<_> = machine.nics().iter().filter(is_in_use).collect();
    let gpus: Vec<_> = case
        .gpus()
        .filter(|gpu| gpu.is_nvidia && !gpu.model.consumer)
        .collect();
    // Enterprise kernels carry DMA-BUF for RDMA back to older version numbers.
    let is_old = host.kernel_is_before(5, 12) == Some(true)
        && !host
            .kernel
            .as_deref()
            .is_some_and(|kernel| kernel.contains(".el"));
    let has_peermem = modules.iter().any(|module| module.contains("peer"));
    if nics.is_empty() || gpus.is_empty() || has_peermem || (is_open && !is_old) {
        return;
    }
    let lacking = if is_open {
        "Linux 5.12"
    } else {
        "the open kernel module"
    };
    let message = format!(
        "GPUDirect RDMA is unavailable: nvidia-peermem is not loaded, and DMA-BUF needs {lacking}"
    );
    let finding = case
        .finding(
            Severity::Warning,
            Scope::Config,
            gpus.into_iter().chain(nics),
            message,
        )
        .at([]);
    outcome.find(
        Finding {
            location: None,
            ..finding
        }
        .costing("Network traffic for GPUs is staged through host memory.")
        .fixed_by(RULE.fix)
        .confirmed_by(RULE.confirm),
    );
}
