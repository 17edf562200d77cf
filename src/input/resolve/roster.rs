//! The GPUs that nvidia-smi and CUDA count, against which their numbers are read.

use std::collections::{BTreeMap, BTreeSet};

use super::functions::Functions;
use super::gpus::Gpus;
use crate::base::Text;
use crate::evidence::{GpuKey, GpuRecord};
use crate::input::section::Section;
use crate::pci::vendor_id;
use crate::vendor::could_be_same_model;

pub(super) struct Member {
    /// `Address`, or `Numbered` if no source gives an address.
    pub key: GpuKey,
    name: Option<Text>,
    uuid: Option<Text>,
}

impl Member {
    /// Whether neither the UUID nor the model speaks against it.
    pub(super) fn could_be(&self, record: &GpuRecord) -> bool {
        if let (Some(ours), Some(theirs)) = (&self.uuid, &record.uuid) {
            return ours == theirs;
        }
        match (&self.name, &record.name) {
            (Some(ours), Some(theirs)) => could_be_same_model(ours, theirs),
            _ => true,
        }
    }

    fn learn_from(&mut self, record: &GpuRecord) {
        if self.could_be(record) {
            self.name = self.name.take().or_else(|| record.name.clone());
            self.uuid = self.uuid.take().or_else(|| record.uuid.clone());
        }
    }
}

#[derive(Default)]
pub(super) struct Roster {
    /// By their place in PCI order, from 0.
    members: BTreeMap<u32, Member>,
    places_by_uuid: BTreeMap<Text, u32>,
    /// From output that gives nvidia-smi's number beside an address.
    places_by_smi_number: BTreeMap<u32, u32>,
    pub has_addresses: bool,
    pub is_one_model: bool,
}

impl Roster {
    /// The GPUs that have an address. If there are none, those that nvidia-smi numbers or lists.
    pub(super) fn new(functions: &Functions, gpus: &Gpus, sections: &[Section]) -> Self {
        let mut roster = Self::default();
        roster.add_addressed(functions, gpus);
        roster.has_addresses = !roster.is_empty();
        if let Some(places) = roster.places_of_lost_in_list(gpus, sections) {
            let lost = std::mem::take(&mut roster.members).into_values();
            roster.members = places.into_iter().zip(lost).collect();
            roster.places_by_smi_number.clear();
            roster.has_addresses = false;
        }
        if !roster.has_addresses {
            roster.add_numbered(sections);
        }
        for (&place, member) in &roster.members {
            if let Some(uuid) = &member.uuid {
                roster.places_by_uuid.insert(uuid.clone(), place);
            }
        }
        let names = BTreeSet::from_iter(roster.members.values().map(|member| &member.name));
        roster.is_one_model = names.len() <= 1;
        roster
    }

    fn add_addressed(&mut self, functions: &Functions, gpus: &Gpus) {
        for (&address, function) in &functions.by_address {
            let identity = &function.identity;
            if !identity.is_from(vendor_id::NVIDIA) || !identity.is_display_or_accelerator() {
                continue;
            }
            let place = self.members.len() as u32;
            let mut member = Member {
                key: GpuKey::Address(address),
                name: None,
                uuid: None,
            };
            if let Some(record) = gpus.get(member.key) {
                member.learn_from(record);
                if let Some(number) = record.smi_number {
                    self.places_by_smi_number.insert(number, place);
                }
            }
            member.name = member.name.or_else(|| identity.short_name());
            self.members.insert(place, member);
        }
    }

    /// `nvidia-smi -L` gives an address only for a GPU that is lost, and leaves its number out. These
    /// are the numbers left out, if they plainly belong to all the GPUs with an address.
    fn places_of_lost_in_list(&self, gpus: &Gpus, sections: &[Section]) -> Option<Vec<u32>> {
        let mut listed = BTreeSet::new();
        for record in sections.iter().flat_map(|section| &section.facts.gpus) {
            if let GpuKey::Index(number) = record.key {
                listed.insert(number);
            }
        }
        let highest = *listed.last()?;
        let left_out = (0..).filter(|number| !listed.contains(number));
        let mut places = Vec::new();
        for (member, place) in self.members.values().zip(left_out) {
            let record = gpus.get(member.key)?;
            let fits = match record.smi_number {
                Some(number) => number == place,
                None => place < highest,
            };
            if !fits || record.trouble.is_none() {
                return None;
            }
            places.push(place);
        }
        Some(places)
    }

    fn add_numbered(&mut self, sections: &[Section]) {
        for record in sections.iter().flat_map(|section| &section.facts.gpus) {
            if let GpuKey::Index(number) = record.key {
                self.add_at(number, record);
            }
        }
        // A fragment with more GPUs than any list is the best account of how many there are.
        let longest = sections.iter().max_by_key(|section| positions_in(section));
        if let Some(section) = longest
            && positions_in(section) > self.members.len()
        {
            for record in &section.facts.gpus {
                if let GpuKey::Position(position) = record.key {
                    self.add_at(position, record);
                }
            }
        }
    }

    fn add_at(&mut self, place: u32, record: &GpuRecord) {
        let member = self.members.entry(place).or_insert(Member {
            key: GpuKey::Numbered(place),
            name: None,
            uuid: None,
        });
        member.learn_from(record);
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(super) fn at(&self, place: u32) -> Option<&Member> {
        self.members.get(&place)
    }

    pub(super) fn with_uuid_of(&self, record: &GpuRecord) -> Option<&Member> {
        self.at(*self.places_by_uuid.get(record.uuid.as_ref()?)?)
    }

    pub(super) fn with_smi_number(&self, number: u32) -> Option<&Member> {
        self.at(*self.places_by_smi_number.get(&number)?)
    }

    /// The GPU that a record could be of, if there is just one.
    pub(super) fn only_match(&self, record: &GpuRecord) -> Option<&Member> {
        let members = self.members.values();
        let mut matches = members.filter(|member| member.could_be(record));
        let first = matches.next()?;
        matches.next().is_none().then_some(first)
    }
}

/// How many GPUs a fragment shows by their position alone.
pub(super) fn positions_in(section: &Section) -> usize {
    let mut count = 0;
    for record in &section.facts.gpus {
        if let GpuKey::Position(position) = record.key {
            count = count.max(position as usize + 1);
        }
    }
    count
}

/// How many GPUs nvidia-smi has at least, by one section.
pub(super) fn count_in(section: &Section) -> usize {
    let keys = section.facts.gpus.iter().map(|record| record.key);
    let listed = keys.filter(|key| matches!(key, GpuKey::Index(_) | GpuKey::Position(_)));
    let stated = section.facts.gpu_count.unwrap_or(0);
    stated.max(BTreeSet::from_iter(listed).len())
}
