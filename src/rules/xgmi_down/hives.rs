//! Which of some like GPUs are cut off, judging by the sizes of their hives.

use crate::evidence::Hive;
use crate::machine::{Endpoint, Machine};

#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub gpu: &'a Endpoint,
    pub hive: &'a Hive,
}

impl<'a> Member<'a> {
    /// `None` unless the evidence shows all of its hive.
    pub(super) fn of(gpu: &'a Endpoint) -> Option<Self> {
        let hive = gpu.record.xgmi.hive.as_ref()?;
        (!hive.is_partial).then_some(Self { gpu, hive })
    }

    /// The GPUs in its hive, itself included.
    pub(super) fn hive_size(self) -> usize {
        self.hive.peers.len() + 1
    }

    /// Bridges and baseboards join two, four, eight or sixteen.
    pub(super) fn missing_from_hive(self) -> usize {
        self.hive_size().next_power_of_two() - self.hive_size()
    }
}

pub(super) fn cut_off<'a>(machine: &Machine, siblings: &[Member<'a>]) -> Vec<Member<'a>> {
    match siblings {
        [] | [_] => Vec::new(),
        [first, ..] if first.gpu.model.is_on_baseboard() => cut_off_modules(machine, siblings),
        _ => cut_off_cards(siblings),
    }
}

/// A baseboard makes one hive, or several of one size.
fn cut_off_modules<'a>(machine: &Machine, siblings: &[Member<'a>]) -> Vec<Member<'a>> {
    let sizes = siblings.iter().map(|member| member.hive_size());
    let largest = sizes.max().unwrap_or(1);
    // A guest may have been given modules without their links, and only the whole bus rules one out.
    let is_bare_metal = machine.evidence.complete && !machine.is_guest;
    if largest == 1 && is_bare_metal {
        return siblings.to_vec();
    }
    in_hives_below(largest, siblings)
}

/// A card may be unbridged by design. It is cut off only if a hive lacks just such cards.
fn cut_off_cards<'a>(siblings: &[Member<'a>]) -> Vec<Member<'a>> {
    let mut members = siblings.iter();
    let Some(short) = members.find(|member| member.missing_from_hive() > 0) else {
        return Vec::new();
    };
    let size = short.hive_size();
    let alike = siblings.iter().filter(|member| member.hive_size() == size);
    let short_hives = alike.count() / size;
    let outsiders = in_hives_below(size, siblings);
    if outsiders.len() == short_hives * short.missing_from_hive() {
        outsiders
    } else {
        Vec::new()
    }
}

fn in_hives_below<'a>(size: usize, siblings: &[Member<'a>]) -> Vec<Member<'a>> {
    let members = siblings.iter().copied();
    members.filter(|member| member.hive_size() < size).collect()
}
