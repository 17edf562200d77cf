//! How sure it is that a link below what its ends support is at fault, and was not built so.

use crate::assessment::LinkDrop;
use crate::checks::Severity;
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::Link;
use crate::thresholds::{FEWEST_LAPTOP_LANES, TOO_MANY_TO_BE_CHANCE, USUAL_LAPTOP_LANES};

/// What a link falls short in.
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
    pub(super) fn name(self, link: Link) -> String {
        match self {
            Self::Width => format!("x{}", link.width),
            Self::Speed => format!("Gen{}", link.generation),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// Nothing speaks for a design, and both ends are seen to support more.
    Proven,
    /// Nothing speaks for a design, but the unseen end may be the limit.
    Likely,
    /// So many like GPUs fall short alike that they must have one cause.
    AlikeOnMany,
    /// Such machines are often built so, and nothing shows whether this one is.
    MayBeByDesign,
    /// Laptops are wired with fewer lanes. So are many slots and guests, equally for all GPUs.
    ByDesign,
}

impl Certainty {
    pub(super) fn of(machine: &Machine, dimension: Dimension, hop: &Hop) -> Self {
        // An uplink has no siblings that could show a design.
        let Some(device) = machine.owner(hop) else {
            return as_a_fault(hop);
        };
        if has_done_better(machine, dimension, hop) {
            return as_a_fault(hop);
        }
        let alike = match compare_with_siblings(machine, dimension, device) {
            Siblings::NoneIsBetter { alike } => alike,
            // A design would hold them all down, and with no reading nothing shows one.
            Siblings::OneIsBetter | Siblings::OwnLinkUnread => return as_a_fault(hop),
        };

        if machine.is_guest {
            in_guest(alike)
        } else if !device.is_gpu() {
            // The designs below are known only of GPUs.
            as_a_fault(hop)
        } else if machine.is_laptop && dimension == Dimension::Width {
            in_laptop(machine, device, hop)
        } else {
            on_bare_metal(dimension, device, hop, alike)
        }
    }

    pub(super) fn severity(self) -> Severity {
        match self {
            Self::Proven => Severity::Error,
            Self::Likely | Self::AlikeOnMany => Severity::Warning,
            Self::MayBeByDesign | Self::ByDesign => Severity::Note,
        }
    }
}

/// The answer where nothing speaks for a design.
fn as_a_fault(hop: &Hop) -> Certainty {
    if hop.has_both_ends() {
        Certainty::Proven
    } else {
        Certainty::Likely
    }
}

/// No design makes a link wider at another time, or makes it fall under load.
fn has_done_better(machine: &Machine, dimension: Dimension, hop: &Hop) -> bool {
    let was_wider = dimension == Dimension::Width && hop.wider_reading.is_some();
    was_wider || LinkDrop::of(machine, hop).is_some()
}

/// The host's slot is hidden, so only like devices can show what it offers.
fn in_guest(alike: usize) -> Certainty {
    if alike > 1 {
        Certainty::ByDesign
    } else {
        Certainty::MayBeByDesign
    }
}

/// A laptop's GPU and port both advertise more lanes than are wired between them.
fn in_laptop(machine: &Machine, gpu: &Endpoint, hop: &Hop) -> Certainty {
    let Some(Link { width, .. }) = hop.working() else {
        return as_a_fault(hop);
    };
    // Older mobile chips also went into desktops, with all of their lanes.
    let is_surely_laptop = machine.evidence.host.portable == Some(true) || gpu.model.is_for_laptops;
    let has_unseen_end = !hop.has_both_ends();
    if width >= USUAL_LAPTOP_LANES && (is_surely_laptop || has_unseen_end) {
        Certainty::ByDesign
    } else if width >= FEWEST_LAPTOP_LANES && has_unseen_end {
        Certainty::MayBeByDesign
    } else {
        as_a_fault(hop)
    }
}

fn on_bare_metal(dimension: Dimension, gpu: &Endpoint, hop: &Hop, alike: usize) -> Certainty {
    // An unseen slot may be a smaller one, but a baseboard gives its modules full links.
    let may_be_smaller_slot =
        !hop.has_both_ends() && !gpu.model.is_on_baseboard() && has_half_or_more(dimension, hop);
    if may_be_smaller_slot && alike > 1 {
        Certainty::ByDesign
    } else if alike >= TOO_MANY_TO_BE_CHANCE {
        Certainty::AlikeOnMany
    } else {
        as_a_fault(hop)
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

/// How a device's own link compares with those of like devices.
enum Siblings {
    OwnLinkUnread,
    OneIsBetter,
    NoneIsBetter {
        /// How many fall short in just this way, the device itself included.
        alike: usize,
    },
}

fn compare_with_siblings(machine: &Machine, dimension: Dimension, device: &Endpoint) -> Siblings {
    let Some(own_hop) = machine.own_hop(device) else {
        return Siblings::OwnLinkUnread;
    };
    let Some(own) = own_hop.working().map(|link| dimension.of(link)) else {
        return Siblings::OwnLinkUnread;
    };
    let siblings = machine
        .endpoints
        .iter()
        .filter(|other| other.id != device.id && other.is_like(device));
    let mut alike = 1;
    for hop in siblings.filter_map(|sibling| machine.own_hop(sibling)) {
        let Some(theirs) = hop.working().map(|link| dimension.of(link)) else {
            continue;
        };
        if theirs > own {
            return Siblings::OneIsBetter;
        }
        if theirs == own && hop.best() == own_hop.best() {
            alike += 1;
        }
    }
    Siblings::NoneIsBetter { alike }
}
