//! Traffic between GPUs, and between a GPU and a NIC.

use serde_json::json;

use super::by_lspci;
use crate::harness::unprobed;
use crate::support::machine::*;

fn with_acs_redirect(mut machine: Machine, on: Kind) -> Machine {
    for port in machine
        .functions
        .iter_mut()
        .filter(|function| function.kind == on)
    {
        port.acs_redirect = true;
    }
    machine
}

#[test]
fn acs_redirect_matters_where_peers_meet_in_a_switch() {
    let pcie_peers = with_acs_redirect(server("a", L40S, 1, false), Kind::Downstream);
    let gpus_and_nics = with_acs_redirect(server("a", A100, 1, true), Kind::Downstream);

    by_lspci(&pcie_peers)
        .raises(&["warning acs-redirect"])
        .finding_says("acs-redirect", "gives up DMA isolation");
    by_lspci(&gpus_and_nics).raises(&["warning acs-redirect"]);
}

#[test]
fn acs_redirect_does_not_matter_where_no_peer_traffic_turns() {
    let nvlink_peers = with_acs_redirect(server("a", A100, 1, false), Kind::Downstream);
    let consumer_cards = with_acs_redirect(server("a", RTX4090, 1, true), Kind::Downstream);
    let above_the_turn = with_acs_redirect(server("a", L40S, 1, false), Kind::Root);

    for machine in [nvlink_peers, consumer_cards, above_the_turn] {
        assert!(!by_lspci(&machine).has("acs-redirect"));
    }
}

#[test]
fn a_host_of_guests_needs_acs_redirect() {
    let mut host = with_acs_redirect(server("a", L40S, 1, true), Kind::Downstream);
    host.functions[host.gpus[0]].driver = "vfio-pci";

    assert!(unprobed(&host).is("pass").has("acs-redirect"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn translation_matters_only_for_real_peers() {
    let mut machine = workstation(L40S, 1, 2);
    machine.iommu = Some("DMA-FQ");
    unprobed(&machine).raises(&[]);

    machine.each_gpu(|gpu| gpu.has_peers = true);
    unprobed(&machine).raises(&["warning iommu-translation"]);

    machine.iommu = Some("identity");
    unprobed(&machine).raises(&[]);
}

#[test]
fn a_gpu_with_no_nic_on_its_node_gets_a_note() {
    assert!(!unprobed(&server("a", L40S, 1, true)).has("nic-distant"));
    let mut machine = workstation(L40S, 2, 1);
    assert!(!unprobed(&machine).has("nic-distant"));

    let port = machine.root_port(0, GEN4);
    machine.nic(port);
    assert_eq!(
        unprobed(&machine).is("pass").finding("nic-distant")["gpus"],
        json!([1])
    );
}

fn lacks_gpudirect(module: &str, flavour: &str, kernel: &str) -> bool {
    let mut machine = server("a", L40S, 1, true);
    machine.file("proc/modules", &format!("{module} 1"));
    machine.file("proc/sys/kernel/osrelease", kernel);
    let banner = format!("NVRM version: NVIDIA UNIX {flavour} Kernel Module  580.178.04");
    machine.file("proc/driver/nvidia/version", &banner);
    unprobed(&machine).has("gpudirect-unavailable")
}

#[test]
fn either_peermem_or_dma_buf_is_enough() {
    assert!(lacks_gpudirect("nvidia", "x86_64", "6.8.0"));
    assert!(lacks_gpudirect("nvidia", "Open", "5.4.0"));
    assert!(!lacks_gpudirect("nvidia", "Open", "6.8.0"));
    assert!(!lacks_gpudirect("nvidia_peermem", "x86_64", "5.4.0"));
}
