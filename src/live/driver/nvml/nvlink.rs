//! A GPU's NVLinks and C2C links, and its place in an NVSwitch fabric.

use std::collections::BTreeSet;

use nvml_wrapper::Device;
use nvml_wrapper::error::nvml_try;
use nvml_wrapper_sys::bindings::{self as sys, field_id};

use super::raw::{self, Field};
use crate::evidence::{
    Fabric, FabricHealth, HealthFlag, HealthSummary, LinkState, NvLinkCounter, NvLinkErrors,
    NvLinks,
};
use crate::pci::Address;

/// Twice the bindings' `NVML_NVLINK_MAX_LINKS`, for later GPUs.
const MOST_LINKS: u64 = 36;

/// A GPU has either the first three or the rest, and NVML refuses the others one by one.
#[rustfmt::skip]
const COUNTER_FIELDS: [(NvLinkCounter, u32); 9] = [
    (NvLinkCounter::Replays, field_id::NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY),
    (NvLinkCounter::Recoveries, field_id::NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY),
    (NvLinkCounter::CrcErrors, field_id::NVML_FI_DEV_NVLINK_ERROR_DL_CRC),
    (NvLinkCounter::Recoveries, field_id::NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS),
    (NvLinkCounter::FailedRecoveries, field_id::NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS),
    (NvLinkCounter::ReceiveErrors, field_id::NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS),
    (NvLinkCounter::IntegrityErrors, field_id::NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS),
    (NvLinkCounter::EffectiveErrors, field_id::NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS),
    (NvLinkCounter::SymbolErrors, field_id::NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS),
];

/// `None` for a GPU that has no NVLinks, active or not.
pub(super) fn links(device: &Device) -> Option<NvLinks> {
    let count = link_count(device, field_id::NVML_FI_DEV_NVLINK_LINK_COUNT);
    // The count may be 0 where every link is down.
    if count == 0 && device.link_wrapper_for(0).is_active().is_err() {
        return None;
    }
    let mut links = NvLinks::default();
    // A board that uses only some of a chip's links can leave gaps in their numbers.
    let answers = states_and_speeds(
        device,
        count.max(sys::NVML_NVLINK_MAX_LINKS),
        field_id::NVML_FI_DEV_NVLINK_GET_STATE,
        field_id::NVML_FI_DEV_NVLINK_GET_SPEED,
    );
    for answer in answers {
        let link = device.link_wrapper_for(answer.number);
        // Older drivers and GPUs lack the field, and only the field knows of sleep.
        let Some(is_up) = answer.is_up.or_else(|| link.is_active().ok()) else {
            continue;
        };
        links.states.push(answer.with_state(is_up));
        if is_up {
            let far_end = link.remote_pci_info().ok();
            let address = far_end.and_then(|info| Address::parse(&info.bus_id));
            links.active.push(address);
        }
    }
    (!links.states.is_empty()).then_some(links)
}

pub(super) fn c2c_links(device: &Device) -> Vec<LinkState> {
    let answers = states_and_speeds(
        device,
        link_count(device, field_id::NVML_FI_DEV_C2C_LINK_COUNT),
        field_id::NVML_FI_DEV_C2C_LINK_GET_STATUS,
        field_id::NVML_FI_DEV_C2C_LINK_GET_MAX_BW,
    );
    answers
        .iter()
        .filter_map(|answer| Some(answer.with_state(answer.is_up?)))
        .collect()
}

fn link_count(device: &Device, id: u32) -> u32 {
    let count = raw::fields(device, &[Field { id, scope: 0 }])[0];
    count.unwrap_or(0).min(MOST_LINKS) as u32
}

struct LinkAnswer {
    number: u32,
    is_up: Option<bool>,
    mb_s: Option<u64>,
}

impl LinkAnswer {
    fn with_state(&self, is_up: bool) -> LinkState {
        let gb_s = match self.mb_s {
            Some(mb_s) if is_up && mb_s > 0 => Some(mb_s as f64 / 1000.0),
            _ => None,
        };
        LinkState {
            number: self.number,
            is_up,
            gb_s,
        }
    }
}

fn states_and_speeds(device: &Device, links: u32, state: u32, speed: u32) -> Vec<LinkAnswer> {
    let fields: Vec<Field> = (0..links)
        .flat_map(|scope| [state, speed].map(|id| Field { id, scope }))
        .collect();
    let values = raw::fields(device, &fields);
    let inactive = u64::from(sys::NVML_NVLINK_STATE_INACTIVE);
    (0..)
        .zip(values.chunks(2))
        .map(|(number, of_link)| LinkAnswer {
            number,
            is_up: of_link[0].map(|state| state != inactive),
            mb_s: of_link[1],
        })
        .collect()
}

/// The counters of the links that are up.
pub(super) fn errors(device: &Device, links: &NvLinks) -> Option<NvLinkErrors> {
    let mut counters = Vec::new();
    let mut fields = Vec::new();
    for link in links.states.iter().filter(|link| link.is_up) {
        let scope = link.number;
        for (counter, id) in COUNTER_FIELDS {
            counters.push(counter);
            fields.push(Field { id, scope });
        }
    }
    let mut errors = NvLinkErrors::default();
    for (index, total) in raw::fields(device, &fields).into_iter().enumerate() {
        if let Some(total) = total {
            errors.set(fields[index].scope, counters[index], total);
        }
    }
    (!errors.totals.is_empty()).then_some(errors)
}

pub(super) fn fabric(info: &raw::FabricInfo) -> Option<Fabric> {
    match info.state {
        sys::NVML_GPU_FABRIC_STATE_IN_PROGRESS => Some(Fabric::Pending),
        sys::NVML_GPU_FABRIC_STATE_COMPLETED => Some(match nvml_try(info.status) {
            Ok(()) => Fabric::Registered,
            Err(error) => Fabric::Failed(error.to_string().into()),
        }),
        _ => None,
    }
}

/// `None` until the GPU has registered.
pub(super) fn fabric_health(info: &raw::FabricInfo) -> Option<FabricHealth> {
    if fabric(info)? != Fabric::Registered {
        return None;
    }
    let summary = match info.health_summary {
        sys::NVML_GPU_FABRIC_HEALTH_SUMMARY_HEALTHY => Some(HealthSummary::Healthy),
        sys::NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY => Some(HealthSummary::Unhealthy),
        sys::NVML_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY => {
            Some(HealthSummary::LimitedCapacity)
        }
        _ => None,
    };
    Some(FabricHealth {
        clique: info.clique,
        summary,
        flags: health_flags(info.health_mask),
    })
}

fn health_flags(mask: u32) -> BTreeSet<HealthFlag> {
    /// Each of these is 0 if it is not supported, 1 if it is true and 2 if it is false.
    #[rustfmt::skip]
    const SHIFTS: [(HealthFlag, u32); 4] = [
        (HealthFlag::DegradedBandwidth, sys::NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW),
        (HealthFlag::RouteRecovery, sys::NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY),
        (HealthFlag::UnhealthyRoute, sys::NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY),
        (HealthFlag::AccessTimeoutRecovery, sys::NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY),
    ];
    const TWO_BITS: u32 = 0b11;
    const TRUE: u32 = 1;

    let mut flags = BTreeSet::new();
    for (flag, shift) in SHIFTS {
        if (mask >> shift) & TWO_BITS == TRUE {
            flags.insert(flag);
        }
    }
    let configuration = (mask >> sys::NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION)
        & sys::NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_INCORRECT_CONFIGURATION;
    if configuration > sys::NVML_GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE {
        flags.insert(HealthFlag::IncorrectConfiguration);
    }
    flags
}
