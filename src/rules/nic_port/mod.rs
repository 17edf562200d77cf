mod card;
mod finding;
mod judge;

use super::expectation;
use super::rule::Rule;
use super::shared::folding::finding_on;
use crate::base::grouped;
use crate::checks::{Checks, Context, Gap, Severity, Topic};
use crate::machine::Endpoint;
use finding::NicPorts;

pub(super) const RULE: Rule = Rule {
    name: "nic-port",
    severity: "warning; note for a port that may be meant to be so",
    summary: "An RDMA port is down, slower than its like siblings, or flapping.",
    meaning: "A port is held against those of like cards: one model, with as many ports of the \
        same kind. It warns if it is down or slower where most of those are not, if it has lost a \
        link that it had, or if it waits for a subnet manager. So do several cards with no port \
        up, unless as many others work. The spare port of each dual-port card, virtual functions \
        and the management ports of a B200 baseboard do not count. A disabled InfiniBand port is \
        a note, unless it is the only one of eight. So is an odd port beside eight that agree, \
        and a slower Ethernet port of unknown model. Counters are totals since boot, and \
        a switch's restart raises all of them, so a port flaps only if it has dropped ten times \
        more than its siblings. Receive errors are a note.",
    fix: "Check the cable, the transceiver and the switch's port. If the port is meant to be \
        so, accept it in the policy.",
    confirm: "ibstat",
    topic: Some(Topic::NicPorts),
    check,
};

pub(super) fn unknown_state() -> Gap {
    Gap::new(
        "The NICs' ports",
        "their state is not in the evidence",
        "add the output of `ibstat`, from the host",
    )
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let nics: Vec<&Endpoint> = context.endpoints().filter(|nic| nic.has_rdma).collect();
    let mut faults = judge::faults(context.machine, &card::with_known_ports(&nics));

    let mut is_named = vec![false; context.machine.endpoints.len()];
    for fault in &faults {
        is_named[fault.port.nic.id] = true;
    }
    for nic in nics.into_iter().filter(|nic| !is_named[nic.id]) {
        let ports = &nic.nic.ports;
        if ports.iter().any(|port| port.is_up()) {
            checks.verified(nic, "its port is up, and no worse than any like it");
        } else if ports.iter().any(|port| port.is_down()) {
            checks.verified(nic, "its port is plainly unused");
        } else {
            checks.unknown(nic, unknown_state());
        }
    }

    // One cause gives one finding, and a policy's is the graver.
    faults.retain(|fault| {
        let nic = fault.port.nic;
        let is_reported = fault.kind.is_of_state()
            && expectation::states_ports_of(context, nic)
            && finding_on(checks, &[expectation::RULE.name], nic).is_some();
        if is_reported {
            checks.unknown(nic, Gap::told_elsewhere("its port departs from the policy"));
        }
        !is_reported
    });
    for faults in grouped(faults, |fault| (fault.kind, fault.severity)) {
        let finding = NicPorts { faults };
        if finding.severity() == Severity::Note {
            let gap = Gap::told_elsewhere("nothing shows whether its port is meant to be so");
            checks.found_in_doubt(finding, gap);
        } else {
            checks.found(finding);
        }
    }
}
