use super::draft::lspci;
use super::{Case, Outcome, Rule};
use crate::base::grouped;
use crate::diagnosis::{Scope, Severity};
use crate::machine::{Endpoint, Machine, labels};

pub const RULE: Rule = Rule {
    name: "payload-size",
    severity: "note",
    summary: "MaxPayload, MaxReadReq or tags are below what the whole path supports.",
    meaning: "Each packet has about 24 bytes of overhead, so 128-byte payloads carry some 8% less than 256-byte ones, \
        and few tags limit reads in flight. All devices under one root port share one payload size, so the least \
        capable of them sets what is possible.",
    fix: "Set Max Payload Size and Extended Tag to Auto in the BIOS, or boot with pci=pcie_bus_safe.",
    confirm: "sudo lspci -vv -s ADDRESS | grep -E 'MaxPayload|ExtTag'",
    check,
};

fn shortfall(machine: &Machine, endpoint: &Endpoint) -> Option<String> {
    let registers = &machine.function(endpoint.address)?.registers;
    let possible = machine.possible_payload(endpoint);
    let below = |name: &str, value: Option<u16>| {
        value
            .zip(possible)
            .filter(|(value, possible)| value < possible)
            .map(|(value, possible)| {
                format!("{name} is {value} bytes where the path supports {possible}")
            })
    };
    let has_few_tags =
        (registers.extended_tags_supported, registers.extended_tags) == (Some(true), Some(false));
    below("MaxPayload", registers.payload)
        .or_else(|| below("MaxReadReq", registers.read_request))
        .or(has_few_tags.then(|| "extended tags are off".into()))
}

fn check(case: &Case, outcome: &mut Outcome) {
    let machine = case.machine;
    let judged = machine
        .endpoints
        .iter()
        .filter(|endpoint| case.is_chosen(endpoint) && !endpoint.is_coherent());
    let short = judged.filter_map(|at| Some((at, shortfall(machine, at)?)));
    for group in grouped(short, |entry| entry.1.clone()) {
        let endpoints = || group.iter().map(|entry| entry.0);
        outcome.find(
            case.finding(
                Severity::Note,
                Scope::Config,
                endpoints(),
                format!("for {}, {}", labels(endpoints()), group[0].1),
            )
            .costing("Some percent of the rate go to packet overhead.")
            .fixed_by(RULE.fix)
            .confirmed_by(lspci(group[0].0.address, "MaxPayload|ExtTag")),
        );
    }
}
