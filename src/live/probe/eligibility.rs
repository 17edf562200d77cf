//! Which GPUs may be probed, and why the others may not.

use super::ProbeOptions;
use super::lock::ProbeLock;
use super::neighbours::why_busy;
use super::plan::COPIES;
use crate::evidence::{Probes, Trouble};
use crate::live::driver::Refusal;
use crate::machine::{Endpoint, Machine};

/// Those of the chosen GPUs that may be probed. Why the others may not is added to `probes`.
pub(super) fn select<'a>(
    machine: &Machine,
    chosen: &[&'a Endpoint],
    options: &ProbeOptions,
    lock: Option<&ProbeLock>,
    probes: &mut Probes,
) -> Vec<&'a Endpoint> {
    let mut eligible: Vec<&Endpoint> = Vec::new();
    for &gpu in chosen {
        let Some(address) = gpu.address else {
            continue;
        };
        let has_failed = probes.failures.iter().any(|failure| failure.gpu == address);
        let is_chosen_twice = eligible.iter().any(|other| other.id == gpu.id);
        // The rules say why it is missing, with probes or without.
        let is_unlisted = gpu.record.trouble == Some(Trouble::NotFound);
        if has_failed || is_chosen_twice || is_unlisted {
            continue;
        }
        match check(machine, gpu, options, lock) {
            Ok(()) => eligible.push(gpu),
            Err(refusal) => probes.skipped.push(refusal.into_skip(address, COPIES)),
        }
    }
    eligible
}

fn check(
    machine: &Machine,
    gpu: &Endpoint,
    options: &ProbeOptions,
    lock: Option<&ProbeLock>,
) -> Result<(), Refusal> {
    if lock.is_none() {
        return Err(Refusal::unexpected(
            "another gputopo is probing",
            "run again when it is done",
        ));
    }
    check_reachable(machine, gpu)?;
    check_mode(machine, gpu)?;
    if options.include_busy {
        Ok(())
    } else {
        check_free(gpu)
    }
}

fn refuse(why: &str, how: &str) -> Result<(), Refusal> {
    Err(Refusal::expected(why, how))
}

/// Whether CUDA can get at it from here.
fn check_reachable(machine: &Machine, gpu: &Endpoint) -> Result<(), Refusal> {
    if !gpu.has_cuda() {
        return refuse(
            "only NVIDIA GPUs can be probed",
            "use the vendor's bandwidth test",
        );
    }
    if machine.is_held_by_vfio(gpu) {
        return refuse("vfio holds it for a guest", "run gputopo in the guest");
    }
    if let Some(driver) = &machine.evidence.driver
        && let Some(why) = &driver.unavailable
    {
        if driver.denied {
            let how = "run as a user and in a cgroup that may open /dev/nvidia*";
            return Err(Refusal::unexpected(why.clone(), how));
        }
        if driver.broken {
            return Err(Refusal::unexpected(
                why.clone(),
                "reboot, or reinstall the driver",
            ));
        }
        return refuse(why, "install and load NVIDIA's driver");
    }
    if gpu.record.trouble == Some(Trouble::Hidden) {
        let why = "the driver does not show it here: a cgroup or container hides it";
        return refuse(why, "run on the host");
    }
    if !gpu.record.answering {
        return refuse("the driver has no working handle for it", "see dmesg");
    }
    Ok(())
}

/// Whether its copies would show the rate of its links.
fn check_mode(machine: &Machine, gpu: &Endpoint) -> Result<(), Refusal> {
    if gpu.record.mig == Some(true) {
        return refuse("it is partitioned with MIG", "probe before enabling MIG");
    }
    if machine
        .evidence
        .driver
        .as_ref()
        .is_some_and(|driver| driver.confidential)
    {
        let why = "confidential computing encrypts copies, so their rate is not the link's";
        return refuse(why, "probe with that mode off");
    }
    Ok(())
}

/// Whether a probe would be in nobody's way.
fn check_free(gpu: &Endpoint) -> Result<(), Refusal> {
    if let Some(why) = why_busy(gpu) {
        return refuse(&why, "run again when it is idle, or add --include-busy");
    }
    if gpu.record.exclusive == Some(true) {
        let why = "its compute mode is exclusive, so a probe could lock a job out";
        return refuse(why, "add --include-busy");
    }
    Ok(())
}
