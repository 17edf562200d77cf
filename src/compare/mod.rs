//! One comparison of machines, for `diff` (against another) and `fleet` (against a group's consensus).

mod align;
pub mod diff;
mod facts;
pub mod fleet;
mod host_ranges;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::Text;
use crate::pci::Address;
use facts::{Aspect, Fact, Facts, Value};

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub devices: Vec<Address>,
    pub what: Text,
    pub before: Text,
    pub after: Text,
    pub worse: bool,
    /// For a rate: whether a link on the way, or the GPU itself, changed too.
    #[serde(skip)]
    explained: Option<bool>,
    #[serde(skip)]
    aspect: Option<Aspect>,
}

impl Change {
    /// Two machines never share these, so they matter only between two days of one machine.
    pub fn is_serial_number(&self) -> bool {
        self.aspect == Some(Aspect::Serial)
    }
}

/// What differs. A fact that only one side recorded is no change, unless it is a device that the other would show.
fn changes(old: &Facts, new: &Facts) -> Vec<Change> {
    let change = |fact: &Fact, aspect: &Aspect, before: String, after: String, worse| Change {
        devices: fact.subject.devices.clone(),
        what: aspect.describe(&fact.subject.name).into(),
        before: before.into(),
        after: after.into(),
        worse,
        explained: None,
        aspect: Some(aspect.clone()),
    };
    let differing = old.items.iter().filter_map(|(key, was)| {
        let now = new.items.get(key)?;
        Some((key, was, now, was.value.worsens_to(&now.value)?))
    });
    let differing: Vec<_> = differing.collect();
    let changed = |wanted: fn(&Aspect) -> bool| {
        differing
            .iter()
            .filter(move |entry| wanted(&entry.0.1))
            .map(|entry| &entry.0.0)
    };
    let with_new_speed: BTreeSet<_> = changed(|aspect| *aspect == Aspect::Speed).collect();
    let with_new_hardware: BTreeSet<_> =
        changed(|aspect| matches!(aspect, Aspect::Width | Aspect::Speed | Aspect::Model(_)))
            .collect();

    let mut changes = Vec::new();
    for (ours, theirs, is_gone) in [(old, new, true), (new, old, false)] {
        let absent = ours.items.iter().filter(|(key, _)| {
            matches!(key.1, Aspect::Model(role) if theirs.would_show(role, ours))
                && !theirs.items.contains_key(key)
        });
        changes.extend(absent.map(|((_, aspect), fact)| match is_gone {
            true => change(fact, aspect, fact.value.to_string(), "gone".into(), true),
            false => change(fact, aspect, "absent".into(), fact.value.to_string(), false),
        }));
    }
    for &((place, aspect), was, now, worse) in &differing {
        if *aspect != Aspect::TopSpeed || !with_new_speed.contains(place) {
            let is_rate = matches!(was.value, Value::Rate(..));
            let explained = is_rate.then(|| {
                now.subject
                    .path
                    .iter()
                    .chain([place])
                    .any(|place| with_new_hardware.contains(place))
            });
            let devices = now.subject.devices.clone();
            changes.push(Change {
                explained,
                devices,
                ..change(
                    was,
                    aspect,
                    was.value.to_string(),
                    now.value.to_string(),
                    worse,
                )
            });
        }
    }
    changes
}
