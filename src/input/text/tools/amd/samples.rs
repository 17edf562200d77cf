//! What rocm-smi or amd-smi says of each GPU. One run often gives the addresses and another the
//! links, so the runs in one text share their numbering.

use std::collections::BTreeMap;

use super::new_record;
use crate::base::limits::{self, Exceeded};
use crate::base::{IdSet, Text};
use crate::evidence::{Activity, ErrorCounter, ErrorCounts, GpuKey, Hive, Origin};
use crate::input::section::Facts;
use crate::input::text::reader::Outcome;
use crate::pci::{Address, Link};

/// A link's speed and width, which come on separate lines.
#[derive(Clone, Copy, Default)]
pub(super) struct LinkParts {
    pub generation: Option<u8>,
    pub width: Option<u32>,
}

impl LinkParts {
    fn link(self) -> Option<Link> {
        Link::new(self.generation?.into(), self.width?)
    }
}

/// One GPU in one run.
#[derive(Default)]
pub(super) struct Sample {
    origin: Origin,
    pub address: Option<Address>,
    pub name: Option<Text>,
    pub link: LinkParts,
    /// The power level in use, which is a coarser account of the link.
    pub level: Option<Link>,
    pub max_link: LinkParts,
    pub utilization_percent: Option<u32>,
    pub replays: Option<u64>,
    pub node: Option<u32>,
    /// Its peers are keyed by the tool's own numbers, as `GpuKey::Numbered`.
    pub hive: Option<Hive>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SampleKey {
    run: usize,
    number: u32,
}

#[derive(Default)]
pub(super) struct Samples {
    all: BTreeMap<SampleKey, Sample>,
    run: usize,
}

impl Samples {
    /// A link and the load on it mean something only within one run.
    pub(super) fn start_run(&mut self) {
        self.run += 1;
    }

    fn key(&self, number: u32) -> SampleKey {
        SampleKey {
            run: self.run,
            number,
        }
    }

    pub(super) fn has(&self, number: u32) -> bool {
        self.all.contains_key(&self.key(number))
    }

    pub(super) fn of(&mut self, number: u32, origin: Origin) -> Result<&mut Sample, Exceeded> {
        limits::within(self.all.len(), limits::GPUS, "GPUs")?;
        let key = self.key(number);
        Ok(self.all.entry(key).or_insert(Sample {
            origin,
            ..Sample::default()
        }))
    }

    pub(super) fn finish(self, facts: &mut Facts) -> Outcome {
        let mut addresses = BTreeMap::new();
        for (key, sample) in &self.all {
            if let Some(address) = sample.address {
                addresses.entry(key.number).or_insert(address);
            }
        }
        for (SampleKey { number, .. }, sample) in self.all {
            let key = match sample.address.or(addresses.get(&number).copied()) {
                // A partition of an Instinct GPU is shown as a further function.
                Some(address) => GpuKey::Address(address.first_function()),
                None => GpuKey::Index(number),
            };
            let mut record = new_record(key, sample.origin);
            record.xgmi.hive = sample.hive.map(|hive| addressed(hive, key, &addresses));
            if let Some(replays) = sample.replays {
                let mut counts = ErrorCounts::new(record.origin.clone());
                counts.totals.insert(ErrorCounter::Replays, replays);
                record.error_counts = Some(counts);
            }
            record.name = sample.name;
            record.link = sample.link.link().or(sample.level);
            record.max_link = sample.max_link.link();
            record.replays = sample.replays;
            record.memory_affinity = sample.node.map(|node| IdSet::from_iter([node]));
            record.activity = sample.utilization_percent.map(|percent| Activity {
                utilization_percent: Some(percent),
                ..Activity::default()
            });
            facts.gpus.push(record);
        }
        if facts.gpus.is_empty() {
            Outcome::Nothing
        } else {
            Outcome::Recognised
        }
    }
}

/// Gives each peer its address, where the text has that. A GPU's own partitions are no peers.
fn addressed(hive: Hive, own: GpuKey, addresses: &BTreeMap<u32, Address>) -> Hive {
    let mut peers = BTreeMap::new();
    for (mut peer, gb_s) in hive.peers {
        if let GpuKey::Numbered(number) = peer
            && let Some(address) = addresses.get(&number)
        {
            peer = GpuKey::Address(address.first_function());
        }
        if peer != own {
            peers.insert(peer, gb_s);
        }
    }
    Hive { peers, ..hive }
}
