//! A GPU's registration with the NVSwitch fabric, the fabric's health, and its cliques.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::RULE;
use crate::base::{Text, grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::{Fabric, FabricHealth, HealthFlag, HealthSummary};
use crate::machine::{Endpoint, labels};
use crate::rules::shared::folding;

const SHOW_FABRIC: &str = "nvidia-smi -q | grep -A11 Fabric";

struct NotRegistered<'a> {
    gpus: Vec<&'a Endpoint>,
    status: &'a Text,
}

impl<'a> Finding<'a> for NotRegistered<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Error, Scope::Hardware, self.gpus.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: format!(
                "{} failed to register with the NVLink fabric: {}",
                labels(self.gpus.clone()),
                self.status
            ),
            cost: "CUDA will not start there.".into(),
            fix: "Read the fabric manager's log (journalctl -u nvidia-fabricmanager), and check \
                that its version is the driver's."
                .into(),
            confirm: SHOW_FABRIC.into(),
            ..Wording::default()
        }
    }
}

/// GPUs that say the same of their fabric.
struct Unhealthy<'a> {
    gpus: Vec<&'a Endpoint>,
    health: &'a FabricHealth,
}

impl fmt::Display for Unhealthy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.health.summary {
            Some(HealthSummary::LimitedCapacity) => "has limited capacity",
            _ => "is unhealthy",
        };
        let gpus = labels(self.gpus.clone());
        write!(f, "the NVLink fabric of {gpus} {state}")?;
        if !self.health.flags.is_empty() {
            write!(f, ": it reports {}", words::listed(&self.health.flags))?;
        }
        Ok(())
    }
}

impl<'a> Finding<'a> for Unhealthy<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Error, Scope::Hardware, self.gpus.clone())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        Wording {
            message: self.to_string(),
            cost: "Collectives there are slow, or fail.".into(),
            fix:
                "Read the fabric manager's log, which in a rack is on the switch trays. Reset the \
                GPU once the switches are sound, and open a case if it stays so."
                    .into(),
            confirm: SHOW_FABRIC.into(),
            ..Wording::default()
        }
    }
}

struct SplitCliques<'a>(BTreeMap<u32, Vec<&'a Endpoint>>);

impl<'a> Finding<'a> for SplitCliques<'a> {
    /// Those outside the largest clique, or all if no clique is the largest.
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let most = self.0.values().map(Vec::len).max().unwrap_or(0);
        let largest = self.0.values().filter(|gpus| gpus.len() == most).count();
        let apart = self
            .0
            .values()
            .filter(|gpus| largest > 1 || gpus.len() < most);
        Blame::devices(Severity::Warning, Scope::Config, apart.flatten().copied())
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let cliques = self.0.iter();
        let members = cliques.map(|(id, gpus)| format!("{} in {id}", labels(gpus.clone())));
        Wording {
            message: format!(
                "the GPUs are in different cliques of the NVLink fabric: {}",
                words::joined(members, "; ")
            ),
            cost: "No NVLink traffic passes between cliques.".into(),
            fix: "Unless the host is split on purpose, put its GPUs into one partition of the \
                fabric, and reset them."
                .into(),
            confirm: SHOW_FABRIC.into(),
            ..Wording::default()
        }
    }
}

pub(super) fn check<'a>(checks: &mut Checks<'a>, gpus: &[&'a Endpoint]) {
    let mut unregistered: BTreeMap<&Text, Vec<&Endpoint>> = BTreeMap::new();
    let mut unhealthy = Vec::new();
    let mut cliques: BTreeMap<u32, Vec<&Endpoint>> = BTreeMap::new();
    for &gpu in gpus {
        match (&gpu.record.fabric, &gpu.record.fabric_health) {
            (Some(Fabric::Failed(status)), _) => unregistered.entry(status).or_default().push(gpu),
            (Some(Fabric::Pending), _) => checks.unknown(gpu, still_registering()),
            // With its links off, a GPU in MIG mode has no use for the fabric.
            _ if gpu.record.mig == Some(true) => {}
            (_, Some(health)) if is_unhealthy(health) => unhealthy.push(Unhealthy {
                gpus: vec![gpu],
                health,
            }),
            (_, Some(health)) => {
                if !health.flags.is_empty() {
                    checks.unknown(gpu, recovering(&health.flags));
                }
                if let Some(clique) = health.clique {
                    cliques.entry(clique).or_default().push(gpu);
                }
            }
            (_, None) => {}
        }
    }
    for (status, gpus) in unregistered {
        checks.found(NotRegistered { gpus, status });
    }
    report_unhealthy(checks, unhealthy);
    if cliques.len() > 1 {
        checks.found(SplitCliques(cliques));
    }
}

/// A GPU that has lost links also calls its fabric unhealthy, which is the same fault.
fn report_unhealthy<'a>(checks: &mut Checks<'a>, each: Vec<Unhealthy<'a>>) {
    let groups = grouped(each, |one| {
        let explained_by = folding::finding_on(checks, &[RULE.name], one.gpus[0]);
        (explained_by, one.health.summary, &one.health.flags)
    });
    for alike in groups {
        let finding = Unhealthy {
            health: alike[0].health,
            gpus: alike.into_iter().flat_map(|one| one.gpus).collect(),
        };
        match folding::finding_on(checks, &[RULE.name], finding.gpus[0]) {
            Some(index) => folding::add_fact(checks, index, finding),
            None => checks.found(finding),
        }
    }
}

/// Drivers before 580 have the flags and no summary. A recovery may end well.
fn is_unhealthy(health: &FabricHealth) -> bool {
    use HealthFlag::{AccessTimeoutRecovery, RouteRecovery};
    let mut flags = health.flags.iter();
    health.summary > Some(HealthSummary::Healthy)
        || flags.any(|flag| !matches!(flag, RouteRecovery | AccessTimeoutRecovery))
}

fn still_registering() -> Gap {
    Gap::of_devices(
        "The NVLink fabric of",
        "registration is still in progress",
        "check that nvidia-fabricmanager is running",
    )
}

fn recovering(flags: &BTreeSet<HealthFlag>) -> Gap {
    Gap::of_devices(
        "The NVLink fabric of",
        format!("it reports {}", words::listed(flags)),
        "look again in a minute",
    )
}
