//! Output that plainly breaks off, or a run that failed, never passes.

use super::samples::{BandwidthTest, query};
use super::unread::assert_unread;
use crate::harness::{Workdir, pasted};
use crate::support::machine::*;

const NVBANDWIDTH: &str = "\
nvbandwidth Version: v0.8
Device 0: NVIDIA L40S (00000000:01:00)
Running host_to_device_memcpy_ce.
           0
 0     25.10
SUM host_to_device_memcpy_ce 25.10
Running device_to_host_memcpy_ce.
";

#[track_caller]
fn assert_broken(text: &str, why: &str) {
    let report = pasted(text);
    assert_unread(report.is("inconclusive"), "paste.txt:", why);
}

#[test]
fn lspci_that_ends_above_a_switchs_ports() {
    let whole = server("a", L40S, 1, true).lspci();
    pasted(&whole).is("pass");
    let last_port = whole.find("82:00.0").unwrap();
    assert_broken(&whole[..last_port], "ends before devices");
}

#[test]
fn bandwidthtest_that_lacks_a_figure_or_fails() {
    let whole = BandwidthTest::pinned("NVIDIA L40S", 25.0).text();
    let last_figure = whole.rfind("32000000").unwrap();
    assert_broken(&whole[..last_figure], "no figure");
    assert_broken(&whole.replace("PASS", "FAIL"), "failed");

    let zero = BandwidthTest::pinned("NVIDIA L40S", 0.0).text();
    assert_broken(&(whole + &zero), "no figure");
}

#[test]
fn nvbandwidth_that_ends_in_a_test() {
    assert_broken(NVBANDWIDTH, "no figures");
    pasted(&format!("{NVBANDWIDTH} 0 26.00\n")).is("pass");
}

#[test]
fn nvbandwidths_figures_for_an_unlisted_gpu_are_named() {
    let report = pasted(&format!("{NVBANDWIDTH} 0 26.00 6.40\n"));
    assert_unread(&report, "paste.txt:1-8", "does not list");
}

#[test]
fn nvidia_smi_that_counts_more_gpus_than_it_shows() {
    let title = "==============NVSMI LOG==============";
    let gpu = query(4, 16, 0);
    pasted(&format!("{title}\nAttached GPUs : 1\n{gpu}")).is("pass");
    assert_broken(
        &format!("{title}\nAttached GPUs : 2\n{gpu}"),
        "counts more GPUs",
    );
}

#[test]
fn diff_does_not_take_a_cut_input_for_an_unchanged_one() {
    let workdir = Workdir::new();
    workdir.write("whole", format!("{NVBANDWIDTH} 0 26.00\n"));
    workdir.write("cut", NVBANDWIDTH);
    workdir.run("diff whole whole").exits(0);
    workdir.run("diff whole cut").exits(3);
}
