//! Captures and reports are safe to send, and text stays text.
//!
//! In what is planted, "secret" marks what is never kept, and "ident" what `--anonymize` removes.

use std::io::Read;

use flate2::read::GzDecoder;
use quick_xml::events::Event;
use serde_json::{Value, json};

use crate::formats::samples::{TOPO, XID_79, tar};
use crate::harness::{Workdir, finish, items};
use crate::support::machine::*;

const NIC_SERIAL: u64 = u64::from_le_bytes(*b"NICSECRT");
const GPU_SERIAL: u64 = u64::from_le_bytes(*b"GPUIDENT");

const NEVER_KEPT: [&str; 5] = [
    "secret",
    "nicsecrt",
    "0a1b2c3d4e5f",
    "private-program",
    "/tmp/",
];
const KEPT_BY_DEFAULT: [&str; 5] = ["ident-host", "ident-board", "ident165", "iommu=pt", "dimm"];

fn planted() -> Machine {
    let mut machine = x8_uplink();
    plant_in_host_files(&mut machine);
    plant_in_kernel_log(&mut machine);
    plant_in_devices(&mut machine);
    machine
        .files
        .insert("sys/firmware/dmi/tables/DMI".into(), smbios_dimm());

    let numa_maps = "55d0 default file=/home/secret/x\n7f00 default file=/dev/nvidia0";
    machine.process("77", "0-31", numa_maps);
    machine.driver.gpus[3].compute_pids = vec![77];
    machine
}

fn plant_in_host_files(machine: &mut Machine) {
    for (path, text) in [
        ("proc/sys/kernel/hostname", "ident-host"),
        ("sys/class/dmi/id/product_serial", "ident-board"),
        ("sys/class/dmi/id/product_uuid", "secret"),
        ("proc/version", "Linux version 6.8 (secret@builder)"),
        ("proc/cmdline", "root=secret iommu=pt token=secret"),
        ("proc/modules", "nvidia 1\nsecret_vpn 2"),
        (
            "proc/driver/nvidia/version",
            "NVRM version: NVIDIA UNIX Open Kernel Module 580.178.04 (secret@builder)",
        ),
        (
            "proc/driver/nvidia/gpus/0000:03:00.0/information",
            "Model: L40S\nGPU UUID: GPU-ident",
        ),
    ] {
        machine.file(path, text);
    }
}

fn plant_in_kernel_log(machine: &mut Machine) {
    let messages = [
        "sshd: secret logged in",
        "Linux version 6.8 (secret@builder)",
        "NVRM: Xid (PCI:0000:83:00): 79, pid=1, name=secret, GPU has fallen off the bus.",
        "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  Release Build  \
         (secret@builder)",
    ];
    machine.log(&messages.map(String::from));
}

fn plant_in_devices(machine: &mut Machine) {
    let nic = &mut machine.functions[machine.nics[0]];
    nic.serial = NIC_SERIAL;
    for (file, text) in [
        ("net/enx0a1b2c3d4e5f/operstate", "up"),
        ("net/enx0a1b2c3d4e5f/address", "secret"),
        ("vpd", "secret"),
    ] {
        nic.files.insert(file.into(), text.into());
    }

    machine.functions[machine.gpus[0]].serial = GPU_SERIAL;
    machine.each_gpu(|gpu| {
        gpu.serial.insert_str(0, "ident");
        gpu.uuid.push_str("ident");
    });
}

/// An SMBIOS Memory Device structure for a 16 GiB DIMM with a serial number.
fn smbios_dimm() -> Vec<u8> {
    const MEMORY_DEVICE: u8 = 17;
    const LENGTH: u8 = 28;
    const SIZE_MIB: usize = 0x0c;
    const DEVICE_LOCATOR: usize = 0x10;
    const SERIAL_NUMBER: usize = 0x18;

    let mut structure = vec![MEMORY_DEVICE, LENGTH];
    structure.resize(LENGTH.into(), 0);
    structure[SIZE_MIB..][..2].copy_from_slice(&16_384u16.to_le_bytes());
    // Each of these is the number of one of the strings that follow.
    structure[DEVICE_LOCATOR] = 1;
    structure[SERIAL_NUMBER] = 2;
    structure.extend(b"DIMM_A1\0secret-dimm\0\0");
    structure
}

/// All that a command writes to a file, unpacked and in lower case.
#[track_caller]
fn written(workdir: &Workdir, command: &str, file: &str) -> String {
    let mut command = workdir.command(&format!("{command} -o {file}"));
    finish(command.env("API_KEY", "secret").env("USER", "secret")).exits(0);

    let mut bytes = std::fs::read(workdir.path(file)).unwrap();
    if file.ends_with(".gz") {
        let mut unpacked = Vec::new();
        GzDecoder::new(bytes.as_slice())
            .read_to_end(&mut unpacked)
            .unwrap();
        bytes = unpacked;
    }
    String::from_utf8_lossy(&bytes).to_lowercase()
}

/// The parts of each finding that name no machine.
fn findings_in(workdir: &Workdir, capture: &str) -> Vec<Value> {
    let report = workdir
        .run(&format!("doctor --format json {capture}"))
        .json();
    let findings = items(&report["findings"]).iter();
    findings
        .map(|found| {
            json!([
                found["rule"],
                found["severity"],
                found["message"],
                found["affects"]
            ])
        })
        .collect()
}

#[test]
fn secrets_never_leave_and_identifiers_leave_only_by_default() {
    let workdir = Workdir::live(&planted());
    for (command, file) in [
        ("capture --jobs --sysroot root", "c.tar.gz"),
        ("report c.tar.gz", "r.html"),
        ("report --no-probe --sysroot root", "r.md"),
    ] {
        let plain = written(&workdir, command, file);
        let anonymous = written(
            &workdir,
            &format!("{command} --anonymize"),
            &format!("anon-{file}"),
        );
        for secret in NEVER_KEPT {
            assert!(!plain.contains(secret), "{secret} is in {file}");
            assert!(!anonymous.contains(secret), "{secret} is in anon-{file}");
        }
        for kept in KEPT_BY_DEFAULT {
            assert!(plain.contains(kept), "{kept} is not in {file}");
        }
        let anonymous = anonymous.replace("confidential", "");
        assert!(
            !anonymous.contains("ident"),
            "an identifier is in anon-{file}"
        );
    }
    assert_eq!(
        findings_in(&workdir, "c.tar.gz"),
        findings_in(&workdir, "anon-c.tar.gz")
    );
}

#[test]
fn a_report_on_a_paste_names_no_user_or_folder() {
    let lspci = x8_uplink().lspci();
    let paste = format!("secret@ident-a:~$ lspci\n{lspci}secret@ident-b:~$ lspci\n{lspci}");
    let workdir = Workdir::new();
    workdir.write("secret/ident.txt", paste);

    let plain = written(&workdir, "report secret/ident.txt", "r.md");
    assert!(!plain.contains("secret"), "{plain}");

    let command = "report secret/ident.txt --anonymize --baseline secret/ident.txt";
    let anonymous = written(&workdir, command, "anon.md");
    assert!(!anonymous.contains("ident"), "{anonymous}");
}

#[test]
fn no_path_error_or_unread_name_of_a_ticket_is_quoted() {
    let inner = tar(&[("home/secret/ident.txt", &"secret words\n".repeat(99))]);
    let newer = r#"{"format": 2, "gputopo": "secret"}"#;
    let workdir = Workdir::new();
    workdir
        .write("t/secret/ident-lspci.txt", workstation(L40S, 1, 2).lspci())
        .write("t/ident-cut.tar", &inner[..1024])
        .write(
            "t/ident-newer.tar",
            tar(&[("secret/gputopo/MANIFEST.json", newer)]),
        )
        .write(
            "t/ident-record.tar",
            tar(&[("gputopo/nvml.json", "\"secret\"")]),
        )
        .write("t/ident-empty.txt", "")
        .write("t/ident-notes.txt", "secret")
        .write(
            "t/ident-smi.txt",
            "Failed to initialize NVML: Unknown Error on secret\n\
             Unable to determine the device handle for GPU 0000:02:00.0: see /home/secret\n",
        )
        .write("t/secret/var/log/secret/ident.log", XID_79)
        .write(
            "t/ident-topo.txt",
            TOPO.replace("mlx5_0", "mlx5_0 on secret"),
        )
        .write(
            "t/ident-quoted.txt",
            format!("*** /sys/class/dmi/id/product_name\nServer\nsecret\n{TOPO}____\n{XID_79}\n"),
        );
    std::os::unix::fs::symlink("/home/secret", workdir.path("t/ident-link")).unwrap();
    finish(workdir.program("tar").args(["cf", "ident.tar", "t"])).exits(0);

    for input in ["t", "ident.tar"] {
        let plain = written(&workdir, &format!("report --force {input}"), "r.md");
        assert!(plain.contains("ident-cut.tar"), "{plain}");
        assert!(!plain.contains("secret"), "{plain}");

        let command = format!("report --force --anonymize --baseline {input} {input}");
        for file in ["anon.md", "anon.html"] {
            let anonymous = written(&workdir, &command, file).replace("confidential", "");
            assert!(!anonymous.contains("secret"), "{anonymous}");
            assert!(!anonymous.contains("ident"), "{anonymous}");
        }
    }
}

#[test]
fn anonymizing_keeps_a_finding_accepted_by_uuid() {
    let mut machine = workstation(L40S, 1, 1);
    machine.train(machine.gpus[0], (4, 8));
    let uuid = &machine.driver.gpus[0].uuid;
    let workdir = Workdir::live(&machine);
    workdir.write(
        "policy.toml",
        format!("[[accept]]\nrule = 'link-width'\ndevice = '{uuid}'\nreason = 'a riser'"),
    );
    workdir
        .run("capture --no-probe --sysroot root -o c.tar.gz")
        .exits(0);

    for input in ["c.tar.gz", "--no-probe --sysroot root"] {
        let report = format!("report --force --anonymize -o r.md {input}");
        workdir.run(&report).says("FAIL");
        workdir
            .run(&format!("{report} --policy policy.toml"))
            .says("PASS");
        assert!(!workdir.read("r.md").contains(uuid));
    }
}

#[test]
fn an_interface_named_after_its_mac_address_is_renamed() {
    let topology = concat!(
        r#"<system><cpu><pci busid="0000:01:00.0" class="0x020700">"#,
        r#"<nic><net name="enx0a1b2c3d4e5f"/></nic></pci></cpu></system>"#,
    );
    let report = written(
        Workdir::new().write("nccl.xml", topology),
        "report nccl.xml",
        "r.md",
    );
    assert!(report.contains("enx-0100f0"), "{report}");
    assert!(!report.contains("0a1b2c3d4e5f"), "{report}");
}

/// Has `c.tar.gz`, whose names would act as markup, terminal controls or shell code if they could.
fn workdir_with_hostile_names() -> Workdir {
    const HOSTILE: &str = "<script>\"];x[\x1b[2J\u{202e}|`$(id)`\\";
    let mut machine = x8_uplink();
    machine.file("proc/sys/kernel/hostname", HOSTILE);
    machine.each_gpu(|gpu| {
        gpu.name = HOSTILE.into();
        gpu.serial = format!("{HOSTILE}\n# Heading");
    });
    let workdir = Workdir::new();
    workdir.write("c.tar.gz", machine.capture());
    workdir
}

/// A command's output on `c.tar.gz`, which must show the names and none of their controls.
#[track_caller]
fn inert_output(workdir: &Workdir, command: &str) -> String {
    let text = workdir.run(&format!("{command} c.tar.gz")).stdout;
    assert!(text.contains("script"), "{command} shows no name: {text}");
    assert!(
        !text.contains(['\x1b', '\u{202e}']),
        "{command} has a control: {text}"
    );
    assert!(
        !text.contains("\n# Heading"),
        "{command} has a line break: {text}"
    );
    text
}

#[test]
fn hostile_names_do_not_act_on_a_terminal() {
    let workdir = workdir_with_hostile_names();
    workdir.write("good.tar.gz", server("b", A100, 1, true).capture());
    for command in [
        "doctor",
        "tree",
        "matrix",
        "path gpu0 gpu1",
        "diff good.tar.gz",
        "fleet",
        "policy",
    ] {
        inert_output(&workdir, command);
    }
}

#[test]
fn hostile_names_are_no_markup() {
    let workdir = workdir_with_hostile_names();
    assert!(!inert_output(&workdir, "report -o - --format html").contains("<script"));

    let svg = inert_output(&workdir, "tree --format svg");
    assert!(!svg.contains("<script"));
    let mut reader = quick_xml::Reader::from_str(&svg);
    while reader.read_event().expect("the SVG is well formed") != Event::Eof {}

    let markdown = inert_output(&workdir, "report -o -");
    for outside_code_blocks in markdown.split("\n```\n").step_by(2) {
        assert!(!outside_code_blocks.contains("<script>"), "{markdown}");
    }
}

#[test]
fn hostile_names_do_not_end_a_quoted_label() {
    let workdir = workdir_with_hostile_names();
    for command in ["tree --format dot", "doctor --format prometheus"] {
        let text = inert_output(&workdir, command);
        assert!(text.contains(r#"<script>\"];"#), "{text}");
        assert!(!text.contains(r#"<script>"]"#), "{text}");
        assert!(text.contains(r"`\\"), "{text}");
    }
}

#[test]
fn hostile_names_are_in_no_suggested_command() {
    let report = workdir_with_hostile_names().doctor("c.tar.gz");
    report.raises(&["error link-width"]);
    for finding in report.findings() {
        assert!(!finding["confirm"].to_string().contains("$("), "{finding}");
    }
}
