//! Bad input gets a clear error, and output is whole or absent.

use std::fs::File;
use std::os::unix::fs::symlink;

use crate::formats::samples::{XID_79, bug_report_parts, gzip, tar};
use crate::formats::unread::assert_unread;
use crate::harness::{BINARY, Run, Workdir, finish, pasted};
use crate::support::machine::*;

fn shell(workdir: &Workdir, script: &str) -> Run {
    finish(workdir.program("sh").args(["-c", script]))
}

/// With 600 MB of address space and a minute.
fn confined(workdir: &Workdir, words: &str) -> Run {
    let script = format!("ulimit -v 600000; exec timeout 60 '{BINARY}' {words}");
    shell(workdir, &script)
}

fn tar_header(name: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().into()
}

#[test]
fn each_error_names_the_file_and_the_cause() {
    let capture = eight_gpus("a").capture();
    let mut bad_checksum = capture.clone();
    bad_checksum[capture.len() - 6] ^= 1;
    let workdir = Workdir::new();
    workdir.write("empty", "");
    workdir.write("prose", "my GPU is slow");
    workdir.write("binary", [0, 0, 0, 7, 200]);
    workdir.write("cut", &capture[..capture.len() / 2]);
    workdir.write("flipped", bad_checksum);
    for (name, cause) in [
        ("missing", "No such file"),
        ("empty", "the file is empty"),
        ("prose", "nothing recognisable: it has only prose"),
        ("binary", "nothing recognisable"),
        ("flipped", "the archive is damaged"),
    ] {
        let run = workdir.run(&format!("doctor {name}"));
        run.exits(4).says(&format!("gputopo: {name}: {cause}"));
    }
    workdir.run("doctor cut").exits(4).says("gputopo: cut:");
    workdir.run("doctor --frobnicate").exits(4);
    workdir
        .run("doctor --sysroot .")
        .exits(4)
        .says("there is no sys folder");
}

#[test]
fn a_width_that_may_be_cut_short_is_no_false_alarm() {
    let text = workstation(L40S, 1, 1).lspci();
    let (before, _) = text.rsplit_once("Width x16").unwrap();
    pasted(&format!("{before}Width x1")).raises(&[]);
}

#[test]
fn a_dump_that_is_cut_short_gives_what_it_has() {
    let more = eight_gpus("a").lspci_hex().replace("0000:", "0001:");
    let whole = gzip(x8_uplink().lspci() + &more);
    let workdir = Workdir::new();
    workdir.write("cut.gz", &whole[..whole.len() * 3 / 4]);
    let report = workdir.doctor("cut.gz");
    assert_unread(report.raises(&["error link-width"]), "cut.gz", "cut short");
}

#[test]
fn an_archive_that_stops_between_two_members_is_refused() {
    const END_OF_ARCHIVE_BYTES: usize = 1024;
    let whole = tar(&[("lspci.txt", &workstation(L40S, 1, 1).lspci())]);
    let workdir = Workdir::new();
    workdir
        .write("whole.tar", &whole)
        .doctor("whole.tar")
        .is("pass");
    workdir.write("cut.tar", &whole[..whole.len() - END_OF_ARCHIVE_BYTES]);
    workdir
        .run("doctor cut.tar")
        .exits(4)
        .says("cut.tar: the archive is damaged or cut short");
}

/// Whether the library passes a ticket that holds a healthy machine's lspci and this file.
fn passes_in_a_ticket(name: &str, bytes: &[u8]) -> bool {
    let lspci = workstation(L40S, 1, 1).lspci();
    let mut ticket = tar::Builder::new(Vec::new());
    for (name, bytes) in [("lspci.txt", lspci.as_bytes()), (name, bytes)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        ticket.append_data(&mut header, name, bytes).unwrap();
    }
    let mut inputs = gputopo::Inputs::default();
    let ticket = ticket.into_inner().unwrap();
    inputs.add("ticket", ticket.as_slice()).unwrap();
    let machine = gputopo::Machine::from_inputs(inputs, None).unwrap();
    gputopo::diagnose(&machine, &gputopo::Options::default()).verdict == gputopo::Verdict::Pass
}

fn compressed_fixture(ending: &str) -> Vec<u8> {
    let root = env!("CARGO_MANIFEST_DIR");
    std::fs::read(format!("{root}/fixtures/compressed/one-gpu.txt.{ending}")).unwrap()
}

#[test]
fn no_cut_of_an_archive_or_a_compressed_file_passes() {
    let archive = tar(&[("a", "words"), ("b", "more words")]);
    // The script appends a gzip member for each part.
    let parts = bug_report_parts(None, &["one", "two"]);
    let bug_report = parts.iter().flat_map(gzip).collect();
    for (name, whole) in [
        ("more.tar.gz", gzip(&archive)),
        ("more.tar", archive),
        ("nvidia-bug-report.log.gz", bug_report),
        ("more.bz2", compressed_fixture("bz2")),
        ("more.xz", compressed_fixture("xz")),
        ("more.zst", compressed_fixture("zst")),
    ] {
        assert!(passes_in_a_ticket(name, &whole), "{name}");
        let near_an_end = |cut: &usize| *cut < 16 || cut + 16 > whole.len();
        for cut in (0..whole.len()).filter(|cut| near_an_end(cut) || cut % 16 == 0) {
            assert!(!passes_in_a_ticket(name, &whole[..cut]), "{name} at {cut}");
        }
    }
    for kept in 1..parts.len() {
        let cut: Vec<u8> = parts[..kept].iter().flat_map(gzip).collect();
        assert!(!passes_in_a_ticket("report.gz", &cut), "{kept} parts");
    }
}

#[test]
fn a_zstd_checksum_is_verified_in_every_frame() {
    let whole = compressed_fixture("zst");
    let mut flipped = whole.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let workdir = Workdir::new();
    for frames in [[&flipped[..], &whole], [&whole, &flipped]] {
        workdir.write("m.zst", frames.concat());
        workdir
            .run("doctor m.zst")
            .exits(4)
            .says("checksum is wrong");
    }
}

#[test]
fn the_second_of_two_joined_archives_is_not_dropped() {
    let first = tar(&[("lspci.txt", &workstation(L40S, 1, 1).lspci())]);
    let workdir = Workdir::new();
    workdir.write("both.tar", [first, tar(&[("dmesg.txt", XID_79)])].concat());
    workdir
        .run("doctor both.tar")
        .exits(4)
        .says("another archive follows");
}

#[test]
fn an_empty_file_and_a_link_in_a_folder_are_named() {
    let workdir = Workdir::new();
    workdir.write("ticket/lspci.txt", workstation(L40S, 1, 1).lspci());
    workdir.write("ticket/dmesg.txt", "");
    symlink("../elsewhere", workdir.path("ticket/smi.txt")).unwrap();
    let report = workdir.doctor("ticket");
    assert_unread(report.is("pass"), "dmesg.txt", "empty");
    assert_unread(&report, "smi.txt", "not followed");
}

#[test]
fn a_capture_from_a_newer_gputopo_asks_for_an_upgrade() {
    let manifest = r#"{"format": 2, "gputopo": "9.0.0"}"#;
    let workdir = Workdir::new();
    workdir.write("c/gputopo/MANIFEST.json", manifest);
    workdir.run("doctor c").exits(4).says("upgrade to 9.0.0");
}

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, limit: &str) {
    let run = confined(Workdir::new().write("input", input), "doctor input");
    run.exits(4).says("past the limit of").says(limit);
}

#[test]
fn a_text_past_a_limit_is_refused_in_little_memory() {
    let megabyte = gzip("a".repeat(1 << 20));
    assert_refused(megabyte.repeat(1000), "bytes in a line");

    let nested = format!("<topology>{}", "<object>\n".repeat(100_000));
    assert_refused(nested, "nested XML elements");

    let functions: String = (0..70_000)
        .map(|bus| format!("{:04x}:{:02x}:00.0 Host bridge: X\n", bus / 256, bus % 256))
        .collect();
    assert_refused(functions, "PCI functions");

    let runs = "00:00.0 Host bridge: X\n".repeat(200_000);
    assert_refused(runs, "runs of tools");
}

#[test]
fn the_limit_on_gpus_holds_whatever_lists_them() {
    let addresses = (0..4097).map(|bus| format!("{:04x}:{:02x}:00.0", bus / 256, bus % 256));
    for form in [
        "ADDRESS 3D controller: NVIDIA Corporation Device 26b9\n",
        "kernel: NVRM: GPU ADDRESS: GPU has fallen off the bus.\n",
    ] {
        let lines = addresses.clone().map(|at| form.replace("ADDRESS", &at));
        assert_refused(lines.collect::<String>(), "4096 GPUs");
    }
}

#[test]
fn an_archive_past_a_limit_is_refused_in_little_memory() {
    let nested = (0..8).fold(b"x".to_vec(), |inner, _| gzip(inner));
    assert_refused(nested, "inside each other");

    let huge_member = tar_header("big", tar::EntryType::Regular, 1 << 40);
    assert_refused(huge_member, "bytes after expansion");

    let mut long_name = tar_header("././@LongLink", tar::EntryType::GNULongName, 1 << 30);
    long_name.resize(4 << 20, b'a');
    assert_refused(long_name, "archive entry's header");
}

#[test]
fn a_huge_file_is_refused_and_a_large_machine_is_not() {
    let workdir = Workdir::new();
    let sparse = File::create(workdir.path("huge")).unwrap();
    sparse.set_len(3 << 30).unwrap();
    confined(&workdir, "doctor huge")
        .exits(4)
        .says("bytes in a file");

    workdir.write("large", large(33).capture());
    confined(&workdir, "doctor large").exits(0).says("66 GPUs");
}

#[test]
fn links_lead_nowhere_and_pipes_do_not_block() {
    let workdir = Workdir::new();
    workstation(L40S, 1, 1).write_sysfs(&workdir.path("root"));
    workdir
        .write("outside/lspci.txt", x8_uplink().lspci())
        .write("outside/name", "secret-host");
    let hostname = workdir.path("root/proc/sys/kernel/hostname");
    std::fs::remove_file(&hostname).unwrap();
    symlink("../../../../outside/name", hostname).unwrap();
    symlink(workdir.path("outside"), workdir.path("root/more")).unwrap();
    symlink(
        "../../../../../outside",
        workdir.path("root/sys/bus/pci/devices/0000:09:00.0"),
    )
    .unwrap();
    symlink(".", workdir.path("root/loop")).unwrap();
    let config = "root/sys/bus/pci/devices/0000:01:00.0/config";
    std::fs::remove_file(workdir.path(config)).unwrap();
    finish(workdir.program("mkfifo").args([config, "root/notes.txt"])).exits(0);
    finish(workdir.program("tar").args(["cf", "root.tar", "root"])).exits(0);
    for words in [
        "doctor root",
        "doctor root.tar",
        "tree --sysroot root",
        "fleet root",
    ] {
        let run = confined(&workdir, words);
        run.exits(0).says("L40S");
        assert!(!run.stdout.contains("secret"), "{words}");
    }
}

#[test]
fn bridges_that_form_a_loop_leave_the_path_unchecked() {
    let mut machine = server("a", L40S, 1, false);
    let switch = machine.switch_of(machine.gpus[0]);
    machine.functions[switch].secondary_bus = 1;
    pasted(&machine.lspci()).leaves_unchecked("Hops above GPUs 0 and 1");

    let workdir = Workdir::new();
    for (file, value) in [("vendor", "0x10de"), ("class", "0x030200")] {
        workdir.write(
            &format!("t/sys/devices/0000:01:00.0/0000:01:00.0/{file}"),
            value,
        );
    }
    confined(&workdir, "doctor t").exits(3);
}

#[test]
fn nothing_is_overwritten_unless_asked() {
    let workdir = Workdir::live(&workstation(L40S, 1, 1));
    for words in [
        "capture --no-probe",
        "report --no-probe --format md",
        "policy --no-probe",
        "doctor --no-probe",
    ] {
        workdir
            .write("out", "precious")
            .run(&format!("{words} --sysroot root -o out"))
            .exits(4)
            .says("out: already exists; add --force");
        assert_eq!(workdir.read("out"), "precious");
        workdir
            .run(&format!("{words} --sysroot root -o out --force"))
            .exits(0);
        assert_ne!(workdir.read("out"), "precious");
    }
    workdir
        .run("capture --sysroot root -o nowhere/c.tar.gz")
        .exits(4)
        .says("there is no folder nowhere");
    assert_eq!(workdir.read("journal"), "");
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_file() {
    const KILLED_BY_SIGXFSZ: i32 = 153;
    let workdir = Workdir::new();
    workdir.write("m.txt", eight_gpus("a").lspci());
    let write = format!("ulimit -f 2; '{BINARY}' report m.txt -o case.html --force; exit $?");

    workdir.write("case.html", "old");
    shell(&workdir, &write).exits(KILLED_BY_SIGXFSZ);
    assert_eq!(workdir.read("case.html"), "old");

    // With the signal ignored, the write fails as on a full disk.
    shell(&workdir, &format!("trap '' XFSZ; {write}")).exits(4);
    assert_eq!(workdir.read("case.html"), "old");
}

#[test]
fn a_full_standard_output_is_an_error() {
    let workdir = Workdir::new();
    workdir.write("m.txt", eight_gpus("a").lspci());
    let full = File::create("/dev/full").unwrap();
    let run = finish(workdir.command("doctor m.txt").stdout(full));
    run.exits(4).says("standard output: No space left");
}

#[test]
fn a_closed_pipe_keeps_the_verdict_and_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let workdir = Workdir::new();
    workdir.write("m.txt", x8_uplink().lspci());
    let run = finish(workdir.command("doctor m.txt").stdout(writer));
    assert_eq!(run.exits(2).stderr, "");
}
