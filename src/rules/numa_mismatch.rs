use super::rule::Rule;
use super::shared::commands;
use crate::assessment::{Assessment, Cause};
use crate::base::{IdSet, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};

pub(super) const RULE: Rule = Rule {
    name: "numa-mismatch",
    severity: "warning",
    summary: "sysfs, NVML and the probes disagree about which node a GPU is on.",
    meaning: "Tools that bind by the stated node then put jobs on the far socket. It fires when \
        NVML's affinity is on another socket than sysfs says, or when copies are clearly faster \
        from a node that should be far.",
    fix: "Update the BIOS, or correct the guest's virtual topology. Until then, bind jobs to the \
        node that measures faster.",
    confirm: "cat /sys/bus/pci/devices/ADDRESS/numa_node; nvidia-smi topo -m",
    topic: None,
    check,
};

enum Dissent {
    /// Copies are faster from this node.
    Copies(u32),
    /// The driver puts it on these nodes.
    Driver(IdSet),
}

struct NumaMismatch<'a> {
    assessment: &'a Assessment<'a>,
    stated_node: u32,
    dissent: Dissent,
}

impl<'a> Finding<'a> for NumaMismatch<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Config, [self.assessment.gpu])
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let Assessment { gpu, near, far, .. } = self.assessment;
        let stated = self.stated_node;
        let (dissent, cost) = match &self.dissent {
            Dissent::Copies(faster) => (
                format!("copies are faster from node {faster}"),
                format!(
                    "Node {stated} gives {near}, and node {faster} gives {}.",
                    far[faster]
                ),
            ),
            Dissent::Driver(nodes) => (
                format!(
                    "NVML puts it on {}",
                    words::numbered("node", nodes.iter().copied())
                ),
                "Tools that trust the wrong one bind jobs to the far socket.".into(),
            ),
        };
        Wording {
            message: format!(
                "{} is said to be on node {stated}, but {dissent}",
                gpu.label()
            ),
            cost,
            fix: RULE.fix.into(),
            confirm: commands::sysfs_file(gpu.address, "numa_node")
                + "; "
                + &commands::nodes(context.machine),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let numa = &context.machine.numa;
    if numa.host_nodes.len() < 2 {
        return;
    }
    for assessment in context.assessed() {
        let gpu = assessment.gpu;
        let Some(stated_node) = gpu.node else {
            checks.unknown(gpu, Gap::told_elsewhere("nothing gives it a node"));
            continue;
        };
        let dissent = match (&assessment.cause, numa.nodes_by_driver(gpu)) {
            (Cause::WrongNode(faster), _) => Dissent::Copies(*faster),
            (_, Some(nodes)) if numa.all_remote(stated_node, &nodes) => Dissent::Driver(nodes),
            (_, None) if assessment.near.is_empty() || assessment.far.is_empty() => {
                checks.unknown(gpu, Gap::minor("only one source gives its node"));
                continue;
            }
            _ => {
                checks.verified(gpu, format!("nothing speaks against node {stated_node}"));
                continue;
            }
        };
        checks.found(NumaMismatch {
            assessment,
            stated_node,
            dissent,
        });
    }
}
