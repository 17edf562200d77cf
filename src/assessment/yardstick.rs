//! What a GPU's rates are held against.

use super::rates::HostRates;
use crate::machine::{Endpoint, HopId, Machine, RateRange};
use crate::pci::Link;
use crate::thresholds::{FASTEST_COMMON_HOST_GENERATION, FAULTY_SHARE, NARROW_UPLINK_RATIO};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Yardstick {
    /// The slowest link of its path.
    Path(Link),
    /// The best link that its model is built for, where no link is in the evidence.
    Model(Link),
    /// The line rate that its model has to the processor, with no PCIe between.
    Coherent { gb_s: f64 },
    /// What an uplink claims that cannot be judged, where the rates bear that out.
    ClaimedUplink { hop: HopId, gb_s: f64 },
    /// The most that an unseen host is likely to offer a GPU of a newer generation.
    OlderHost(Link),
}

impl Yardstick {
    pub(super) fn of(machine: &Machine, gpu: &Endpoint, rates: HostRates) -> Option<Self> {
        let stated = Self::stated(machine, gpu)?;
        let (Some(slowest), Some(fastest)) = (rates.slowest(), rates.fastest()) else {
            return Some(stated);
        };
        // A rate that the model cannot reach shows that the model is mistaken.
        if matches!(stated, Self::Model(_)) && slowest.gb_s() > stated.gb_s() {
            return None;
        }
        let lower = [
            claimed_uplink(machine, gpu),
            older_host(machine, gpu, stated),
        ];
        let borne_out = lower.into_iter().flatten().find(|lower| {
            let gb_s = lower.gb_s();
            gb_s < NARROW_UPLINK_RATIO * stated.gb_s()
                && fastest.gb_s() <= gb_s
                && slowest.gb_s() >= FAULTY_SHARE * gb_s
        });
        Some(borne_out.unwrap_or(stated))
    }

    fn stated(machine: &Machine, gpu: &Endpoint) -> Option<Self> {
        let way = machine.way_to_host(gpu);
        if let Some(bottleneck) = way.bottleneck() {
            Some(Self::Path(bottleneck.link))
        } else if let Some(gb_s) = way.line_rate_gb_s() {
            Some(Self::Coherent { gb_s })
        } else {
            gpu.model.link.map(Self::Model)
        }
    }

    pub(crate) fn gb_s(self) -> f64 {
        match self {
            Self::Path(link) | Self::Model(link) | Self::OlderHost(link) => link.gb_s(),
            Self::Coherent { gb_s } | Self::ClaimedUplink { gb_s, .. } => gb_s,
        }
    }

    /// Equal for GPUs that are held to the same rate.
    pub(crate) fn key(self) -> u64 {
        self.gb_s().to_bits()
    }

    /// What healthy machines reach. Only links that were read show what kind of machine this is.
    pub(crate) fn healthy_range(self, machine: &Machine) -> RateRange {
        match self {
            Self::Path(link) => machine.healthy_range(link.gb_s()),
            _ => RateRange::on_any_machine(self.gb_s()),
        }
    }
}

fn claimed_uplink(machine: &Machine, gpu: &Endpoint) -> Option<Yardstick> {
    let hop = machine.slowest_claim(gpu)?;
    Some(Yardstick::ClaimedUplink {
        hop: hop.id,
        gb_s: hop.claimed_gb_s?,
    })
}

fn older_host(machine: &Machine, gpu: &Endpoint, stated: Yardstick) -> Option<Yardstick> {
    let link = match stated {
        Yardstick::Model(link) => link,
        Yardstick::Path(link) if machine.is_guest || gpu.root_bus.is_none() => link,
        _ => return None,
    };
    let generation = link.generation.min(FASTEST_COMMON_HOST_GENERATION);
    Some(Yardstick::OlderHost(Link { generation, ..link }))
}
