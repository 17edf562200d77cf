//! What a run takes from the machine, and that it gives it all back.

use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::Workdir;
use crate::support::description::{Fault, Stage};
use crate::support::machine::*;

fn start_doctor(workdir: &Workdir) -> Child {
    workdir
        .command("doctor --sysroot root")
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

/// The process ID of each worker in the journal, again whenever another came in between.
fn workers_in(journal: &str) -> Vec<&str> {
    let mut pids: Vec<&str> = journal
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    pids.dedup();
    pids
}

#[test]
fn two_runs_never_probe_at_once() {
    let workdir = Workdir::live(&workstation(L40S, 1, 2));
    let mut first = start_doctor(&workdir);
    let mut second = start_doctor(&workdir);
    assert!(first.wait().unwrap().success());
    assert!(second.wait().unwrap().success());

    let journal = workdir.read("journal");
    assert_eq!(workers_in(&journal).len(), 2, "{journal}");
}

#[track_caller]
fn wait_until(what: &str, has_happened: impl Fn() -> bool) {
    for _ in 0..2000 {
        if has_happened() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}

fn has_ended(pid: &str) -> bool {
    match std::fs::read_to_string(format!("/proc/{pid}/status")) {
        Ok(status) => status.contains("zombie"),
        Err(_) => true,
    }
}

#[test]
fn no_worker_outlives_its_parent() {
    let mut machine = workstation(L40S, 1, 1);
    machine.driver.gpus[0].fault = Some((Stage::Copy, Fault::Hang));
    // Not SIGINT, which a shell tells its background jobs to ignore.
    for signal in [Signal::TERM, Signal::KILL] {
        let workdir = Workdir::live(&machine);
        let mut doctor = start_doctor(&workdir);
        wait_until("the worker hangs", || {
            workdir.read("journal").contains("hang")
        });

        kill_process(Pid::from_child(&doctor), signal).unwrap();
        doctor.wait().unwrap();
        let journal = workdir.read("journal");
        wait_until("the worker ends", || has_ended(workers_in(&journal)[0]));
    }
}

/// The sum over the journal's lines of the form `PID EVENT BYTES`.
fn total_bytes(journal: &str, event: &str) -> u64 {
    let mut total = 0;
    for line in journal.lines() {
        if let Some((_pid, bytes)) = line.split_once(&format!(" {event} ")) {
            total += bytes.parse::<u64>().unwrap();
        }
    }
    total
}

#[test]
fn memory_stays_within_its_budget() {
    for (card_bytes, allocated_bytes) in [(80 << 30, 512 << 20), (1 << 30, 256 << 20)] {
        let workdir =
            Workdir::live(workstation(H100, 2, 1).each_gpu(|gpu| gpu.memory_bytes = card_bytes));
        workdir.doctor("--gpu 0").is("pass");

        let journal = workdir.read("journal");
        assert_eq!(total_bytes(&journal, "allocate"), allocated_bytes);
        let pinned_bytes = total_bytes(&journal, "pin");
        assert!((1..400 << 20).contains(&pinned_bytes), "{pinned_bytes}");
    }
}
