//! Which files `fleet` takes for one machine, in folders and in archives alike.

use crate::formats::samples::{TOPO, XID_79, query};
use crate::harness::{Workdir, finish, items};
use crate::support::machine::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

fn healthy(name: &str) -> Machine {
    server(name, L40S, 1, false)
}

fn narrow(name: &str) -> Machine {
    let mut machine = healthy(name);
    machine.train(machine.gpus[0], (4, 8));
    machine
}

fn pack(workdir: &Workdir, archive: &str, path: &str) {
    finish(workdir.program("tar").args(["czf", archive, path])).exits(0);
}

/// Each member as "name verdict", and then each unreadable file's last name.
fn members(workdir: &Workdir, input: &str) -> Vec<String> {
    let result = workdir.run(&format!("fleet --format json {input}")).json();
    let mut all = Vec::new();
    for host in items(&result["hosts"]) {
        all.push(format!("{} {}", host["name"], host["verdict"]).replace('"', ""));
    }
    for unreadable in items(&result["unreadable"]) {
        let path = unreadable["file"].as_str().unwrap();
        all.push(format!("{} unreadable", path.rsplit('/').next().unwrap()));
    }
    all
}

/// Of the folder `all`, of an archive of it, and of an archive of that.
#[track_caller]
fn assert_members(workdir: &Workdir, expected: &[&str]) {
    pack(workdir, "all.tgz", "all");
    pack(workdir, "outer.tgz", "all.tgz");
    for input in ["all", "all.tgz", "outer.tgz"] {
        assert_eq!(members(workdir, input), expected, "{input}");
    }
}

#[test]
fn captures_are_members_at_any_depth_packed_or_not() {
    let workdir = Workdir::new();
    workdir.write("all/row1/rack1/n1.tar.gz", healthy("n1").capture());
    workdir.write("all/row1/rack1/n2.tar.gz", narrow("n2").capture());
    workdir.write("all/row1/rack2/n3.tar.gz", healthy("n3").capture());
    for machine in ["n4", "n5"] {
        let folder = workdir.path(&format!("all/row2/{machine}"));
        healthy(machine).unpacked_capture().write_to(&folder);
    }
    assert_members(
        &workdir,
        &["n1 pass", "n2 fail", "n3 pass", "n4 pass", "n5 pass"],
    );
}

#[test]
fn pastes_that_name_no_host_are_a_member_each() {
    let workdir = Workdir::new();
    workdir.write("all/rack1/n1.txt", healthy("n").lspci());
    workdir.write("all/rack1/n2.txt", narrow("n").lspci());
    workdir.write("all/rack2/n3.txt", query(4, 16, 0));
    workdir.write("all/rack2/n4.txt", query(4, 16, 0));
    workdir.write("all/rack3/n5.log", XID_79);
    workdir.write("all/rack3/n6.log", XID_79);
    let expected = [
        "n1 pass", "n2 fail", "n3 pass", "n4 pass", "n5 fail", "n6 fail",
    ];
    assert_members(&workdir, &expected);
}

#[test]
fn saved_diagnoses_are_a_member_each() {
    let workdir = Workdir::new();
    for (name, machine) in [("n1", healthy("n1")), ("n2", narrow("n2"))] {
        workdir.write("capture", machine.capture());
        let json = workdir.run("doctor --format json capture").stdout;
        workdir.write(&format!("all/rack/{name}.json"), json);
    }
    assert_members(&workdir, &["n1 pass", "n2 fail"]);
    let joined = workdir.read("all/rack/n1.json") + &workdir.read("all/rack/n2.json");
    workdir.write("joined.json", joined);
    assert_eq!(members(&workdir, "joined.json"), ["n1 pass", "n2 fail"]);
    workdir
        .run("diff all capture")
        .exits(4)
        .says("several machines");
    workdir
        .run("doctor all capture")
        .says("n1.json")
        .says("doctor's own JSON");
}

#[test]
fn each_host_of_a_text_is_a_member() {
    let (first, second) = (healthy("n").lspci(), narrow("n").lspci());
    let workdir = Workdir::new();
    workdir.write(
        "all/both.txt",
        format!("me@n1:~$ lspci -vv\n{first}me@n2:~$ lspci -vv\n{second}"),
    );
    assert_members(&workdir, &["n1 pass", "n2 fail"]);
    workdir
        .run("diff all all")
        .exits(4)
        .says("several machines");
}

#[test]
fn a_ticket_and_an_sosreport_stay_one_machine() {
    let lspci = workstation(L40S, 1, 2).lspci();
    let workdir = Workdir::new();
    workdir.write("all/ticket/lspci.txt", &lspci);
    workdir.write("all/ticket/topo.txt", TOPO.replace("NV12", "PHB"));
    workdir.write("all/ticket/logs/dmesg.txt", XID_79);
    workdir.write("all/ticket/logs/journal.txt", XID_79);
    workdir.write("all/ticket/screenshot.png", PNG);
    workstation(L40S, 1, 2).write_sysfs(&workdir.path("all/sos"));
    workdir.write("all/sos/sos_commands/pci/lspci_-nnvv", &lspci);
    workdir.write("all/sos/etc/motd", "hello");

    let ticket = workdir.doctor("all/ticket");
    let ticket = format!("ticket {}", ticket.json["verdict"].as_str().unwrap());
    assert_members(&workdir, &["sos pass", &ticket]);
    assert_eq!(members(&workdir, "all/ticket"), [ticket]);
}

#[test]
fn a_capture_that_is_empty_or_cut_is_named_beside_a_whole_one() {
    let capture = healthy("n1").capture();
    let workdir = Workdir::new();
    workdir.write("all/rack/n1.tar.gz", &capture);
    workdir.write("all/rack/n2.tar.gz", "");
    workdir.write("all/rack/n3.tar.gz", &capture[..capture.len() / 2]);
    assert_members(
        &workdir,
        &["n1 pass", "n2.tar.gz unreadable", "n3.tar.gz unreadable"],
    );
}

#[test]
fn doctor_names_the_machines_that_it_leaves_out() {
    let workdir = Workdir::new();
    workdir.write("packed/n1.tar.gz", healthy("n1").capture());
    workdir.write("packed/n2.tar.gz", narrow("n2").capture());
    healthy("n1").write_sysfs(&workdir.path("trees/n1"));
    narrow("n2").write_sysfs(&workdir.path("trees/n2"));
    for input in ["packed", "trees"] {
        workdir
            .run(&format!("doctor {input}"))
            .says("it is from host n2, another machine");
        workdir.doctor(&format!("{input} --host n2")).is("fail");
    }

    workdir.write("pastes/n1.txt", healthy("n").lspci());
    workdir.write("pastes/n2.txt", narrow("n").lspci());
    workdir.run("doctor pastes").exits(2).says("n2.txt");
}

#[test]
fn a_wholly_inconclusive_fleet_exits_3() {
    Workdir::new()
        .write("all/cpu1.tar.gz", Machine::new("cpu1", 1).capture())
        .write("all/cpu2.tar.gz", Machine::new("cpu2", 1).capture())
        .run("fleet all")
        .exits(3)
        .says("2 inconclusive.");
}
