//! A fleet: its groups, then one line for each cause.

use colored::Colorize;

use super::{by_severity, by_verdict};
use crate::base::words;
use crate::checks::Verdict;
use crate::compare::fleet::Fleet;

pub fn text(fleet: &Fleet) -> String {
    let mut text: String = fleet
        .groups
        .iter()
        .map(|group| {
            format!(
                "{} of {}: {}\n",
                words::counted(group.count, "machine"),
                group.hardware,
                group.hosts
            )
        })
        .collect();
    text += if fleet.causes.is_empty() && fleet.unreadable.is_empty() {
        ""
    } else {
        "\n"
    };
    for cause in &fleet.causes {
        let label = cause
            .severity
            .zip(cause.rule.as_ref())
            .map(|(severity, rule)| by_severity(severity, &format!("{}[{rule}]", severity.name())));
        text += &format!(
            "{}: {}: {}\n",
            cause.hosts.bold(),
            label.unwrap_or_else(|| "differs".into()),
            cause.what
        );
    }
    text.extend(fleet.unreadable.iter().map(|file| {
        format!(
            "{}: {}: {}\n",
            file.file.bold(),
            "unreadable".red(),
            file.why
        )
    }));
    let unproven = fleet.hosts_with(Verdict::Inconclusive);
    if !unproven.is_empty() {
        text += &format!(
            "{}: inconclusive; `gputopo doctor` on one of them says what is missing\n",
            unproven.bold()
        );
    }
    let counts = Verdict::ALL.map(|verdict| {
        (
            verdict,
            fleet
                .hosts
                .iter()
                .filter(|host| host.verdict == verdict)
                .count(),
        )
    });
    let counts = counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(verdict, count)| format!("{count} {}", by_verdict(verdict, verdict.name())));
    let odd: std::collections::BTreeSet<_> =
        fleet.outliers.iter().map(|outlier| &outlier.host).collect();
    let unreadable =
        (!fleet.unreadable.is_empty()).then(|| format!("{} unreadable", fleet.unreadable.len()));
    let verb = words::by_count(odd.len(), "stands", "stand");
    text + &format!(
        "\n{}. {} {verb} out.\n",
        words::joined(counts.chain(unreadable), ", "),
        odd.len()
    )
}
