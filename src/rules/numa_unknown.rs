use super::{Case, Outcome, Rule};
use crate::diagnosis::{Scope, Severity};
use crate::machine::{Endpoint, labels};

pub const RULE: Rule = Rule {
    name: "numa-unknown",
    severity: "warning",
    summary: "The machine has several NUMA nodes, and firmware gives a GPU none.",
    meaning: "NCCL, schedulers and numactl then cannot keep a job next to its GPU, and about half of them land on the \
        far socket. With one node, a numa_node of -1 is normal.",
    fix: "Update the BIOS and turn off node interleaving. For a guest, have the host attach each GPU to a virtual NUMA node.",
    confirm: "cat /sys/bus/pci/devices/ADDRESS/numa_node; numactl -H",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let nodes = case.machine.numa.host_nodes.len();
    let has_none = |gpu: &&Endpoint| {
        case.machine.function(gpu.address).is_some_and(|function| {
            function.numa_node == Some(crate::evidence::StatedNode::Unassigned)
        })
    };
    let gpus: Vec<_> = case.gpus().filter(has_none).collect();
    let Some(address) = gpus
        .first()
        .and_then(|gpu| gpu.address)
        .filter(|_| nodes >= 2)
    else {
        return;
    };
    let fastest_node = |gpu: &&Endpoint| {
        let figure = case.assessments[gpu.id].near.d2h?;
        Some(format!(
            "{} copied fastest with node {}",
            gpu.label(),
            figure.host_node?
        ))
    };
    outcome.find(
        case.finding(
            Severity::Warning,
            Scope::Config,
            gpus.clone(),
            format!(
                "firmware gives {} no NUMA node, and the machine has {nodes}",
                labels(gpus.clone())
            ),
        )
        .costing("Nothing can tell which memory is near, so jobs land on far memory by chance.")
        .fixed_by(RULE.fix)
        .confirmed_by(RULE.confirm.replace("ADDRESS", &address.to_string()))
        .citing(gpus.iter().filter_map(fastest_node)),
    );
}
