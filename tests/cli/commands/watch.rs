//! `watch`.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::Value;

use crate::harness::Workdir;
use crate::support::machine::*;

/// A running `watch`, which ends with the test.
struct Watch {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Watch {
    fn start(workdir: &Workdir) -> Self {
        let mut process = workdir
            .command("watch --sysroot root --interval 20ms --duration 60s --format json")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines }
    }

    fn next_event(&mut self) -> Value {
        let line = self.lines.next().expect("watch ended").unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// In one step, so that `watch` never reads half of it.
fn set_attribute(workdir: &Workdir, address: &str, name: &str, text: &str) {
    workdir.write("draft", text);
    let attribute = workdir.path(&format!("root/sys/bus/pci/devices/{address}/{name}"));
    std::fs::rename(workdir.path("draft"), attribute).unwrap();
}

#[test]
fn watch_reports_uplinks_and_counters_and_no_idle_gpu() {
    let machine = server("a", L40S, 1, false);
    let gpu = machine.address(machine.gpus[0]);
    let switch = machine.address(machine.switch_of(machine.gpus[0]));
    let workdir = Workdir::live(&machine);
    set_attribute(&workdir, &gpu, "current_link_speed", "2.5 GT/s PCIe");
    set_attribute(&workdir, &switch, "current_link_width", "8");

    let mut watch = Watch::start(&workdir);
    let narrowed = watch.next_event();
    assert_eq!(narrowed["event"], "link");
    assert_eq!(narrowed["device"], switch);
    assert_eq!(narrowed["before"], "Gen4 x16");
    assert_eq!(narrowed["after"], "Gen4 x8");

    set_attribute(&workdir, &switch, "aer_dev_correctable", "TOTAL_ERR_COR 40");
    let errors = watch.next_event();
    assert_eq!(errors["counter"], "aer");
    assert_eq!(errors["before"], 2);
    assert_eq!(errors["after"], 40);

    set_attribute(&workdir, &switch, "current_link_speed", "Unknown");
    assert_eq!(watch.next_event()["event"], "gone");

    drop(watch);
    assert!(
        !workdir.read("journal").contains("context"),
        "watch made a CUDA context"
    );
}

fn watch_gpu_at_gen2(utilization: u32) -> String {
    let mut machine = workstation(L40S, 1, 1);
    machine.driver.gpus[0].link = (2, 16);
    machine.driver.gpus[0].utilization = utilization;
    let run = Workdir::live(&machine).run("watch --sysroot root --interval 5ms --duration 1s");
    run.exits(0).stdout.clone()
}

#[test]
fn watch_reports_a_slow_gpu_only_under_load() {
    const DROP: &str = "the link of GPU 0 dropped from Gen4 x16 to Gen2 x16";

    assert!(watch_gpu_at_gen2(99).contains(DROP));
    assert!(!watch_gpu_at_gen2(0).contains(DROP));
}

#[test]
fn watch_reports_the_growth_of_amdgpus_replays() {
    let machine = server("a", RX6600, 1, false);
    let gpu = machine.address(machine.gpus[0]);
    let switch = machine.address(machine.switch_of(machine.gpus[1]));
    let workdir = Workdir::live(&machine);
    set_attribute(&workdir, &gpu, "pcie_replay_count", "70");
    // Its event shows that the first sample is taken.
    set_attribute(&workdir, &switch, "current_link_speed", "Unknown");

    let mut watch = Watch::start(&workdir);
    assert_eq!(watch.next_event()["event"], "gone");
    set_attribute(&workdir, &gpu, "pcie_replay_count", "95");
    let errors = watch.next_event();
    assert_eq!(errors["counter"], "replays");
    assert_eq!(errors["before"], 70);
    assert_eq!(errors["after"], 95);
}
