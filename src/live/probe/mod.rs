//! Looks at the live machine: takes the snapshot, asks the driver, and runs the probes that the graph calls for.

mod eligibility;
mod engine;
pub mod event_line;
mod inventory;
pub mod job;
mod links;
pub mod plan;
mod supervisor;
pub mod turns;
pub mod watch;

use std::collections::BTreeMap;
use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::evidence::{Job, Probes, Skip};
use crate::input::Inputs;
use crate::input::tree::Snapshot;
use crate::input::tree::records::{self, NvmlAnswers};
use crate::live::capture::{Depth, System};
use crate::live::driver::{Fault, Request};
use crate::machine::{Endpoint, Machine, Selector};
use crate::pci::Address;
use engine::Engine;
use plan::Plan;
pub use plan::{PeerPairs, ProbeOptions};
pub use supervisor::Supervisor;

/// How much of the machine to look at.
#[derive(Default)]
pub struct Scope {
    /// `None` makes no CUDA context.
    pub probes: Option<ProbeOptions>,
    /// Empty for all.
    pub gpus: Vec<Selector>,
    pub own_job: bool,
    pub processes: bool,
    /// A shorter deadline for calls into the driver, and no second try.
    pub single_try_deadline: Option<Duration>,
}

pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

pub fn machine_of(snapshot: &Snapshot) -> Result<Machine> {
    Inputs::from_snapshot(snapshot).map(Machine::new)
}

/// Keeps two runs from probing at once, which would halve both's figures. `None` if another will not let go.
fn take_turn(system: &System, patience: Duration, progress: Progress) -> Option<Option<File>> {
    let give_up = Instant::now() + patience;
    let Ok(folder) = File::open(system.lock_path()) else {
        return Some(None);
    };
    while let Err(std::fs::TryLockError::WouldBlock) = folder.try_lock() {
        if Instant::now() > give_up {
            return None;
        }
        progress("waiting for another gputopo to finish probing");
        std::thread::sleep(Duration::from_millis(10));
    }
    Some(Some(folder))
}

fn skip(gpu: Address, what: &str, fault: &Fault) -> Skip {
    match fault.clone() {
        Fault::Refused { why, how, owed } => Skip {
            gpu,
            what: what.into(),
            why,
            how,
            owed,
        },
        other => Skip {
            gpu,
            what: what.into(),
            why: other.to_string().into(),
            how: "see dmesg, and run again".into(),
            owed: true,
        },
    }
}

/// `deadline` is for any one call into the driver.
pub fn inspect(
    system: &System,
    scope: &Scope,
    deadline: Duration,
    progress: Progress,
) -> Result<Snapshot> {
    let turn = scope
        .probes
        .as_ref()
        .and_then(|_| take_turn(system, deadline, progress));
    let wants_visible = scope.own_job && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some();
    // Declared after the lock, so that the worker is gone before the next run gets its turn.
    let mut supervisor = Supervisor::start(
        turn.is_some() || wants_visible,
        deadline,
        scope.single_try_deadline.is_none(),
    )?;
    let mut snapshot = system.snapshot(Depth::Everything)?;

    progress("asking the driver");
    let mut probes = Probes::default();
    let bare = machine_of(&snapshot)?;
    let answers = inventory::take(&mut supervisor, &bare, turn.is_some(), &mut probes)?;
    let was_asleep = |gpu: &Endpoint| {
        bare.function(gpu.address)
            .is_some_and(|function| function.asleep == Some(true))
    };
    if answers.driver.unavailable.is_none() && bare.gpus().iter().any(was_asleep) {
        // The driver has woken them, so their links can be read now.
        snapshot = system.snapshot(Depth::Everything)?;
    }
    snapshot.add_record(records::NVML, &answers);
    if scope.own_job {
        let visible = wants_visible
            .then(|| {
                supervisor
                    .worker()
                    .ok()?
                    .addresses(&Request::ListCudaGpus)
                    .ok()
            })
            .flatten();
        snapshot.add_record(
            records::JOB,
            &Job {
                binding: system.own_binding(),
                visible,
            },
        );
    }
    if scope.processes && answers.driver.unavailable.is_none() {
        snapshot.add_record(records::PROCESSES, &processes(system, &answers));
    }

    let machine = machine_of(&snapshot)?;
    let chosen: Result<Vec<&Endpoint>> = scope
        .gpus
        .iter()
        .map(|selector| machine.find(machine.gpus(), selector))
        .collect();
    let chosen = Some(chosen?)
        .filter(|chosen| !chosen.is_empty())
        .unwrap_or_else(|| machine.gpus().iter().collect());
    if let Some(wishes) = &scope.probes {
        (probes.attempted, probes.deep) = (true, wishes.soak.is_some());
        let ready = eligibility::ready(&machine, &chosen, wishes, turn.is_some(), &mut probes);
        let plan = Plan::new(&machine, &ready, wishes, system.allowed_nodes().as_ref())?;
        Engine::new(system, &snapshot, &machine, &plan, progress)
            .run(&mut supervisor, &mut probes)?;
    }
    snapshot.add_record(records::PROBES, &probes);
    Ok(snapshot)
}

fn processes(system: &System, answers: &NvmlAnswers) -> Vec<crate::evidence::Process> {
    let mut users: BTreeMap<u32, Vec<Address>> = BTreeMap::new();
    for gpu in &answers.gpus {
        for &pid in gpu
            .activity
            .iter()
            .flat_map(|activity| activity.compute_pids.iter().flatten())
        {
            users.entry(pid).or_default().extend(gpu.key.address());
        }
    }
    users
        .into_iter()
        .map(|(pid, gpus)| system.process(pid, gpus))
        .collect()
}
