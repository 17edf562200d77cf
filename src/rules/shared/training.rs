//! The findings of `link-width` and `link-speed`: links that trained below what their ends support.

use super::certainty::{Certainty, Dimension};
use super::{commands, links};
use crate::assessment::LinkDrop;
use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Wording};
use crate::machine::{Hop, HopId, Machine};
use crate::pci::Link;

/// How far a link falls short, and how sure it is that this is a fault.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shortfall {
    working: Link,
    best: Link,
    certainty: Certainty,
}

struct TrainedDown<'a> {
    dimension: Dimension,
    /// At least one.
    hops: Vec<&'a Hop>,
    shortfall: Shortfall,
}

impl<'a> Finding<'a> for TrainedDown<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        let severity = self.shortfall.certainty.severity();
        Blame::links(severity, Scope::Hardware, context.machine, &self.hops)
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let hop = self.hops[0];
        Wording {
            message: self.message(machine),
            cost: self.cost(machine),
            fix: self.fix(machine).into(),
            confirm: commands::link(machine, hop.device),
            seen: self.seen(context),
            suspects: links::suspects_beside(context, hop),
            is_symptom: false,
        }
    }
}

/// A slow link that runs at just the speed that its port is set to.
struct CappedByFirmware<'a>(TrainedDown<'a>);

impl<'a> Finding<'a> for CappedByFirmware<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        let Self(slow) = self;
        let severity = slow.shortfall.certainty.severity();
        Blame::links(severity, Scope::Config, context.machine, &slow.hops)
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let Self(slow) = self;
        let machine = context.machine;
        let hop = slow.hops[0];
        Wording {
            message: format!(
                "{}, but {} target speed is set to {}",
                slow.message(machine),
                slow.by_count("the port's", "each port's"),
                Dimension::Speed.name(slow.shortfall.working)
            ),
            cost: slow.cost(machine),
            fix: "Set the slot's link speed to Auto in the BIOS. If it already is, the kernel may \
                have lowered it after failed training: see dmesg."
                .into(),
            confirm: commands::lspci(hop.port, "LnkCap:|LnkSta:|LnkCtl2"),
            seen: slow.seen(context),
            suspects: links::suspects_beside(context, hop),
            is_symptom: false,
        }
    }
}

impl TrainedDown<'_> {
    fn is_capped_by_firmware(&self) -> bool {
        self.dimension == Dimension::Speed
            && self.hops[0].target_generation == Some(self.shortfall.working.generation)
    }

    fn by_count(&self, one: &'static str, many: &'static str) -> &'static str {
        words::by_count(self.hops.len(), one, many)
    }

    fn message(&self, machine: &Machine) -> String {
        let names = links::names(machine, &self.hops);
        if let Some(drop) = LinkDrop::of(machine, self.hops[0]) {
            let when = match drop.after_seconds {
                Some(seconds) => format!("after {seconds:.1} s of copies"),
                None => "while copies ran".into(),
            };
            return format!("{names} dropped from {} to {} {when}", drop.from, drop.to);
        }
        format!(
            "{names} {} at {}; {}",
            self.by_count("runs", "run"),
            self.dimension.name(self.shortfall.working),
            self.support(machine)
        )
    }

    fn support(&self, machine: &Machine) -> String {
        let best = self.dimension.name(self.shortfall.best);
        let hop = self.hops[0];
        if hop.has_both_ends() {
            format!("both ends support {best}")
        } else if hop.port_supports.is_some() {
            let port = self.by_count("its port", "each port");
            format!("{port} supports {best}, and the other end was not seen")
        } else if machine.is_guest {
            let device = self.by_count("the device", "each device");
            format!("{device} supports {best}, and the host's end is hidden")
        } else {
            let device = self.by_count("it", "each device");
            format!("{device} supports {best}, and its port was not seen")
        }
    }

    fn cost(&self, machine: &Machine) -> String {
        let Shortfall {
            working,
            best,
            certainty,
        } = self.shortfall;
        let mut cost = links::loss(machine, &self.hops, working, best);
        let mut own_hops = machine
            .served_gpus(self.hops[0])
            .filter_map(|gpu| machine.own_hop(gpu));
        if own_hops.any(|own| !own.is_degraded()) {
            let tool = if commands::is_all_amd(machine) {
                "rocm-smi"
            } else {
                "nvidia-smi"
            };
            cost += &format!(" The GPUs' own links are in order, so {tool} looks normal.");
        }
        if certainty == Certainty::ByDesign {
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
        match self.shortfall.certainty {
            Certainty::ByDesign if !machine.is_guest => "Nothing to repair.".into(),
            Certainty::AlikeOnMany => {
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

struct ShortHop<'a> {
    hop: &'a Hop,
    shortfall: Shortfall,
}

/// Raises a finding for each hop. Those that have one cause share one.
pub(crate) fn report<'a>(
    machine: &Machine,
    checks: &mut Checks<'a>,
    dimension: Dimension,
    hops: Vec<&'a Hop>,
) {
    let mut short_hops = Vec::new();
    for hop in hops {
        if let (Some(working), Some(best)) = (hop.working(), hop.best()) {
            let certainty = Certainty::of(machine, dimension, hop);
            let shortfall = Shortfall {
                working,
                best,
                certainty,
            };
            short_hops.push(ShortHop { hop, shortfall });
        }
    }
    for group in grouped(short_hops, Group::of) {
        let finding = TrainedDown {
            dimension,
            hops: group.iter().map(|short| short.hop).collect(),
            shortfall: group[0].shortfall,
        };
        let certainty = finding.shortfall.certainty;
        if finding.is_capped_by_firmware() {
            raise(checks, CappedByFirmware(finding), certainty);
        } else {
            raise(checks, finding, certainty);
        }
    }
}

/// Equal for hops that have one cause.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Alone(HopId),
    Shared(Shortfall),
}

impl Group {
    fn of(short: &ShortHop) -> Self {
        match short.shortfall.certainty {
            Certainty::AlikeOnMany | Certainty::ByDesign => Self::Shared(short.shortfall),
            Certainty::Proven | Certainty::Likely | Certainty::MayBeByDesign => {
                Self::Alone(short.hop.id)
            }
        }
    }
}

fn raise<'a>(checks: &mut Checks<'a>, finding: impl Finding<'a> + 'a, certainty: Certainty) {
    if certainty == Certainty::MayBeByDesign {
        let gap = Gap::of_devices(
            "Whether it is by design that the link is limited on",
            "such machines often have limited links, and no like GPU shows what is usual here",
            "ask its maker, or whoever runs the host",
        );
        checks.found_in_doubt(finding, gap);
    } else {
        checks.found(finding);
    }
}
