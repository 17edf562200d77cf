use super::{Case, Outcome, Rule, gpu_lost};
use crate::base::{grouped, words};
use crate::diagnosis::{Scope, Severity};
use crate::machine::labels;

pub const RULE: Rule = Rule {
    name: "gpu-unusable",
    severity: "error",
    summary: "An idle GPU hangs, crashes the driver or fails when it is used.",
    meaning: "The GPU was quiet and ours to use, and it failed twice, the second time alone and in a fresh process. \
        A GPU that is merely full, reserved or partitioned is left unchecked instead.",
    fix: "It depends on the CUDA error, whose usual cause the finding names. The kernel log has the driver's side.",
    confirm: "sudo dmesg | grep -E 'NVRM|Xid'; nvbandwidth -t host_to_device_memcpy_ce",
    check,
};

/// A part of the error, whose fault it is, and what to do.
const USUAL_CAUSES: [(&str, Scope, &str); 7] = [
    (
        "SYSTEM_NOT_READY",
        Scope::Config,
        "NVSwitch systems need the fabric manager, of exactly the driver's version: systemctl status nvidia-fabricmanager.",
    ),
    (
        "DRIVER_MISMATCH",
        Scope::Config,
        "The kernel module and the libraries are of different versions, as after an upgrade. Reboot.",
    ),
    (
        "COMPAT_NOT_SUPPORTED",
        Scope::Config,
        "A forward-compatibility libcuda is in the way. Take cuda-compat off the library path.",
    ),
    (
        "ECC_UNCORRECTABLE",
        Scope::Hardware,
        "The GPU's memory has failed. Reset the GPU so that it remaps rows, and return it if that recurs.",
    ),
    (
        "NVLINK_UNCORRECTABLE",
        Scope::Hardware,
        "An NVLink has failed. Cut the power fully, and open a case if it recurs.",
    ),
    (
        "CUDA_ERROR_UNKNOWN",
        Scope::Hardware,
        "Usually nvidia_uvm is not loaded or did not survive a suspend; otherwise the log has an Xid. Reload it, or reboot.",
    ),
    (
        "no answer",
        Scope::Hardware,
        "A hang usually has an Xid in the kernel log. Save nvidia-bug-report, then cut the power fully.",
    ),
];

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let failures = machine
        .evidence
        .probes
        .failures
        .iter()
        .filter_map(|failure| Some((machine.gpu_at(failure.gpu)?, failure)));
    let unexplained = failures.filter(|(gpu, _)| gpu_lost::signs_of_loss(machine, gpu).is_empty());
    for group in grouped(unexplained, |(_, failure)| {
        (&failure.during, &failure.error)
    }) {
        let (gpus, failure) = (|| group.iter().map(|entry| entry.0), group[0].1);
        let usual = USUAL_CAUSES
            .iter()
            .find(|cause| failure.error.contains(cause.0));
        let (scope, fix) = usual.map_or(
            (
                Scope::Hardware,
                "Look for an Xid in the kernel log, save nvidia-bug-report, then reboot.",
            ),
            |cause| (cause.1, cause.2),
        );
        let message = format!(
            "{} failed twice while {}: {}",
            labels(gpus()),
            failure.during,
            failure.error
        );
        outcome.find(
            case.finding(Severity::Error, scope, gpus(), message)
                .costing(format!(
                    "Jobs on {} will fail in the same way.",
                    words::by_count(group.len(), "it", "them")
                ))
                .fixed_by(fix)
                .confirmed_by(RULE.confirm),
        );
    }
}
