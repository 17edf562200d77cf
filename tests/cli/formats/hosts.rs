//! Input from several machines is never merged into one.

use super::samples::{BandwidthTest, XID_79, bug_report, query};
use super::unread::{assert_unread, unread};
use crate::harness::{Workdir, assert_says, items, pasted};
use crate::support::machine::*;

#[test]
fn output_after_another_hosts_prompt_is_left_out_and_named() {
    let bad = x8_uplink().lspci();
    let good = server("a", L40S, 1, true).lspci();
    let workdir = Workdir::new();
    workdir.write(
        "t",
        format!("[root@bad ~]# lspci -vvv\n{bad}me@good:~$ sudo lspci -vvv\n{good}"),
    );

    let first = workdir.doctor("t");
    assert_unread(first.raises(&["error link-width"]), "t:", "from host good");
    let chosen = workdir.doctor("t --host good");
    assert_unread(chosen.is("pass"), "t:2-", "from host bad");
    workdir
        .run("doctor t --host ugly")
        .exits(4)
        .says("nothing in the input is from host ugly; it names bad and good");
}

#[test]
fn the_second_of_two_bug_reports_can_be_chosen_by_its_host() {
    let good = bug_report(Some("good"), &workstation(L40S, 1, 1).lspci());
    let bad = bug_report(Some("bad"), &x8_uplink().lspci());
    let workdir = Workdir::new();
    workdir.write("t", good + &bad);
    assert_unread(
        workdir.doctor("t").is("inconclusive"),
        "t:",
        "from host bad",
    );
    workdir.doctor("t --host good").is("pass");
    workdir.doctor("t --host bad").raises(&["error link-width"]);
}

#[test]
fn bug_reports_that_no_name_tells_apart_are_told_by_their_hardware() {
    for host in [None, Some("localhost")] {
        let one_gpu = bug_report(host, &workstation(L40S, 1, 1).lspci());
        let eight = bug_report(host, &x8_uplink().lspci());
        let second_start = one_gpu.lines().count() + 3;

        let report = pasted(&(one_gpu + &eight));
        assert_eq!(items(&report.json["gpus"]).len(), 1);
        assert_unread(
            &report,
            &format!("paste.txt:{second_start}-"),
            "its hardware differs",
        );
    }
}

#[test]
fn two_bug_reports_of_one_machine_both_count() {
    let lspci = workstation(L40S, 1, 1).lspci();
    let before = bug_report(Some("node3"), &lspci);
    let after = bug_report(Some("node3"), &format!("{lspci}{XID_79}"));
    pasted(&(before + &after)).raises(&["error gpu-lost"]);
}

#[test]
fn many_other_hosts_are_one_entry() {
    let lspci = workstation(L40S, 1, 1).lspci();
    let mut text = String::new();
    for number in 0..20 {
        text += &format!("me@node{number}:~$ lspci -vv\n{lspci}");
    }
    let report = pasted(&text);
    assert_eq!(unread(&report).len(), 1);
    assert_says(&unread(&report)[0].to_string(), "19 other machines");
}

#[test]
fn a_containers_prompt_is_no_other_machine() {
    let lspci = workstation(L40S, 1, 1).lspci();
    let slow = BandwidthTest::pinned("NVIDIA L40S", 3.0).text();
    let text =
        format!("me@node3:~$ lspci -vv\n{lspci}root@3f2a9c1b7d4e:/work# ./bandwidthTest\n{slow}");
    pasted(&text).raises(&["warning copy-slow"]);
}

#[test]
fn pastes_with_no_prompts_are_told_apart_by_their_hardware() {
    let small = workstation(L40S, 1, 1).lspci();
    let narrow = x8_uplink().lspci();
    let report = pasted(&format!("{small}{narrow}"));
    assert_eq!(items(&report.json["gpus"]).len(), 1);
    assert_unread(report.is("inconclusive"), "paste.txt:", "hardware differs");
    pasted(&format!("{narrow}{small}")).raises(&["error link-width"]);
}

#[test]
fn runs_that_show_more_gpus_than_either_counts_are_two_machines() {
    let run = format!(
        "==============NVSMI LOG==============\nAttached GPUs : 1\n{}",
        query(4, 16, 0)
    );
    let other = run.replace("3B:00.0", "5E:00.0");
    pasted(&format!("{run}{run}")).is("pass");
    assert_unread(
        pasted(&(run + &other)).is("inconclusive"),
        "paste.txt:",
        "hardware differs",
    );
}

#[test]
fn hosts_that_go_by_their_addresses_are_told_apart() {
    let lspci = workstation(L40S, 1, 1).lspci();
    let text = format!("me@10.0.0.1:~$ lspci\n{lspci}me@10.0.0.2:~$ lspci\n{lspci}");
    assert_unread(&pasted(&text), "paste.txt:", "from host 10.0.0.2");
}
