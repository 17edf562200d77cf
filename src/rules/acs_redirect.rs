use std::collections::{BTreeMap, BTreeSet};

use super::draft::lspci;
use super::{Case, Outcome, Rule};
use crate::base::words;
use crate::diagnosis::{Scope, Severity};
use crate::machine::{Endpoint, Machine, labels};
use crate::pci::Address;

pub const RULE: Rule = Rule {
    name: "acs-redirect",
    severity: "warning; note on root ports, in guests and on VM hosts",
    summary: "ACS sends traffic between peers up through the root complex.",
    meaning: "Two GPUs, or a GPU and an RDMA NIC, under one switch can talk through that switch alone. With request or \
        completion redirect on their ports, everything climbs to the processor and back, which has halved two-way \
        peer bandwidth. Only pairs that really use PCIe between them count, and only the ports where their traffic \
        would turn. SrcValid is harmless. Hosts of virtual machines need the redirect.",
    fix: "Disable ACS in the BIOS, or boot with pci=disable_acs_redir=PORT. That gives up DMA isolation between those devices, so leave it on where GPUs are passed to guests.",
    confirm: "sudo lspci -vv -s PORT | grep ACSCtl",
    check,
};

/// Ports, with the endpoints whose traffic each bears on.
type Ports = BTreeMap<Address, BTreeSet<usize>>;

/// The pairs of PCIe peers under one root complex. Like neighbours stand for each other, which keeps this linear.
fn pairs(machine: &Machine) -> impl Iterator<Item = (&Endpoint, &Endpoint)> {
    const NEIGHBOURS: usize = 64;
    let top_bus = |endpoint: &&Endpoint| {
        machine
            .path(endpoint)
            .next_back()
            .map(|top| top.port.unwrap_or(top.device).on_bus())
    };
    crate::base::grouped(&machine.endpoints, top_bus)
        .into_iter()
        .flat_map(move |family| {
            let after = |at: usize| family[at + 1..].iter().take(NEIGHBOURS).copied();
            let pairs = family
                .iter()
                .enumerate()
                .filter(|(_, gpu)| gpu.is_gpu())
                .flat_map(|(at, &gpu)| after(at).map(move |other| (gpu, other)));
            pairs
                .filter(|(gpu, other)| machine.are_pcie_peers(gpu, other))
                .collect::<Vec<_>>()
        })
}

fn report(case: &Case, outcome: &mut Outcome, ports: &Ports, in_switch: bool) {
    let Some(&first) = ports.keys().next() else {
        return;
    };
    let machine = case.machine;
    let affected = || {
        ports
            .values()
            .flatten()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|&id| &machine.endpoints[id])
    };
    let is_needed = machine.is_guest || machine.hosts_guests();
    let (severity, cost, fix) = match (in_switch, is_needed) {
        (true, false) => (
            Severity::Warning,
            "Peer and GPUDirect traffic shares the uplink, and can run at half speed.",
            format!(
                "Disable ACS in the BIOS, or boot with 'pci=disable_acs_redir={}'. That gives up DMA isolation between these devices.",
                words::joined(ports.keys(), ";")
            ),
        ),
        (true, true) => (
            Severity::Note,
            "Peer traffic is slower for it.",
            "Leave it on: guests are isolated by it. ATS can win the speed back.".into(),
        ),
        (false, _) => (
            Severity::Note,
            "Little: their traffic passes the root complex anyway.",
            "Nothing to repair.".into(),
        ),
    };
    let kind = if in_switch {
        "switch port"
    } else {
        "root port"
    };
    let message = format!(
        "ACS on {} redirects traffic between {}",
        words::counted(ports.len(), kind),
        labels(affected())
    );
    let finding = case
        .finding(severity, Scope::Config, affected(), message)
        .at(ports.keys().copied());
    outcome.find(
        finding
            .costing(cost)
            .fixed_by(fix)
            .confirmed_by(lspci(first, "ACSCtl")),
    );
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let (mut in_switches, mut on_root, mut is_unread) = (Ports::new(), Ports::new(), false);
    for (gpu, other) in pairs(machine) {
        let turning = machine.turning_hops(gpu, other);
        let tops = || {
            Some([
                machine.path(gpu).next_back()?,
                machine.path(other).next_back()?,
            ])
        };
        for port in turning
            .or_else(tops)
            .into_iter()
            .flatten()
            .filter_map(|hop| machine.function(hop.port))
        {
            match port.registers.acs_redirect {
                Some(true) => if turning.is_some() {
                    &mut in_switches
                } else {
                    &mut on_root
                }
                .entry(port.address)
                .or_default()
                .extend([gpu.id, other.id]),
                Some(false) => {}
                None => is_unread |= turning.is_some() && !machine.is_guest,
            }
        }
    }
    report(case, outcome, &in_switches, true);
    report(case, outcome, &on_root, false);
    if is_unread {
        outcome.cannot_check(
            "ACS",
            "the switch ports' extended config space was not read",
            "run as root, or add `sudo lspci -vvv`",
        );
    }
}
