//! Gives the same place the same name on two machines.

use std::collections::BTreeSet;

use crate::base::Text;
use crate::diagnosis::Inventory;
use crate::pci::Address;

/// Renames `machine`'s places to `reference`'s.
pub fn align(machine: &mut Inventory, reference: &Inventory) {
    // Firmware hands out root bus numbers by how many buses lie below, so adding a card can shift them too.
    if machine.root_buses != reference.root_buses
        && machine.root_buses.len() == reference.root_buses.len()
    {
        let places = machine
            .devices
            .iter_mut()
            .map(|device| &mut device.place)
            .chain(machine.links.iter_mut().map(|link| &mut link.place));
        for place in places {
            let Some((root, rest)) = place.split_once('/') else {
                continue;
            };
            if let Some(at) = machine.root_buses.iter().position(|known| **known == *root) {
                *place = format!("{}/{rest}", reference.root_buses[at]).into();
            }
        }
    }
    let theirs = reference
        .devices
        .iter()
        .map(|at| (&at.place, at.address, Some((at.role, at.index))));
    adopt(
        machine
            .devices
            .iter_mut()
            .map(|at| (&mut at.place, at.address, Some((at.role, at.index))))
            .collect(),
        theirs.collect(),
    );
    let theirs = reference
        .links
        .iter()
        .map(|at| (&at.place, Some(at.device), None::<()>));
    adopt(
        machine
            .links
            .iter_mut()
            .map(|at| (&mut at.place, Some(at.device), None))
            .collect(),
        theirs.collect(),
    );
}

/// Where either side does not show the whole path, falls back on the address or, with none, on the number.
fn adopt<N: PartialEq>(
    ours: Vec<(&mut Text, Option<Address>, Option<N>)>,
    theirs: Vec<(&Text, Option<Address>, Option<N>)>,
) {
    let is_partial = |place: &str| place.starts_with('?') || !place.contains('/');
    let our_places: BTreeSet<&str> = ours.iter().map(|entry| &**entry.0).collect();
    let their_places: BTreeSet<&Text> = theirs.iter().map(|entry| entry.0).collect();
    let unmatched: Vec<_> = theirs
        .iter()
        .filter(|entry| !our_places.contains(&**entry.0))
        .collect();
    for (place, address, number) in ours
        .into_iter()
        .filter(|entry| !their_places.contains(&*entry.0))
    {
        let is_same = |other: Option<Address>, other_number: &Option<N>| {
            address
                .zip(other)
                .map_or(number == *other_number, |(a, b)| a == b)
        };
        if let Some(other) = unmatched
            .iter()
            .find(|other| (is_partial(place) || is_partial(other.0)) && is_same(other.1, &other.2))
        {
            place.clone_from(other.0);
        }
    }
}
