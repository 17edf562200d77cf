//! What changed between two machines, or two days.

use serde::Serialize;

use super::align::align;
use super::facts::Facts;
use super::{Change, changes};
use crate::base::Text;
use crate::checks::Scope;
use crate::diagnosis::{Device, Diagnosis, Inventory};

#[derive(Debug, Serialize)]
pub struct Diff {
    /// What got worse comes first.
    pub changes: Vec<Change>,
}

fn is_faulty(diagnosis: &Diagnosis, device: &Device) -> bool {
    let mut faults = diagnosis
        .findings
        .iter()
        .filter(|finding| finding.counts() && finding.scope == Scope::Hardware);
    faults.any(|finding| {
        device
            .address
            .is_some_and(|address| finding.affects.contains(&address))
    })
}

/// After a faulty card was taken from its slot: whether the fault went with it, which decides what is sent back.
fn swap_verdict(
    old: &Diagnosis,
    new: &Diagnosis,
    machine: &Inventory,
    card: &Device,
) -> Option<Change> {
    let serial = card.serial.as_ref().filter(|_| is_faulty(old, card))?;
    let successor = machine.devices.iter().find(|device| {
        device.place == card.place && device.serial.as_ref().is_some_and(|other| other != serial)
    })?;
    let moved = machine
        .devices
        .iter()
        .find(|device| device.serial.as_ref() == Some(serial));
    // Two different hosts share no card, and nothing was swapped.
    if moved.is_none() && (old.machine.host.is_none() || old.machine.host != machine.host) {
        return None;
    }
    let slot = card
        .path
        .first()
        .and_then(|&link| old.machine.links.get(link)?.slot.clone());
    let slot = slot.map_or_else(
        || format!("the slot of GPU {}", card.index),
        |slot| slot.to_string(),
    );
    let is_proven = |device: &Device| !device.rates.is_empty() || card.rates.is_empty();
    let after = match (
        is_faulty(new, successor),
        moved.map(|moved| is_faulty(new, moved)),
    ) {
        (true, Some(true)) => {
            format!("both {slot} and card {serial} are faulty now, so the swap decides nothing")
        }
        (true, _) => format!("stayed with {slot}: suspect the slot, riser or board, not the card"),
        (false, Some(true)) => format!(
            "followed card {serial} to GPU {}: return the card",
            moved?.index
        ),
        _ if !is_proven(successor) => "not seen, but nothing was measured this time".into(),
        (false, Some(false)) => "is gone from both: it was the seating".into(),
        (false, None) => format!("left with card {serial}, or with its seating"),
    };
    let (what, before) = (
        "the fault, after the card swap".into(),
        format!("card {serial} in {slot}").into(),
    );
    Some(Change {
        devices: successor.address.into_iter().collect(),
        what,
        before,
        after: after.into(),
        worse: false,
        explained: None,
        aspect: None,
    })
}

impl Diff {
    pub fn new(old: &Diagnosis, new: &Diagnosis) -> Self {
        let mut machine = new.machine.clone();
        align(&mut machine, &old.machine);
        let mut changes = changes(&Facts::of(&old.machine, true), &Facts::of(&machine, true));
        let has_new_driver = changes
            .iter()
            .any(|change| &*change.what == Inventory::DRIVER);
        for change in changes
            .iter_mut()
            .filter(|change| has_new_driver && change.worse && change.explained == Some(false))
        {
            change.what = Text::from(format!(
                "{} (fell together with the driver change, on unchanged links)",
                change.what
            ));
        }
        changes.sort_by_key(|change| !change.worse);
        let swaps = old
            .machine
            .devices
            .iter()
            .filter_map(|card| swap_verdict(old, new, &machine, card));
        Self {
            changes: swaps.chain(changes).collect(),
        }
    }

    pub fn is_worse(&self) -> bool {
        self.changes.iter().any(|change| change.worse)
    }
}
