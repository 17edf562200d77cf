//! Holds each port against those of like cards.

use super::card::{Card, Port};
use crate::base::grouped;
use crate::checks::Severity;
use crate::evidence::{PhysicalState, PortCounters};
use crate::machine::Machine;
use crate::thresholds::{
    FLAPPING_DROPS, NICS_OF_A_WHOLE_FABRIC, NOTABLE_PORT_ERRORS, SEVERAL_NIC_CARDS,
    TOO_MANY_TO_BE_CHANCE,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Down,
    NoSubnetManager,
    Slow,
    Flapping,
    Errors,
}

impl Kind {
    /// Whether it is about how the port is now, and not about its past.
    pub(super) fn is_of_state(self) -> bool {
        matches!(self, Self::Down | Self::NoSubnetManager | Self::Slow)
    }
}

pub(super) struct Fault<'a> {
    pub port: Port<'a>,
    pub kind: Kind,
    pub severity: Severity,
    /// What like ports have: their rate, or their count. `None` if there is none.
    pub usual: Option<f64>,
}

pub(super) fn faults<'a>(machine: &Machine, cards: &[Card<'a>]) -> Vec<Fault<'a>> {
    let working_cards = cards.iter().filter(|card| card.ports_up() > 0).count();
    let mut faults = Vec::new();
    for like in grouped(cards, |card| card.likeness()) {
        // One dead card is a spare. With none that works, all count together.
        let dead_cards = match working_cards {
            0 => cards.len(),
            _ if like.iter().all(|card| card.ports_up() == 0) => like.len(),
            _ => 0,
        };
        // Beside a card that works, a pair of Ethernet cards is often there for storage to come.
        let enough = if working_cards > 0 && like[0].ports[0].is_ethernet() {
            TOO_MANY_TO_BE_CHANCE
        } else {
            SEVERAL_NIC_CARDS
        };
        let is_cut_off = dead_cards >= enough && dead_cards > working_cards && !is_desktop(machine);
        if is_cut_off {
            let ports = like.iter().flat_map(|card| card.down_ports());
            faults.extend(ports.map(|port| down(port, Severity::Warning)));
        } else {
            faults.extend(down_ports(&like));
        }

        for position in 0..like[0].ports.len() {
            let mut up: Vec<Port> = like.iter().map(|card| card.ports[position]).collect();
            up.retain(|port| port.state.is_up());
            faults.extend(slow_ports(&up));
            faults.extend(flapping_ports(&up));
        }
    }
    faults
}

/// A GB10's one adapter shows as two cards, and most are never cabled.
fn is_desktop(machine: &Machine) -> bool {
    matches!(machine.gpus(), [only] if only.is_coherent())
}

fn down(port: Port, severity: Severity) -> Fault {
    Fault {
        port,
        kind: if port.state.awaits_subnet_manager() {
            Kind::NoSubnetManager
        } else {
            Kind::Down
        },
        severity,
        usual: None,
    }
}

fn down_ports<'a>(like: &[&Card<'a>]) -> Vec<Fault<'a>> {
    let most_up = like.iter().map(|card| card.ports_up()).max().unwrap_or(0);
    let fullest = like.iter().filter(|it| it.ports_up() == most_up).count();
    let others = like.len() - fullest;

    let mut faults = Vec::new();
    for card in like {
        let has_fewer = card.ports_up() < most_up;
        for port in card.down_ports() {
            let state = port.state;
            let is_polling = state.physical == Some(PhysicalState::Polling);
            let was_up = is_polling && state.counters.link_downed > Some(0);
            // An empty or dead transceiver reads so too, and nobody spares one rail of eight.
            let is_last_rail = others == 1 && like.len() == NICS_OF_A_WHOLE_FABRIC;
            let is_disabled = state.is_infiniband()
                && state.physical == Some(PhysicalState::Disabled)
                && !(is_last_rail && card.ports_up() == 0);
            // A whole card that looks for a link is not spare, however many others do too.
            let is_stranded = is_polling
                && card.is_whole()
                && card.ports_up() == 0
                && fullest != NICS_OF_A_WHOLE_FABRIC;
            let is_odd = (fullest > others && sets_a_norm(port, fullest)) || is_stranded;

            if was_up || state.awaits_subnet_manager() || (has_fewer && is_odd && !is_disabled) {
                faults.push(down(port, Severity::Warning));
            } else if has_fewer || most_up == 0 {
                faults.push(down(port, Severity::Note));
            }
        }
    }
    faults
}

/// Whether so many ports that agree show what this one should be. Ethernet ports of one model
/// often serve different networks.
fn sets_a_norm(port: Port, agreeing: usize) -> bool {
    // Ports whose cards are not shown are all alike, with the storage and management ones.
    let may_be_beside_fabric = agreeing == NICS_OF_A_WHOLE_FABRIC
        || (agreeing > NICS_OF_A_WHOLE_FABRIC && port.nic.nic.card.is_none());
    !may_be_beside_fabric && (port.state.is_infiniband() || agreeing >= TOO_MANY_TO_BE_CHANCE)
}

fn slow_ports<'a>(like: &[Port<'a>]) -> Vec<Fault<'a>> {
    let rated = like.iter().filter(|port| port.state.gbit_s.is_some());
    // The bits of positive numbers sort as the numbers do.
    let mut by_rate = grouped(rated, |port| port.state.gbit_s.map(f64::to_bits));
    by_rate.sort_by_key(|ports| ports[0].state.gbit_s.map(f64::to_bits));
    let Some(fastest) = by_rate.pop() else {
        return Vec::new();
    };

    let mut faults = Vec::new();
    for slower in by_rate {
        let is_odd = slower.len() <= fastest.len()
            && slower.len() < TOO_MANY_TO_BE_CHANCE
            && sets_a_norm(*slower[0], fastest.len())
            && !slower[0].may_be_slower_model();
        faults.extend(slower.into_iter().map(|&port| Fault {
            port,
            kind: Kind::Slow,
            severity: if is_odd {
                Severity::Warning
            } else {
                Severity::Note
            },
            usual: fastest[0].state.gbit_s,
        }));
    }
    faults
}

fn flapping_ports<'a>(like: &[Port<'a>]) -> Vec<Fault<'a>> {
    let usual_drops = usual_count(like, PortCounters::drops);
    let usual_errors = usual_count(like, PortCounters::errors);
    let mut faults = Vec::new();
    for &port in like {
        let counters = &port.state.counters;
        if excess(counters.drops(), usual_drops) >= FLAPPING_DROPS {
            faults.push(Fault {
                port,
                kind: Kind::Flapping,
                // With no sibling, nothing tells a bad cable from a switch that restarts.
                severity: match usual_drops {
                    Some(_) => Severity::Warning,
                    None => Severity::Note,
                },
                usual: usual_drops.map(|count| count as f64),
            });
        } else if excess(counters.errors(), usual_errors) >= NOTABLE_PORT_ERRORS {
            faults.push(Fault {
                port,
                kind: Kind::Errors,
                severity: Severity::Note,
                usual: usual_errors.map(|count| count as f64),
            });
        }
    }
    faults
}

/// The lower median. `None` unless several ports have the counter.
fn usual_count(ports: &[Port], count: fn(&PortCounters) -> Option<u64>) -> Option<u64> {
    let mut counts: Vec<u64> = ports
        .iter()
        .filter_map(|port| count(&port.state.counters))
        .collect();
    counts.sort_unstable();
    (counts.len() > 1).then(|| counts[(counts.len() - 1) / 2])
}

fn excess(count: Option<u64>, usual: Option<u64>) -> u64 {
    count.unwrap_or(0).saturating_sub(usual.unwrap_or(0))
}
