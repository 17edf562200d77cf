use std::collections::{BTreeMap, BTreeSet};

use super::rule::Rule;
use super::shared::commands;
use crate::base::{grouped, words};
use crate::checks::{
    Blame, Checks, Context, Culprit, Finding, Gap, Scope, Severity, Subject, Wording,
};
use crate::evidence::Function;
use crate::machine::{Endpoint, EndpointId, Hop, Machine, labels};
use crate::pci::Address;

pub(super) const RULE: Rule = Rule {
    name: "acs-redirect",
    severity: "warning; note on root ports, in guests and on VM hosts",
    summary: "ACS sends traffic between peers up through the root complex.",
    meaning: "Two GPUs, or a GPU and an RDMA NIC, under one switch can talk through that switch \
        alone. With request or completion redirect on their ports, everything climbs to the \
        processor and back, which has halved two-way peer bandwidth. Only pairs that really use \
        PCIe between them count, and only the ports where their traffic would turn. SrcValid is \
        harmless. Hosts of virtual machines need the redirect.",
    fix: "Disable ACS in the BIOS, or boot with pci=disable_acs_redir=PORT. That gives up DMA \
        isolation between those devices, so leave it on where GPUs are passed to guests.",
    confirm: "sudo lspci -vv -s PORT | grep ACSCtl",
    topic: None,
    check,
};

/// Where traffic between two peers turns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    InSwitch,
    AtRoot,
}

/// A port at which some peers' traffic turns.
struct TurningPort<'a> {
    turn: Turn,
    address: Address,
    hop: &'a Hop,
    peers: BTreeSet<EndpointId>,
}

struct AcsRedirect<'a> {
    turn: Turn,
    ports: Vec<TurningPort<'a>>,
}

impl<'a> AcsRedirect<'a> {
    fn peers(&self, machine: &'a Machine) -> Vec<&'a Endpoint> {
        let ids = self.ports.iter().flat_map(|port| &port.peers);
        ids.map(|&id| &machine.endpoints[id]).collect()
    }

    fn addresses(&self) -> Vec<Address> {
        self.ports.iter().map(|port| port.address).collect()
    }

    fn is_avoidable(&self, machine: &Machine) -> bool {
        self.turn == Turn::InSwitch && !machine.is_guest && !machine.hosts_guests()
    }
}

impl<'a> Finding<'a> for AcsRedirect<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        let severity = if self.is_avoidable(context.machine) {
            Severity::Warning
        } else {
            Severity::Note
        };
        Blame {
            culprit: Culprit::Ports(self.addresses()),
            subjects: self
                .ports
                .iter()
                .map(|port| Subject::Hop(port.hop))
                .collect(),
            ..Blame::devices(severity, Scope::Config, self.peers(context.machine))
        }
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let machine = context.machine;
        let (cost, fix) = match self.turn {
            Turn::InSwitch if self.is_avoidable(machine) => (
                "Peer and GPUDirect traffic shares the uplink, and can run at half speed.",
                format!(
                    "Disable ACS in the BIOS, or boot with 'pci=disable_acs_redir={}'. That gives \
                    up DMA isolation between these devices.",
                    words::joined(self.addresses(), ";")
                ),
            ),
            Turn::InSwitch => (
                "Peer traffic is slower for it.",
                "Leave it on: guests are isolated by it. ATS can win the speed back.".into(),
            ),
            Turn::AtRoot => (
                "Little: their traffic passes the root complex anyway.",
                "Nothing to repair.".into(),
            ),
        };
        let kind = match self.turn {
            Turn::InSwitch => "switch port",
            Turn::AtRoot => "root port",
        };
        Wording {
            message: format!(
                "ACS on {} redirects traffic between {}",
                words::counted(self.ports.len(), kind),
                labels(self.peers(machine))
            ),
            cost: cost.into(),
            fix: fix.into(),
            confirm: commands::lspci(self.ports[0].address, "ACSCtl"),
            ..Wording::default()
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    if let Some(gap) = without_layout(machine) {
        checks.unknown(Subject::Machine, gap);
    }
    let mut redirecting = Vec::new();
    for port in turning_ports(machine) {
        match machine
            .function(port.address)
            .and_then(|function| function.registers.acs_redirect)
        {
            Some(true) => redirecting.push(port),
            Some(false) => checks.verified(port.hop, "its port does not redirect"),
            None if port.turn == Turn::InSwitch && !machine.is_guest => {
                let gap = Gap::new(
                    "ACS",
                    "the switch ports' extended config space was not read",
                    "run as root, or add `sudo lspci -vvv`",
                );
                checks.unknown(port.hop, gap);
            }
            None => checks.unknown(port.hop, Gap::minor("its port's ACS setting was not read")),
        }
    }
    for ports in grouped(redirecting, |port| port.turn) {
        checks.found(AcsRedirect {
            turn: ports[0].turn,
            ports,
        });
    }
}

/// Those in switches first, and then by address.
fn turning_ports(machine: &Machine) -> Vec<TurningPort<'_>> {
    let mut ports: BTreeMap<(Turn, Address), TurningPort> = BTreeMap::new();
    for [gpu, other] in peer_pairs(machine) {
        let (turn, hops) = match machine.turning_hops(gpu, other) {
            Some(hops) => (Turn::InSwitch, hops.map(Some)),
            None => (Turn::AtRoot, [machine.top_hop(gpu), machine.top_hop(other)]),
        };
        for hop in hops.into_iter().flatten() {
            let Some(address) = hop.port else { continue };
            let port = ports.entry((turn, address)).or_insert_with(|| TurningPort {
                turn,
                address,
                hop,
                peers: BTreeSet::new(),
            });
            port.peers.extend([gpu.id, other.id]);
        }
    }
    ports.into_values().collect()
}

/// The pairs of PCIe peers under one root complex, each with a GPU first.
fn peer_pairs(machine: &Machine) -> Vec<[&Endpoint; 2]> {
    /// Like neighbours stand for each other, which keeps the time linear.
    const NEIGHBOURS: usize = 64;
    let by_root_complex = grouped(&machine.endpoints, |endpoint| {
        machine
            .top_hop(endpoint)
            .and_then(|top| Some(top.ends().next()?.on_bus()))
    });
    let mut pairs = Vec::new();
    for devices in by_root_complex {
        for (position, &gpu) in devices
            .iter()
            .enumerate()
            .filter(|(_, device)| device.is_gpu())
        {
            for &other in devices[position + 1..].iter().take(NEIGHBOURS) {
                if machine.are_pcie_peers(gpu, other) {
                    pairs.push([gpu, other]);
                }
            }
        }
    }
    pairs
}

/// For ACS settings that come with no layout.
fn without_layout(machine: &Machine) -> Option<Gap> {
    let mut ports = machine.evidence.host.fragments.clone();
    let functions = machine.evidence.functions.values();
    if machine.hops.iter().all(|hop| hop.port.is_none()) {
        for function in functions.filter(|function| is_unplaced_port(function)) {
            ports.add_acs_port(function.registers.acs_redirect);
        }
    }
    let all = words::counted(ports.acs_ports, "port");
    let why = match ports.redirecting_ports {
        _ if ports.acs_ports == 0 => return None,
        0 => format!(
            "peer traffic is left alone by the {all} shown; where the GPUs are is not shown"
        ),
        count => format!(
            "{count} of {all} {} peer traffic; which lie between GPUs is not shown",
            words::by_count(count, "redirects", "redirect")
        ),
    };
    Some(Gap::new("ACS", why, commands::ask_for_ports(machine)))
}

fn is_unplaced_port(function: &Function) -> bool {
    let may_be_port = function.identity.class.is_none() || function.identity.is_bridge();
    may_be_port && function.registers.secondary_bus.is_none()
}
