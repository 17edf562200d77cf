//! `diff` and `fleet`.

use serde_json::json;

use crate::harness::{Desk, Run, items};
use crate::support::forms::fleet_member;
use crate::support::machine::*;

fn diff(old: &Machine, new: &Machine) -> Run {
    Desk::new()
        .write("old", old.capture())
        .write("new", new.capture())
        .run("diff old new")
}

#[test]
fn one_machine_in_any_two_forms_shows_no_change() {
    let (desk, mut machine) = (Desk::new(), x8_uplink());
    desk.write("text", machine.lspci())
        .write("hex", machine.lspci_hex())
        .write("capture", machine.capture());
    desk.write("json", desk.run("doctor --format json capture").stdout)
        .write("idle", machine.train(machine.gpus[3], (1, 16)).lspci());
    desk.write(
        "smi",
        "GPU 00000000:03:00.0\nGPU 00000000:04:00.0\nGPU 00000000:83:00.0\nGPU 00000000:84:00.0\n",
    );
    for (old, new) in ["text", "hex", "capture", "json", "idle", "smi"]
        .iter()
        .flat_map(|old| ["text", "json", "smi"].map(|new| (old, new)))
    {
        assert_eq!(
            desk.run(&format!("diff --format json {old} {new}"))
                .exits(0)
                .json(),
            json!({"changes": []}),
            "{old} {new}"
        );
    }
}

#[test]
fn a_narrowed_uplink_is_worse_and_its_repair_is_not() {
    let good = server("node3", L40S, 1, true);
    diff(&good, &x8_uplink())
        .exits(1)
        .says("worse width of the uplink of switch 0000:01:00.0: x16 -> x8")
        .says("H2D rate of GPU 0");
    diff(&x8_uplink(), &good).exits(0).says("x8 -> x16");
}

#[test]
fn devices_are_matched_by_place_when_bus_numbers_shift() {
    let build = |with_card: bool| {
        let mut machine = Machine::new("a", 1);
        let first = machine.root_port(0, GEN4);
        if with_card {
            let switch = machine.switch(first, GEN4);
            let port = machine.switch_port(switch, GEN4);
            machine.nic(port);
        }
        let second = machine.root_port(0, GEN4);
        machine.gpu(second, L40S);
        machine
    };
    diff(&build(false), &build(true))
        .exits(0)
        .says("NIC 0 (0000:03:00.0): absent -> ConnectX-6")
        .says("1 change,");
    diff(&build(true), &build(false))
        .exits(1)
        .says("ConnectX-6 -> gone")
        .says("1 change,");
}

#[test]
fn a_card_swap_says_whether_the_fault_followed_the_card() {
    let with = |faulty: usize, serials: [&str; 2]| {
        let mut machine = workstation(L40S, 1, 2);
        machine
            .train(machine.gpus[faulty], (4, 8))
            .driver
            .gpus
            .iter_mut()
            .zip(serials)
            .for_each(|(gpu, serial)| gpu.serial = serial.into());
        machine
    };
    diff(&with(0, ["AAA", "BBB"]), &with(1, ["BBB", "AAA"]))
        .says("followed card AAA to GPU 1: return the card");
    diff(&with(0, ["AAA", "BBB"]), &with(0, ["BBB", "AAA"])).says("stayed with slot 1");
}

#[test]
fn a_rate_that_fell_with_a_driver_change_is_reported_as_just_that() {
    let (old, mut new) = (workstation(L40S, 1, 1), workstation(L40S, 1, 1));
    diff(&old, new.each_gpu(|gpu| gpu.near_gb_s.0 *= 0.96))
        .exits(0)
        .says("No change");
    new.each_gpu(|gpu| gpu.near_gb_s.0 = 20.0).driver.version = "590.1".into();
    diff(&old, &new)
        .exits(1)
        .says("(fell together with the driver change, on unchanged links): 26.2 GB/s -> 20.0 GB/s")
        .says("driver: 580.178.04 -> 590.1");
}

#[test]
fn settings_are_compared() {
    let (mut old, mut new) = (server("a", L40S, 1, false), server("a", L40S, 1, false));
    (old.iommu, new.iommu) = (Some("identity"), Some("DMA-FQ"));
    let port = new.port_of(new.gpus[0]);
    new.file("sys/class/dmi/id/bios_version", "2.0").functions[port].acs_redirect = true;
    diff(&old, &new)
        .exits(1)
        .says("off -> on")
        .says("identity -> DMA-FQ")
        .says("BIOS: 1.4 -> 2.0");
}

#[test]
fn diff_looks_at_this_machine_by_default() {
    let desk = Desk::live(&x8_uplink());
    desk.write("old", server("node3", L40S, 1, true).capture())
        .run("diff old --sysroot root")
        .exits(1)
        .says("x16 -> x8")
        .says("26.2 GB/s -> 13.1 GB/s");
}

fn fleet(count: usize, change: impl Fn(usize, &mut Machine)) -> Desk {
    let (desk, template) = (Desk::new(), eight_gpus("node"));
    for number in 100..100 + count {
        let mut machine = fleet_member(&template, number);
        change(number, &mut machine);
        desk.write(&format!("all/{number}.tar.gz"), machine.capture());
    }
    desk
}

#[test]
fn planted_faults_are_the_only_outliers_among_noisy_peers() {
    let (desk, template) = (Desk::new(), eight_gpus("node"));
    (0..60).for_each(|number| {
        _ = desk.write(
            &format!("all/{number}.tar.gz"),
            fleet_member(&template, number).capture(),
        )
    });
    let result = desk.run("fleet --format json all").exits(1).json();
    let hosts: Vec<_> = items(&result["outliers"])
        .iter()
        .map(|outlier| outlier["host"].as_str().unwrap())
        .collect();
    assert_eq!(
        hosts,
        ["node0003", "node0017", "node0042"],
        "{:#}",
        result["outliers"]
    );
    assert_eq!(items(&result["causes"]).len(), 3, "{:#}", result["causes"]);
    assert_eq!(
        result["hosts"][17],
        json!({"name": "node0017", "verdict": "warn", "group": 0})
    );
}

#[test]
fn one_cause_on_many_hosts_is_one_line() {
    let desk = fleet(12, |number, machine| match number {
        101 | 105..=107 => _ = machine.train(machine.gpus[1], (4, 4)),
        109 => machine.driver.version = "535.1".into(),
        111 => {
            machine.functions[machine.gpus[7]].class = 0x0880;
            machine.driver.gpus.pop();
        }
        _ => {}
    });
    let run = desk.run("fleet all");
    run.exits(1).says(
        "node[0101,0105-0107]: error[link-width]: width of the link of GPU 1 (0000:04:00.0): x4, where peers have x16",
    );
    run.says("node0109: differs: driver: 535.1")
        .says("node0111: differs: GPU 7 (0000:89:00.0): gone")
        .says("8 pass, 4 fail. 6 stand out.");
}

#[test]
fn a_fault_that_every_machine_shares_is_still_reported() {
    let desk = fleet(3, |_, machine| _ = machine.train(machine.gpus[0], (4, 8)));
    desk.run("fleet all")
        .exits(1)
        .says("node[0100-0102]: error[link-width]")
        .says("0 stand out");
}

#[test]
fn unlike_hardware_is_not_compared_and_an_unreadable_file_stops_nothing() {
    let desk = fleet(3, |_, _| {});
    desk.write("all/other.example.txt", workstation(RTX4090, 1, 1).lspci());
    desk.run("fleet all")
        .exits(0)
        .says("3 machines of Example Server, 8 x A100-SXM4-40GB")
        .says("1 x GeForce RTX 4090: other.example");
    desk.write("all/broken.tar.gz", "")
        .run("fleet all")
        .exits(4)
        .says("all/broken.tar.gz: unreadable: the file is empty")
        .says("4 pass, 1 unreadable");
}
