//! Other tools' output, as people paste it. Every sample here is made up.

use serde_json::json;

use crate::harness::{Desk, finish, items, pasted};
use crate::support::machine::*;

const TOPO: &str = "\t\x1b[4mGPU0\tGPU1\tNIC0\tCPU Affinity\tNUMA Affinity\x1b[0m\nGPU0\t X \tNV12\tPXB\t0-15\t0\nGPU1\tNV12\t X \tSYS\t16-31\t1\n\
    NIC0\tPXB\tSYS\t X \n\nNIC Legend:\n\n  NIC0: mlx5_0\n";

const TREE: &str = r"-+-[0000:80]-+-00.0  Intel Corporation Device 09a2
 |           \-01.0-[81]----00.0  NVIDIA Corporation Device 20b0
 \-[0000:00]-+-00.0  Intel Corporation Device 09a2
             +-01.0-[01-06]----00.0-[02-06]--+-00.0-[03-05]----00.0-[04-05]----00.0-[05]--+-00.0  NVIDIA Corporation Device 20b0
             |                               |                                            \-00.1  NVIDIA Corporation Device 1aef
             |                               \-04.0-[06]----00.0  Mellanox Technologies MT28908 Family [ConnectX-6]
             \-02.0-[07]--
";

fn bandwidth_test(device: u32, name: &str, memory: &str, h2d: f64, d2h: f64) -> String {
    let table = |way, rate| {
        format!(
            " {way} Bandwidth, 1 Device(s)\n {memory} Memory Transfers\n   Transfer Size (Bytes)\tBandwidth(GB/s)\n   32000000\t\t{rate:.1}\n\n"
        )
    };
    format!(
        "Running on...\n\n Device {device}: {name}\n Quick Mode\n\n{}{}Result = PASS\n",
        table("Host to Device", h2d),
        table("Device to Host", d2h)
    )
}

fn query(generation: u8, width: u8, utilization: u8) -> String {
    format!(
        "Driver Version : 570.1\nGPU 00000000:3B:00.0\n    Product Name : NVIDIA L40S\n    PCI\n        GPU Link Info\n            PCIe Generation\n\
         Max : 4\nCurrent : {generation}\n            Link Width\nMax : 16x\nCurrent : {width}x\n    Performance State : P0\n    Utilization\n        Gpu : {utilization} %\n"
    )
}

#[test]
fn a_thread_with_four_tools_in_it_blames_the_binding() {
    let first = bandwidth_test(0, "A100-SXM4-40GB", "PINNED", 24.0, 15.0);
    let second = bandwidth_test(1, "A100-SXM4-40GB", "PINNED", 25.0, 26.5);
    let thread = format!(
        "Why is D2H slow?\n\n```\nnumactl -N 1 -m 1 /home/me/bandwidthTest --device=0\n{first}```\nThe other is fine:\n{second}\n{TOPO}\n{TREE}"
    );
    let flattened: String = thread
        .lines()
        .map(|line| {
            format!(
                "> {}\r\n",
                line.split_whitespace().collect::<Vec<_>>().join(" ")
            )
        })
        .collect();
    for text in [thread, flattened] {
        let report = pasted(&text);
        let finding = report
            .raises(&["warning numa-remote"])
            .finding_says("numa-remote", "paste.txt:18")
            .finding("numa-remote");
        assert_eq!(finding["affects"], json!(["0000:05:00.0"]));
        assert_eq!(
            finding["fix"],
            "numactl --cpunodebind=0 --membind=0 ./bandwidthTest --device=0"
        );
        assert_eq!(
            (
                items(&report.0["sources"]).len(),
                items(&report.0["assumptions"]).len()
            ),
            (3, 2)
        );
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_result() {
    let clean = x8_uplink().lspci();
    let utf16 = |text: &str| {
        [0xfeff]
            .into_iter()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let forms: [Vec<u8>; 9] = [
        clean
            .replace("LnkCap:\tPort #0,", "Link: Supported")
            .replace("LnkSta:", "Link:")
            .replace("GT/s", "Gb/s")
            .into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace('\n', "\n\n").into(),
        format!("\u{feff}{clean}").into(),
        utf16(&clean),
        clean.to_uppercase().into(),
        clean.replace(['\t', ' '], "\u{a0} ").into(),
        clean
            .replace(
                "\t\tLnkSta:",
                "pcilib: sysfs_read_vpd: read failed\n\t\tLnkSta:",
            )
            .into(),
    ];
    for form in forms {
        let report = Desk::new().write("saved", form).doctor("saved");
        assert_eq!(
            report.raises(&["error link-width"]).finding("link-width")["gpus"],
            json!([0, 1])
        );
    }
}

#[test]
fn link_speed_needs_load_from_the_same_sample() {
    pasted(&query(1, 16, 0)).is("pass");
    pasted(&query(1, 16, 98)).raises(&["warning link-speed"]);
    pasted(&query(4, 8, 0)).raises(&["warning link-width"]);
}

#[test]
fn nvidia_smis_xml_says_what_its_text_does() {
    let xml = "<?xml version=\"1.0\" ?>\n<nvidia_smi_log><gpu id=\"00000000:3B:00.0\"><product_name>NVIDIA L40S</product_name>\n<pci><max_link_gen>4</max_link_gen>\
        <current_link_gen>4</current_link_gen><max_link_width>16x</max_link_width><current_link_width>8x</current_link_width></pci></gpu></nvidia_smi_log>";
    assert_eq!(
        pasted(xml).raises(&["warning link-width"]).0["gpus"],
        pasted(&query(4, 8, 0)).0["gpus"]
    );
    pasted(&xml[..xml.find("</pci>").unwrap()])
        .raises(&["warning link-width"])
        .leaves_unchecked("it is cut short");
}

#[test]
fn output_from_another_host_is_set_aside_and_said_so() {
    let good = server("a", L40S, 1, true).lspci();
    let desk = Desk::new();
    desk.write(
        "t",
        format!(
            "[root@bad ~]# lspci -vvv\n{}me@good:~$ sudo lspci -vvv\n{good}",
            x8_uplink().lspci()
        ),
    );
    desk.doctor("t")
        .raises(&["error link-width"])
        .leaves_unchecked("Output from host good");
    desk.doctor("t --host good")
        .is("pass")
        .leaves_unchecked("Output from host bad");
    desk.run("doctor t --host ugly")
        .exits(4)
        .says("nothing in the input is from host ugly");
}

#[test]
fn an_excerpt_never_replaces_a_full_block_and_a_disagreement_is_shown() {
    let excerpt = "$ sudo lspci -s 01:00.0 -vv | grep LnkSta\n\t\tLnkSta:\tSpeed 16GT/s (ok), Width x16 (ok)\n";
    pasted(&format!("{excerpt}{}", x8_uplink().lspci()))
        .raises(&["error link-width"])
        .leaves_unchecked("paste.txt:2 says Gen4 x16");
    let stray = "Mine says:\n\t\tLnkSta:\tSpeed 2.5GT/s, Width x1\n";
    pasted(&format!("{}{stray}", workstation(L40S, 1, 1).lspci())).is("pass");
}

#[test]
fn a_benchmarks_numbers_are_not_guessed_among_unlike_gpus() {
    let mut machine = workstation(L40S, 1, 2);
    let port = machine.root_port(0, GEN4);
    machine.gpu(port, RTX4090);
    let with_run =
        |name| pasted(&(machine.lspci() + &bandwidth_test(0, name, "PINNED", 25.0, 25.0)));
    assert!(
        with_run("NVIDIA L40S")
            .leaves_unchecked("could be any of them")
            .measured()
            .is_empty()
    );
    assert_eq!(with_run("NVIDIA GeForce RTX 4090").measured(), [2]);
}

#[test]
fn a_bare_benchmark_is_held_against_the_model() {
    pasted(&bandwidth_test(0, "Tesla M2090", "PAGEABLE", 3.0, 2.0))
        .is("inconclusive")
        .finding_says("pageable-memory", "--memory=pinned");
    let desk = Desk::new();
    desk.write("t", bandwidth_test(0, "Tesla M2090", "PINNED", 5.9, 6.0))
        .run("doctor t")
        .exits(0)
        .says("normal for the model");
    assert!(!desk.doctor("t").has("pageable-memory"));
    let on_device = "Device to Device Bandwidth, 1 Device(s)\n Transfer Size (Bytes)\tBandwidth(MB/s)\n 33554432\t141000.0\n";
    desk.write(
        "t",
        bandwidth_test(0, "Tesla M2090", "PAGEABLE", 3.0, 2.0) + on_device,
    );
    assert_eq!(desk.doctor("t").rates(0, json!({"kind": "d2d"})).len(), 1);
    desk.run("doctor t").says("Not measured: links, copies");
    assert!(
        pasted(&bandwidth_test(0, "NVIDIA L40S", "PINNED", 12.0, 12.5))
            .is("inconclusive")
            .has("copy-slow")
    );
    pasted(&bandwidth_test(0, "NVIDIA L40S", "PINNED", 1.5, 1.6)).raises(&["warning copy-slow"]);
}

#[test]
fn old_and_csv_bandwidth_tests() {
    let old = "device 0:GeForce\nHost to Device Bandwidth for Pinned memory\n.\nTransfer Size (Bytes) Bandwidth(MB/s)\n33554432 1000.0\n";
    assert_eq!(pasted(old).rates(0, json!({"kind": "h2d"})), [1.05]);
    let csv = "bandwidthTest-D2H-Pinned, Bandwidth = 21.0 GB/s, Time = 0.001 s, Size = 32000000 bytes, NumDevsUsed = 1";
    assert_eq!(
        pasted(csv).rates(0, json!({"kind": "d2h", "memory": "pinned"})),
        [21.0]
    );
}

#[test]
fn nvbandwidths_text_and_json_agree() {
    let tests = [
        ("host_to_device_memcpy_ce", 25.0),
        ("host_to_device_bidirectional_memcpy_ce", 12.0),
        ("device_to_host_bidirectional_memcpy_ce", 24.0),
        ("host_to_device_memcpy_sm", 9.0),
    ];
    let table = |(name, rate): &(&str, f64)| {
        format!(
            "Running {name}.\nmemcpy CE (GB/s)\n     0\n 0   {rate:.2}\n\nSUM {name} {rate:.2}\n"
        )
    };
    let text = format!(
        "nvbandwidth Version: v0.8\nDevice 0: NVIDIA L40S (00000000:3b:00)\n{}",
        tests.iter().map(table).collect::<String>()
    );
    let cases =
        tests.map(|(name, rate)| json!({"name": name, "bandwidth_matrix": [[rate.to_string()]]}));
    let document = json!({"nvbandwidth": {"GPU Device list": ["0: NVIDIA L40S (00000000:3b:00): (vm)"], "testcases": cases}});
    for form in [
        text,
        format!("{document}"),
        format!("See:\n{document:#}\nThanks"),
    ] {
        let report = pasted(&form);
        assert_eq!(
            (&report.0["gpus"][0]["address"], report.rates(0, json!({}))),
            (&json!("0000:3b:00.0"), vec![25.0, 36.0])
        );
    }
}

#[test]
fn p2p_figures_are_kept_only_for_real_peers() {
    let device = |number| {
        format!(
            "Device: {number}, NVIDIA L40S, pciBusID: {}a, pciDeviceID: 0, pciDomainID:0\n",
            number + 1
        )
    };
    let access = "Device=0 CAN Access Peer Device=1\nDevice=1 CANNOT Access Peer Device=0\n";
    let report = pasted(&format!(
        "{}{}{access}Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)\n D\\D 0 1\n 0 700.0 26.0\n 1 11.0 700.0\n",
        device(0),
        device(1)
    ));
    assert_eq!(
        (report.rates(0, json!({"peer": 1})), report.measured()),
        (vec![26.0], vec![0])
    );
}

#[test]
fn a_bug_report_tells_this_boot_from_earlier_ones() {
    let lost = "kernel: NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.";
    let report = |history: &str, dmesg: &str| {
        let sections = [
            "Start of NVIDIA bug report log file.\nuname: Linux host9 6.8.0 #1 x86_64".to_owned(),
            format!(
                "/usr/bin/lspci -nnDvvvxxxx\n\n{}",
                workstation(L40S, 1, 1).lspci()
            ),
            format!("*** /var/log/nvidia-installer.log\n{lost}"),
            format!(
                "Scanning kernel log files for NVIDIA kernel messages:\n  /var/log/kern.log:\n{history}"
            ),
            format!("dmesg:\n[0.0] Linux version 6.8.0 (a@b)\n{dmesg}"),
            "*** /proc/version\nLinux version 6.8.0 (a@b)".to_owned(),
        ];
        // The script appends a gzip member for each section.
        let member = |section: &String| {
            let text = format!("____________________________________________\n\n{section}\n");
            let mut bytes = Vec::new();
            std::io::Read::read_to_end(
                &mut flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast()),
                &mut bytes,
            )
            .unwrap();
            bytes
        };
        Desk::new()
            .write(
                "r.log.gz",
                sections.iter().flat_map(member).collect::<Vec<u8>>(),
            )
            .doctor("r.log.gz")
    };
    assert_eq!(report("", "").is("pass").0["machine"]["host"], "host9");
    report(lost, "").raises(&["warning gpu-lost"]);
    report(&lost.replace("01:00", "0c:00"), "").is("pass");
    report("", lost).raises(&["error gpu-lost"]);
}

#[test]
fn the_kernels_bandwidth_line_is_no_proof_of_a_fault() {
    let log = "[0.3] pci 0000:01:00.0: [10de:26b9] type 00 class 0x030200\n[0.4] pci 0000:01:00.0: 8.000 Gb/s available PCIe bandwidth, \
        limited by 2.5 GT/s PCIe x4 link at 0000:00:01.0 (capable of 252.048 Gb/s with 16.0 GT/s PCIe x16 link)";
    pasted(log)
        .is("inconclusive")
        .leaves_unchecked("limited by 2.5 GT/s PCIe x4 link")
        .leaves_unchecked("sudo lspci -nnvvv");
}

#[test]
fn hwloc_and_nccl_give_the_layout_and_no_verdict_on_links() {
    let hwloc = r#"<topology version="2.0"><object type="Machine" nodeset="0x3"><object type="Package" os_index="1" nodeset="0x2">
        <object type="NUMANode" os_index="1" cpuset="0xf0" nodeset="0x2"/><object type="Bridge" bridge_type="0-1">
        <object type="Bridge" pci_busid="0000:80:01.0" pci_type="0604 [8086:347a] [0000:0000] 04">
        <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0302 [10de:26b9] [10de:1851] a1" pci_link_speed="2.0"/>
        </object></object></object></object></topology>"#;
    let nccl = r#"<system version="1"><cpu numaid="1"><pci busid="0000:81:00.0" class="0x030200" vendor="0x10de" device="0x26b9"
        link_speed="16.0 GT/s PCIe" link_width="8"/></cpu></system>"#;
    for xml in [hwloc, nccl] {
        let gpu = json!([{"index": 0, "address": "0000:81:00.0", "name": "L40S", "numa_node": 1, "status": "unchecked", "ceiling_gb_s": null, "measurements": []}]);
        assert_eq!(pasted(xml).is("inconclusive").0["gpus"], gpu);
    }
    let invented =
        r#"<pci busid="ffff:ff:01.0" class="0x060400" link_speed="8 GT/s" link_width="1"><pci "#;
    pasted(
        &nccl
            .replace("<pci ", invented)
            .replace("</cpu>", "</pci></cpu>"),
    )
    .is("inconclusive");
    pasted("-[0000:00]-+-00.0\n +-02.0\n \\-01.0-[01]----00.0\n")
        .leaves_unchecked("none can be made out");
}

#[test]
fn the_matrix_comes_from_the_graph_or_from_nvidia_smis_own() {
    let desk = Desk::new();
    let classes =
        |text: &str| desk.write("t", text).run("matrix --format json t").json()["classes"].clone();
    assert_eq!(
        classes(TOPO),
        json!([
            ["X", "NV12", "PXB"],
            ["NV12", "X", "SYS"],
            ["PXB", "SYS", "X"]
        ])
    );
    assert_eq!(
        classes(TREE),
        json!([["X", null, "PXB"], [null, "X", null], ["PXB", null, "X"]])
    );
    assert_eq!(
        classes(&eight_gpus("a").lspci())[0],
        json!([
            "X", "PIX", "PHB", "PHB", "SYS", "SYS", "SYS", "SYS", "PIX", "PHB", "SYS", "SYS"
        ])
    );
}

#[test]
fn numactl_tells_sockets_from_nodes() {
    let hardware = |distance| {
        format!(
            "node 0 cpus: 0 1\nnode 0 size: 9 MB\nnode 1 cpus: 2 3\nnode 1 size: 9 MB\nnode distances:\nnode 0 1\n0: 10 {distance}\n1: {distance} 10\n"
        )
    };
    let run = format!(
        "taskset -c 2,3 ./bandwidthTest\n{}",
        bandwidth_test(0, "A100-SXM4-40GB", "PINNED", 25.0, 25.0)
    );
    pasted(&format!("{}{TOPO}{run}", hardware(32))).raises(&["warning numa-remote"]);
    pasted(&format!("{}{TOPO}{run}", hardware(12))).raises(&[]);
}

#[test]
fn folders_archives_and_standard_input_hold_any_of_these() {
    let desk = Desk::new();
    desk.write("sos/sos_commands/pci/lspci_-nnvv", x8_uplink().lspci())
        .write("sos/etc/motd", "hello")
        .write("sos/bin/x", [0; 64]);
    desk.write(
        "sos/var/log/messages",
        "kernel: NVRM: GPU 0000:83:00.0: GPU has fallen off the bus.",
    );
    finish(desk.program("tar").args(["czf", "sos.tgz", "sos"])).exits(0);
    for input in ["sos", "sos.tgz"] {
        desk.doctor(input)
            .raises(&["error link-width", "warning gpu-lost"]);
    }
    finish(
        desk.command("doctor -")
            .stdin(std::fs::File::open(desk.path("sos.tgz")).unwrap()),
    )
    .exits(2);
}

#[test]
fn every_compression_is_read() {
    let desk = Desk::new();
    for ending in ["bz2", "xz", "zst"] {
        let path = format!(
            "{}/fixtures/compressed/one-gpu.txt.{ending}",
            env!("CARGO_MANIFEST_DIR")
        );
        // Twice, as parallel compressors write several streams.
        desk.write("packed", std::fs::read(path).unwrap().repeat(2));
        assert_eq!(
            desk.doctor("packed").0["gpus"][0]["name"],
            "L40S",
            "{ending}"
        );
    }
}
