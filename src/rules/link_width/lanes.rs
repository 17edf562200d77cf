//! A GPU's link of which the evidence shows the width, and not both its state and its capability.

use crate::base::words;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::Lanes;
use crate::machine::{Endpoint, HopKind, Machine};
use crate::rules::shared::commands;
use crate::thresholds::FULL_LANES;
use crate::vendor::PowerSaving;

struct FewLanes<'a> {
    gpu: &'a Endpoint,
    lanes: Lanes,
    supported: u8,
}

impl<'a> Finding<'a> for FewLanes<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Hardware, [self.gpu])
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let Self {
            gpu,
            lanes,
            supported,
        } = self;
        let label = gpu.label();
        let share = words::percent(f64::from(lanes.current), f64::from(*supported));
        Wording {
            message: format!(
                "the link of {label} runs at x{}; it supports x{supported}, and its port was not seen",
                lanes.current
            ),
            cost: format!("At most {share} of the full rate for {label}."),
            fix: "First see whether the slot is built that way. If not, the link has lost lanes: \
                power off and reseat the card or riser, but never an SXM module."
                .into(),
            confirm: commands::lspci(gpu.address, commands::LINK_LINES),
            seen: vec![format!(
                "{label} reads x{} ({})",
                lanes.current, lanes.origin
            )],
            ..Wording::default()
        }
    }
}

/// Its lanes, unless a whole reading of its link says as much.
pub(crate) fn of(machine: &Machine, gpu: &Endpoint) -> Option<Lanes> {
    let lanes = as_read(machine, gpu)?;
    if let Some(hop) = machine.own_hop(gpu)
        && let (Some(working), Some(_)) = (hop.working(), hop.best())
        && (working.width <= lanes.current || hop.is_narrow())
    {
        return None;
    }
    Some(lanes)
}

fn as_read(machine: &Machine, gpu: &Endpoint) -> Option<Lanes> {
    let stated = gpu.record.lanes.clone();
    stated.or_else(|| of_state_alone(machine, gpu))
}

/// As from `LnkSta` with no `LnkCap`, which leaves only the model to hold it against.
fn of_state_alone(machine: &Machine, gpu: &Endpoint) -> Option<Lanes> {
    let hop = machine.own_hop(gpu)?;
    let reading = hop.reading.as_ref()?;
    let is_tunnelled = machine.path(gpu).any(|hop| hop.kind == HopKind::Tunnel);
    if !hop.is_judged() || hop.best().is_some() || is_tunnelled {
        return None;
    }
    // Such a GPU drops lanes when idle, and shows a full link of its own behind its card's bridge.
    if hop.power_saving == PowerSaving::SpeedAndWidth {
        let built_for = gpu.model.link?;
        let is_awake = hop.was_read_under_load() || reading.link.generation >= built_for.generation;
        if !is_awake || reading.link.width >= built_for.width {
            return None;
        }
    }
    Some(Lanes {
        current: reading.link.width,
        max: None,
        origin: reading.origin.clone(),
    })
}

pub(super) fn check<'a>(
    machine: &'a Machine,
    checks: &mut Checks<'a>,
    gpu: &'a Endpoint,
    lanes: &Lanes,
) {
    let advertised = lanes.max.or(gpu.model.link.map(|link| link.width));
    let supported = advertised
        .unwrap_or(FULL_LANES)
        .min(gpu.model.wired_width.unwrap_or(u8::MAX));
    if lanes.current >= supported {
        let reading = format!("it reads x{} ({})", lanes.current, lanes.origin);
        checks.verified(gpu, reading);
    } else if has_wider_sibling(machine, gpu, lanes)
        || (advertised.is_some() && !may_be_built_so(machine, gpu, lanes, supported))
    {
        checks.found(FewLanes {
            gpu,
            lanes: lanes.clone(),
            supported,
        });
    } else {
        let why = format!(
            "the link is x{}, and the evidence does not say what its slot supports",
            lanes.current
        );
        checks.unknown(
            gpu,
            Gap::of_devices("The link width of", why, commands::ask_for_links(machine)),
        );
    }
}

/// The lanes of the other GPUs that are not known to be of another model.
fn lanes_of_siblings<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> impl Iterator<Item = Lanes> {
    let gpus = machine.gpus().iter();
    gpus.filter(|other| other.id != gpu.id && other.name == gpu.name)
        .filter_map(|other| as_read(machine, other))
}

fn has_wider_sibling(machine: &Machine, gpu: &Endpoint, lanes: &Lanes) -> bool {
    let is_comparable = gpu.name.is_some() || lanes.max.is_some();
    is_comparable
        && lanes_of_siblings(machine, gpu)
            .any(|theirs| theirs.max == lanes.max && theirs.current > lanes.current)
}

/// Laptops and guests are given fewer lanes on purpose, and many boards give each slot half.
fn may_be_built_so(machine: &Machine, gpu: &Endpoint, lanes: &Lanes, supported: u8) -> bool {
    let has_siblings = lanes_of_siblings(machine, gpu).next().is_some();
    let may_be_split = has_siblings && !gpu.model.is_on_baseboard();
    machine.is_laptop || machine.is_guest || (may_be_split && 2 * lanes.current >= supported)
}
