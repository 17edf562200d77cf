//! One PCIe link, with what both of its ends support and the one reading that speaks for it.

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::Text;
use crate::evidence::{Load, Reading};
use crate::pci::{Address, Link};
use crate::vendor::PowerSaving;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HopKind {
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

/// An index into `Machine::hops`.
pub(crate) type HopId = usize;

#[derive(Clone, Debug, Default)]
pub(crate) struct Hop {
    pub id: HopId,
    /// The upper end, where it is in the evidence.
    pub port: Option<Address>,
    /// The lower end. `None` for a GPU that nvidia-smi shows without its address.
    pub device: Option<Address>,
    pub is_root_port: bool,
    pub kind: HopKind,
    pub power_saving: PowerSaving,
    pub slot: Option<Text>,
    pub port_supports: Option<Link>,
    /// What the device is built for.
    pub device_supports: Option<Link>,
    /// The top speed that a GPU's driver finds card and slot to have in common.
    pub negotiable_generation: Option<u8>,
    /// The port's LnkCtl2.
    pub target_generation: Option<u8>,
    /// The port's speed came from a file that can overstate it.
    pub port_speed_is_doubtful: bool,
    /// The reading that counts.
    pub reading: Option<Reading>,
    /// Another reading that says otherwise, where neither was taken under load.
    pub dissent: Option<Reading>,
    /// A reading with more lanes than the one that counts.
    pub wider_reading: Option<Reading>,
    /// hwloc's one figure, with no word on load or capability.
    pub stated_gb_s: Option<f64>,
    /// The rate that an uplink claims where that cannot be judged: a guest's, or hwloc's.
    pub claimed_gb_s: Option<f64>,
    /// The endpoints whose path crosses it, as indices into `Machine::endpoints`.
    pub serves: Vec<usize>,
}

impl Hop {
    /// Picks the reading that counts, whatever the order of the input: the worst under load, or
    /// else the worst that power saving does not explain.
    pub(super) fn choose_reading(&mut self, readings: &[&Reading]) {
        let all = readings.iter().copied();
        let loaded = all.clone().filter(|reading| reading.load == Load::Loaded);
        let chosen = loaded
            .min_by(|a, b| a.link.gb_s().total_cmp(&b.link.gb_s()))
            .or_else(|| all.min_by(|a, b| self.order_at_rest(a, b)));
        let Some(chosen) = chosen else { return };
        let load = chosen.load;

        for &other in readings {
            if load != Load::Loaded && self.dissent.is_none() && self.contradict(chosen, other) {
                self.dissent = Some(other.clone());
            }
            if other.link.width > chosen.link.width {
                self.wider_reading = Some(other.clone());
            }
        }
        self.reading = Some(chosen.clone());
    }

    /// Of two readings that were not taken under load, the one that says more comes first.
    fn order_at_rest(&self, first: &Reading, second: &Reading) -> Ordering {
        let slower_first = first.link.gb_s().total_cmp(&second.link.gb_s());
        let narrower_first = first.link.width.cmp(&second.link.width);
        let by_link = match self.power_saving {
            PowerSaving::Nothing => slower_first,
            PowerSaving::Speed => narrower_first.then(slower_first.reverse()),
            PowerSaving::SpeedAndWidth => slower_first.reverse(),
        };
        by_link.then(second.load.cmp(&first.load))
    }

    /// Whether two readings differ in a way that power saving does not explain.
    fn contradict(&self, first: &Reading, second: &Reading) -> bool {
        match self.power_saving {
            PowerSaving::Nothing => first.link != second.link,
            PowerSaving::Speed => first.link.width != second.link.width,
            PowerSaving::SpeedAndWidth => false,
        }
    }

    /// Whether its registers say anything about copies.
    pub(crate) fn is_judged(&self) -> bool {
        matches!(self.kind, HopKind::Real | HopKind::InChip)
    }

    pub(crate) fn has_both_ends(&self) -> bool {
        self.port_supports.is_some() && self.device_supports.is_some()
    }

    /// The ends that are in the evidence, the upper one first.
    pub(crate) fn ends(&self) -> impl Iterator<Item = Address> + use<> {
        self.port.into_iter().chain(self.device)
    }

    /// The lower end, as a person is told it.
    pub(crate) fn device_name(&self) -> String {
        match self.device {
            Some(address) => address.to_string(),
            None => "the GPU".into(),
        }
    }

    /// The link as it was read.
    pub(crate) fn state(&self) -> Option<Link> {
        self.reading.as_ref().map(|reading| reading.link)
    }

    pub(crate) fn was_read_under_load(&self) -> bool {
        self.reading
            .as_ref()
            .is_some_and(|reading| reading.load == Load::Loaded)
    }

    /// The best that the visible ends support.
    pub(crate) fn best(&self) -> Option<Link> {
        if !self.is_judged() {
            return None;
        }
        if let (Some(port), Some(device)) = (self.port_supports, self.device_supports) {
            return Some(port.common(device));
        }
        let mut best = self.port_supports.or(self.device_supports)?;
        if let Some(negotiable) = self.negotiable_generation {
            best.generation = best.generation.min(negotiable);
        }
        Some(best)
    }

    /// Whether it was read below its top speed at a time when it may have been saving power.
    pub(crate) fn may_be_idling(&self) -> bool {
        let saves_power = self.is_judged() && self.power_saving != PowerSaving::Nothing;
        if !saves_power || self.was_read_under_load() {
            return false;
        }
        match (self.state(), self.best()) {
            (Some(state), Some(best)) => state.generation < best.generation,
            (Some(_), None) => true,
            (None, _) => false,
        }
    }

    /// The link as it runs under load.
    pub(crate) fn working(&self) -> Option<Link> {
        if !self.is_judged() {
            return None;
        }
        let state = self.state()?;
        if !self.may_be_idling() {
            return Some(state);
        }
        let best = self.best()?;
        let negotiable = self.negotiable_generation.unwrap_or(best.generation);
        Some(Link {
            generation: negotiable.clamp(state.generation, best.generation),
            width: match self.power_saving {
                PowerSaving::SpeedAndWidth => best.width,
                PowerSaving::Speed | PowerSaving::Nothing => state.width,
            },
        })
    }

    pub(crate) fn is_narrow(&self) -> bool {
        match (self.working(), self.best()) {
            (Some(working), Some(best)) => working.width < best.width,
            _ => false,
        }
    }

    pub(crate) fn is_slow(&self) -> bool {
        match (self.working(), self.best()) {
            (Some(working), Some(best)) => {
                working.generation < best.generation && !self.may_be_idling()
            }
            _ => false,
        }
    }

    pub(crate) fn is_degraded(&self) -> bool {
        self.is_narrow() || self.is_slow()
    }
}
