use super::{Case, Outcome, Rule};
use crate::diagnosis::{Scope, Severity};
use crate::machine::{Class, Endpoint, labels};

pub const RULE: Rule = Rule {
    name: "nic-distant",
    severity: "note",
    summary: "The machine has RDMA NICs, and none is near a GPU.",
    meaning: "That GPU's network traffic crosses between NUMA nodes (SYS in the matrix), where NCCL does not use GPUDirect RDMA.",
    fix: "For jobs that span machines, put an RDMA NIC on each socket, and best under each GPU's switch.",
    confirm: "nvidia-smi topo -m",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let nics = || machine.nics().iter().filter(|nic| nic.rdma);
    let is_far = |gpu: &&Endpoint| {
        !gpu.is_coherent()
            && !gpu.model.consumer
            && nics().all(|nic| machine.class(gpu, nic) == Some(Class::Sys))
    };
    let gpus: Vec<_> = case
        .gpus()
        .filter(|_| nics().next().is_some())
        .filter(is_far)
        .collect();
    if !gpus.is_empty() {
        outcome.find(
            case.finding(
                Severity::Note,
                Scope::Config,
                gpus.clone(),
                format!(
                    "no RDMA NIC is on the same NUMA node as {}",
                    labels(gpus.clone())
                ),
            )
            .costing("Their network traffic crosses between nodes.")
            .fixed_by(RULE.fix)
            .confirmed_by(RULE.confirm),
        );
    }
}
