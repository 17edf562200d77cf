//! A GPU's own counters of errors on its PCIe link.

use nvml_wrapper::Device;
use nvml_wrapper_sys::bindings::field_id::*;

use super::raw::{self, Field};
use crate::evidence::{CounterKind, ErrorCounter};
use crate::live::driver::protocol::Count;

const LANES: u8 = 16;
const PCIE_FIELDS: [(ErrorCounter, u32); 12] = [
    (
        ErrorCounter::ReplayRollovers,
        NVML_FI_DEV_PCIE_REPLAY_ROLLOVER_COUNTER,
    ),
    (
        ErrorCounter::Recoveries,
        NVML_FI_DEV_PCIE_L0_TO_RECOVERY_COUNTER,
    ),
    (
        ErrorCounter::Correctable,
        NVML_FI_DEV_PCIE_COUNT_CORRECTABLE_ERRORS,
    ),
    (
        ErrorCounter::NaksReceived,
        NVML_FI_DEV_PCIE_COUNT_NAKS_RECEIVED,
    ),
    (
        ErrorCounter::ReceiverErrors,
        NVML_FI_DEV_PCIE_COUNT_RECEIVER_ERROR,
    ),
    (ErrorCounter::BadTlps, NVML_FI_DEV_PCIE_COUNT_BAD_TLP),
    (ErrorCounter::NaksSent, NVML_FI_DEV_PCIE_COUNT_NAKS_SENT),
    (ErrorCounter::BadDllps, NVML_FI_DEV_PCIE_COUNT_BAD_DLLP),
    (
        ErrorCounter::NonFatal,
        NVML_FI_DEV_PCIE_COUNT_NON_FATAL_ERROR,
    ),
    (ErrorCounter::Fatal, NVML_FI_DEV_PCIE_COUNT_FATAL_ERROR),
    (
        ErrorCounter::UnsupportedRequests,
        NVML_FI_DEV_PCIE_COUNT_UNSUPPORTED_REQ,
    ),
    (
        ErrorCounter::BadChecksums,
        NVML_FI_DEV_PCIE_COUNT_LCRC_ERROR,
    ),
];

/// The totals since reset of those that the GPU and its driver have.
pub(super) fn read(device: &Device) -> Vec<Count> {
    let mut counters = Vec::new();
    let mut fields = Vec::new();
    for (counter, id) in PCIE_FIELDS {
        counters.push(counter);
        fields.push(Field { id, scope: 0 });
    }
    for lane in 0..LANES {
        counters.push(ErrorCounter::Lane(lane));
        fields.push(Field {
            id: NVML_FI_DEV_PCIE_COUNT_LANE_ERROR,
            scope: lane.into(),
        });
    }
    let mut totals = raw::fields(device, &fields);
    // Every driver has this one, as a call of its own.
    counters.push(ErrorCounter::Replays);
    totals.push(device.pcie_replay_counter().ok().map(u64::from));

    let mut counts = Vec::new();
    for (counter, total) in counters.into_iter().zip(totals) {
        if let Some(total) = total {
            let kind = CounterKind::Gpu(counter);
            counts.push(Count { kind, total });
        }
    }
    counts
}
