//! lspci's output and sysfs files, as grep and cat leave them.

use crate::harness::{Workdir, items, pasted};

const WARNING: &[&str] = &["warning link-width"];
const GPU: &str = "3D controller: NVIDIA Corporation AD102GL [L40S] (rev a1)";
const FOLDER: &str = "/sys/bus/pci/devices/0000:5e:00.0";

fn link(supported: u8, lanes: u8) -> String {
    format!(
        "\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x{supported}, ASPM L1\n\
         \t\tLnkSta:\tSpeed 16GT/s (ok), Width x{lanes}\n"
    )
}

/// Each way to show the link of one x16 device.
fn one_device(lanes: u8) -> Vec<String> {
    let pair = link(16, lanes);
    let speed = "16.0 GT/s PCIe";
    vec![
        format!("$ sudo lspci -vv -s 5e:00.0 | grep Lnk\n[sudo] password for me:\n{pair}"),
        format!("sudo lspci -vv -s 5e:00 | grep -i width\n{pair}"),
        format!("$ sudo lspci -vv -d 10de: | grep Width\n{pair}"),
        format!(
            "=== 0000:3b:00.0 ===\n{}=== 0000:5e:00.0 ===\n{pair}",
            link(16, 16)
        ),
        format!("3b:00.0\n{}5e:00.0\n{pair}", link(16, 16)),
        format!("5e:00.0 {GPU}\n--\n{pair}--\n{}", link(1, 1)),
        format!("5e:00.0 {GPU}\n\t[...]\n{pair}"),
        format!("5e:00.0 {GPU}\n<snip>\n{pair}"),
        format!(
            "==> {FOLDER}/current_link_speed <==\n{speed}\n\n==> {FOLDER}/current_link_width <==\n{lanes}\n\n\
             ==> {FOLDER}/max_link_speed <==\n{speed}\n\n==> {FOLDER}/max_link_width <==\n16\n"
        ),
        format!("$ cat {FOLDER}/current_link_width\n{lanes}\n$ cat {FOLDER}/max_link_width\n16\n"),
        format!("812:5e:00.0 {GPU}\n{}", pair.replace("\t\t", "840:\t\t")),
        format!("{FOLDER}/current_link_width:{lanes}\n{FOLDER}/max_link_width:16\n"),
        format!(
            "$ cat {FOLDER}/{{max,current}}_link_{{speed,width}}\n{speed}\n16\n{speed}\n{lanes}\n"
        ),
        format!(
            "$ cd {FOLDER}\n$ cat current_link_*\n{speed}\n{lanes}\n$ cat max_link_*\n{speed}\n16\n"
        ),
        format!(
            "==> /sys/class/drm/card1/device/current_link_width <==\n{lanes}\n\n\
             ==> /sys/class/drm/card1/device/max_link_width <==\n16\n"
        ),
    ]
}

#[test]
fn a_narrow_link_of_a_chosen_device_is_a_warning_in_each_form() {
    for (narrow, whole) in one_device(4).iter().zip(one_device(16)) {
        println!("{narrow}");
        pasted(narrow).raises(WARNING);
        pasted(&whole).raises(&[]);
    }
}

#[test]
fn a_device_that_is_not_identified_is_not_called_a_gpu() {
    let report = pasted(&one_device(4)[0]);
    report.finding_says("link-width", "the link of 0000:5e:00.0 runs at x4");
    assert!(items(&report.json["gpus"]).is_empty());
    pasted(&one_device(16)[0]).is("inconclusive");
}

#[test]
fn a_list_of_all_devices_is_counted_and_raises_no_alarm() {
    let list = [
        link(16, 4),
        link(2, 1),
        link(16, 16),
        link(16, 16),
        link(8, 0),
    ];
    pasted(&list.concat())
        .is("inconclusive")
        .leaves_unchecked("1 at x4 of x16, 1 at x1 of x2 and 2 at x16 of x16");
    let with_addresses = format!("17:00.0\n{}02:00.0\n{}", list[0], list[1]);
    pasted(&with_addresses).is("inconclusive");
}

#[test]
fn a_link_that_is_narrow_and_slow_may_be_saving_power() {
    let idle = one_device(1)[0].replace("Speed 16GT/s (ok)", "Speed 2.5GT/s");
    pasted(&idle)
        .is("inconclusive")
        .leaves_unchecked("when idle");
}

#[test]
fn acs_lines_are_counted() {
    let on = "ACSCtl: SrcValid+ TransBlk- ReqRedir+ CmpltRedir+ UpstreamFwd+\n";
    let off = "ACSCtl: SrcValid+ TransBlk- ReqRedir- CmpltRedir- UpstreamFwd-\n";
    pasted(&[on, off, on].concat())
        .is("inconclusive")
        .leaves_unchecked(
            "2 of 3 ports redirect peer traffic; which lie between GPUs is not shown",
        );
    pasted(&[off, off].concat()).leaves_unchecked("left alone by the 2 ports shown");
}

#[test]
fn paths_give_the_parents() {
    let port = "PCI bridge: Intel Corporation Device 347a (rev 04)";
    let express = "Capabilities: [40] Express (v2) Root Port (Slot+), MSI 00";
    let pair = link(16, 4);
    let top = format!("5d:02.0 {port}\n{express}\n{pair}");
    let bus = "Bus: primary=5d, secondary=5e, subordinate=5e\n";
    for listing in [
        format!("{top}5d:02.0/5e:00.0 {GPU}\n{pair}"),
        format!("{top}{bus}5d:02.0/00.0 {GPU}\n{pair}"),
    ] {
        pasted(&listing).raises(&["error link-width"]);
    }
    let report = pasted(&format!("5d:02.0 {port}\n5d:02.0/00.0 {GPU}\n"));
    assert!(report.json["unread"].to_string().contains("lspci -PP"));
}

#[test]
fn the_next_command_fits_the_machine() {
    let radeon = "VGA compatible controller: Advanced Micro Devices, Inc. [AMD/ATI] Navi 31 [Radeon RX 7900 XTX] (rev c8)";
    let guest = "$ systemd-detect-virt\nkvm\n$ lspci\n";
    for (before, device, asked, never) in [
        ("", GPU, "`sudo lspci -nnvvv`", "nvidia-smi"),
        ("", radeon, "`sudo lspci -nnvvv`", "nvidia-smi"),
        ("PS C:\\> type list.txt\n", GPU, "`nvidia-smi -q`", "lspci"),
        (guest, GPU, "`nvidia-smi -q`", "lspci"),
        (guest, radeon, "`grep . /sys/bus/pci/devices/", "nvidia-smi"),
    ] {
        let report = pasted(&format!("{before}5e:00.0 {device}\n"));
        let unchecked = report.leaves_unchecked(asked).json["unchecked"].to_string();
        assert!(!unchecked.contains(never), "{unchecked}");
    }
    pasted(&format!("5e:00.0 {GPU}\nCapabilities: <access denied>\n"))
        .leaves_unchecked("without root");
}

#[test]
fn a_refusal_names_its_cause_and_one_command() {
    let refused: [(&[u8], &str); 10] = [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "it is an image"),
        (b"%PDF-1.7\n1 0 obj\n", "it is a PDF"),
        (
            b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0\0",
            "an office document",
        ),
        (b"\n  \n", "the file is empty"),
        (b"\tCapabilities: <access denied>\n", "without root"),
        (
            b"$ lspci -v | grep LnkSta\n$\n",
            "only as root and with -vv",
        ),
        (b"bash: lspci: command not found\n", "pciutils"),
        (b"Our copies are slow since Monday.\n", "only prose"),
        (
            b"C:\\>lspci\n'lspci' is not recognized as a command\n",
            "`nvidia-smi -q`",
        ),
        (b"1 2 3\n4 5 6\n", "no output that gputopo reads"),
    ];
    for (bytes, cause) in refused {
        let run = Workdir::new().write("input", bytes).run("doctor input");
        run.exits(4).says(cause).says("Ask for the output of");
    }
}

fn state(lanes: u8) -> String {
    format!("\t\tLnkSta:\tSpeed 2.5GT/s, Width x{lanes}\n")
}

#[test]
fn a_state_with_no_capability_is_held_against_the_model() {
    pasted(&format!("5e:00.0 {GPU}\n{}", state(4))).raises(WARNING);
    pasted(&format!("5e:00.0 {GPU}\n{}", state(16))).is("pass");
    let built_narrow = "VGA compatible controller: NVIDIA Corporation AD107 [GeForce RTX 4060]";
    pasted(&format!("5e:00.0 {built_narrow}\n{}", state(8))).raises(&[]);

    let radeon = "GPU[0] : Card series: Radeon RX 6800\nGPU[0] : pcie clock level:";
    pasted(&format!("{radeon} 1 (16.0GT/s x4)\n")).raises(WARNING);
    pasted(&format!("{radeon} 0 (5.0GT/s x1)\n"))
        .is("inconclusive")
        .leaves_unchecked("read Gen2 x1");
}

#[test]
fn an_enclosures_four_lanes_are_no_fault_without_bus_numbers() {
    let bridge = "PCI bridge: Intel Corporation JHL7440 Thunderbolt 3 Bridge (rev 06)";
    for (port, gpu) in [(link(4, 4), link(16, 4)), (state(4), state(4))] {
        let enclosure = format!("2c:00.0 {bridge}\n{}2d:01.0 {bridge}\n{port}", state(4));
        let inside = format!("{enclosure}2e:00.0 {GPU}\n{gpu}");
        pasted(&inside.replace("16GT/s", "8GT/s")).raises(&[]);
        pasted(&format!("{enclosure}5e:00.0 {GPU}\n{gpu}")).raises(WARNING);
    }
}

#[test]
fn a_logged_limit_is_named_although_no_gpu_is() {
    pasted(
        "[ 0.6] pci 0000:5e:00.0: 31.504 Gb/s available PCIe bandwidth, limited by 8.0 GT/s PCIe \
         x4 link at 0000:5d:02.0 (capable of 252.048 Gb/s with 16.0 GT/s PCIe x16 link)\n",
    )
    .is("inconclusive")
    .leaves_unchecked("at boot the link was limited by");
}
