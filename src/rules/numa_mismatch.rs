use super::{Case, Outcome, Rule};
use crate::assessment::Cause;
use crate::base::words;
use crate::diagnosis::{Scope, Severity};

pub const RULE: Rule = Rule {
    name: "numa-mismatch",
    severity: "warning",
    summary: "sysfs, NVML and the probes disagree about which node a GPU is on.",
    meaning: "Tools that bind by the stated node then put jobs on the far socket. It fires when NVML's affinity is on \
        another socket than sysfs says, or when copies are clearly faster from a node that should be far.",
    fix: "Update the BIOS, or correct the guest's virtual topology. Until then, bind jobs to the node that measures faster.",
    confirm: "cat /sys/bus/pci/devices/ADDRESS/numa_node; nvidia-smi topo -m",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let numa = &case.machine.numa;
    for at in case.assessed().filter(|_| numa.host_nodes.len() >= 2) {
        let Some(node) = at.gpu.node else { continue };
        let by_driver = numa
            .drivers_view(at.gpu)
            .filter(|nodes| numa.all_remote(node, nodes));
        let (dissent, cost) = match (&at.cause, by_driver) {
            (Cause::WrongNode(faster), _) => (
                format!("copies are faster from node {faster}"),
                format!(
                    "Node {node} gives {}, and node {faster} gives {}.",
                    at.near, at.far[faster]
                ),
            ),
            (_, Some(nodes)) => (
                format!(
                    "NVML puts it on {}",
                    words::numbered("node", nodes.iter().copied())
                ),
                "Tools that trust the wrong one bind jobs to the far socket.".into(),
            ),
            _ => continue,
        };
        let address = at
            .gpu
            .address
            .map_or("*".into(), |address| address.to_string());
        outcome.find(
            case.finding(
                Severity::Warning,
                Scope::Config,
                [at.gpu],
                format!(
                    "{} is said to be on node {node}, but {dissent}",
                    at.gpu.label()
                ),
            )
            .costing(cost)
            .fixed_by(RULE.fix)
            .confirmed_by(RULE.confirm.replace("ADDRESS", &address)),
        );
    }
}
