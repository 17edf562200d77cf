use super::draft::lspci;
use super::links::{self, LINK_LINES};
use super::{Case, Outcome, Rule};
use crate::base::grouped;
use crate::diagnosis::{Finding, Scope, Severity};
use crate::machine::{Endpoint, Hop, HopKind, Machine, labels};
use crate::pci::Link;

pub const RULE: Rule = Rule {
    name: "uplink-limit",
    severity: "warning",
    summary: "A hop further up is by design slower than the device's own link.",
    meaning: "A slot that hangs on the chipset, a riser with a switch, or a Thunderbolt enclosure shows the GPU a good \
        link and then squeezes its traffic through a slower one. Nothing is broken, and nvidia-smi shows nothing. \
        A NIC counts only if its ports are known not to fit through.",
    fix: "Move the card to a slot that is wired to the processor.",
    confirm: "lspci -tv, then: sudo lspci -vv -s UPLINK | grep LnkCap",
    check,
};

/// What Thunderbolt 3 and 4 and USB4 leave for PCIe. Thunderbolt 5 has twice that.
fn tunnel_rate(machine: &Machine, hop: &Hop) -> Link {
    let is_fifth = hop.ends().all(|end| {
        machine
            .function(end)
            .is_some_and(|end| end.identity.mentions(&["thunderbolt 5", "barlow"]))
    });
    Link {
        generation: if is_fifth { 4 } else { 3 },
        width: 4,
    }
}

/// The slowest hop by design above an endpoint, its rate, and the rate of the endpoint's own link.
fn bottleneck<'a>(machine: &'a Machine, endpoint: &'a Endpoint) -> Option<(&'a Hop, Link, Link)> {
    let own = machine.own_hop(endpoint)?.best()?;
    let by_design = |hop: &Hop| {
        if hop.kind == HopKind::Tunnel {
            Some(tunnel_rate(machine, hop))
        } else {
            hop.best()
        }
    };
    // Links with no state are from NCCL's files, whose switches vendors invent.
    let above = machine
        .path(endpoint)
        .skip(1)
        .filter(|hop| hop.state().is_some())
        .filter_map(|hop| Some((hop, by_design(hop)?)));
    let (hop, link) = above.min_by(|a, b| a.1.gb_s().total_cmp(&b.1.gb_s()))?;
    let needed = if endpoint.is_gpu() {
        own.gb_s()
    } else {
        endpoint.ports_gb_s?.min(own.gb_s())
    };
    (link.gb_s() < 0.95 * needed).then_some((hop, link, own))
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let limited = machine
        .endpoints
        .iter()
        .filter(|at| case.is_chosen(at))
        .filter_map(|at| Some((at, bottleneck(machine, at)?)));
    for group in grouped(limited, |(_, (hop, ..))| hop.id) {
        let (hop, link, own) = group[0].1;
        let endpoints = || group.iter().map(|entry| entry.0);
        let (built_as, fix) = match hop.kind {
            HopKind::Tunnel => (
                "a Thunderbolt or USB4 tunnel".to_owned(),
                "Only a slot inside the machine is faster.",
            ),
            _ => (
                format!("built for {link}"),
                "Move the card to a slot that is wired to the processor, with no chipset or riser switch between.",
            ),
        };
        let message = format!(
            "{} is {built_as}, slower than the {own} link of {}",
            machine.hop_name(hop),
            labels(endpoints())
        );
        let finding = case
            .finding(Severity::Warning, Scope::Config, endpoints(), message)
            .at(hop.ends());
        outcome.find(
            Finding {
                hops: vec![hop.id],
                ..finding
            }
            .costing(format!(
                "At most {:.1} GB/s instead of {:.1}, shared by all behind it.",
                link.gb_s(),
                own.gb_s()
            ))
            .fixed_by(fix)
            .confirmed_by(lspci(hop.device, LINK_LINES))
            .citing(links::measured_behind(case, &[hop])),
        );
    }
}
