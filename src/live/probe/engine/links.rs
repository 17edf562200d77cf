//! Reads each hop's link while copies run. Only then does a slow one prove anything.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::evidence::LoadedLink;
use crate::live::devices::Devices;
use crate::live::driver::{Traffic, Worker};
use crate::machine::{Endpoint, Hop, HopId, Machine};
use crate::pci::{Address, Link};

/// A consumer GPU takes a moment of load to leave 2.5 GT/s.
const WAKE_PATIENCE: Duration = Duration::from_secs(2);
const WAKE_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A link that is retraining shows anything, but not for this long.
const RETRAINING_TIME: Duration = Duration::from_millis(2);

pub(super) struct LoadedLinks<'a> {
    machine: &'a Machine,
    devices: Devices,
    /// By the hop's device: its best state under load, and then every drop from that.
    states: Mutex<BTreeMap<Address, Vec<LoadedLink>>>,
    first_reading: OnceLock<Instant>,
    /// The devices whose links had their time to wake, and are not waited for again.
    stuck: Mutex<BTreeSet<HopId>>,
}

impl<'a> LoadedLinks<'a> {
    pub(super) fn new(machine: &'a Machine, devices: Devices) -> Self {
        Self {
            machine,
            devices,
            states: Mutex::default(),
            first_reading: OnceLock::new(),
            stuck: Mutex::default(),
        }
    }

    pub(super) fn devices(&self) -> &Devices {
        &self.devices
    }

    /// Waits, within a bound, for the links of GPUs that are under load to come up to speed.
    pub(super) fn wait_until_awake(&self, worker: &Worker, gpus: &[&Endpoint]) {
        let give_up = Instant::now() + WAKE_PATIENCE;
        for hop in gpus.iter().filter_map(|gpu| self.machine.own_hop(gpu)) {
            while !self.is_stuck(hop) && self.is_below_best(worker, hop) {
                if Instant::now() > give_up {
                    self.stuck.lock().unwrap().insert(hop.id);
                }
                std::thread::sleep(WAKE_POLL_INTERVAL);
            }
        }
    }

    /// Records the links on the paths of GPUs that are under load.
    pub(super) fn observe(&self, worker: &Worker, gpus: &[&Endpoint]) {
        let hop_ids: BTreeSet<HopId> = gpus
            .iter()
            .flat_map(|gpu| gpu.path.iter().copied())
            .collect();
        for hop in hop_ids.into_iter().map(|id| &self.machine.hops[id]) {
            if hop.is_judged() {
                self.observe_hop(worker, hop);
            }
        }
    }

    pub(super) fn seen(&self) -> Vec<LoadedLink> {
        let states = self.states.lock().unwrap();
        states.values().flatten().cloned().collect()
    }

    fn observe_hop(&self, worker: &Worker, hop: &Hop) {
        let Some(link) = self.read(worker, hop) else {
            return;
        };
        if self.was_seen(hop, link) {
            return;
        }
        if hop.best() != Some(link) {
            std::thread::sleep(RETRAINING_TIME);
            if self.read(worker, hop) != Some(link) {
                return;
            }
        }
        // With the worker gone there is no load, and the link may be idling.
        if worker.is_alive() {
            self.record(hop, link);
        }
    }

    fn record(&self, hop: &Hop, link: Link) {
        let Some(device) = hop.device else { return };
        let mut states = self.states.lock().unwrap();
        let links = states.entry(device).or_default();
        // Whatever came before a link's best state was its waking.
        if links
            .iter()
            .all(|earlier| earlier.link.gb_s() < link.gb_s())
        {
            links.clear();
        }
        let since_first = self.first_reading.get_or_init(Instant::now).elapsed();
        links.push(LoadedLink {
            device,
            link,
            seconds: Some(since_first.as_secs_f64()),
        });
    }

    fn was_seen(&self, hop: &Hop, link: Link) -> bool {
        let states = self.states.lock().unwrap();
        hop.device
            .and_then(|device| states.get(&device))
            .is_some_and(|links| links.iter().any(|seen| seen.link == link))
    }

    fn is_stuck(&self, hop: &Hop) -> bool {
        self.stuck.lock().unwrap().contains(&hop.id)
    }

    fn is_below_best(&self, worker: &Worker, hop: &Hop) -> bool {
        match (self.read(worker, hop), hop.best()) {
            (Some(link), Some(best)) => link.gb_s() < best.gb_s(),
            _ => false,
        }
    }

    /// A hypervisor may show a fixed link in config space, but the GPU itself knows better.
    fn read(&self, worker: &Worker, hop: &Hop) -> Option<Link> {
        if self.machine.is_guest {
            self.read_by_driver(worker, hop)
                .or_else(|| self.read_by_kernel(hop))
        } else {
            self.read_by_kernel(hop)
                .or_else(|| self.read_by_driver(worker, hop))
        }
    }

    fn read_by_kernel(&self, hop: &Hop) -> Option<Link> {
        self.devices.get(hop.device?)?.link()
    }

    fn read_by_driver(&self, worker: &Worker, hop: &Hop) -> Option<Link> {
        let gpu = self.machine.owner(hop)?.address?;
        worker.sample(gpu, Traffic::Ignore).ok()?.link
    }
}
