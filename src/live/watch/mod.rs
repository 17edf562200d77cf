//! Samples links and error counters over time, with no probes, and says what changed.

mod event;
mod hop_state;

use std::time::Duration;

use anyhow::Result;

pub(crate) use event::{Change, Event};
use hop_state::HopState;

use super::capture::System;
use super::devices::{Counter, Counts, Devices, gpu_counts};
use super::driver::{CudaStart, Traffic};
use super::supervisor::Supervisor;
use crate::evidence::{CounterKind, ErrorCounter};
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::Link;
use crate::thresholds::WORKING_PERCENT;

/// A GPU's load, and what its driver gave in the same sample. Unknown counts as idle.
#[derive(Default)]
struct GpuSample {
    is_loaded: bool,
    link: Option<Link>,
    counts: Counts,
}

pub(crate) struct Watcher<'a> {
    machine: &'a Machine,
    devices: Devices,
    /// `None` where NVML answers for no GPU.
    supervisor: Option<Supervisor>,
    /// By the hop's ID.
    hops: Vec<HopState>,
    counts: Counts,
}

impl<'a> Watcher<'a> {
    /// `deadline` is for any one call into the driver.
    pub(crate) fn start(system: &System, machine: &'a Machine, deadline: Duration) -> Result<Self> {
        let mut supervisor = None;
        if machine.gpus().iter().any(|gpu| gpu.record.answering) {
            supervisor = Some(Supervisor::start(CudaStart::WhenNeeded, deadline)?);
        }
        Ok(Self {
            machine,
            devices: Devices::open(system, machine),
            supervisor,
            hops: machine.hops.iter().map(HopState::new).collect(),
            counts: Counts::new(),
        })
    }

    /// What has changed since the last call.
    pub(crate) fn poll(&mut self) -> Vec<Event> {
        let machine = self.machine;
        let mut counts = self.devices.aer_counts();
        let mut events = Vec::new();
        for hop in &machine.hops {
            if let Some(device) = hop.device
                && let Some(change) = self.poll_hop(hop, &mut counts)
            {
                let what = machine.hop_name(hop).into();
                events.push(Event {
                    device,
                    what,
                    change,
                });
            }
        }
        for (counter, count) in counts {
            events.extend(self.update_counter(counter, count));
        }
        events
    }

    /// Also adds the error counters of the hop's GPU to `counts`.
    fn poll_hop(&mut self, hop: &Hop, counts: &mut Counts) -> Option<Change> {
        let address = hop.device?;
        let device = self.devices.get(address)?;
        if !device.is_present() {
            return self.hops[hop.id].see_gone();
        }
        if device.is_asleep() {
            return None;
        }

        let gpu = self.machine.owner(hop).filter(|owner| owner.is_gpu());
        let sample = gpu.and_then(|gpu| self.sample(gpu)).unwrap_or_default();
        counts.extend(sample.counts);
        let link = sample.link.or_else(|| self.devices.get(address)?.link());

        let state = &mut self.hops[hop.id];
        match link {
            // A device that has fallen off the bus stays in sysfs, with no link.
            None if hop.is_judged() && hop.state().is_some() => state.see_gone(),
            Some(link) if hop.is_judged() && gpu.is_none() => state.see_link(link),
            Some(link) if hop.is_judged() && sample.is_loaded => state.see_link_of_loaded_gpu(link),
            _ => {
                state.see_no_news();
                None
            }
        }
    }

    fn sample(&mut self, gpu: &Endpoint) -> Option<GpuSample> {
        let address = gpu.address?;
        if !gpu.has_cuda() {
            let device = self.devices.get(address)?;
            let busy_percent = device.busy_percent().unwrap_or(0);
            let is_loaded = busy_percent >= u64::from(WORKING_PERCENT);
            let replays = Counter {
                device: address,
                kind: CounterKind::Gpu(ErrorCounter::Replays),
            };
            return Some(GpuSample {
                is_loaded,
                counts: Counts::from_iter(device.replays().map(|count| (replays, count))),
                ..GpuSample::default()
            });
        }
        if !gpu.record.answering {
            return None;
        }
        let worker = self.supervisor.as_mut()?.worker().ok()?;
        let sample = worker.sample(address, Traffic::Ignore).ok()?;
        Some(GpuSample {
            is_loaded: sample.activity.is_loaded(),
            link: sample.link,
            counts: gpu_counts(worker, address),
        })
    }

    /// Only growth is news, so a counter's first reading is none.
    fn update_counter(&mut self, counter: Counter, after: u64) -> Option<Event> {
        let before = self.counts.insert(counter, after)?;
        let is_routine = matches!(counter.kind, CounterKind::Gpu(own) if own.is_routine());
        if after <= before || is_routine {
            return None;
        }
        let device = counter.device;
        let hop = self
            .machine
            .hops
            .iter()
            .rfind(|hop| hop.ends().any(|end| end == device));
        let what = match hop {
            Some(hop) => self.machine.hop_name(hop),
            None => device.to_string(),
        };
        let change = Change::Errors {
            counter: counter.kind,
            before,
            after,
        };
        Some(Event {
            device,
            what: what.into(),
            change,
        })
    }
}
