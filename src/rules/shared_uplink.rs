use super::rule::Rule;
use super::shared::commands;
use crate::assessment::rates_in_company;
use crate::base::{grouped, median, words};
use crate::checks::{
    Blame, Checks, Context, Culprit, Finding, Gap, Scope, Severity, Subject, Wording,
};
use crate::evidence::{Company, CopyKind};
use crate::machine::{Endpoint, Hop, Machine, labels};
use crate::pci::Link;

pub(super) const RULE: Rule = Rule {
    name: "shared-uplink",
    severity: "note",
    summary: "GPUs share a hop that cannot feed them all at once.",
    meaning: "Each GPU reaches its full rate alone, and a share of the uplink when its neighbours \
        copy too. Many servers are built so. It matters when a job loads all GPUs from the host at \
        the same moment.",
    fix: "Spread transfer-heavy jobs over GPUs on different uplinks; `gputopo tree` shows which \
        those are.",
    confirm: "nvbandwidth -t host_to_all_memcpy_ce",
    topic: None,
    check,
};

/// Like uplinks, each with the same number of GPUs behind it.
struct SharedUplinks<'a> {
    hops: Vec<&'a Hop>,
    link: Link,
}

impl<'a> SharedUplinks<'a> {
    fn gpus(&self, machine: &'a Machine) -> Vec<&'a Endpoint> {
        self.hops
            .iter()
            .flat_map(|hop| machine.served_gpus(hop))
            .collect()
    }

    /// " Measured together: H2D 13.2 and D2H 13.2 GB/s each."
    fn measured_together(&self, machine: &'a Machine) -> String {
        let gpus = self.gpus(machine);
        let mut rates = Vec::new();
        for kind in CopyKind::ONE_WAY {
            let by_gpu = rates_in_company(machine, Company::Uplink, kind);
            if let Some(gb_s) = median(gpus.iter().filter_map(|gpu| by_gpu.get(&gpu.id).copied())) {
                rates.push(format!("{kind} {gb_s:.1}"));
            }
        }
        if rates.is_empty() {
            return String::new();
        }
        format!(" Measured together: {} GB/s each.", words::listed(rates))
    }
}

impl<'a> Finding<'a> for SharedUplinks<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        Blame {
            subjects: self.hops.iter().copied().map(Subject::Hop).collect(),
            culprit: Culprit::Ports(self.hops.iter().flat_map(|hop| hop.ends()).collect()),
            ..Blame::devices(Severity::Note, Scope::Hardware, self.gpus(context.machine))
        }
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let link = self.link;
        let gpus = labels(self.gpus(machine));
        let group_size = machine.served_gpus(self.hops[0]).count();
        let each = machine.healthy_range(link.gb_s() / group_size as f64);
        Wording {
            message: match self.hops[..] {
                [hop] => format!("{gpus} share {}, at {link}", machine.hop_name(hop)),
                _ => format!("{gpus} share {link} uplinks in groups of {group_size}"),
            },
            cost: format!(
                "Copying at once, each gets about {each} GB/s.{}",
                self.measured_together(machine)
            ),
            fix: RULE.fix.into(),
            confirm: if commands::is_all_amd(machine) {
                "lspci -tv".into()
            } else {
                RULE.confirm.into()
            },
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    for hop in context.hops().filter(|hop| hop.is_judged()) {
        if machine.served_gpus(hop).count() < 2 {
            continue;
        }
        if hop.working().is_none() || hop.is_degraded() {
            checks.unknown(
                hop,
                Gap::told_elsewhere("the uplink is not known to run as built"),
            );
        } else if !machine.is_oversubscribed(hop) {
            checks.verified(hop, "it can feed all of its GPUs at once");
        }
    }

    let sound = machine
        .shared_uplinks()
        .into_iter()
        .filter(|uplink| !uplink.hop.is_degraded());
    for alike in grouped(sound, |uplink| {
        (machine.served_gpus(uplink.hop).count(), uplink.link)
    }) {
        let hops = alike.iter().map(|uplink| uplink.hop).collect();
        checks.found(SharedUplinks {
            hops,
            link: alike[0].link,
        });
    }
}
