//! A GPU's PCIe link, NVLinks and peers.

use std::ffi::c_uint;

use nvml_wrapper_sys::bindings::{
    NVML_GPU_FABRIC_STATE_COMPLETED, NVML_NVLINK_MAX_LINKS, nvmlC2cModeInfo_v1_t,
    nvmlGpuFabricInfo_t, nvmlPciInfo_t,
};

use super::identity::pci_info;
use super::{Handle, NVML_ERROR_NOT_SUPPORTED, enabled};
use crate::ffi::{Out, Status, answer};

const NVML_P2P_STATUS_OK: c_uint = 0;
const NVML_P2P_STATUS_NOT_SUPPORTED: c_uint = 5;

/// A healthy link has had some.
const REPLAYS_SINCE_RESET: u32 = 80;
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
