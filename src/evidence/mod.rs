//! Plain data: what was observed, where it came from, and why something is missing.

mod function;
mod gpu;
mod host;
mod join;
mod log;
mod origin;
mod probes;

use std::collections::btree_map::{BTreeMap, Entry};

pub use function::{Function, Load, NicPort, Parent, Reading, StatedNode};
pub use gpu::{Activity, DriverState, Fabric, GpuKey, GpuRecord, NvLinks, StatedMatrix, Trouble};
pub use host::{Binding, Dimm, Firmware, Host, Job, Node, Process, Slot};
pub use log::{Event, EventKind};
pub use origin::{Origin, Source, Unchecked, Unread};
pub use probes::{
    ByteCheck, Company, CopyKind, CopyRecord, CounterKind, Failure, Growth, Launch, LoadedLink,
    Memory, Probes, Skip,
};

use crate::base::limits::{self, Exceeded};
use crate::base::{Text, fill};
use crate::pci::Address;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub sources: Vec<Source>,
    pub host: Host,
    /// Boxed, because a map leaves half of its slots empty.
    pub functions: BTreeMap<Address, Box<Function>>,
    /// Whether `functions` holds every function of the machine, and not a filtered or partial list.
    pub complete: bool,
    pub gpus: Vec<GpuRecord>,
    pub driver: Option<DriverState>,
    pub matrix: Option<StatedMatrix>,
    pub probes: Probes,
    pub events: Vec<Event>,
    pub has_log: bool,
    pub job: Option<Job>,
    /// `None` unless running processes were looked at.
    pub processes: Option<Vec<Process>>,
    /// Where sources disagree, or cannot be tied together.
    pub unchecked: Vec<Unchecked>,
    pub unread: Vec<Unread>,
    pub assumptions: Vec<Text>,
}

impl Evidence {
    /// Merges one source's account of a function. The fuller account wins, and a contradiction is reported.
    pub fn add_function(&mut self, mut function: Function) {
        let known = match self.functions.entry(function.address) {
            Entry::Vacant(place) => {
                place.insert(Box::new(function));
                return;
            }
            Entry::Occupied(known) => known.into_mut(),
        };
        if function.detail > known.detail {
            std::mem::swap(&mut **known, &mut function);
        }
        if !known.identity.contradicts(&function.identity) {
            known.fill_from(function);
        } else if function.detail > 0 && self.unchecked.len() < limits::FUNCTIONS {
            let why = format!(
                "{} and {} show different devices there; the first is used",
                known.origin, function.origin
            );
            let how = "check that all of the input is from one machine and one boot";
            self.unchecked.push(Unchecked::new(
                format!("Which device is at {}", known.address),
                why,
                how,
            ));
        }
    }

    pub fn add_gpu(&mut self, record: GpuRecord) {
        match self.gpus.iter_mut().find(|known| known.key == record.key) {
            Some(known) => known.fill_from(record),
            None => self.gpus.push(record),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.sources.extend(other.sources);
        self.host.fill_from(other.host);
        if self.functions.is_empty() {
            self.functions = other.functions;
        } else {
            other
                .functions
                .into_values()
                .for_each(|function| self.add_function(*function));
        }
        self.complete |= other.complete;
        other
            .gpus
            .into_iter()
            .for_each(|record| self.add_gpu(record));
        fill!(self, other; driver, matrix, job, processes);
        self.probes.absorb(other.probes);
        self.events.extend(other.events);
        self.has_log |= other.has_log;
        self.unchecked.extend(other.unchecked);
        self.unread.extend(other.unread);
        self.assumptions.extend(other.assumptions);
    }

    pub fn check_limits(&self) -> Result<(), Exceeded> {
        limits::within(self.functions.len(), limits::FUNCTIONS, "PCI functions")?;
        limits::within(self.gpus.len(), limits::GPUS, "GPUs")?;
        limits::within(
            self.probes.measurements.len(),
            limits::MEASUREMENTS,
            "measurements",
        )
    }
}
