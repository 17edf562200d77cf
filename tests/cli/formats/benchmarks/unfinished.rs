//! Benchmarks that died, or that ran no test of the link.

use crate::harness::{assert_says, items, pasted};

const NVBANDWIDTH: &str = "nvbandwidth Version: v0.8\nDevice 0: NVIDIA L40S (00000000:3b:00)\n";

#[test]
fn each_programs_error_802_names_the_fabric_manager() {
    let in_nvbandwidth = "[CUDA_ERROR_SYSTEM_NOT_READY] system not yet initialized in expression \
        cuInit(0) in int main(int, char**)() : nvbandwidth.cpp:210";
    for paste in [
        "Running on...\nCUDA error at a.cu:9 code=802(cudaErrorSystemNotReady) \"cudaSetDevice(0)\"",
        "cudaGetDeviceCount returned 802\n-> system not yet initialized\nResult = FAIL",
        "Cuda failure p2pBandwidthLatencyTest.cu:610: 'system not yet initialized'",
        "UserWarning: Unexpected error from cudaGetDeviceCount(). An error? Error 802: system not",
        "Error 802: system not yet initialized",
        in_nvbandwidth,
        &format!("{NVBANDWIDTH}{in_nvbandwidth}"),
        &format!("{{\"nvbandwidth\": {{\"error\": \"{in_nvbandwidth}\"}}}}"),
    ] {
        let report = pasted(&format!("{paste}\n"));
        report.raises(&["error gpu-unusable"]);
        report.finding_says("gpu-unusable", "fabric manager");
        assert!(!report.finding("gpu-unusable").to_string().contains("twice"));
    }
}

#[test]
fn a_programs_own_error_blames_no_gpu_and_is_no_pass() {
    let one_figure = "Running host_to_device_memcpy_ce.\n0\n0 26.10\nSUM x 26.10\n";
    for paste in [
        "CUDA error at a.cu:9 code=2(cudaErrorMemoryAllocation) \"cudaMalloc(&a, n)\"",
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        &format!(
            "{NVBANDWIDTH}{one_figure}[CUDA_ERROR_OUT_OF_MEMORY] out of memory in expression x"
        ),
    ] {
        pasted(&format!("{paste}\n")).raises(&[]).is("inconclusive");
    }
}

#[test]
fn sm_copies_count_gpus_and_are_not_judged() {
    let report = pasted("Running host_to_device_memcpy_sm.\n0 1 2\n0 26.10 3.20 26.00\n");
    report.raises(&[]).is("inconclusive");
    assert_eq!(items(&report.json["gpus"]).len(), 3);
    assert_says(
        &report.json["unread"].to_string(),
        "-t host_to_device_memcpy_ce",
    );
}

#[test]
fn a_copy_that_arrived_wrong_is_corruption() {
    let start = "nvbandwidth Version: v0.8\nDevice 0: NVIDIA L40S\nRunning one_to_all_read_sm.\n";
    let stopped = format!("{start} Invalid value when checking the pattern at <0x7f00>\n");
    let as_json = r#"{"nvbandwidth": {"GPU Device list": ["0: NVIDIA L40S"], "testcases": [
        {"name": "one_to_all_read_sm", "error": " Invalid value when checking the pattern at <0x7f00>"}
    ]}}"#;
    pasted(start).raises(&[]);
    pasted(&stopped).raises(&["error copy-corrupt"]);
    pasted(as_json).raises(&["error copy-corrupt"]);
}
