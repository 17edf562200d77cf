//! The finding of `link-width` and `link-speed`: a link that trained below what its ends support.

use super::{commands, links};
use crate::assessment::LinkDrop;
use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::Link;
use crate::thresholds::TOO_MANY_TO_BE_CHANCE;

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
    /// One end is unseen, or a link is worse than it was or than its siblings' are.
    Likely,
    /// So many like GPUs fall short alike that they must have one cause.
    Common,
    /// The machine may have been built so, and nothing shows what is usual for it.
    Open,
    /// Laptops are wired with fewer lanes. So are many slots and guests, equally for all GPUs.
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
            Certainty::Likely | Certainty::Common => Severity::Warning,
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
            fix: self.fix(machine).into(),
            confirm: commands::lspci(hop.device, commands::LINK_LINES),
            seen: self.seen(context),
            suspects: links::suspects_beside(context, hop),
            is_symptom: false,
        };
        if let Some(drop) = LinkDrop::of(machine, hop) {
            let when = match drop.after_seconds {
                Some(seconds) => format!("after {seconds:.1} s of copies"),
                None => "while copies ran".into(),
            };
            let name = links::names(machine, &self.hops);
            wording.message = format!("{name} dropped from {} to {} {when}", drop.from, drop.to);
        }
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
        if self.certainty == Certainty::ByDesign {
            cost.push_str(if machine.is_laptop {
                " Laptops are built so."
            } else {
                " Like GPUs agree, so it is probably by design."
            });
        }
        cost
    }

    fn fix(&self, machine: &Machine) -> String {
        let hop = self.hops[0];
        let reseat = links::reseat(machine, hop);
        match self.certainty {
            Certainty::ByDesign if !machine.is_guest => "Nothing to repair.".into(),
            Certainty::Common => {
                "So many bad seats are unlikely. Check the BIOS for a lane split or \
                a speed limit, and ask the vendor whether the machine is built so."
                    .into()
            }
            Certainty::Likely if !machine.is_guest && hop.wider_reading.is_none() => format!(
                "First see, with the whole of `sudo lspci -vv`, whether the slot is built that \
                way. {reseat}"
            ),
            _ => reseat,
        }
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

fn certainty(machine: &Machine, dimension: Dimension, hop: &Hop) -> Certainty {
    let by_ends = if hop.has_both_ends() {
        Certainty::Proven
    } else {
        Certainty::Likely
    };
    let Some(owner) = machine.owner(hop) else {
        return by_ends;
    };
    if !owner.is_gpu() && !machine.is_guest {
        return by_ends;
    }
    if dimension == Dimension::Width && hop.wider_reading.is_some() {
        return by_ends;
    }
    // No design makes a link fall under load.
    if LinkDrop::of(machine, hop).is_some() {
        return by_ends;
    }
    let Some(agreeing) = like_devices_that_agree(machine, dimension, owner) else {
        return by_ends;
    };

    if machine.is_guest {
        if agreeing > 1 {
            Certainty::ByDesign
        } else {
            Certainty::Open
        }
    } else if machine.is_laptop && dimension == Dimension::Width {
        certainty_in_laptop(machine, owner, hop).unwrap_or(by_ends)
    } else if agreeing > 1
        && !hop.has_both_ends()
        && !owner.model.is_on_baseboard()
        && has_half_or_more(dimension, hop)
    {
        Certainty::ByDesign
    } else if agreeing >= TOO_MANY_TO_BE_CHANCE {
        Certainty::Common
    } else {
        by_ends
    }
}

/// How many like devices fall short in just this way, this one included. `None` if one of them is better.
fn like_devices_that_agree(
    machine: &Machine,
    dimension: Dimension,
    device: &Endpoint,
) -> Option<usize> {
    let own_hop = machine.own_hop(device)?;
    let own = dimension.of(own_hop.working()?);
    let siblings = machine
        .endpoints
        .iter()
        .filter(|other| other.id != device.id && other.is_like(device));
    let mut agreeing = 1;
    for hop in siblings.filter_map(|sibling| machine.own_hop(sibling)) {
        let Some(theirs) = hop.working().map(|link| dimension.of(link)) else {
            continue;
        };
        if theirs > own {
            return None;
        }
        if theirs == own && hop.best() == own_hop.best() {
            agreeing += 1;
        }
    }
    Some(agreeing)
}

/// A laptop's GPU and port both advertise more lanes than are wired between them.
fn certainty_in_laptop(machine: &Machine, gpu: &Endpoint, hop: &Hop) -> Option<Certainty> {
    // Older mobile chips also went into desktops, with all of their lanes.
    let is_surely_laptop = machine.evidence.host.portable == Some(true) || gpu.model.is_for_laptops;
    match hop.working()?.width {
        8.. if is_surely_laptop || !hop.has_both_ends() => Some(Certainty::ByDesign),
        4.. if !hop.has_both_ends() => Some(Certainty::Open),
        _ => None,
    }
}

/// Slots are often built with half of the lanes or an older generation, and seldom with less.
fn has_half_or_more(dimension: Dimension, hop: &Hop) -> bool {
    match (dimension, hop.working(), hop.best()) {
        (Dimension::Width, Some(working), Some(best)) => 2 * working.width >= best.width,
        (Dimension::Speed, Some(working), Some(best)) => working.generation + 1 >= best.generation,
        _ => false,
    }
}

/// Raises a finding for each hop. Those that have one cause share one.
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
        let is_shared = matches!(finding.certainty, Certainty::Common | Certainty::ByDesign);
        let own_group = (!is_shared).then_some(finding.hops[0].id);
        (own_group, finding.certainty, finding.working, finding.best)
    });
    for group in groups {
        let hops = group.iter().map(|finding| finding.hops[0]).collect();
        let finding = TrainedDown { hops, ..group[0] };
        if finding.certainty == Certainty::Open {
            let gap = Gap::of_devices(
                "Whether it is by design that the link is limited on",
                "such machines often are, and no like GPU shows what is usual here",
                "ask its maker, or whoever runs the host",
            );
            checks.found_in_doubt(finding, gap);
        } else {
            checks.found(finding);
        }
    }
}
