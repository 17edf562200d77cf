//! Ties a GPU that a tool knows only by number, nvidia-smi's or CUDA's, to one GPU of the machine.

use std::collections::{BTreeMap, BTreeSet};

use super::functions::Functions;
use super::gpus::Gpus;
use crate::base::Text;
use crate::evidence::{GpuKey, GpuRecord};
use crate::input::section::{Omission, Section};
use crate::input::unread::UnreadList;
use crate::pci::{Address, vendor_id};
use crate::vendor::{could_be_same_model, nvidia};

const UNTIED: Omission = Omission::unused(
    "it numbers a GPU without its address, and the machine's GPUs differ in model or count, so it \
     could be any of them; use nvbandwidth, which prints addresses, and add `nvidia-smi -q`",
);
const PCI_ORDER: &str = "The benchmark's GPU numbers follow PCI order, as they do for one model.";
const ONE_GPU_A_MODEL: &str = "Runs that give one number to different models are of different \
    GPUs, which are numbered here in the order of the input.";

/// A GPU that has an address.
pub(super) struct KnownGpu {
    address: Address,
    name: Option<Text>,
}

/// The GPUs that nvidia-smi and CUDA count, in PCI order.
pub(super) fn known_gpus(functions: &Functions, gpus: &Gpus) -> Vec<KnownGpu> {
    let mut known = Vec::new();
    for (&address, function) in &functions.by_address {
        let identity = &function.identity;
        if identity.is_from(vendor_id::NVIDIA) && identity.is_display_or_accelerator() {
            let record = gpus.get(GpuKey::Address(address));
            let drivers_name = record.and_then(|record| record.name.clone());
            let name = drivers_name.or_else(|| identity.short_name());
            known.push(KnownGpu { address, name });
        }
    }
    known
}

pub(super) struct Numbering {
    known: Vec<KnownGpu>,
    known_are_one_model: bool,
    /// How many GPUs nvidia-smi's matrix has.
    listed: usize,
    /// The model that benchmarks have given each GPU so far, which no other model may then join.
    models: BTreeMap<GpuKey, String>,
    /// The GPU that was made for a number and a model, when another model had that number.
    added: BTreeMap<(u32, String), GpuKey>,
    /// Above every number in the input.
    first_free_number: u32,
    assumes_pci_order: bool,
}

impl Numbering {
    pub(super) fn new(sections: &[Section], known: Vec<KnownGpu>) -> Self {
        let mut listed = BTreeSet::new();
        let mut highest = 0;
        for record in sections.iter().flat_map(|section| &section.facts.gpus) {
            if let GpuKey::Index(number) = record.key {
                listed.insert(number);
            }
            if let GpuKey::Index(number) | GpuKey::Cuda(number) = record.key {
                highest = highest.max(number);
            }
        }
        Self {
            known_are_one_model: known.iter().all(|gpu| gpu.name == known[0].name),
            known,
            listed: listed.len(),
            models: BTreeMap::new(),
            added: BTreeMap::new(),
            first_free_number: highest.saturating_add(1),
            assumes_pci_order: false,
        }
    }

    /// Takes a section's numbered records, and gives them and its figures the machine's keys.
    /// A number means something only within its own section.
    pub(super) fn join(
        &mut self,
        section: &mut Section,
        unread: &mut UnreadList,
    ) -> Vec<GpuRecord> {
        let facts = &mut section.facts;
        let mut keys = BTreeMap::new();
        let mut joined = Vec::new();
        let mut has_strays = false;
        for record in std::mem::take(&mut facts.gpus) {
            match self.key_of(&record) {
                Some(key) => {
                    keys.insert(record.key, key);
                    joined.push(GpuRecord { key, ..record });
                }
                None => has_strays = true,
            }
        }
        if has_strays {
            facts.matrix = None;
            unread.add(section.extent.cited(), UNTIED);
        }
        facts.probes.measurements.retain_mut(|figure| {
            let peer_is_tied = figure.peer.as_mut().is_none_or(|peer| rekey(peer, &keys));
            rekey(&mut figure.gpu, &keys) && peer_is_tied
        });
        joined
    }

    pub(super) fn assumptions(&self) -> Vec<Text> {
        let mut assumptions = Vec::new();
        if !self.added.is_empty() {
            assumptions.push(ONE_GPU_A_MODEL.into());
        }
        if self.assumes_pci_order {
            assumptions.push(PCI_ORDER.into());
        }
        assumptions
    }

    fn key_of(&mut self, record: &GpuRecord) -> Option<GpuKey> {
        match record.key {
            GpuKey::Address(_) => Some(record.key),
            GpuKey::Index(_) if self.known.is_empty() => Some(record.key),
            GpuKey::Index(number) if self.listed == self.known.len() => self.in_pci_order(number),
            GpuKey::Index(_) => None,
            GpuKey::Cuda(number) => self.key_of_cuda_device(number, record.name.as_deref()),
        }
    }

    fn key_of_cuda_device(&mut self, number: u32, name: Option<&str>) -> Option<GpuKey> {
        let key = self.likely_key(number, name)?;
        if let Some(name) = name {
            let model = nvidia::short_name(name).to_ascii_lowercase();
            if *self.models.entry(key).or_insert_with(|| model.clone()) != model {
                return self.gpu_of_its_own(number, model);
            }
        }
        self.assumes_pci_order |= self.known_are_one_model && self.known.len().max(self.listed) > 1;
        Some(key)
    }

    /// CUDA puts the fastest GPU first, so its numbers follow PCI order only within one model.
    fn likely_key(&self, number: u32, name: Option<&str>) -> Option<GpuKey> {
        if self.known.is_empty() {
            return Some(GpuKey::Index(number));
        }
        let mut alike = self.known.iter().filter(|gpu| match (&gpu.name, name) {
            (Some(known), Some(name)) => could_be_same_model(known, name),
            _ => true,
        });
        let first = alike.next()?;
        if self.known_are_one_model {
            self.in_pci_order(number)
        } else if alike.next().is_none() {
            Some(GpuKey::Address(first.address))
        } else {
            None
        }
    }

    fn in_pci_order(&self, number: u32) -> Option<GpuKey> {
        Some(GpuKey::Address(self.known.get(number as usize)?.address))
    }

    /// A GPU can be added only while nothing says how many the machine has.
    fn gpu_of_its_own(&mut self, number: u32, model: String) -> Option<GpuKey> {
        if !self.known.is_empty() || self.listed > 0 {
            return None;
        }
        let free = self
            .first_free_number
            .checked_add(self.added.len() as u32)?;
        Some(
            *self
                .added
                .entry((number, model))
                .or_insert(GpuKey::Index(free)),
        )
    }
}

/// Returns whether the key now stands for a GPU of the machine.
fn rekey(key: &mut GpuKey, keys: &BTreeMap<GpuKey, GpuKey>) -> bool {
    match keys.get(key) {
        Some(&joined) => {
            *key = joined;
            true
        }
        None => key.address().is_some(),
    }
}
