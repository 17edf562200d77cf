use super::policy::{ExpectedNics, is_model, port_rate};
use super::{Case, Outcome, Rule};
use crate::assessment::Cause;
use crate::base::{IdSet, Text, words};
use crate::diagnosis::{Scope, Severity};
use crate::evidence::CopyKind;
use crate::machine::{Endpoint, Role, labels};
use crate::pci::Link;
use crate::pci::models::Form;

pub const RULE: Rule = Rule {
    name: "expectation",
    severity: "error; warning for a gap in a baseboard's module IDs",
    summary: "The machine differs from the one that the site declared.",
    meaning: "A GPU that is missing altogether leaves no trace in sysfs, so only a declared count can catch it: give \
        --expect-gpus, or a policy file, which can also state models, links, NIC ports and floors. An HGX board whose \
        module IDs have a gap warns with no policy at all.",
    fix: "For a missing device, cut the power fully, then read the BMC's log and check cables and seating. If the machine was changed on purpose, write the policy again with `gputopo policy`.",
    confirm: "lspci -d 10de: ; nvidia-smi -L; ibstat",
    check,
};

struct Checker<'c, 'a> {
    case: &'c Case<'a>,
    outcome: &'c mut Outcome,
}

impl<'a> Checker<'_, 'a> {
    fn differs(&mut self, devices: Vec<&'a Endpoint>, message: String, fix: &str) {
        let finding = self
            .case
            .finding(Severity::Error, Scope::Hardware, devices, message);
        self.outcome.find(
            finding
                .costing("The machine is not what jobs are promised.")
                .fixed_by(fix)
                .confirmed_by(RULE.confirm),
        );
    }

    /// Checks the count and the links, and returns the devices that the entry is about.
    fn group(
        &mut self,
        role: Role,
        model: Option<&Text>,
        count: Option<usize>,
        link: Option<Link>,
    ) -> Vec<&'a Endpoint> {
        let machine = self.case.machine;
        let all = if role == Role::Gpu {
            machine.gpus()
        } else {
            machine.nics()
        };
        let found: Vec<_> = all
            .iter()
            .filter(|endpoint| is_model(endpoint, model))
            .collect();
        let noun = model.map_or(role.noun().to_owned(), |model| {
            format!("{model} {}", role.noun())
        });
        match count {
            Some(count)
                if found.len() < count && role == Role::Nic && !machine.evidence.complete =>
            {
                self.outcome.cannot_check(
                    "The number of NICs",
                    "the evidence does not list every device",
                    "add `lspci -nn`",
                );
            }
            Some(count) if found.len() != count => {
                let others: std::collections::BTreeSet<_> = all
                    .iter()
                    .filter(|at| !is_model(at, model))
                    .map(Endpoint::model_name)
                    .collect();
                let others = if others.is_empty() {
                    String::new()
                } else {
                    format!(" (other models: {})", words::listed(others))
                };
                self.differs(
                    Vec::new(),
                    format!(
                        "expected {}, found {}{others}",
                        words::counted(count, &noun),
                        found.len()
                    ),
                    RULE.fix,
                );
            }
            None if found.is_empty() => self.differs(
                Vec::new(),
                format!("expected a {noun}, found none"),
                RULE.fix,
            ),
            _ => {}
        }
        if let Some(link) = link {
            // A hop that trained badly has its own finding.
            let sound = found.iter().copied().filter(|at| {
                !machine
                    .path(at)
                    .any(|hop| hop.is_degraded() && hop.has_both_ends())
            });
            let slower: Vec<_> = sound
                .filter(|at| {
                    machine
                        .ceiling_gb_s(at)
                        .is_some_and(|ceiling| ceiling < 0.99 * link.gb_s())
                })
                .collect();
            if let Some((_, actual)) = slower.first().and_then(|first| machine.limit(first)) {
                let message = format!(
                    "expected {link} to the host for {}, found {actual}",
                    labels(slower.clone())
                );
                self.differs(
                    slower,
                    message,
                    "Check the slot and the BIOS's lane settings; `gputopo tree` shows the slowest hop.",
                );
            }
        }
        found
    }

    fn floor(&mut self, gpus: &[&'a Endpoint], kind: CopyKind, floor: f64) {
        for &gpu in gpus {
            let at = &self.case.assessments[gpu.id];
            match at.near.of(kind).filter(|figure| figure.contended.is_none()) {
                Some(figure) if figure.gb_s < floor && at.cause != Cause::Link => {
                    let message = format!(
                        "expected {kind} of at least {floor} GB/s on {}, measured {:.1}",
                        gpu.label(),
                        figure.gb_s
                    );
                    self.differs(
                        vec![gpu],
                        message,
                        "Compare with a capture of a good machine: `gputopo diff GOOD`.",
                    );
                }
                Some(_) => {}
                None => self.outcome.cannot_check(
                    "The policy's floors",
                    "not every GPU has an undisturbed measurement",
                    "probe when the GPUs are idle",
                ),
            }
        }
    }

    fn ports(&mut self, nics: &[&'a Endpoint], expected: &ExpectedNics) {
        const FIX: &str = "Check the cable, the transceiver and the switch port.";
        let states: Option<Vec<_>> = nics
            .iter()
            .map(|&nic| Some((nic, port_rate(self.case.machine, nic)?)))
            .collect();
        let Some(states) = states else {
            return self.outcome.cannot_check(
                "The NICs' ports",
                "their state is not in the evidence",
                "run on the machine, in the host's network namespace",
            );
        };
        let having = |test: &dyn Fn(Option<f64>) -> bool| {
            states
                .iter()
                .filter(|state| test(state.1))
                .map(|state| state.0)
                .collect::<Vec<_>>()
        };
        let down = having(&|rate| rate.is_none());
        if let Some(wanted) = expected
            .ports_up
            .filter(|&wanted| nics.len() - down.len() < wanted && !down.is_empty())
        {
            self.differs(
                down.clone(),
                format!(
                    "expected {} up; down: {}",
                    words::counted(wanted, "NIC port"),
                    labels(down)
                ),
                FIX,
            );
        }
        let wanted = expected.port_gbit_s.unwrap_or(0.0);
        let slow = having(&|rate| rate.is_some_and(|rate| rate > 0.0 && rate < wanted));
        if !slow.is_empty() {
            self.differs(
                slow.clone(),
                format!("expected ports of {wanted} Gb/s; slower: {}", labels(slow)),
                FIX,
            );
        }
    }
}

/// Baseboards hold four or eight modules. A guest or a container may be given any of them.
fn missing_modules(case: &Case) -> Option<IdSet> {
    let (machine, gpus) = (case.machine, case.machine.gpus());
    let ids: IdSet = gpus
        .iter()
        .map(|gpu| {
            gpu.record
                .module_id
                .filter(|&id| id <= 8 && gpu.model.form == Form::Module)
        })
        .collect::<Option<_>>()?;
    let is_whole_view = !machine.is_guest && (machine.evidence.complete || gpus.len() == 7);

    let board = if *ids.last()? <= 4 { 4 } else { 8 };
    let missing: IdSet = (1..=board).filter(|id| !ids.contains(id)).collect();
    (is_whole_view && ids.len() == gpus.len() && ids.len() >= 3 && !missing.is_empty())
        .then_some(missing)
}

fn check(case: &Case, outcome: &mut Outcome) {
    let (policy, known) = (&case.options.policy, outcome.findings.len());
    let mut checker = Checker { case, outcome };
    for expected in &policy.gpus {
        let gpus = checker.group(
            Role::Gpu,
            expected.model.as_ref(),
            expected.count,
            expected.link,
        );
        for (kind, floor) in CopyKind::ONE_WAY
            .into_iter()
            .zip([expected.min_h2d_gb_s, expected.min_d2h_gb_s])
        {
            floor
                .into_iter()
                .for_each(|floor| checker.floor(&gpus, kind, floor));
        }
    }
    for expected in &policy.nics {
        let nics = checker.group(
            Role::Nic,
            expected.model.as_ref(),
            expected.count,
            expected.link,
        );
        if expected.ports_up.is_some() || expected.port_gbit_s.is_some() {
            checker.ports(&nics, expected);
        }
    }
    let is_count_judged = policy.gpus.iter().any(|expected| expected.count.is_some());
    if let Some(missing) =
        missing_modules(case).filter(|_| !is_count_judged && outcome.findings.len() == known)
    {
        let message = format!(
            "the baseboard shows no GPU as {}",
            words::numbered("module", missing.iter().copied())
        );
        outcome.find(
            case.finding(Severity::Warning, Scope::Hardware, [], message)
                .costing("A GPU is missing from the bus.")
                .fixed_by("Save a capture, cut the power fully, and open a case with the vendor if it stays away.")
                .confirmed_by("nvidia-smi -q | grep -i 'module id'"),
        );
    }
}
