use super::rule::Rule;
use super::shared::commands;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::{CopyKind, StatedNode};
use crate::machine::{Endpoint, labels};

pub(super) const RULE: Rule = Rule {
    name: "numa-unknown",
    severity: "warning; note in a guest, whose tenant cannot change it",
    summary: "The machine has several NUMA nodes, and firmware gives a GPU none.",
    meaning: "NCCL, schedulers and numactl then cannot keep a job next to its GPU, and about half \
        of them land on the far socket. With one node, a numa_node of -1 is normal.",
    fix: "Update the BIOS and turn off node interleaving. For a guest, have the host attach each \
        GPU to a virtual NUMA node.",
    confirm: "cat /sys/bus/pci/devices/ADDRESS/numa_node; numactl -H",
    topic: None,
    check,
};

struct NumaUnknown<'a> {
    gpus: Vec<&'a Endpoint>,
}

impl<'a> Finding<'a> for NumaUnknown<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        let severity = if context.machine.is_guest {
            Severity::Note
        } else {
            Severity::Warning
        };
        Blame::devices(severity, Scope::Config, self.gpus.clone())
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let mut seen = Vec::new();
        for gpu in &self.gpus {
            let fastest = context.assessment(gpu).near.of(CopyKind::D2h);
            if let Some(node) = fastest.and_then(|measurement| measurement.record.host_node) {
                seen.push(format!("{} copied fastest with node {node}", gpu.label()));
            }
        }
        Wording {
            message: format!(
                "firmware gives {} no NUMA node, and the machine has {}",
                labels(self.gpus.clone()),
                context.machine.numa.host_nodes.len()
            ),
            cost: "Nothing can tell which memory is near, so jobs land on far memory by chance."
                .into(),
            fix: RULE.fix.into(),
            confirm: commands::sysfs_file(self.gpus[0].address, "numa_node") + "; numactl -H",
            seen,
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let nodes = machine.numa.host_nodes.len();
    let mut unplaced = Vec::new();
    for gpu in context.gpus() {
        let stated = machine
            .function(gpu.address)
            .and_then(|function| function.numa_node);
        match (stated, gpu.node) {
            (Some(StatedNode::Unassigned), _) if nodes >= 2 => unplaced.push(gpu),
            (_, Some(node)) => checks.verified(gpu, format!("it is on node {node}")),
            (_, None) if nodes == 1 => checks.verified(gpu, "there is one node"),
            (_, None) => checks.unknown(gpu, Gap::minor("its NUMA node is not in the evidence")),
        }
    }
    if !unplaced.is_empty() {
        let gap = Gap::told_elsewhere("the hypervisor gives it no node");
        checks.found_in_doubt(NumaUnknown { gpus: unplaced }, gap);
    }
}
