//! What people do to output before they send it, and what they leave out.

use crate::harness::pasted;

const LOST: &str = "Unable to determine the device handle for GPU 0000:17:00.0: Unknown Error\n";

#[test]
fn csv_is_read_as_a_spreadsheet_saves_it() {
    let header = "index, name, pci.bus_id, pcie.link.gen.current, pcie.link.gen.max, \
        pcie.link.width.current, pcie.link.width.max";
    for (separator, quote) in [
        (",", ""),
        (";", ""),
        ("; ", ""),
        ("\",\"", "\""),
        ("\";\" ", "\""),
    ] {
        for (lanes, is_narrow) in [(16, false), (4, true)] {
            let row = format!("0, NVIDIA L40S, 00000000:17:00.0, 4, 4, {lanes}, 16");
            let mut text = String::new();
            for line in [header, &row] {
                text += &format!("{quote}{}{quote}\n", line.replace(", ", separator));
            }
            let report = pasted(&text);
            assert_eq!(report.json["gpus"][0]["address"], "0000:17:00.0", "{text}");
            assert_eq!(report.has("link-width"), is_narrow, "{text}");
        }
    }
}

#[test]
fn a_lost_gpu_of_unknown_number_goes_by_its_address() {
    let list = "GPU 0: NVIDIA L40S (UUID: GPU-aa)\nGPU 1: NVIDIA L40S (UUID: GPU-ab)\n";
    for text in [LOST.into(), format!("{list}\nLater it says: {LOST}")] {
        let report = pasted(&text);
        report.finding_says("gpu-lost", "GPU 0000:17:00.0 has fallen");
        assert!(!report.json["unchecked"].to_string().contains("GPU 0\""));
    }
    pasted(&LOST.replace("GPU 0000", "GPU3: 0000")).finding_says("gpu-lost", "GPU 3 has fallen");
}

#[test]
fn findings_on_windows_name_no_linux_tool() {
    let narrow = "pcie.link.width.current, pcie.link.width.max\n4, 16\n";
    for output in [LOST, narrow] {
        let on_windows = pasted(&format!("nvidia-smi.exe says this:\n{output}"));
        let finding = on_windows.findings()[0].to_string();
        for tool in ["sudo", "grep", "nvidia-bug-report"] {
            assert!(!finding.contains(tool), "{finding}");
        }
        assert!(pasted(output).findings()[0].to_string().contains("sudo"));
    }
}

#[test]
fn a_narrow_link_among_unidentified_ones_is_named() {
    let mut text = String::new();
    for (bus, lanes) in [("01", 8), ("03", 16)] {
        let folder = format!("/sys/bus/pci/devices/0000:{bus}:00.0");
        text += &format!("==> {folder}/current_link_speed <==\n8.0 GT/s PCIe\n\n");
        text += &format!("==> {folder}/current_link_width <==\n{lanes}\n\n");
        text += &format!("==> {folder}/max_link_speed <==\n16.0 GT/s PCIe\n\n");
        text += &format!("==> {folder}/max_link_width <==\n16\n\n");
    }
    pasted(&text).leaves_unchecked("0000:01:00.0 at x8 of x16 and 1 at x16 of x16");
}
