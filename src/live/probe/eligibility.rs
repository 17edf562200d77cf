//! Which GPUs may be probed, and why the others may not.

use super::plan::ProbeOptions;
use super::skip;
use crate::evidence::{Activity, Probes, Trouble};
use crate::live::driver::Fault;
use crate::machine::{Endpoint, Machine};

pub const COPIES: &str = "Copies";

fn obstacle(machine: &Machine, gpu: &Endpoint, wishes: &ProbeOptions) -> Option<Fault> {
    let (record, driver) = (
        &gpu.record,
        machine.evidence.driver.clone().unwrap_or_default(),
    );
    let refused = |why: &str, how: &str| Some(Fault::refused(why, how, false));
    if !gpu.has_cuda() {
        refused(
            "only NVIDIA GPUs can be probed",
            "use the vendor's bandwidth test",
        )
    } else if machine
        .function(gpu.address)
        .is_some_and(|function| function.is_held_by_vfio())
    {
        refused("vfio holds it for a guest", "run gputopo in the guest")
    } else if let Some(why) = driver.unavailable {
        Some(Fault::refused(
            why,
            if driver.broken {
                "reboot, or reinstall the driver"
            } else {
                "install and load NVIDIA's driver"
            },
            driver.broken,
        ))
    } else if record.trouble == Some(Trouble::Hidden) {
        refused(
            "the driver does not show it here: a cgroup or container hides it",
            "run on the host",
        )
    } else if !record.answering {
        refused("the driver has no working handle for it", "see dmesg")
    } else if record.mig == Some(true) {
        refused("it is partitioned with MIG", "probe before enabling MIG")
    } else if driver.confidential {
        refused(
            "confidential computing encrypts copies, so their rate is not the link's",
            "probe with that mode off",
        )
    } else if wishes.include_busy {
        None
    } else if let Some(why) = disturbance(gpu) {
        refused(&why, "run again when it is idle, or add --include-busy")
    } else if record.exclusive == Some(true) {
        refused(
            "its compute mode is exclusive, so a probe could lock a job out",
            "add --include-busy",
        )
    } else {
        None
    }
}

pub fn disturbance(gpu: &Endpoint) -> Option<String> {
    let activity = gpu.record.activity.clone().unwrap_or_default();
    // Where a GPU's memory is a NUMA node, the kernel's page cache counts as used.
    Activity {
        used_bytes: activity.used_bytes.filter(|_| !gpu.is_coherent()),
        ..activity
    }
    .disturbance()
}

pub fn ready<'a>(
    machine: &Machine,
    chosen: &[&'a Endpoint],
    wishes: &ProbeOptions,
    has_turn: bool,
    probes: &mut Probes,
) -> Vec<&'a Endpoint> {
    let no_turn = || {
        (!has_turn).then(|| {
            Fault::refused(
                "another gputopo is probing",
                "run again when it is done",
                true,
            )
        })
    };
    let mut ready: Vec<&Endpoint> = Vec::new();
    for (gpu, address) in chosen.iter().filter_map(|&gpu| Some((gpu, gpu.address?))) {
        let has_failed = probes.failures.iter().any(|failure| failure.gpu == address);
        match no_turn().or_else(|| obstacle(machine, gpu, wishes)) {
            _ if has_failed || ready.iter().any(|known| known.id == gpu.id) => {}
            Some(obstacle) => probes.skipped.push(skip(address, COPIES, &obstacle)),
            None => ready.push(gpu),
        }
    }
    ready
}
