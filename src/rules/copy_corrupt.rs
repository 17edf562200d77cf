use super::{Case, Outcome, Rule};
use crate::base::{grouped, words};
use crate::diagnosis::{Scope, Severity};
use crate::machine::labels;

pub const RULE: Rule = Rule {
    name: "copy-corrupt",
    severity: "error",
    summary: "Copied bytes arrive changed.",
    meaning: "Incompressible data goes to each GPU and back, and with --deep between peers, and is compared. Peer copies \
        can arrive as zeros while CUDA reports success, usually because of ACS or IOMMU translation. A corrupt host \
        copy points at the GPU's memory or the host's.",
    fix: "Take the GPU out of service and test its memory (dcgmi diag -r 3) and the host's. If only peer copies fail, set NCCL_P2P_DISABLE=1 and look at ACS and the IOMMU.",
    confirm: "nvbandwidth -t host_to_device_memcpy_ce device_to_device_memcpy_write_ce   # it verifies its copies",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let corrupt = machine
        .evidence
        .probes
        .byte_checks
        .iter()
        .filter(|check| check.wrong_bytes > 0);
    let is_bad_alone = |address| {
        corrupt
            .clone()
            .any(|check| check.peer.is_none() && check.gpu == address)
    };
    let causes = corrupt.clone().filter(|check| {
        check
            .peer
            .is_none_or(|peer| !is_bad_alone(peer) && !is_bad_alone(check.gpu))
    });
    for group in grouped(causes, |check| check.peer.is_some()) {
        let gpus = || {
            group
                .iter()
                .flat_map(|check| [Some(check.gpu), check.peer])
                .filter_map(|address| machine.gpu_at(address?))
        };
        let (message, fix) = match group[0].peer {
            None => (
                format!("data copied to {} and back arrives changed", labels(gpus())),
                "Take it out of service, and test its memory (dcgmi diag -r 3) and the host's.",
            ),
            Some(_) => (
                format!("peer copies between {} arrive changed", labels(gpus())),
                "Set NCCL_P2P_DISABLE=1 now. Then try without ACS and IOMMU translation, which gives up DMA isolation, and tell the vendor.",
            ),
        };
        let facts = group.iter().map(|check| {
            let route = check
                .peer
                .map_or("and back".into(), |peer| format!("on to {peer}"));
            format!(
                "{} of {} differed, copied to {} {route}",
                words::counted(check.wrong_bytes as usize, "byte"),
                words::size(check.bytes),
                check.gpu
            )
        });
        outcome.find(
            case.finding(Severity::Error, Scope::Hardware, gpus(), message)
                .costing("Jobs get wrong results, with no error.")
                .fixed_by(fix)
                .confirmed_by(RULE.confirm)
                .citing(facts),
        );
    }
}
