//! Gives the same place the same name on two machines.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::Text;
use crate::diagnosis::{Device, Inventory, LinkSummary};

/// Renames `machine`'s places to `reference`'s.
pub(super) fn align(machine: &mut Inventory, reference: &Inventory) {
    rename_root_buses(machine, reference);
    match_partial_places(&mut machine.devices, &reference.devices);
    match_partial_places(&mut machine.links, &reference.links);
}

/// Firmware numbers root buses by how many buses lie below, so adding a card can shift them too.
fn rename_root_buses(machine: &mut Inventory, reference: &Inventory) {
    let ours = &machine.root_buses;
    let theirs = &reference.root_buses;
    if ours == theirs || ours.len() != theirs.len() {
        return;
    }
    let new_names: BTreeMap<&str, &Text> = ours.iter().map(|bus| &**bus).zip(theirs).collect();
    let of_devices = machine.devices.iter_mut().map(Placed::place_mut);
    let of_links = machine.links.iter_mut().map(Placed::place_mut);
    for place in of_devices.chain(of_links) {
        if let Some((root_bus, below)) = place.split_once('/')
            && let Some(new_name) = new_names.get(root_bus)
        {
            *place = format!("{new_name}/{below}").into();
        }
    }
}

/// Where either side does not show a part's whole path, something else must identify it.
fn match_partial_places<T: Placed>(ours: &mut [T], theirs: &[T]) {
    let our_places: BTreeSet<&Text> = ours.iter().map(T::place).collect();
    let their_places: BTreeSet<&Text> = theirs.iter().map(T::place).collect();
    let unmatched: Vec<&T> = theirs
        .iter()
        .filter(|other| !our_places.contains(other.place()))
        .collect();

    for part in ours {
        if their_places.contains(part.place()) {
            continue;
        }
        let twin = unmatched.iter().find(|other| {
            (is_partial(part.place()) || is_partial(other.place())) && part.looks_like(other)
        });
        if let Some(twin) = twin {
            part.place_mut().clone_from(twin.place());
        }
    }
}

/// A whole place leads down from a root bus, as "0000:00/01.0/00.0" does.
fn is_partial(place: &str) -> bool {
    place.starts_with('?') || !place.contains('/')
}

/// A device or a link.
trait Placed {
    fn place(&self) -> &Text;
    fn place_mut(&mut self) -> &mut Text;
    /// Whether the two are the same part, going by anything but their places.
    fn looks_like(&self, other: &Self) -> bool;
}

impl Placed for Device {
    fn place(&self) -> &Text {
        &self.place
    }

    fn place_mut(&mut self) -> &mut Text {
        &mut self.place
    }

    fn looks_like(&self, other: &Self) -> bool {
        match (self.address, other.address) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.role == other.role && self.index == other.index,
        }
    }
}

impl Placed for LinkSummary {
    fn place(&self) -> &Text {
        &self.place
    }

    fn place_mut(&mut self) -> &mut Text {
        &mut self.place
    }

    fn looks_like(&self, other: &Self) -> bool {
        self.device == other.device
    }
}
