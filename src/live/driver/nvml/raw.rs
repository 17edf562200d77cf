//! The NVML calls that nvml-wrapper lacks, or makes only in a version that older drivers lack.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint};

use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings::{
    self as sys, NVML_CC_SYSTEM_FEATURE_DISABLED, nvmlDevice_t,
    nvmlGpuP2PCapsIndex_enum_NVML_P2P_CAPS_INDEX_WRITE as NVML_P2P_CAPS_INDEX_WRITE,
    nvmlGpuP2PStatus_enum_NVML_P2P_STATUS_OK as NVML_P2P_STATUS_OK,
    nvmlGpuP2PStatus_enum_NVML_P2P_STATUS_UNKNOWN as NVML_P2P_STATUS_UNKNOWN, nvmlProcessInfo_v1_t,
    nvmlReturn_enum_NVML_SUCCESS as NVML_SUCCESS, nvmlReturn_t,
};

const MOST_PROCESSES: usize = 1024;

/// An entry point that writes one `T` about a device.
type Getter<T> = unsafe extern "C" fn(nvmlDevice_t, *mut T) -> nvmlReturn_t;
type ProcessLister =
    unsafe extern "C" fn(nvmlDevice_t, *mut c_uint, *mut nvmlProcessInfo_v1_t) -> nvmlReturn_t;

/// `None` if the driver lacks the entry point, or the call fails.
fn get<T, E>(entry_point: &Result<Getter<T>, E>, device: &Device, mut value: T) -> Option<T> {
    let getter = entry_point.as_ref().ok()?;
    // SAFETY: the handle lives as long as `device`, and NVML writes one `T`.
    let status = unsafe { getter(device.handle(), &mut value) };
    (status == NVML_SUCCESS).then_some(value)
}

/// nvml.h's `NVML_STRUCT_VERSION`, with which a caller says how large its struct is.
const fn struct_version<T>(version: u32) -> u32 {
    size_of::<T>() as u32 | (version << 24)
}

/// Whether confidential computing is known to be on.
pub(super) fn is_confidential(nvml: &Nvml) -> bool {
    let Ok(get_state) = &nvml.lib().nvmlSystemGetConfComputeState else {
        return false;
    };
    let mut state = sys::nvmlConfComputeSystemState_t {
        environment: 0,
        ccFeature: 0,
        devToolsMode: 0,
    };
    // SAFETY: NVML writes one such struct.
    let status = unsafe { get_state(&mut state) };
    status == NVML_SUCCESS && state.ccFeature != NVML_CC_SYSTEM_FEATURE_DISABLED
}

pub(super) fn module_id(device: &Device) -> Option<u32> {
    get(&device.nvml().lib().nvmlDeviceGetModuleId, device, 0)
}

/// The PCIe generation that the GPU supports, whatever its slot.
pub(super) fn own_max_generation(device: &Device) -> Option<u32> {
    get(
        &device.nvml().lib().nvmlDeviceGetGpuMaxPcieLinkGeneration,
        device,
        0,
    )
}

pub(super) fn is_c2c_enabled(device: &Device) -> Option<bool> {
    let blank = sys::nvmlC2cModeInfo_v1_t { isC2cEnabled: 0 };
    let info = get(
        &device.nvml().lib().nvmlDeviceGetC2cModeInfoV,
        device,
        blank,
    )?;
    Some(info.isC2cEnabled != 0)
}

/// One of the values that NVML gives by number.
#[derive(Clone, Copy)]
pub(super) struct Field {
    /// One of `NVML_FI_*`.
    pub id: u32,
    /// The link or lane that it is about, which nvml-wrapper cannot set.
    pub scope: u32,
}

/// Asks for all in one call. Each is `None` if the driver or the GPU lacks it.
pub(super) fn fields(device: &Device, wanted: &[Field]) -> Vec<Option<u64>> {
    let unanswered = vec![None; wanted.len()];
    let Ok(get_values) = &device.nvml().lib().nvmlDeviceGetFieldValues else {
        return unanswered;
    };
    if wanted.is_empty() {
        return unanswered;
    }
    let mut values: Vec<_> = wanted.iter().map(blank_field).collect();
    // SAFETY: the handle lives as long as `device`, and NVML fills the entries that it is told of.
    let status = unsafe { get_values(device.handle(), values.len() as c_int, values.as_mut_ptr()) };
    if status != NVML_SUCCESS {
        return unanswered;
    }
    values.iter().map(whole_number).collect()
}

fn blank_field(field: &Field) -> sys::nvmlFieldValue_t {
    sys::nvmlFieldValue_t {
        fieldId: field.id,
        scopeId: field.scope,
        timestamp: 0,
        latencyUsec: 0,
        valueType: 0,
        nvmlReturn: sys::nvmlReturn_enum_NVML_ERROR_NOT_SUPPORTED,
        value: sys::nvmlValue_t { ullVal: 0 },
    }
}

fn whole_number(field: &sys::nvmlFieldValue_t) -> Option<u64> {
    if field.nvmlReturn != NVML_SUCCESS {
        return None;
    }
    let value = &field.value;
    // SAFETY: `blank_field` has set all of the union's bytes, and any bytes make a valid integer.
    unsafe {
        match field.valueType {
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_SHORT => Some(value.usVal.into()),
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_INT => Some(value.uiVal.into()),
            // A `long` has 64 bits wherever NVIDIA has a driver for Linux.
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_LONG
            | sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_LONG_LONG => Some(value.ullVal),
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_SIGNED_INT => value.siVal.try_into().ok(),
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_SIGNED_LONG_LONG => {
                value.sllVal.try_into().ok()
            }
            _ => None,
        }
    }
}

/// What a driver is too old to give is 0, which stands for "not supported".
#[derive(Default)]
pub(super) struct FabricInfo {
    /// One of `NVML_GPU_FABRIC_STATE_*`.
    pub state: u32,
    /// How registration ended, once the state says that it has.
    pub status: nvmlReturn_t,
    pub clique: Option<u32>,
    pub health_mask: u32,
    /// One of `NVML_GPU_FABRIC_HEALTH_SUMMARY_*`.
    pub health_summary: u32,
}

/// A driver refuses a struct that is newer than itself. The oldest have only the call without a
/// version, which CUDA 13 deprecates.
pub(super) fn fabric_info(device: &Device) -> Option<FabricInfo> {
    versioned_fabric_info(device, struct_version::<sys::nvmlGpuFabricInfo_v3_t>(3))
        .or_else(|| versioned_fabric_info(device, struct_version::<sys::nvmlGpuFabricInfo_v2_t>(2)))
        .or_else(|| oldest_fabric_info(device))
}

/// Each version of the struct starts with the fields of the one before.
fn versioned_fabric_info(device: &Device, version: u32) -> Option<FabricInfo> {
    // SAFETY: the struct holds only integers, for which zero is valid.
    let mut blank: sys::nvmlGpuFabricInfoV_t = unsafe { std::mem::zeroed() };
    blank.version = version;
    let info = get(
        &device.nvml().lib().nvmlDeviceGetGpuFabricInfoV,
        device,
        blank,
    )?;
    Some(FabricInfo {
        state: info.state.into(),
        status: info.status,
        clique: Some(info.cliqueId),
        health_mask: info.healthMask,
        health_summary: info.healthSummary.into(),
    })
}

fn oldest_fabric_info(device: &Device) -> Option<FabricInfo> {
    // SAFETY: the struct holds only integers, for which zero is valid.
    let blank: sys::nvmlGpuFabricInfo_t = unsafe { std::mem::zeroed() };
    let info = get(
        &device.nvml().lib().nvmlDeviceGetGpuFabricInfo,
        device,
        blank,
    )?;
    // Its `cliqueId` is left out, since early drivers have a partition's ID in that place.
    Some(FabricInfo {
        state: info.state.into(),
        status: info.status,
        ..FabricInfo::default()
    })
}

pub(super) fn has_p2p_status(nvml: &Nvml) -> bool {
    nvml.lib().nvmlDeviceGetP2PStatus.is_ok()
}

pub(super) fn can_write_to(device: &Device, peer: &Device) -> bool {
    let Ok(get_status) = &device.nvml().lib().nvmlDeviceGetP2PStatus else {
        return false;
    };
    let mut p2p_status = NVML_P2P_STATUS_UNKNOWN;
    // SAFETY: each handle lives as long as its device, and NVML writes one status.
    let status = unsafe {
        get_status(
            device.handle(),
            peer.handle(),
            NVML_P2P_CAPS_INDEX_WRITE,
            &mut p2p_status,
        )
    };
    status == NVML_SUCCESS && p2p_status == NVML_P2P_STATUS_OK
}

pub(super) fn compute_pids(device: &Device) -> Option<Vec<u32>> {
    list_pids(
        &device.nvml().lib().nvmlDeviceGetComputeRunningProcesses,
        device,
    )
}

pub(super) fn graphics_pids(device: &Device) -> Option<Vec<u32>> {
    list_pids(
        &device.nvml().lib().nvmlDeviceGetGraphicsRunningProcesses,
        device,
    )
}

/// Takes the oldest version of a call: every driver has it, and only its entries have never changed
/// in size.
fn list_pids<E>(entry_point: &Result<ProcessLister, E>, device: &Device) -> Option<Vec<u32>> {
    let list = entry_point.as_ref().ok()?;
    let mut processes = vec![
        nvmlProcessInfo_v1_t {
            pid: 0,
            usedGpuMemory: 0
        };
        MOST_PROCESSES
    ];
    let mut count = MOST_PROCESSES as c_uint;
    // SAFETY: the handle lives as long as `device`, and NVML writes at most `count` entries.
    let status = unsafe { list(device.handle(), &mut count, processes.as_mut_ptr()) };
    if status != NVML_SUCCESS {
        return None;
    }
    processes.truncate(count as usize);
    Some(processes.iter().map(|process| process.pid).collect())
}
