//! The whole output of each command in each format. `cargo insta review` accepts a change that is meant.

use crate::harness::Desk;
use crate::support::forms::fleet_member;
use crate::support::machine::{L40S, RTX4090, eight_gpus, workstation, x8_uplink};

const FIXTURES: [&str; 5] = [
    "healthy-8gpu",
    "x8-uplink",
    "wrong-node",
    "format-1/h200-guest",
    "format-1/every-record",
];

/// A desk that holds each fixture under its own short name.
fn desk_with_fixtures() -> Desk {
    let desk = Desk::new();
    for fixture in FIXTURES {
        let path = format!("{}/fixtures/{fixture}.tar.gz", env!("CARGO_MANIFEST_DIR"));
        desk.write(
            fixture.trim_start_matches("format-1/"),
            std::fs::read(path).unwrap(),
        );
    }
    desk
}

/// Compares a command's output and exit code with the snapshot that is named after the command.
#[track_caller]
fn pin(desk: &Desk, command: &str) {
    let run = desk.run(command);
    let words: Vec<&str> = command
        .split([' ', '-', '.'])
        .filter(|word| !word.is_empty())
        .collect();
    let output = format!("{}{}[exit {}]", run.stdout, run.stderr, run.code);
    let output = output.replace(
        concat!("gputopo ", env!("CARGO_PKG_VERSION")),
        "gputopo VERSION",
    );
    let mut settings = insta::Settings::new();
    settings.set_description(format!("gputopo {command}"));
    settings.set_omit_expression(true);
    settings.set_prepend_module_to_snapshot(false);
    settings.bind(|| insta::assert_snapshot!(words.join("_"), output));
}

#[test]
fn doctor_on_each_fixture() {
    let desk = desk_with_fixtures();
    for fixture in FIXTURES {
        pin(
            &desk,
            &format!("doctor {}", fixture.trim_start_matches("format-1/")),
        );
    }
    pin(&desk, "demo");
}

#[test]
fn doctor_in_each_format() {
    let desk = desk_with_fixtures();
    pin(&desk, "doctor --format json h200-guest");
    pin(&desk, "doctor --format json x8-uplink");
    pin(&desk, "doctor --format prometheus x8-uplink");
    pin(&desk, "doctor --health x8-uplink");
    pin(&desk, "doctor --health healthy-8gpu");
    pin(&desk, "doctor --jobs every-record");
    pin(&desk, "doctor --gpu 2 x8-uplink");
}

#[test]
fn doctor_on_pasted_text() {
    let mut narrow_slot = workstation(L40S, 1, 2);
    narrow_slot.limit_slot(narrow_slot.gpus[1], (4, 4));
    let mut idle = workstation(RTX4090, 1, 1);
    idle.train(idle.gpus[0], (1, 16));

    let desk = Desk::new();
    desk.write("uplink.txt", x8_uplink().lspci());
    desk.write("slot.txt", narrow_slot.lspci());
    desk.write("idle.txt", idle.lspci_hex());
    desk.write("prose.txt", "Copies are slow.\n");
    for file in ["uplink.txt", "slot.txt", "idle.txt", "prose.txt"] {
        pin(&desk, &format!("doctor {file}"));
    }
}

#[test]
fn tree_in_each_format() {
    let desk = desk_with_fixtures();
    for format in ["text", "json", "svg", "dot"] {
        pin(&desk, &format!("tree --format {format} x8-uplink"));
    }
    pin(&desk, "tree healthy-8gpu");
}

#[test]
fn matrix_and_path() {
    let desk = desk_with_fixtures();
    pin(&desk, "matrix --bandwidth healthy-8gpu");
    pin(&desk, "matrix --bandwidth --format json x8-uplink");
    pin(&desk, "path gpu0 gpu3 x8-uplink");
    pin(&desk, "path gpu0 gpu1 healthy-8gpu");
    pin(&desk, "path gpu0 node1 x8-uplink");
    pin(&desk, "path --format json gpu0 mlx5_0 x8-uplink");
}

#[test]
fn report_in_each_format() {
    let desk = desk_with_fixtures();
    pin(&desk, "report -o - --format html x8-uplink");
    pin(&desk, "report -o - x8-uplink");
    pin(&desk, "report -o - h200-guest");
    pin(
        &desk,
        "report -o - --anonymize --baseline healthy-8gpu wrong-node",
    );
}

#[test]
fn diff_and_fleet() {
    let desk = Desk::new();
    let template = eight_gpus("node");
    for number in [1, 2, 3, 4, 17, 42] {
        desk.write(
            &format!("rack/node{number}"),
            fleet_member(&template, number).capture(),
        );
    }
    desk.write("rack/notes.txt", "Racked on Monday.\n");
    desk.write("good", fleet_member(&template, 1).capture());
    desk.write("narrow", fleet_member(&template, 3).capture());
    for format in ["text", "json"] {
        pin(&desk, &format!("diff --format {format} good narrow"));
        pin(&desk, &format!("fleet --format {format} rack"));
    }
    pin(&desk, "diff good good");
}

#[test]
fn policy_and_explain() {
    let desk = desk_with_fixtures();
    pin(&desk, "policy healthy-8gpu");
    pin(&desk, "explain");
    pin(&desk, "explain link-width");
    pin(&desk, "explain --format json slot-limit");
}

#[test]
fn run_prints_its_binding() {
    let desk = Desk::live(&eight_gpus("node1"));
    pin(&desk, "run --sysroot root --gpu 5 --print -- train");
}

#[test]
fn help_of_each_command() {
    let desk = Desk::new();
    pin(&desk, "--help");
    let commands = [
        "doctor", "demo", "tree", "matrix", "path", "probe", "capture", "report", "diff", "fleet",
        "watch", "run", "policy", "explain", "generate",
    ];
    for command in commands {
        pin(&desk, &format!("{command} --help"));
    }
}
