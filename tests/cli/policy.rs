//! A site's policy file.

use crate::harness::Desk;
use crate::support::machine::*;

fn judged_by(policy: &str, machine: &Machine) -> crate::harness::Report {
    Desk::new()
        .write("site.toml", policy)
        .write("c.tar.gz", machine.capture())
        .doctor("--policy site.toml c.tar.gz")
}

#[test]
fn a_policy_from_a_good_machine_passes_it_and_catches_each_departure() {
    let good = server("a", L40S, 1, true);
    let policy = Desk::new()
        .write("c.tar.gz", good.capture())
        .run("policy c.tar.gz")
        .exits(0)
        .stdout
        .clone();
    judged_by(&policy, &good).is("pass");

    let says = |machine: &Machine, phrase| {
        _ = judged_by(&policy, machine)
            .is("fail")
            .finding_says("expectation", phrase)
    };
    says(&workstation(L40S, 1, 3), "expected 4 L40S GPUs, found 3");
    says(
        &server("a", A100, 1, true),
        "found 0 (other models: A100-SXM4-40GB)",
    );
    says(
        good.clone().limit_slot(good.gpus[0], (4, 8)),
        "expected Gen4 x16 to the host for GPU 0, found Gen4 x8",
    );
    says(
        good.clone().each_gpu(|gpu| gpu.near_gb_s.1 = 23.0),
        "expected D2H of at least 23.8 GB/s",
    );
    for (file, value, phrase) in [
        ("state", "1: DOWN", "down: mlx5_0"),
        ("rate", "100 Gb/sec", "slower: mlx5_0"),
    ] {
        let mut machine = good.clone();
        machine.functions[good.nics[0]]
            .files
            .insert(format!("infiniband/mlx5_0/ports/1/{file}"), value.into());
        says(&machine, phrase);
    }
    judged_by(&policy, &x8_uplink()).raises(&["error link-width"]);
}

#[test]
fn a_count_alone_catches_a_missing_device() {
    let desk = Desk::new();
    desk.write("c.tar.gz", eight_gpus("a").capture())
        .doctor("c.tar.gz --expect-gpus 8 --expect-nics 4")
        .is("pass");
    desk.doctor("c.tar.gz --expect-nics 5")
        .finding_says("expectation", "expected 5 NICs, found 4");
    desk.write("none.txt", Machine::new("a", 1).lspci())
        .doctor("none.txt --expect-gpus 1")
        .is("fail");
}

#[test]
fn an_accepted_finding_stays_visible_and_covers_only_its_device() {
    let accepting = |device: &str| {
        format!(
            "[[accept]]\nrule = \"slot-limit\"\ndevice = \"{device}\"\nreason = \"short riser\"\n"
        )
    };
    let mut machine = workstation(L40S, 1, 3);
    machine.limit_slot(machine.gpus[0], (4, 4));
    for device in ["gpu0", "0000:01:00.0", "00:01.0"] {
        assert_eq!(
            judged_by(&accepting(device), &machine)
                .is("pass")
                .finding("slot-limit")["accepted"],
            "short riser"
        );
    }
    judged_by(&accepting("gpu1"), &machine).is("warn");
    judged_by(
        &accepting("gpu0"),
        machine.limit_slot(machine.gpus[1], (4, 4)),
    )
    .is("warn");
}

#[test]
fn a_typo_is_an_error_with_its_line() {
    let desk = Desk::new();
    desk.write("m.txt", eight_gpus("a").lspci());
    for (policy, message) in [
        (
            "[[gpus]]\ncuont = 8",
            "site.toml: line 2: unknown field `cuont`",
        ),
        (
            "[[gpus]]\n\nlink = \"fast\"",
            "line 3: expected a link such as",
        ),
        (
            "[[accept]]\nrule = \"link-wdith\"\nreason = \"x\"",
            "line 2: there is no rule \"link-wdith\"",
        ),
        (
            "[[accept]]\nrule = \"link-width\"",
            "missing field `reason`",
        ),
    ] {
        desk.write("site.toml", policy)
            .run("doctor --policy site.toml m.txt")
            .exits(4)
            .says(message);
    }
}
