//! The diagnosis, to be read like a good compiler error.

use colored::Colorize;

use super::path::ladder;
use super::table::{columns, row};
use super::{by_severity, by_verdict, hanging, headline, or_dash};
use crate::assessment::{self, Assessment, Cause};
use crate::base::{grouped, words};
use crate::diagnosis::{Diagnosis, Finding, Severity};
use crate::evidence::{Company, CopyKind};
use crate::machine::{Machine, labels};

pub fn text(machine: &Machine, diagnosis: &Diagnosis) -> String {
    let assessments = assessment::assess(machine, &machine.evidence.probes.measurements);
    let mut text = format!("{}\n", headline(machine).bold());
    if machine.evidence.host.time.is_none() {
        let describe = |sources: Vec<&crate::evidence::Source>| {
            let formats = grouped(&sources, |source| &source.format)
                .into_iter()
                .map(|same| same[0].format.clone());
            format!("{} ({})", sources[0].file, words::joined(formats, ", "))
        };
        text += &hanging(
            "Read ",
            &words::listed(
                grouped(&diagnosis.sources, |source| &source.file)
                    .into_iter()
                    .map(describe),
            ),
        );
    }
    if !assessments.is_empty() {
        text += &format!(
            "\n{}{}",
            gpu_table(machine, diagnosis, &assessments),
            remarks(machine, &assessments)
        );
    }
    let (serious, notes): (Vec<_>, Vec<_>) = diagnosis
        .findings
        .iter()
        .partition(|finding| finding.counts());
    text.extend(
        serious
            .iter()
            .map(|finding| format!("\n{}", in_full(machine, finding))),
    );
    text += if notes.is_empty() { "" } else { "\n" };
    text.extend(notes.iter().map(|finding| in_brief(finding)));
    text.push('\n');
    text.extend(
        diagnosis
            .assumptions
            .iter()
            .map(|assumption| hanging("Assumed: ", assumption)),
    );
    if !diagnosis.unchecked.is_empty() {
        text += "Not checked:\n";
        text.extend(diagnosis.unchecked.iter().map(|entry| {
            hanging(
                "  - ",
                &format!(
                    "{}: {}. {}.",
                    entry.what,
                    entry.why,
                    words::capitalised(&entry.how)
                ),
            )
        }));
    }
    text + &summary(diagnosis) + "\n"
}

/// "FAIL: 1 error. 4 GPUs, 4 measured."
pub fn summary(diagnosis: &Diagnosis) -> String {
    let accepted = diagnosis
        .findings
        .iter()
        .filter(|finding| finding.accepted.is_some())
        .count();
    let counts = Severity::ALL
        .into_iter()
        .map(|severity| (diagnosis.count(severity), severity.name()))
        .chain([(accepted, "accepted finding")]);
    let counts = words::joined(
        counts
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| words::counted(count, noun)),
        ", ",
    );
    let gpus = match diagnosis.gpus.len() {
        0 => "No GPU was found.".into(),
        count => format!(
            "{}, {} measured.",
            words::counted(count, "GPU"),
            diagnosis.measured_gpus()
        ),
    };
    let verdict = by_verdict(diagnosis.verdict, &diagnosis.verdict.name().to_uppercase());
    format!(
        "{verdict}: {counts}{}{gpus}",
        if counts.is_empty() { "" } else { ". " }
    )
}

/// One line for a scheduler. It starts with FAIL only for a proven hardware error.
pub fn health(diagnosis: &Diagnosis) -> String {
    let proven: Vec<_> = diagnosis
        .findings
        .iter()
        .filter(|finding| finding.is_proven_hardware_error())
        .collect();
    match proven[..] {
        [] => format!(
            "OK: no proven hardware error; {}, verdict {}\n",
            words::counted(diagnosis.gpus.len(), "GPU"),
            diagnosis.verdict.name()
        ),
        [only] => format!("FAIL: {}: {}\n", only.rule, only.message),
        [first, ..] => format!(
            "FAIL: {}: {} (and {} more)\n",
            first.rule,
            first.message,
            proven.len() - 1
        ),
    }
}

/// The path and the healthy range, as the links would be with no fault on them.
pub fn expectation(machine: &Machine, at: &Assessment) -> (String, Option<(f64, f64)>) {
    let Some((_, link)) = machine.limit(at.gpu) else {
        let by_model = at
            .yardstick
            .filter(|_| at.cause != Cause::Unmeasured)
            .map(|link| machine.healthy_for(link.gb_s()));
        return (
            if at.gpu.is_coherent() {
                "coherent"
            } else {
                "unknown"
            }
            .into(),
            by_model,
        );
    };
    let sound = machine.path(at.gpu).filter_map(|hop| {
        if hop.is_degraded() {
            hop.best()
        } else {
            hop.working()
        }
    });
    (
        link.to_string(),
        sound
            .map(|link| link.gb_s())
            .reduce(f64::min)
            .map(|ceiling| machine.healthy_for(ceiling)),
    )
}

fn gpu_table(machine: &Machine, diagnosis: &Diagnosis, assessments: &[Assessment]) -> String {
    let mut worst = std::collections::BTreeMap::new();
    for finding in diagnosis
        .findings
        .iter()
        .rev()
        .filter(|finding| finding.counts())
    {
        worst.extend(finding.gpus.iter().map(|&gpu| (gpu, finding.severity)));
    }
    let describe = |at: &Assessment| {
        let (gpu, (path, healthy)) = (at.gpu, expectation(machine, at));
        let rate = |kind| {
            or_dash(
                at.shown()
                    .of(kind)
                    .map(|figure| format!("{:.1}", figure.gb_s)),
            )
        };
        let status = match (worst.get(&gpu.index), &at.cause) {
            (Some(&severity), _) => by_severity(severity, severity.name()),
            (None, Cause::Unmeasured) if machine.limit(gpu).is_none() => "unchecked".normal(),
            (None, Cause::Unmeasured | Cause::Contention(_)) => "links ok".normal(),
            (None, Cause::Healthy) if at.yardstick.is_some() || gpu.is_coherent() => "ok".green(),
            (None, Cause::Healthy) => "measured".normal(),
            (None, _) => by_severity(Severity::Note, "see note"),
        };
        let name = or_dash(gpu.name.as_ref());
        vec![
            gpu.index.to_string(),
            or_dash(gpu.address),
            name,
            or_dash(gpu.node),
            path,
            or_dash(healthy.map(words::range)),
            rate(CopyKind::H2d),
            rate(CopyKind::D2h),
            status.to_string(),
        ]
    };
    let head = row([
        "GPU", "Address", "Model", "Node", "Path", "Healthy", "H2D", "D2H", "GB/s",
    ]);
    columns(
        &[head]
            .into_iter()
            .chain(assessments.iter().map(describe))
            .collect::<Vec<_>>(),
        &[5, 6, 7],
    )
}

/// What the figures say beyond the table: a model's yardstick, the price of far memory, and the host's own limit.
pub fn remarks(machine: &Machine, assessments: &[Assessment]) -> String {
    let mut lines = Vec::new();
    let by_model = assessments
        .iter()
        .filter(|at| at.cause == Cause::Healthy && machine.limit(at.gpu).is_none());
    for group in grouped(
        by_model.filter_map(|at| Some((at.gpu, at.yardstick?))),
        |entry| entry.1,
    ) {
        lines.push(format!(
            "The figures for {} are normal for the model, whose best link is {}.",
            labels(group.iter().map(|entry| entry.0)),
            group[0].1
        ));
    }
    let far_share = |kind| {
        let ratio =
            |at: &Assessment| Some(at.far.values().next()?.of(kind)?.gb_s / at.near.of(kind)?.gb_s);
        Some(format!(
            "{} of {kind}",
            words::percent(
                crate::base::median(assessments.iter().filter_map(ratio))?,
                1.0
            )
        ))
    };
    let together = |kind| {
        let by_gpu = assessment::in_company(machine, Company::All, kind);
        (!by_gpu.is_empty()).then(|| format!("{kind} {:.0}", by_gpu.values().sum::<f64>()))
    };
    let [far, together] = [
        words::listed(CopyKind::ONE_WAY.into_iter().filter_map(far_share)),
        words::listed(CopyKind::ONE_WAY.into_iter().filter_map(together)),
    ];
    let far = (!far.is_empty()).then(|| format!("Far memory gives {far}."));
    let together = (!together.is_empty()).then(|| format!("All at once: {together} GB/s in sum."));
    lines.extend(
        Some(words::joined(far.into_iter().chain(together), " ")).filter(|line| !line.is_empty()),
    );
    lines.iter().map(|line| hanging("", line)).collect()
}

fn title(finding: &Finding) -> String {
    let kind = if finding.accepted.is_some() {
        "accepted"
    } else {
        finding.severity.name()
    };
    let severity = if finding.counts() {
        finding.severity
    } else {
        Severity::Note
    };
    let wrapped = hanging(&format!("{kind}[{}]: ", finding.rule), &finding.message);
    let (label, rest) = wrapped.split_once(": ").unwrap_or_default();
    format!("{}: {rest}", by_severity(severity, label))
}

fn in_brief(finding: &Finding) -> String {
    let text = match &finding.accepted {
        Some(reason) => format!("Reason: {reason}"),
        None if finding.scope == crate::diagnosis::Scope::Job => {
            format!("{} {}", finding.cost, finding.fix)
        }
        None => finding.cost.to_string(),
    };
    title(finding) + &hanging("  ", &text)
}

fn in_full(machine: &Machine, finding: &Finding) -> String {
    let mut text = title(finding);
    if let Some(&hop) = finding.hops.first() {
        text += &ladder(machine, &machine.hops[hop]);
    }
    text += &hanging("  cost:    ", &finding.cost);
    text.extend(
        finding
            .location
            .iter()
            .map(|location| hanging("  where:   ", location)),
    );
    text.extend(finding.evidence.iter().enumerate().map(|(at, fact)| {
        hanging(
            if at == 0 {
                "  seen:    "
            } else {
                "           "
            },
            fact,
        )
    }));
    // A command must stay on one line to be copied.
    let is_command = finding.fix.starts_with("numactl") || finding.fix.contains(" && ");
    text += &if is_command {
        format!("  fix:     {}\n", finding.fix)
    } else {
        hanging("  fix:     ", &finding.fix)
    };
    text + &format!("  confirm: {}\n", finding.confirm)
}
