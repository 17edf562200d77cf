//! rocm-bandwidth-test, rocm-smi and amd-smi.

use serde_json::json;

use crate::harness::{assert_says, items, pasted};

/// Two nodes and two GPUs. The far node is slow for each, as on healthy machines.
fn bandwidth_test(second_gb_s: f64) -> String {
    format!(
        "RocmBandwidthTest Version: 2.6.0
        Device: 0,  AMD EPYC 7313 16-Core Processor
        Device: 1,  AMD EPYC 7313 16-Core Processor
        Device: 2,  AMD Instinct MI210,  GPU-00000000000000a1,  23:0.0
        Device: 3,  AMD Instinct MI210,  GPU-00000000000000b2,  a3:0.0

        Unidirectional copy peak bandwidth GB/s

        D/D  0       1       2        3
        0    N/A     N/A     27.100   5.000
        1    N/A     N/A     12.000   {second_gb_s:.3}
        2    27.500  11.000  1000.000 40.000
        3    5.000   {second_gb_s:.3}  41.000   1001.000\n"
    )
}

#[test]
fn each_gpu_is_judged_by_its_best_node() {
    let healthy = pasted(&bandwidth_test(27.0));
    healthy.raises(&[]).is("pass");
    assert_eq!(healthy.json["gpus"][1]["address"], "0000:a3:00.0");
    assert_eq!(healthy.rates(0, json!({"kind": "h2d"})), [27.1]);
    assert_eq!(healthy.rates(1, json!({"kind": "p2p"})), [41.0]);

    let slow = pasted(&bandwidth_test(6.5));
    slow.is("warn");
    assert_eq!(slow.findings()[0]["gpus"], json!([1]));
}

#[test]
fn a_matrix_that_breaks_off_is_no_pass() {
    let whole = bandwidth_test(27.0);
    pasted(&whole[..whole.len() - 12]).is("inconclusive");
}

/// One GPU at work, in each tool's text and JSON.
fn forms(width: u32) -> [String; 4] {
    [
        format!(
            "$ rocm-smi --showbus\nGPU[0]\t\t: PCI Bus: 0000:23:00.0\n$ rocm-smi -a\n\
             GPU[0]\t\t: Card Series: \t\tInstinct MI210\nGPU[0]\t\t: GPU use (%): 99\n\
             GPU[0]\t\t: pcie clock level: 1 (16.0GT/s x{width})\n"
        ),
        json!({"card0": {
            "PCI Bus": "0000:23:00.0", "Card Series": "Instinct MI210", "GPU use (%)": "99",
            "pcie_link_width (Lanes)": width.to_string(), "pcie_link_speed (0.1 GT/s)": "160",
        }})
        .to_string(),
        format!(
            "GPU: 0\n  ASIC:\n    MARKET_NAME: Instinct MI210\n  BUS:\n    BDF: 0000:23:00.0\n    \
             MAX_PCIE_WIDTH: 16\n    MAX_PCIE_SPEED: 16 GT/s\n\nGPU: 0\n  USAGE:\n    \
             GFX_ACTIVITY: 99 %\n  PCIE:\n    WIDTH: {width}\n    SPEED: 16 GT/s\n  FAN:\n    SPEED: 8\n"
        ),
        format!(
            "[\n{{\n\"gpu\": 0,\n\"bdf\": \"0000:23:00.0\",\n\"asic\": {{\n\
             \"market_name\": \"Instinct MI210\"\n}},\n\"usage\": {{\n\"gfx_activity\": {{\n\
             \"value\": 99\n}}\n}},\n\"pcie\": {{\n\"width\": {width},\n\"speed\": {{\n\
             \"value\": 16,\n\"unit\": \"GT/s\"\n}}\n}}\n}}\n]\n"
        ),
    ]
}

#[test]
fn each_smi_form_gives_the_link() {
    for (full, narrow) in forms(16).iter().zip(forms(4)) {
        let report = pasted(full);
        report.raises(&[]);
        assert_eq!(items(&report.json["gpus"]).len(), 1, "{full}");
        assert_eq!(report.json["gpus"][0]["address"], "0000:23:00.0");
        assert_eq!(report.json["gpus"][0]["ceiling_gb_s"], 31.51);

        let report = pasted(&narrow);
        assert_eq!(report.json["gpus"][0]["ceiling_gb_s"], 7.88);
        assert_ne!(report.json["verdict"], "pass", "{narrow}");
    }
}

#[test]
fn an_idle_radeons_narrow_link_is_no_alarm() {
    pasted(
        "GPU[0] : PCI Bus: 0000:03:00.0\nGPU[0] : Card series: Radeon RX 6800\n\
         GPU[0] : pcie clock level: 0 (2.5GT/s x1)\n",
    )
    .raises(&[])
    .is("inconclusive");
}

#[test]
fn a_numbered_amd_gpu_is_never_taken_for_an_nvidia_one() {
    let concise = "GPU Temp AvgPwr SCLK MCLK Fan Perf PwrCap VRAM% GPU%\n\
                   0 35.0c 41.0W 800Mhz 1600Mhz 0% auto 300.0W 0% 0%\n";
    assert_eq!(items(&pasted(concise).json["gpus"]).len(), 1);

    let report = pasted(&format!(
        "3b:00.0 3D controller: NVIDIA Corporation Device 26b9\n$ rocm-smi\n{concise}"
    ));
    assert_says(&report.json["unread"].to_string(), "numbers AMD GPUs");
}

#[test]
fn amd_smis_json_may_be_on_one_line() {
    let [.., pretty] = forms(4);
    let spaced = pretty.replace(",\n", ", ").replace('\n', "");
    let tight = spaced.replace(", ", ",").replace(": ", ":");
    for text in [format!("{{\"gpu_data\": {spaced}}}"), spaced, tight] {
        let report = pasted(&text);
        assert_eq!(report.json["gpus"][0]["address"], "0000:23:00.0");
        assert_eq!(report.json["gpus"][0]["ceiling_gb_s"], 7.88);
    }
}

#[test]
fn a_matrix_may_leave_the_processors_out() {
    let report =
        pasted("Unidirectional copy peak bandwidth GB/s\nD/D 2 3\n2 900.0 40.0\n3 41.0 901.0\n");
    assert_eq!(report.rates(1, json!({"kind": "p2p"})), [41.0]);
    report.raises(&[]).is("inconclusive");
}

#[test]
fn a_radeons_rate_is_held_against_its_model() {
    for (gb_s, verdict) in [(13.0, "pass"), (3.0, "warn")] {
        pasted(&format!(
            "Device: 0, Some Processor\nDevice: 1, Vega 20 [Radeon VII], 0c:0.0\n\
             Unidirectional copy peak bandwidth GB/s\nD/D 0 1\n0 N/A {gb_s}\n1 {gb_s} 600.0\n"
        ))
        .is(verdict);
    }
}
