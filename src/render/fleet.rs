//! `fleet`: its groups, one line for each thing that is wrong, then a summary.

use std::collections::BTreeSet;

use colored::{ColoredString, Colorize};

use super::{by_severity, by_verdict};
use crate::base::words;
use crate::checks::Verdict;
use crate::compare::fleet::{Cause, Fleet};

pub(crate) fn text(fleet: &Fleet) -> String {
    let mut text = String::new();
    for group in &fleet.groups {
        let machines = words::counted(group.count, "machine");
        text += &format!("{machines} of {}: {}\n", group.hardware, group.hosts);
    }
    let troubles = troubles(fleet);
    if !troubles.is_empty() {
        text += "\n";
        text += &troubles;
    }
    format!("{text}\n{}\n", summary(fleet))
}

fn troubles(fleet: &Fleet) -> String {
    let mut text = String::new();
    for cause in &fleet.causes {
        text += &line(&cause.hosts, label(cause), &cause.what);
    }
    for doubt in &fleet.inconclusive {
        text += &line(&doubt.hosts, shown(Verdict::Inconclusive), &doubt.why);
    }
    for unreadable in &fleet.unreadable {
        text += &line(&unreadable.file, "unreadable".red(), &unreadable.why);
    }
    text
}

/// It is not wrapped, so that grep finds a host together with its trouble.
fn line(hosts: &str, label: ColoredString, what: &str) -> String {
    format!("{}: {label}: {what}\n", hosts.bold())
}

fn label(cause: &Cause) -> ColoredString {
    match (cause.severity, &cause.rule) {
        (Some(severity), Some(rule)) => {
            by_severity(severity, &format!("{}[{rule}]", severity.name()))
        }
        _ => "differs".normal(),
    }
}

fn shown(verdict: Verdict) -> ColoredString {
    by_verdict(verdict, verdict.name())
}

/// "8 pass, 4 fail, 1 unreadable. 5 stand out."
fn summary(fleet: &Fleet) -> String {
    let mut counts = Vec::new();
    for verdict in Verdict::ALL {
        let count = fleet.count(verdict);
        if count > 0 {
            counts.push(format!("{count} {}", shown(verdict)));
        }
    }
    if !fleet.unreadable.is_empty() {
        counts.push(format!("{} unreadable", fleet.unreadable.len()));
    }
    let odd_hosts: BTreeSet<_> = fleet.outliers.iter().map(|outlier| &outlier.host).collect();
    let stand = words::by_count(odd_hosts.len(), "stands", "stand");
    format!("{}. {} {stand} out.", counts.join(", "), odd_hosts.len())
}
