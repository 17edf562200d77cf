//! The finding of `link-width` and `link-speed`: a link that trained below what its ends support.

use super::{commands, links};
use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::Link;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dimension {
    Width,
    Speed,
}

impl Dimension {
    fn of(self, link: Link) -> u8 {
        match self {
            Self::Width => link.width,
            Self::Speed => link.generation,
        }
    }

    /// "x8", "Gen3".
    fn name(self, link: Link) -> String {
        match self {
            Self::Width => format!("x{}", link.width),
            Self::Speed => format!("Gen{}", link.generation),
        }
    }
}

/// How sure it is that a link is at fault.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    /// Both ends are seen, and support more.
    Proven,
    /// One end is unseen, or a guest's link is worse than it was or than its siblings' are.
    Likely,
    /// A guest's only such GPU: the host may have given it no more.
    Open,
    /// A guest's like GPUs agree. Clouds give fewer lanes on purpose, and equally to all.
    ByDesign,
}

struct TrainedDown<'a> {
    dimension: Dimension,
    hops: Vec<&'a Hop>,
    working: Link,
    best: Link,
    certainty: Certainty,
}

impl<'a> Finding<'a> for TrainedDown<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        let severity = match self.certainty {
            Certainty::Proven => Severity::Error,
            Certainty::Likely => Severity::Warning,
            Certainty::Open | Certainty::ByDesign => Severity::Note,
        };
        let scope = if self.is_capped_by_firmware() {
            Scope::Config
        } else {
            Scope::Hardware
        };
        Blame::links(severity, scope, context.machine, &self.hops)
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let hop = self.hops[0];
        let mut wording = Wording {
            message: format!(
                "{} {} at {}; {}",
                links::names(machine, &self.hops),
                words::by_count(self.hops.len(), "runs", "run"),
                self.dimension.name(self.working),
                self.support(machine)
            ),
            cost: self.cost(machine),
            fix: fix(machine, hop).into(),
            confirm: commands::lspci(hop.device, commands::LINK_LINES),
            seen: self.seen(context),
            suspects: links::suspects_beside(context, hop),
            is_symptom: false,
        };
        if self.is_capped_by_firmware() {
            let target = self.dimension.name(self.working);
            wording.message += &format!(", but the port's target speed is set to {target}");
            wording.fix = "Set the slot's link speed to Auto in the BIOS. If it already is, the \
                kernel may have lowered it after failed training: see dmesg."
                .into();
            wording.confirm = commands::lspci(hop.port, "LnkCap:|LnkSta:|LnkCtl2");
        }
        wording
    }
}

impl<'a> TrainedDown<'a> {
    fn new(machine: &Machine, dimension: Dimension, hop: &'a Hop) -> Option<Self> {
        Some(Self {
            dimension,
            hops: vec![hop],
            working: hop.working()?,
            best: hop.best()?,
            certainty: certainty(machine, dimension, hop),
        })
    }

    fn is_capped_by_firmware(&self) -> bool {
        self.dimension == Dimension::Speed
            && self.hops[0].target_generation == Some(self.working.generation)
    }

    fn support(&self, machine: &Machine) -> String {
        let best = self.dimension.name(self.best);
        let hop = self.hops[0];
        if hop.has_both_ends() {
            format!("both ends support {best}")
        } else if hop.port_supports.is_some() {
            format!("its port supports {best}, and the other end was not seen")
        } else if machine.is_guest {
            format!("the device supports {best}, and the host's end is hidden")
        } else {
            format!("it supports {best}, and its port was not seen")
        }
    }

    fn cost(&self, machine: &Machine) -> String {
        let mut cost = links::loss(machine, &self.hops, self.working, self.best);
        let mut own_hops = machine
            .served_gpus(self.hops[0])
            .filter_map(|gpu| machine.own_hop(gpu));
        if own_hops.any(|own| !own.is_degraded()) {
            cost.push_str(" The GPUs' own links are in order, so nvidia-smi looks normal.");
        }
        cost
    }

    fn seen(&self, context: Context) -> Vec<String> {
        let mut seen = Vec::new();
        for hop in &self.hops {
            seen.extend(links::reading(hop));
            if let (Dimension::Width, Some(wider)) = (self.dimension, &hop.wider_reading) {
                seen.push(format!(
                    "at another time it read {} ({})",
                    wider.link, wider.origin
                ));
            }
        }
        seen.extend(links::measured_behind(context, &self.hops));
        seen
    }
}

fn fix(machine: &Machine, hop: &Hop) -> String {
    let reseat = links::reseat(machine, hop);
    if hop.has_both_ends() || machine.is_guest || hop.wider_reading.is_some() {
        return reseat;
    }
    format!(
        "First see, with the whole of `sudo lspci -vv`, whether the slot is built that way. {reseat}"
    )
}

fn certainty(machine: &Machine, dimension: Dimension, hop: &Hop) -> Certainty {
    match machine.owner(hop) {
        Some(owner) if machine.is_guest => certainty_in_guest(machine, dimension, hop, owner),
        _ if hop.has_both_ends() => Certainty::Proven,
        _ => Certainty::Likely,
    }
}

fn certainty_in_guest(
    machine: &Machine,
    dimension: Dimension,
    hop: &Hop,
    owner: &Endpoint,
) -> Certainty {
    let own = hop.working().map(|link| dimension.of(link));
    let best_of_siblings = machine
        .endpoints
        .iter()
        .filter(|other| other.id != owner.id && other.is_like(owner))
        .filter_map(|sibling| machine.own_hop(sibling)?.working())
        .map(|link| dimension.of(link))
        .max();
    let has_dropped = dimension == Dimension::Width && hop.wider_reading.is_some();

    if has_dropped || best_of_siblings > own {
        Certainty::Likely
    } else if best_of_siblings.is_some() {
        Certainty::ByDesign
    } else {
        Certainty::Open
    }
}

/// Raises a finding for each hop. Those of a guest that are alike share a note.
pub(crate) fn report<'a>(
    machine: &Machine,
    checks: &mut Checks<'a>,
    dimension: Dimension,
    hops: Vec<&'a Hop>,
) {
    let findings = hops
        .into_iter()
        .filter_map(|hop| TrainedDown::new(machine, dimension, hop));
    let groups = grouped(findings, |finding| {
        let own_group = (finding.certainty != Certainty::ByDesign).then_some(finding.hops[0].id);
        (own_group, finding.working, finding.best)
    });
    for group in groups {
        let hops = group.iter().map(|finding| finding.hops[0]).collect();
        let finding = TrainedDown { hops, ..group[0] };
        if finding.certainty == Certainty::Open {
            let gap = Gap::of_devices(
                "Whether the host means to limit the link of",
                "a guest cannot see the other end, and no like GPU shows what is usual here",
                "ask whoever runs the host, or measure with `gputopo doctor` or nvbandwidth",
            );
            checks.found_in_doubt(finding, gap);
        } else {
            checks.found(finding);
        }
    }
}
