//! Bad input gets a clear error, and output is whole or absent.

use std::io::Write;
use std::os::unix::fs::symlink;

use crate::harness::{BINARY, Desk, Run, finish, pasted};
use crate::support::machine::*;

/// With 600 MB of address space and a minute.
fn confined(desk: &Desk, words: &str) -> Run {
    finish(desk.program("sh").args([
        "-c",
        &format!("ulimit -v 600000; exec timeout 60 '{BINARY}' {words}"),
    ]))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn header(name: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().into()
}

#[test]
fn each_error_names_the_file_and_the_cause() {
    let (desk, capture) = (Desk::new(), eight_gpus("a").capture());
    let mut flipped = capture.clone();
    flipped[capture.len() - 6] ^= 1;
    desk.write("empty", "")
        .write("prose", "my GPU is slow")
        .write("binary", [0, 0, 0, 7, 200]);
    desk.write("cut", &capture[..capture.len() / 2])
        .write("flipped", flipped);
    for (name, cause) in [
        ("missing", "No such file"),
        ("empty", "the file is empty"),
        (
            "prose",
            "nothing recognisable. gputopo reads its own captures",
        ),
        ("binary", "nothing recognisable"),
        ("cut", ""),
        ("flipped", "the archive is damaged"),
    ] {
        desk.run(&format!("doctor {name}"))
            .exits(4)
            .says(format!("gputopo: {name}: {cause}").trim());
    }
    desk.run("doctor --frobnicate").exits(4);
    desk.run("doctor --sysroot .")
        .exits(4)
        .says("there is no sys folder");
}

#[test]
fn a_dump_that_is_cut_short_gives_what_it_has_and_no_false_alarm() {
    let (desk, text) = (Desk::new(), workstation(L40S, 1, 1).lspci());
    let cut = &text[..text.rfind("Width x16").unwrap() + "Width x1".len()];
    pasted(cut).raises(&[]);

    let whole = gzip(
        (x8_uplink().lspci() + &eight_gpus("a").lspci_hex().replace("0000:", "0001:")).as_bytes(),
    );
    desk.write("cut.gz", &whole[..whole.len() * 3 / 4]);
    desk.doctor("cut.gz")
        .raises(&["error link-width"])
        .leaves_unchecked("The rest of cut.gz");
}

#[test]
fn a_capture_from_a_newer_gputopo_asks_for_an_upgrade() {
    let desk = Desk::new();
    desk.write(
        "c/gputopo/MANIFEST.json",
        r#"{"format": 2, "gputopo": "9.0.0"}"#,
    )
    .run("doctor c")
    .exits(4)
    .says("upgrade to 9.0.0");
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let desk = Desk::new();
    let functions = |count: usize| {
        (0..count)
            .map(|at| format!("{:04x}:{:02x}:00.0 Host bridge: X\n", at >> 8, at & 255))
            .collect::<String>()
    };
    let long_name = [
        header("././@LongLink", tar::EntryType::GNULongName, 1 << 30),
        vec![b'a'; 4 << 20],
    ]
    .concat();
    let cases = [
        (gzip(&vec![b'a'; 1 << 20]).repeat(1000), "bytes in a line"),
        (
            format!("<topology>{}", "<object>\n".repeat(100_000)).into(),
            "nested XML elements",
        ),
        (
            (0..8).fold(b"x".to_vec(), |inner, _| gzip(&inner)),
            "inside each other",
        ),
        (functions(70_000).into(), "PCI functions"),
        (
            header("big", tar::EntryType::Regular, 1 << 40),
            "bytes after expansion",
        ),
        (long_name, "archive entry's header"),
    ];
    for (bytes, limit) in cases {
        confined(desk.write("input", bytes), "doctor input")
            .exits(4)
            .says("past the limit of")
            .says(limit);
    }
    std::fs::File::create(desk.path("input"))
        .unwrap()
        .set_len(3 << 30)
        .unwrap();
    confined(&desk, "doctor input")
        .exits(4)
        .says("bytes in a file");
    confined(desk.write("input", large(33).capture()), "doctor input")
        .exits(0)
        .says("66 GPUs");
}

#[test]
fn links_lead_nowhere_and_pipes_do_not_block() {
    let (desk, machine) = (Desk::new(), workstation(L40S, 1, 1));
    machine.write_sysfs(&desk.path("root"));
    desk.write("outside/lspci.txt", x8_uplink().lspci())
        .write("outside/name", "secret-host");
    let hostname = desk.path("root/proc/sys/kernel/hostname");
    std::fs::remove_file(&hostname).unwrap();
    symlink("../../../../outside/name", hostname).unwrap();
    symlink(desk.path("outside"), desk.path("root/more")).unwrap();
    symlink(
        "../../../../../outside",
        desk.path("root/sys/bus/pci/devices/0000:09:00.0"),
    )
    .unwrap();
    symlink(".", desk.path("root/loop")).unwrap();
    let config = "root/sys/bus/pci/devices/0000:01:00.0/config";
    std::fs::remove_file(desk.path(config)).unwrap();
    finish(desk.program("mkfifo").args([config, "root/notes.txt"])).exits(0);
    finish(desk.program("tar").args(["cf", "root.tar", "root"])).exits(0);
    for words in [
        "doctor root",
        "doctor root.tar",
        "tree --sysroot root",
        "fleet root",
    ] {
        let run = confined(&desk, words);
        assert!(
            !run.exits(0).says("L40S").stdout.contains("secret"),
            "{words}"
        );
    }
}

#[test]
fn bridges_that_form_a_loop_leave_the_path_unchecked() {
    let mut machine = server("a", L40S, 1, false);
    let switch = machine.switch_of(machine.gpus[0]);
    machine.functions[switch].secondary_bus = 1;
    pasted(&machine.lspci()).leaves_unchecked("Hops above GPUs 0 and 1");

    let desk = Desk::new();
    for (file, value) in [("vendor", "0x10de"), ("class", "0x030200")] {
        desk.write(
            &format!("t/sys/devices/0000:01:00.0/0000:01:00.0/{file}"),
            value,
        );
    }
    confined(&desk, "doctor t").exits(3);
}

#[test]
fn nothing_is_overwritten_unless_asked() {
    let desk = Desk::live(&workstation(L40S, 1, 1));
    for words in [
        "capture --no-probe",
        "report --no-probe --format md",
        "policy --no-probe",
        "doctor --no-probe",
    ] {
        desk.write("out", "precious")
            .run(&format!("{words} --sysroot root -o out"))
            .exits(4)
            .says("out: already exists; add --force");
        assert_eq!(desk.read("out"), "precious");
        desk.run(&format!("{words} --sysroot root -o out --force"))
            .exits(0);
        assert_ne!(desk.read("out"), "precious");
    }
    desk.run("capture --sysroot root -o nowhere/c.tar.gz")
        .exits(4)
        .says("there is no folder nowhere");
    assert_eq!(desk.read("journal"), "");
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_file() {
    let desk = Desk::new();
    desk.write("m.txt", eight_gpus("a").lspci());
    // With the signal ignored, the write fails as on a full disk. Otherwise it kills the process midway.
    for (trap, code) in [("trap '' XFSZ;", 4), ("", 153)] {
        let script =
            format!("{trap} ulimit -f 2; '{BINARY}' report m.txt -o case.html --force; exit $?");
        finish(
            desk.write("case.html", "old")
                .program("sh")
                .args(["-c", &script]),
        )
        .exits(code);
        assert_eq!(desk.read("case.html"), "old");
    }
    finish(
        desk.command("doctor m.txt")
            .stdout(std::fs::File::create("/dev/full").unwrap()),
    )
    .exits(4)
    .says("standard output: No space left");
}

#[test]
fn a_closed_pipe_keeps_the_verdict_and_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = finish(
        Desk::new()
            .write("m.txt", x8_uplink().lspci())
            .command("doctor m.txt")
            .stdout(writer),
    );
    assert_eq!((run.code, &*run.stderr), (2, ""));
}
