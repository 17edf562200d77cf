//! NICs as people count them: in cards of a model, where the bus has functions.

use super::departure::Departure;
use crate::base::{grouped, words};
use crate::checks::{Checks, Gap, Subject};
use crate::machine::{Endpoint, Machine, cards};
use crate::policy::ExpectedNics;

pub(super) fn unknown_number() -> Gap {
    Gap::new(
        "The number of NICs",
        "the evidence does not list every device",
        "add `lspci -nn`",
    )
}

pub(super) fn check<'a>(
    machine: &Machine,
    checks: &mut Checks<'a>,
    nics: &[&'a Endpoint],
    entry: &ExpectedNics,
    expected: usize,
) {
    // A missing card is missing functions too, which has been said.
    let is_counted = entry.count.map_or(!nics.is_empty(), |it| it == nics.len());
    if !is_counted {
        return;
    }
    let found = cards(nics.iter().copied()).len();
    let noun = format!("{} card", entry.model.as_deref().unwrap_or("NIC"));
    if !are_known(nics) || (found < expected && !machine.evidence.complete) {
        checks.unknown(Subject::Machine, unknown_number());
    } else if found == expected {
        let evidence = format!("{}, as expected", words::counted(found, &noun));
        checks.verified(Subject::Machine, evidence);
    } else {
        checks.found(Departure::Cards {
            noun,
            expected,
            found,
        });
    }
}

/// "10 cards: 8 ConnectX-7 and 2 ConnectX-6 Dx of 2 functions each".
pub(super) fn described(nics: &[&Endpoint]) -> Option<String> {
    if nics.is_empty() || !are_known(nics) {
        return None;
    }
    let cards = cards(nics.iter().copied());
    let mut kinds = Vec::new();
    for alike in grouped(&cards, |card| (card[0].model_name(), card.len())) {
        let mut kind = format!("{} {}", alike.len(), alike[0][0].model_name());
        let functions = alike[0].len();
        if functions > 1 {
            let each = words::by_count(alike.len(), "", " each");
            kind += &format!(" of {functions} functions{each}");
        }
        kinds.push(kind);
    }
    let all = words::counted(cards.len(), "card");
    Some(format!("{all}: {}", words::listed(kinds)))
}

fn are_known(nics: &[&Endpoint]) -> bool {
    nics.iter().all(|nic| nic.nic.card.is_some())
}
