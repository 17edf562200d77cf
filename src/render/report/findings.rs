//! Each finding in full.

use super::document::{Block, Card, Fact};
use crate::checks::Severity;
use crate::diagnosis::{Diagnosis, FindingSummary};

pub(super) fn blocks(diagnosis: &Diagnosis) -> impl Iterator<Item = Block> {
    diagnosis.findings.iter().map(card).map(Block::Finding)
}

fn card(finding: &FindingSummary) -> Card {
    let mut card = Card {
        rule: finding.rule.to_string(),
        label: finding.severity.name().to_owned(),
        tone: finding.severity,
        message: finding.message.to_string(),
        facts: facts(finding),
    };
    if let Some(reason) = &finding.accepted {
        card.label = format!("accepted {}", card.label);
        card.tone = Severity::Note;
        card.facts.push(Fact::new("Accepted", reason));
    }
    card
}

fn facts(finding: &FindingSummary) -> Vec<Fact> {
    let mut facts = vec![Fact::new("Cost", &finding.cost)];
    if let Some(location) = &finding.location {
        facts.push(Fact::new("Where", location));
    }
    for seen in &finding.evidence {
        facts.push(Fact::new("Seen", seen));
    }
    facts.push(Fact::new("Fix", &finding.fix));
    facts
}
