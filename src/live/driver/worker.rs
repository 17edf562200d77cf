//! The worker process. Each request gets a thread, so that one stuck GPU delays no other.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::lane::{Lane, Released};
use super::nvml::Nvml;
use super::{Fault, Length, Reply, Request, cuda};
use crate::evidence::DriverState;
use crate::pci::Address;

pub const COMMAND: &str = "__worker";
pub const WITH_CUDA: &str = "--cuda";

#[derive(Default)]
struct State {
    nvml: OnceLock<Result<Nvml, DriverState>>,
    cuda: OnceLock<Result<Vec<Address>, Fault>>,
    lanes: Mutex<BTreeMap<Address, Arc<Mutex<Lane>>>>,
    held: Mutex<HashMap<u64, Arc<Released>>>,
}

fn reply(id: u64, answer: &Result<Reply, Fault>) {
    let line = serde_json::to_string(&(id, answer)).expect("replies have only string keys");
    _ = writeln!(std::io::stdout().lock(), "\n{line}");
}

impl State {
    fn nvml(&self) -> Result<&Nvml, &DriverState> {
        self.nvml.get_or_init(Nvml::start).as_ref()
    }

    fn cuda_gpus(&self) -> Result<&Vec<Address>, Fault> {
        self.cuda
            .get_or_init(cuda::start)
            .as_ref()
            .map_err(Fault::clone)
    }

    fn lane(&self, gpu: Address) -> Result<Arc<Mutex<Lane>>, Fault> {
        self.lanes
            .lock()
            .unwrap()
            .get(&gpu)
            .cloned()
            .ok_or(Fault::Died)
    }

    fn answer(&self, id: u64, request: Request) -> Result<Reply, Fault> {
        let nvml = || {
            self.nvml().map_err(|driver| {
                Fault::refused(
                    driver.unavailable.clone().unwrap_or_default(),
                    "load the driver",
                    false,
                )
            })
        };
        let has_context = |gpu| self.lane(gpu).is_ok();
        let peer_lane = |peer: Option<Address>| peer.map(|peer| self.lane(peer)).transpose();
        Ok(match request {
            Request::StartNvml => {
                Reply::Driver(self.nvml().map_or_else(DriverState::clone, Nvml::state))
            }
            Request::ListGpus => Reply::Addresses(nvml()?.gpus()),
            Request::Describe { gpu, watch_traffic } => {
                Reply::Gpu(Box::new(nvml()?.describe(gpu, watch_traffic)))
            }
            Request::Peers { gpu, among } => Reply::Addresses(nvml()?.peers(gpu, &among)?),
            Request::Sample { gpu, watch_traffic } => {
                Reply::Sample(nvml()?.sample(gpu, watch_traffic, has_context(gpu))?)
            }
            Request::ListCudaGpus => Reply::Addresses(self.cuda_gpus()?.clone()),
            Request::Open { gpu, bytes, homes } => {
                let ordinal = || {
                    let hidden = || {
                        Fault::refused(
                            "hidden from CUDA by CUDA_VISIBLE_DEVICES or the container",
                            "run without that limit",
                            false,
                        )
                    };
                    self.cuda_gpus()?
                        .iter()
                        .position(|&known| known == gpu)
                        .ok_or_else(hidden)
                };
                let (lane, problems) = Lane::open(ordinal, bytes, &homes)?;
                self.lanes
                    .lock()
                    .unwrap()
                    .insert(gpu, Arc::new(Mutex::new(lane)));
                Reply::Housed(problems)
            }
            Request::Rehome { gpu, home } => {
                Reply::Housed(vec![self.lane(gpu)?.lock().unwrap().rehome(&home)?])
            }
            Request::Copy { gpu, copy, length } => {
                let (lane, peer) = (self.lane(gpu)?, peer_lane(copy.peer)?);
                let (lane, peer) = (
                    lane.lock().unwrap(),
                    peer.as_ref().map(|peer| peer.lock().unwrap()),
                );
                Reply::Copied(match length {
                    Length::Samples(_) | Length::BestRun { .. } => {
                        lane.measure(&copy, peer.as_deref(), length)?
                    }
                    Length::UntilReleased => {
                        let released = self.held.lock().unwrap().entry(id).or_default().clone();
                        lane.hold(
                            &copy,
                            peer.as_deref(),
                            || reply(id, &Ok(Reply::Running)),
                            &released,
                        )?
                    }
                })
            }
            Request::CheckBytes { gpu, peer } => {
                let (lane, peer) = (self.lane(gpu)?, peer_lane(peer)?);
                let (bytes, wrong_bytes) = lane
                    .lock()
                    .unwrap()
                    .check_bytes(peer.as_ref().map(|peer| peer.lock().unwrap()).as_deref())?;
                Reply::Checked { bytes, wrong_bytes }
            }
            Request::Release { .. } => Reply::Running,
        })
    }
}

/// Serves requests until standard input closes.
pub fn serve(with_cuda: bool) -> ! {
    _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let state: &State = Box::leak(Box::default());
    // Both take a tenth of a second or more, which the parent spends walking sysfs.
    std::thread::spawn(|| _ = state.nvml());
    if with_cuda {
        std::thread::spawn(|| _ = state.cuda_gpus());
    }
    for line in std::io::stdin().lines().map_while(Result::ok) {
        match serde_json::from_str::<(u64, Request)>(&line) {
            Ok((id, Request::Release { window })) => {
                if let Some(released) = state.held.lock().unwrap().remove(&id) {
                    _ = released.set((Instant::now(), window));
                }
            }
            Ok((id, request)) => {
                // cudarc panics at a symbol that the driver lacks.
                let too_old = |_| {
                    Err(Fault::refused(
                        "the CUDA driver lacks a call that the probe needs",
                        "update the driver",
                        true,
                    ))
                };
                std::thread::spawn(move || {
                    reply(
                        id,
                        &catch_unwind(AssertUnwindSafe(|| state.answer(id, request)))
                            .unwrap_or_else(too_old),
                    )
                });
            }
            Err(_) => break,
        }
    }
    // A driver's exit handlers can hang.
    _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    std::process::abort()
}
