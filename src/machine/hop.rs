//! One link, with what both of its ends support and the one reading that speaks for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::Text;
use crate::evidence::{Load, Reading};
use crate::pci::{Address, Link};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HopKind {
    #[default]
    Real,
    /// Between two levels of one switch chip.
    InChip,
    /// Thunderbolt or USB4. Its registers are a fixed placeholder.
    Tunnel,
    /// Made up by a hypervisor.
    Emulated,
    /// On the path of a GPU whose copies take NVLink-C2C or Infinity Fabric instead.
    Bypassed,
}

/// What a link gives up to save power.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Idling {
    #[default]
    Never,
    Speed,
    SpeedAndWidth,
}

#[derive(Clone, Debug, Default)]
pub struct Hop {
    /// Its place in `Machine::hops`.
    pub id: usize,
    /// The upper end, where it is in the evidence.
    pub port: Option<Address>,
    pub device: Address,
    pub is_root_port: bool,
    pub kind: HopKind,
    pub idling: Idling,
    pub slot: Option<Text>,
    pub port_supports: Option<Link>,
    /// What the device is built for.
    pub device_supports: Option<Link>,
    /// The top speed that NVIDIA's driver finds card and slot to have in common.
    pub negotiable_generation: Option<u8>,
    /// The port's LnkCtl2.
    pub target_generation: Option<u8>,
    /// The port's speed came from a file that can overstate it.
    pub port_speed_is_doubtful: bool,
    pub reading: Option<Reading>,
    /// A reading of equal standing that says otherwise.
    pub dissent: Option<Reading>,
    pub stated_gb_s: Option<f64>,
    pub serves: Vec<usize>,
}

impl Hop {
    /// Picks the reading that counts: the worst under load, else the first of the best standing.
    pub(super) fn resolve<'a>(&mut self, readings: impl Iterator<Item = &'a Reading> + Clone) {
        let Some(load) = readings.clone().map(|reading| reading.load).max() else {
            return;
        };
        let mut best_standing = readings.clone().filter(|reading| reading.load == load);
        if load == Load::Loaded {
            self.reading = best_standing
                .min_by(|a, b| a.link.gb_s().total_cmp(&b.link.gb_s()))
                .cloned();
        } else if let Some(chosen) = best_standing.next() {
            let differs = |other: &&Reading| match self.idling {
                Idling::Never => other.link != chosen.link,
                Idling::Speed => other.link.width != chosen.link.width,
                Idling::SpeedAndWidth => false,
            };
            (self.dissent, self.reading) = (
                readings.clone().find(differs).cloned(),
                Some(chosen.clone()),
            );
        }
    }

    /// Whether its registers say anything about copies.
    pub fn is_judged(&self) -> bool {
        matches!(self.kind, HopKind::Real | HopKind::InChip)
    }

    pub fn has_both_ends(&self) -> bool {
        self.port_supports.is_some() && self.device_supports.is_some()
    }

    pub fn ends(&self) -> impl Iterator<Item = Address> + use<> {
        self.port.into_iter().chain([self.device])
    }

    pub fn state(&self) -> Option<Link> {
        self.reading.as_ref().map(|reading| reading.link)
    }

    pub fn is_loaded(&self) -> bool {
        self.reading
            .as_ref()
            .is_some_and(|reading| reading.load == Load::Loaded)
    }

    /// The best that the visible ends support.
    pub fn best(&self) -> Option<Link> {
        match (self.port_supports, self.device_supports) {
            _ if !self.is_judged() => None,
            (Some(port), Some(device)) => Some(port.common(device)),
            (port, device) => {
                let end = port.or(device)?;
                Some(Link {
                    generation: self
                        .negotiable_generation
                        .unwrap_or(end.generation)
                        .min(end.generation),
                    ..end
                })
            }
        }
    }

    /// Whether it was read below its top speed at a time when it may have been saving power.
    pub fn may_be_idling(&self) -> bool {
        let is_slow = self.state().is_some_and(|state| {
            self.best()
                .is_none_or(|best| state.generation < best.generation)
        });
        self.is_judged() && self.idling != Idling::Never && !self.is_loaded() && is_slow
    }

    /// The link as it runs under load.
    pub fn working(&self) -> Option<Link> {
        let state = self.state().filter(|_| self.is_judged())?;
        if !self.may_be_idling() {
            return Some(state);
        }
        let best = self.best()?;
        let generation = self
            .negotiable_generation
            .unwrap_or(best.generation)
            .clamp(state.generation, best.generation);
        Some(Link {
            generation,
            width: if self.idling == Idling::SpeedAndWidth {
                best.width
            } else {
                state.width
            },
        })
    }

    pub fn is_narrow(&self) -> bool {
        self.working()
            .zip(self.best())
            .is_some_and(|(working, best)| working.width < best.width)
    }

    pub fn is_slow(&self) -> bool {
        !self.may_be_idling()
            && self
                .working()
                .zip(self.best())
                .is_some_and(|(at, best)| at.generation < best.generation)
    }

    pub fn is_degraded(&self) -> bool {
        self.is_narrow() || self.is_slow()
    }
}
