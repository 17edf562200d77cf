use std::collections::BTreeSet;

use super::rule::Rule;
use super::shared::folding;
use super::shared::pairs::{Pair, named};
use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Scope, Severity, Wording};
use crate::evidence::{Denial, Origin, PeerAccess};
use crate::machine::{Endpoint, EndpointId, FarEnd, Machine};
use crate::vendor::nvidia;

pub(super) const RULE: Rule = Rule {
    name: "peer-unavailable",
    severity: "note; warning where NVLink joins the pair",
    summary: "Two GPUs have no peer access, so copies between them are staged through the host.",
    meaning: "A staged copy crosses PCIe twice and uses the host's memory. GeForce cards have no \
        peer access by design, and many clouds and chipsets offer none. GPUs that NVLink joins \
        must have it. A default run on the machine leaves out GeForce cards, and modules, whose \
        NVLinks are judged by their state. A second note says when bridges join cards only in \
        pairs or fours, since a job on more then runs at the pace of PCIe.",
    fix: "Where NVLink joins the pair, check nvidia-fabricmanager and the driver's parameters. \
        Otherwise keep a job's busiest traffic between GPUs that have peer access.",
    confirm: "nvidia-smi topo -p2p r",
    topic: None,
    check,
};

/// The part of it that `gputopo probe` asks for: each pair that cannot be probed, as a note.
pub(super) const RULE_FOR_PROBES: Rule = Rule {
    check: check_for_probes,
    ..RULE
};

/// The failures that take peer access away.
const CAUSES: [&str; 3] = ["gpu-lost", "gpu-unusable", "nvlink-down"];
/// The most cards that bridges join.
const LARGEST_BRIDGE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Entitlement {
    /// Consumer cards.
    Never,
    Optional,
    /// NVLink joins them, or should.
    Due,
}

struct DeniedPair<'a> {
    pair: Pair<'a>,
    denial: Denial,
    entitlement: Entitlement,
    pasted: Option<&'a Origin>,
}

/// Pairs of one entitlement.
struct NoPeerAccess<'a> {
    pairs: Vec<DeniedPair<'a>>,
}

impl<'a> Finding<'a> for NoPeerAccess<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let severity = match self.pairs[0].entitlement {
            Entitlement::Due => Severity::Warning,
            Entitlement::Never | Entitlement::Optional => Severity::Note,
        };
        let gpus = self.pairs.iter().flat_map(|denied| denied.pair.ends());
        Blame::devices(severity, Scope::Config, gpus)
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let denials = BTreeSet::from_iter(self.pairs.iter().map(|denied| denied.denial));
        let reasons = words::listed(denials.into_iter().filter_map(reason));
        let (why, fix) = match self.pairs[0].entitlement {
            Entitlement::Never => (
                ", which consumer cards lack by design".into(),
                "Nothing to repair.",
            ),
            Entitlement::Optional if reasons.is_empty() => (String::new(), RULE.fix),
            Entitlement::Optional => (format!(": {reasons}"), RULE.fix),
            Entitlement::Due => (
                ", which NVLink should join".into(),
                "Check that nvidia-fabricmanager is running, that `nvidia-smi nvlink -s` shows \
                active links, and that no driver parameter turns NVLink or peer access off.",
            ),
        };
        let origin = self.pairs.iter().find_map(|denied| denied.pasted);
        Wording {
            message: format!(
                "there is no peer access {}{why}",
                named(self.pairs.iter().map(|denied| denied.pair))
            ),
            cost: "Copies between them are staged through the host's memory, and cross PCIe twice."
                .into(),
            fix: fix.into(),
            confirm: RULE.confirm.into(),
            seen: Vec::from_iter(origin.map(|origin| format!("the driver denies it ({origin})"))),
            ..Wording::default()
        }
    }
}

fn reason(denial: Denial) -> Option<&'static str> {
    match denial {
        Denial::Unstated => None,
        Denial::Chipset => Some("the driver does not support it on this chipset"),
        Denial::Gpu => Some("the model does not support it"),
        Denial::Topology => Some("the driver does not support it over their path"),
        Denial::TurnedOff => Some("a driver parameter turns it off"),
    }
}

/// Sets of cards with NVLink among themselves, and none to the rest.
struct BridgedApart<'a> {
    sets: Vec<Vec<&'a Endpoint>>,
}

impl<'a> Finding<'a> for BridgedApart<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Note, Scope::Config, self.sets.concat())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let largest = self.sets.iter().map(Vec::len).max().unwrap_or(0);
        let sets = self.sets.iter();
        let sets = sets.map(|set| words::joined(set.iter().map(|gpu| gpu.index), "+"));
        Wording {
            message: format!(
                "NVLink joins the GPUs only in {}: {}",
                if largest == 2 { "pairs" } else { "sets" },
                words::listed(sets)
            ),
            cost: format!(
                "A job on more than {largest} GPUs also crosses PCIe, and its collectives run at \
                that pace."
            ),
            fix: "Keep the busiest traffic, such as tensor parallelism, within a bridge.".into(),
            confirm: "nvidia-smi topo -m".into(),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut denied = denied_pairs(context);
    let gpus = denied.iter().flat_map(|denied| denied.pair.ends());
    let lacking: BTreeSet<EndpointId> = gpus.map(|gpu| gpu.id).collect();
    let stated = machine.peer_access.keys().map(|direction| direction.from);
    for id in BTreeSet::from_iter(stated).difference(&lacking) {
        checks.verified(&machine.endpoints[*id], "no GPU is denied to it as a peer");
    }

    let explained: BTreeSet<EndpointId> = lacking
        .into_iter()
        .filter(|&id| folding::finding_on(checks, &CAUSES, &machine.endpoints[id]).is_some())
        .collect();
    denied.retain(|denied| {
        let is_explained = denied.pair.ends().any(|gpu| explained.contains(&gpu.id));
        !is_explained && is_worth_saying(machine, denied)
    });
    for pairs in grouped(denied, |denied| denied.entitlement) {
        checks.found(NoPeerAccess { pairs });
    }

    let sets = bridged_sets(machine);
    // A GPU that has dropped out of its bridge is in no set.
    let mut gpus = machine.gpus().iter();
    if !sets.is_empty() && !gpus.any(|gpu| folding::finding_on(checks, &CAUSES, gpu).is_some()) {
        checks.found(BridgedApart { sets });
    }
}

fn check_for_probes<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let mut denied = denied_pairs(context);
    for pair in &mut denied {
        pair.entitlement = pair.entitlement.min(Entitlement::Optional);
    }
    for pairs in grouped(denied, |denied| denied.entitlement) {
        checks.found(NoPeerAccess { pairs });
    }
}

/// Those between chosen GPUs.
fn denied_pairs(context: Context<'_>) -> Vec<DeniedPair<'_>> {
    let machine = context.machine;
    let mut denied = Vec::new();
    for (&direction, stated) in &machine.peer_access {
        let pair = Pair::of(machine, direction);
        if let PeerAccess::Denied(denial) = stated.access
            && pair.ends().all(|gpu| context.is_chosen(gpu))
        {
            denied.push(DeniedPair {
                pair,
                denial,
                entitlement: entitlement(machine, pair),
                pasted: stated.pasted.as_ref(),
            });
        }
    }
    denied
}

fn entitlement(machine: &Machine, pair: Pair) -> Entitlement {
    let driver = machine.evidence.driver.as_ref();
    let is_turned_off = driver.is_some_and(|driver| driver.confidential)
        || pair.ends().any(|gpu| gpu.record.mig == Some(true));
    // A guest may be given modules without their NVSwitches.
    let is_on_one_board = !machine.is_guest
        && pair.from.is_like(pair.to)
        && nvidia::BoardLinks::of(pair.from.model_name(), pair.from.model.form).is_some();
    let is_linked = machine.peer_links.between(pair.from, pair.to).is_some();
    if pair.ends().any(|gpu| gpu.model.consumer) {
        Entitlement::Never
    } else if !is_turned_off && (is_linked || is_on_one_board) {
        Entitlement::Due
    } else {
        Entitlement::Optional
    }
}

/// A default run has not asked about peers, and says only what is neither well known nor judged by
/// the state of the NVLinks.
fn is_worth_saying(machine: &Machine, denied: &DeniedPair) -> bool {
    let was_asked = denied.pasted.is_some() || machine.evidence.probes.deep;
    let is_card = !denied.pair.from.model.is_on_baseboard();
    was_asked || (is_card && denied.entitlement == Entitlement::Optional)
}

/// Empty unless each linked GPU is a card in a closed set that leaves some GPU out.
fn bridged_sets(machine: &Machine) -> Vec<Vec<&Endpoint>> {
    let mut own_sets = Vec::new();
    for gpu in machine.gpus() {
        let mut set = BTreeSet::from([gpu.id]);
        for far_end in machine
            .peer_links
            .of(gpu)
            .into_iter()
            .flat_map(|links| links.keys())
        {
            match far_end {
                FarEnd::Gpu(id) if !gpu.model.is_on_baseboard() => set.insert(*id),
                _ => return Vec::new(),
            };
        }
        if set.len() > 1 {
            own_sets.push(set);
        }
    }
    let mut sets = Vec::new();
    for alike in grouped(&own_sets, |&set| set) {
        let set = alike[0];
        let is_closed = alike.len() == set.len();
        if !is_closed || set.len() > LARGEST_BRIDGE || set.len() == machine.gpus().len() {
            return Vec::new();
        }
        sets.push(set.iter().map(|&id| &machine.endpoints[id]).collect());
    }
    sets
}
