use super::{Case, Outcome, Rule};
use crate::base::{grouped, median, words};
use crate::diagnosis::{Scope, Severity};
use crate::evidence::{Company, CopyKind};
use crate::machine::{Hop, labels};

pub const RULE: Rule = Rule {
    name: "shared-uplink",
    severity: "note",
    summary: "GPUs share a hop that cannot feed them all at once.",
    meaning: "Each GPU reaches its full rate alone, and a share of the uplink when its neighbours copy too. Many \
        servers are built so. It matters when a job loads all GPUs from the host at the same moment.",
    fix: "Spread transfer-heavy jobs over GPUs on different uplinks; `gputopo tree` shows which those are.",
    confirm: "nvbandwidth -t host_to_all_memcpy_ce",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let gpus_of = |hop| machine.served(hop).filter(|endpoint| endpoint.is_gpu());
    let shared = machine
        .shared_uplinks()
        .into_iter()
        .filter(|(hop, _)| !hop.is_degraded());
    for group in grouped(shared, |&(hop, link)| (gpus_of(hop).count(), link)) {
        let (hops, link): (Vec<&Hop>, _) =
            (group.iter().map(|entry| entry.0).collect(), group[0].1);
        let (count, gpus) = (gpus_of(hops[0]).count(), || {
            hops.iter().flat_map(|hop| gpus_of(hop))
        });
        let message = match hops[..] {
            [hop] => format!(
                "{} share {}, at {link}",
                labels(gpus()),
                machine.hop_name(hop)
            ),
            _ => format!(
                "{} share {link} uplinks in groups of {count}",
                labels(gpus())
            ),
        };
        let share = machine.healthy_for(link.gb_s() / count as f64);
        let together = |kind| {
            let by_gpu = crate::assessment::in_company(machine, Company::Uplink, kind);
            let rate = median(gpus().filter_map(|gpu| by_gpu.get(&gpu.key()).copied()))?;
            Some(format!("{kind} {rate:.1}"))
        };
        let measured = words::listed(CopyKind::ONE_WAY.into_iter().filter_map(together));
        let measured = if measured.is_empty() {
            measured
        } else {
            format!(" Measured together: {measured} GB/s each.")
        };
        outcome.find(
            case.finding(Severity::Note, Scope::Hardware, gpus(), message)
                .at(hops.iter().flat_map(|hop| hop.ends()))
                .costing(format!(
                    "Copying at once, each gets about {} GB/s.{measured}",
                    words::range(share)
                ))
                .fixed_by(RULE.fix)
                .confirmed_by(RULE.confirm),
        );
    }
}
