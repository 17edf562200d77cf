//! Reads every hop's link while copies run, and the error counters before and after.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::evidence::{CounterKind, LoadedLink};
use crate::live::capture::{Gauge, System};
use crate::live::driver::Worker;
use crate::machine::{Endpoint, Hop, Machine};
use crate::pci::{Address, Link};

/// A consumer GPU takes a moment of load to leave 2.5 GT/s.
const WAKE_PATIENCE: Duration = Duration::from_secs(2);

pub type Counters = BTreeMap<(Address, CounterKind), u64>;

pub struct Links<'a> {
    machine: &'a Machine,
    gauges: BTreeMap<Address, Gauge>,
    /// For each hop's device, the best state under load and then every drop from it.
    seen: Mutex<BTreeMap<Address, Vec<Link>>>,
    /// Those that had their time to wake.
    stuck: Mutex<BTreeSet<Address>>,
}

impl<'a> Links<'a> {
    pub fn new(system: &System, machine: &'a Machine) -> Self {
        let addresses = machine.hops.iter().flat_map(Hop::ends).chain(
            machine
                .endpoints
                .iter()
                .filter_map(|endpoint| endpoint.address),
        );
        let gauges = addresses
            .filter_map(|address| Some((address, system.gauge(address)?)))
            .collect();
        Self {
            machine,
            gauges,
            seen: Mutex::default(),
            stuck: Mutex::default(),
        }
    }

    pub fn gauge(&self, address: Address) -> Option<&Gauge> {
        self.gauges.get(&address)
    }

    /// A hypervisor may show a fixed link in config space, but the GPU itself knows better.
    fn read(&self, worker: &Worker, hop: &Hop) -> Option<Link> {
        let by_kernel = || self.gauge(hop.device)?.link();
        let by_driver = || {
            worker
                .sample(self.machine.owner(hop)?.address?, false)
                .ok()?
                .link
        };
        if self.machine.is_guest {
            by_driver().or_else(by_kernel)
        } else {
            by_kernel().or_else(by_driver)
        }
    }

    /// Waits, within a bound, for the links of GPUs that are under load to come up to speed.
    pub fn wake(&self, worker: &Worker, gpus: &[&Endpoint]) {
        let give_up = Instant::now() + WAKE_PATIENCE;
        for hop in gpus.iter().filter_map(|gpu| self.machine.own_hop(gpu)) {
            let is_asleep = || {
                hop.best()
                    .zip(self.read(worker, hop))
                    .is_some_and(|(best, now)| now.gb_s() < best.gb_s())
            };
            while !self.stuck.lock().unwrap().contains(&hop.device) && is_asleep() {
                if Instant::now() > give_up {
                    self.stuck.lock().unwrap().insert(hop.device);
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }

    /// Records the hops of GPUs that are under load.
    pub fn observe(&self, worker: &Worker, gpus: &[&Endpoint]) {
        let hops: BTreeSet<usize> = gpus
            .iter()
            .flat_map(|gpu| gpu.path.iter().copied())
            .collect();
        for hop in hops
            .into_iter()
            .map(|hop| &self.machine.hops[hop])
            .filter(|hop| hop.is_judged())
        {
            let Some(link) = self.read(worker, hop) else {
                continue;
            };
            // A link that is retraining shows anything for an instant.
            let is_steady = || {
                std::thread::sleep(Duration::from_millis(2));
                self.read(worker, hop) == Some(link)
            };
            let is_known = self
                .seen
                .lock()
                .unwrap()
                .get(&hop.device)
                .is_some_and(|seen| seen.contains(&link));
            if !is_known && (hop.best() == Some(link) || is_steady()) && worker.is_alive() {
                let mut all = self.seen.lock().unwrap();
                let seen = all.entry(hop.device).or_default();
                // Whatever came before a link's best state was its waking.
                if seen.iter().all(|earlier| earlier.gb_s() < link.gb_s()) {
                    seen.clear();
                }
                seen.push(link);
            }
        }
    }

    pub fn loaded(&self) -> Vec<LoadedLink> {
        self.seen
            .lock()
            .unwrap()
            .iter()
            .flat_map(|(&device, links)| links.iter().map(move |&link| LoadedLink { device, link }))
            .collect()
    }

    /// AER on both ends of each hop. The kernel keeps these, so reading them touches no device.
    pub fn aer_counters(&self) -> Counters {
        self.gauges
            .iter()
            .filter_map(|(&address, gauge)| {
                Some(((address, CounterKind::Aer), gauge.aer_errors()?))
            })
            .collect()
    }
}
