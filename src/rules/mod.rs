//! Judges a topology. Each rule is one file, with its explanation beside its check.

mod acs_redirect;
mod bar_small;
mod bar_unassigned;
mod copy_asymmetric;
mod copy_corrupt;
mod copy_slow;
mod coverage;
pub mod draft;
mod expectation;
mod gpu_lost;
mod gpu_unusable;
mod gpudirect_unavailable;
mod iommu_translation;
mod link_errors;
mod link_speed;
mod link_width;
mod links;
mod memory_population;
mod nic_distant;
mod numa_mismatch;
mod numa_remote;
mod numa_unknown;
mod nvlink_down;
mod odd_one_out;
mod pageable_memory;
mod payload_size;
pub mod policy;
mod shared_uplink;
mod slot_limit;
mod uplink_limit;
mod virtual_machine;

use std::collections::BTreeSet;

use crate::assessment::{self, Assessment};
use crate::base::Text;
use crate::diagnosis::{Diagnosis, Finding, Gpu, Inventory, SCHEMA, Severity, Verdict};
use crate::evidence::Unchecked;
use crate::machine::{Endpoint, Machine};
pub use coverage::skipped_probes;
use policy::Policy;

/// In the order in which findings of one severity are shown.
pub const RULES: &[Rule] = &[
    gpu_lost::RULE,
    gpu_unusable::RULE,
    bar_unassigned::RULE,
    expectation::RULE,
    copy_corrupt::RULE,
    link_width::RULE,
    link_speed::RULE,
    link_errors::RULE,
    nvlink_down::RULE,
    slot_limit::RULE,
    uplink_limit::RULE,
    numa_remote::RULE,
    numa_unknown::RULE,
    numa_mismatch::RULE,
    memory_population::RULE,
    copy_slow::RULE,
    copy_asymmetric::RULE,
    odd_one_out::RULE,
    acs_redirect::RULE,
    iommu_translation::RULE,
    gpudirect_unavailable::RULE,
    shared_uplink::RULE,
    nic_distant::RULE,
    bar_small::RULE,
    payload_size::RULE,
    pageable_memory::RULE,
    virtual_machine::RULE,
];

/// `explain` and docs/rules.md print these texts.
pub struct Rule {
    pub name: &'static str,
    pub severity: &'static str,
    pub summary: &'static str,
    /// When it fires, when it does not, and why it matters.
    pub meaning: &'static str,
    pub fix: &'static str,
    pub confirm: &'static str,
    check: fn(&Case, &mut Outcome),
}

pub fn named(name: &str) -> Option<&'static Rule> {
    RULES
        .iter()
        .find(|rule| rule.name.eq_ignore_ascii_case(name))
}

#[derive(Default)]
pub struct Options {
    pub policy: Policy,
    /// The GPUs to judge, by their place in the topology. `None` is all of them, and the NICs too.
    pub chosen: Option<BTreeSet<usize>>,
    pub jobs: bool,
}

/// What a rule looks at.
struct Case<'a> {
    machine: &'a Machine,
    options: &'a Options,
    /// One for each GPU.
    assessments: Vec<Assessment<'a>>,
}

impl<'a> Case<'a> {
    fn is_chosen(&self, endpoint: &Endpoint) -> bool {
        self.options
            .chosen
            .as_ref()
            .is_none_or(|chosen| chosen.contains(&endpoint.id))
    }

    fn gpus(&self) -> impl Iterator<Item = &'a Endpoint> + Clone {
        self.machine.gpus().iter().filter(|gpu| self.is_chosen(gpu))
    }

    fn hops(&self) -> impl Iterator<Item = &'a crate::machine::Hop> + Clone {
        self.machine.hops.iter().filter(|hop| {
            self.machine
                .served(hop)
                .any(|endpoint| self.is_chosen(endpoint))
        })
    }

    fn assessed(&self) -> impl Iterator<Item = &Assessment<'a>> + Clone {
        self.assessments
            .iter()
            .filter(|assessment| self.is_chosen(assessment.gpu))
    }
}

#[derive(Default)]
struct Outcome {
    findings: Vec<Finding>,
    unchecked: Vec<Unchecked>,
    /// Too little is known for a pass.
    inconclusive: bool,
}

impl Outcome {
    fn find(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn cannot_check(&mut self, what: impl Into<Text>, why: impl Into<Text>, how: impl Into<Text>) {
        self.unchecked.push(Unchecked::new(what, why, how));
    }
}

pub fn diagnose(machine: &Machine, options: &Options) -> Diagnosis {
    let case = Case {
        machine,
        options,
        assessments: assessment::assess(machine, &machine.evidence.probes.measurements),
    };
    let mut outcome = Outcome {
        unchecked: machine.evidence.unchecked.clone(),
        ..Outcome::default()
    };
    coverage::check(&case, &mut outcome);
    for rule in RULES {
        let known = outcome.findings.len();
        (rule.check)(&case, &mut outcome);
        outcome.findings[known..]
            .iter_mut()
            .for_each(|finding| finding.rule = rule.name.into());
    }
    let Outcome {
        mut findings,
        mut unchecked,
        inconclusive,
    } = outcome;
    let chosen: BTreeSet<u32> = case.gpus().map(|gpu| gpu.index).collect();
    findings.retain(|finding| {
        finding.gpus.is_empty() || finding.gpus.iter().any(|gpu| chosen.contains(gpu))
    });
    for finding in &mut findings {
        finding.accepted = options.policy.acceptance(machine, finding);
    }
    findings.sort_by_key(|finding| std::cmp::Reverse((finding.counts(), finding.severity)));
    let mut seen = BTreeSet::new();
    unchecked.retain(|entry| seen.insert(entry.clone()));

    let verdict = match findings
        .first()
        .filter(|finding| finding.counts())
        .map(|finding| finding.severity)
    {
        Some(Severity::Error) => Verdict::Fail,
        Some(_) => Verdict::Warn,
        None if inconclusive => Verdict::Inconclusive,
        None => Verdict::Pass,
    };
    Diagnosis {
        schema: SCHEMA,
        verdict,
        gpus: Gpu::all(machine),
        findings,
        unchecked,
        assumptions: machine.evidence.assumptions.clone(),
        sources: machine.evidence.sources.clone(),
        machine: Inventory::new(machine, &case.assessments),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_documented_under_a_name_of_its_own() {
        for rule in RULES {
            assert!(
                [
                    rule.severity,
                    rule.summary,
                    rule.meaning,
                    rule.fix,
                    rule.confirm
                ]
                .iter()
                .all(|text| text.len() >= 4),
                "{}",
                rule.name
            );
            assert_eq!(
                RULES.iter().filter(|other| other.name == rule.name).count(),
                1
            );
        }
    }
}
