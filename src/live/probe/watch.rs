//! Samples links and error counters over time, with no probes, and says what changed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Supervisor;
use super::links::{Counters, Links};
use crate::base::Text;
use crate::evidence::CounterKind;
use crate::live::capture::System;
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::{Address, Link};

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Change {
    Link {
        before: Link,
        after: Link,
        worse: bool,
    },
    Errors {
        counter: CounterKind,
        before: u64,
        after: u64,
    },
    Gone,
}

#[derive(Debug, Serialize)]
pub struct Event {
    pub device: Address,
    pub what: Text,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Default)]
struct Known {
    link: Option<Link>,
    /// A different state that has been seen once. A GPU's link lags its load, so that one must be seen twice.
    candidate: Option<Link>,
    is_gone: bool,
}

pub struct Watcher<'a> {
    machine: &'a Machine,
    links: Links<'a>,
    supervisor: Option<Supervisor>,
    known: Vec<Known>,
    counters: Counters,
}

impl<'a> Watcher<'a> {
    /// Links start as what they should be, so that one that is already bad is reported at once.
    pub fn new(system: &System, machine: &'a Machine, supervisor: Option<Supervisor>) -> Self {
        let known = machine.hops.iter().map(|hop| Known {
            link: hop.best().filter(|_| hop.has_both_ends()).or(hop.working()),
            ..Known::default()
        });
        Self {
            machine,
            links: Links::new(system, machine),
            supervisor,
            known: known.collect(),
            counters: Counters::new(),
        }
    }

    /// Whether a GPU is working now, and its link and replays if the driver gives them in the same sample.
    fn sample(&mut self, gpu: &Endpoint) -> Option<(bool, Option<Link>, Option<u64>)> {
        if !gpu.has_cuda() {
            return Some((
                self.links.gauge(gpu.address?)?.busy_percent()? >= 20,
                None,
                None,
            ));
        }
        let supervisor = self.supervisor.as_mut().filter(|_| gpu.record.answering)?;
        let sample = supervisor.worker().ok()?.sample(gpu.address?, false).ok()?;
        Some((sample.activity.is_loaded(), sample.link, sample.replays))
    }

    fn look_at(&mut self, hop: &Hop, counters: &mut Counters) -> Option<Change> {
        let gauge = self.links.gauge(hop.device)?;
        if !gauge.is_present() {
            return (!std::mem::replace(&mut self.known[hop.id].is_gone, true))
                .then_some(Change::Gone);
        } else if gauge.is_asleep() {
            return None;
        }
        let gpu = self.machine.owner(hop).filter(|owner| owner.is_gpu());
        let (is_loaded, by_driver, replays) =
            gpu.and_then(|gpu| self.sample(gpu))
                .unwrap_or((gpu.is_none(), None, None));
        counters.extend(replays.map(|count| ((hop.device, CounterKind::Replays), count)));
        let link = by_driver
            .or_else(|| self.links.gauge(hop.device)?.link())
            .filter(|_| hop.is_judged());

        let known = &mut self.known[hop.id];
        // A device that has fallen off the bus stays in sysfs, with no link.
        let is_gone = link.is_none() && hop.is_judged() && hop.state().is_some();
        if is_gone != std::mem::replace(&mut known.is_gone, is_gone) && is_gone {
            return Some(Change::Gone);
        }
        let link = link.filter(|&link| is_loaded && known.link != Some(link));
        let is_confirmed = std::mem::replace(&mut known.candidate, link) == link || gpu.is_none();
        let after = link.filter(|_| is_confirmed)?;
        known.link.replace(after).map(|before| Change::Link {
            before,
            after,
            worse: after.gb_s() < before.gb_s(),
        })
    }

    pub fn poll(&mut self) -> Vec<Event> {
        let (machine, mut counters, mut events) =
            (self.machine, self.links.aer_counters(), Vec::new());
        for hop in &machine.hops {
            events.extend(self.look_at(hop, &mut counters).map(|change| Event {
                device: hop.device,
                what: machine.hop_name(hop).into(),
                change,
            }));
        }
        let names: BTreeMap<Address, &Hop> = machine
            .hops
            .iter()
            .flat_map(|hop| hop.ends().map(move |end| (end, hop)))
            .collect();
        for ((device, counter), after) in counters {
            if let Some(before) = self
                .counters
                .insert((device, counter), after)
                .filter(|&before| after > before)
            {
                let what = names
                    .get(&device)
                    .map_or(device.to_string(), |hop| machine.hop_name(hop));
                events.push(Event {
                    device,
                    what: what.into(),
                    change: Change::Errors {
                        counter,
                        before,
                        after,
                    },
                });
            }
        }
        events
    }
}
