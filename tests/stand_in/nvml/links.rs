//! A GPU's PCIe link, NVLinks and peers.

use std::ffi::c_uint;

use nvml_wrapper_sys::bindings::{
    NVML_GPU_FABRIC_STATE_COMPLETED, NVML_NVLINK_MAX_LINKS, NVML_NVLINK_STATE_SLEEP, field_id,
    nvmlC2cModeInfo_v1_t, nvmlGpuFabricInfo_t, nvmlGpuFabricInfoV_t, nvmlPciInfo_t,
};

use super::fields::Value;
use super::identity::pci_info;
use super::{Handle, NVML_ERROR_NOT_SUPPORTED, enabled};
use crate::ffi::{Out, SUCCESS, Status, answer};

const NVML_ERROR_ARGUMENT_VERSION_MISMATCH: Status = 25;
const NVML_P2P_STATUS_OK: c_uint = 0;
const NVML_P2P_STATUS_NOT_SUPPORTED: c_uint = 5;

/// A healthy link has had some.
const REPLAYS_SINCE_RESET: u32 = 80;
const NVLINK_MB_S: u32 = 26_562;
const BLACKWELL_NVLINK_MB_S: u32 = 53_125;
const C2C_LINKS: u32 = 5;
const C2C_MB_S: u32 = 44_712;
const NVSWITCH_ADDRESS: &str = "0000:fe:00.0";
const NVSWITCH_DEVICE_ID: u16 = 0x22a3;

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCurrPcieLinkGeneration(device: Handle, out: Out<c_uint>) -> Status {
    let (generation, _) = device.link();
    answer(out, generation.into())
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCurrPcieLinkWidth(device: Handle, out: Out<c_uint>) -> Status {
    let (_, width) = device.link();
    answer(out, width.into())
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMaxPcieLinkGeneration(device: Handle, out: Out<c_uint>) -> Status {
    let (generation, _) = device.gpu.supports;
    answer(out, generation.into())
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetGpuMaxPcieLinkGeneration(device: Handle, out: Out<c_uint>) -> Status {
    let (generation, _) = device.gpu.supports;
    answer(out, generation.into())
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMaxPcieLinkWidth(device: Handle, out: Out<c_uint>) -> Status {
    let (_, width) = device.gpu.supports;
    answer(out, width.into())
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetPcieReplayCounter(device: Handle, count: Out<c_uint>) -> Status {
    let new_replays = device.gpu.replays_per_copy * device.copies();
    answer(count, REPLAYS_SINCE_RESET + new_replays)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetC2cModeInfoV(device: Handle, out: Out<nvmlC2cModeInfo_v1_t>) -> Status {
    let isC2cEnabled = enabled(device.gpu.c2c);
    answer(out, nvmlC2cModeInfo_v1_t { isC2cEnabled })
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetP2PStatus(
    device: Handle,
    _peer: Handle,
    _capability: c_uint,
    status: Out<c_uint>,
) -> Status {
    if device.gpu.has_peers {
        answer(status, NVML_P2P_STATUS_OK)
    } else {
        answer(status, NVML_P2P_STATUS_NOT_SUPPORTED)
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetNvLinkState(device: Handle, link: c_uint, state: Out<c_uint>) -> Status {
    match device.gpu.nvlinks {
        Some(active) if link < NVML_NVLINK_MAX_LINKS => answer(state, enabled(link < active)),
        _ => NVML_ERROR_NOT_SUPPORTED,
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetNvLinkRemotePciInfo_v2(
    _device: Handle,
    _link: c_uint,
    info: Out<nvmlPciInfo_t>,
) -> Status {
    answer(info, pci_info(NVSWITCH_ADDRESS, NVSWITCH_DEVICE_ID))
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetGpuFabricInfo(device: Handle, out: Out<nvmlGpuFabricInfo_t>) -> Status {
    let Some(status) = device.gpu.fabric_status else {
        return NVML_ERROR_NOT_SUPPORTED;
    };
    let info = nvmlGpuFabricInfo_t {
        clusterUuid: [0; _],
        status,
        cliqueId: 0,
        state: NVML_GPU_FABRIC_STATE_COMPLETED as u8,
    };
    answer(out, info)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetGpuFabricInfoV(
    device: Handle,
    info: &mut nvmlGpuFabricInfoV_t,
) -> Status {
    // A struct's size, with its number in the top byte.
    const V2: u32 = 0x0200_0024;
    const V3: u32 = 0x0300_0028;
    let gpu = device.gpu;
    match (info.version, gpu.fabric_health_summary) {
        (V3, Some(summary)) => info.healthSummary = summary,
        (V2, _) => {}
        _ => return NVML_ERROR_ARGUMENT_VERSION_MISMATCH,
    }
    let Some(status) = gpu.fabric_status else {
        return NVML_ERROR_NOT_SUPPORTED;
    };
    info.state = NVML_GPU_FABRIC_STATE_COMPLETED as u8;
    info.status = status;
    info.cliqueId = gpu.fabric_clique;
    info.healthMask = gpu.fabric_health_mask;
    SUCCESS
}

pub(super) fn nvlink_field(device: Handle, id: u32, link: u32) -> Option<Value> {
    let gpu = device.gpu;
    let is_up = link < gpu.nvlinks?;
    let recoveries = if gpu.failing_nvlink == Some(link) {
        device.copies()
    } else {
        0
    };
    // Blackwell has other counters than the models before it.
    let is_blackwell = gpu.name.contains("B200");
    let mb_s = if is_blackwell {
        BLACKWELL_NVLINK_MB_S
    } else {
        NVLINK_MB_S
    };
    Some(match id {
        field_id::NVML_FI_DEV_NVLINK_LINK_COUNT => Value::Int(NVML_NVLINK_MAX_LINKS),
        field_id::NVML_FI_DEV_NVLINK_GET_STATE if gpu.sleeping_nvlink == Some(link) => {
            Value::Int(NVML_NVLINK_STATE_SLEEP)
        }
        field_id::NVML_FI_DEV_NVLINK_GET_STATE => Value::Int(enabled(is_up)),
        _ if !is_up => return None,
        field_id::NVML_FI_DEV_NVLINK_GET_SPEED if gpu.slow_nvlink == Some(link) => {
            Value::Int(mb_s / 2)
        }
        field_id::NVML_FI_DEV_NVLINK_GET_SPEED => Value::Int(mb_s),
        field_id::NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY if !is_blackwell => {
            Value::Counter(REPLAYS_SINCE_RESET.into())
        }
        field_id::NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY if !is_blackwell => {
            Value::Counter(recoveries.into())
        }
        field_id::NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS if is_blackwell => {
            Value::Counter(recoveries.into())
        }
        _ => return None,
    })
}

pub(super) fn c2c_field(device: Handle, id: u32, link: u32) -> Option<Value> {
    if !device.gpu.c2c {
        return None;
    }
    Some(Value::Int(match id {
        field_id::NVML_FI_DEV_C2C_LINK_COUNT => C2C_LINKS,
        field_id::NVML_FI_DEV_C2C_LINK_GET_STATUS => enabled(link >= device.gpu.c2c_links_down),
        field_id::NVML_FI_DEV_C2C_LINK_GET_MAX_BW => C2C_MB_S,
        _ => return None,
    }))
}
