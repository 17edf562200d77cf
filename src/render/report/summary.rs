//! The opening paragraph: what is slow, by how much, where the cause is, what was ruled out, and what we ask for.

use super::Subject;
use crate::assessment::{Assessment, Cause};
use crate::base::words;
use crate::diagnosis::{Finding, Scope, Verdict};
use crate::machine::{Machine, labels};
use crate::render::doctor::expectation;

/// What the evidence excludes for a GPU, and how.
fn exclusions(machine: &Machine, finding: &Finding, at: Option<&Assessment>) -> Vec<String> {
    let stated = finding
        .evidence
        .iter()
        .filter_map(|fact| fact.strip_prefix("ruled out: "));
    let mut all: Vec<String> = stated
        .map(|fact| {
            fact.split_once("; ")
                .map_or(fact.into(), |(what, how)| format!("{what} ({how})"))
        })
        .collect();
    let Some((at, blamed)) = at.zip(finding.hops.first().map(|&hop| &machine.hops[hop])) else {
        return all;
    };
    let mut others = machine
        .path(at.gpu)
        .filter(|hop| hop.id != blamed.id)
        .peekable();
    if others.peek().is_some() && others.all(|hop| hop.working().is_some() && !hop.is_degraded()) {
        all.push(
            "the other links on the path (none has trained below what its ends support)".into(),
        );
    }
    if blamed.is_loaded() {
        all.push("power saving (the link was read while copies ran)".into());
    }
    if let Some(node) = at
        .near
        .slowest()
        .and_then(|figure| figure.host_node)
        .filter(|_| machine.numa.host_nodes.len() > 1)
    {
        all.push(format!(
            "NUMA placement (the memory was on node {node}, next to the GPU)"
        ));
    }
    all
}

fn request(finding: &Finding) -> String {
    let location = finding
        .location
        .as_ref()
        .map(|location| format!(" ({location})"))
        .unwrap_or_default();
    match finding.scope {
        Scope::Hardware if finding.hops.is_empty() => {
            format!(
                "We ask the vendor to find the cause and to repair or replace the part{location}."
            )
        }
        Scope::Hardware => format!(
            "We ask the vendor to inspect this link's connectors, riser and cables, and to replace what is at fault{location}."
        ),
        Scope::Config => format!(
            "We ask the vendor to confirm whether the machine is meant to be set up so, and to correct it if not. The usual remedy: {}",
            finding.fix
        ),
        Scope::Job => {
            format!(
                "This is no fault of the hardware, and nothing is asked of the vendor. The remedy: {}",
                finding.fix
            )
        }
    }
}

pub fn paragraph(Subject { machine, diagnosis }: Subject, assessments: &[Assessment]) -> String {
    let serious: Vec<&Finding> = diagnosis
        .findings
        .iter()
        .filter(|finding| finding.counts())
        .collect();
    let gaps = match diagnosis.unchecked.len() {
        0 => String::new(),
        count => format!(
            " {} could not be checked; see the end.",
            words::counted(count, "thing")
        ),
    };
    let Some(finding) = serious.first() else {
        let healthy = labels(
            assessments
                .iter()
                .filter(|at| at.cause == Cause::Healthy)
                .map(|at| at.gpu),
        );
        let copies = if healthy.is_empty() {
            healthy
        } else {
            format!(" Copies on {healthy} run at healthy rates.")
        };
        return match diagnosis.verdict {
            Verdict::Pass => {
                format!("No fault was found, and nothing is asked of the vendor.{copies}{gaps}")
            }
            _ => format!(
                "No fault was found, but the evidence is too thin to call the machine healthy.{copies}{gaps}"
            ),
        };
    };
    let affected = || {
        assessments
            .iter()
            .filter(|at| finding.gpus.contains(&at.gpu.index))
    };
    let slowest = |at: &&Assessment| at.shown().slowest().map_or(f64::MAX, |figure| figure.gb_s);
    let worst = affected().min_by(|a, b| slowest(a).total_cmp(&slowest(b)));
    let shortfall = worst.and_then(|at| {
        Some((
            at,
            expectation(machine, at)
                .1
                .filter(|healthy| slowest(&at) < healthy.0)?,
        ))
    });
    let mut sentences = match shortfall {
        Some((at, healthy)) => vec![
            format!(
                "Copies on {} are slow: {} reaches {}, where a healthy machine gives {}.",
                labels(affected().map(|at| at.gpu)),
                at.gpu.label(),
                at.shown(),
                words::range(healthy)
            ),
            format!(
                "{}: {}.",
                if finding.rule.starts_with("copy-") {
                    "No link or placement explains it"
                } else {
                    "The cause"
                },
                finding.message
            ),
        ],
        None => vec![
            format!("{}.", words::capitalised(&finding.message)),
            finding.cost.to_string(),
        ],
    };
    let exclusions = exclusions(machine, finding, worst);
    sentences
        .extend((!exclusions.is_empty()).then(|| format!("Ruled out: {}.", exclusions.join("; "))));
    sentences.extend((serious.len() > 1).then(|| {
        format!(
            "There {} {} below.",
            words::by_count(serious.len() - 1, "is", "are"),
            words::counted(serious.len() - 1, "more finding")
        )
    }));
    sentences.push(request(finding));
    sentences.join(" ")
}
