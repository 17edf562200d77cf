//! How busy a GPU is, and who uses it.

use std::ffi::c_uint;

use nvml_wrapper_sys::bindings::{nvmlMemory_v2_t, nvmlProcessInfo_v1_t, nvmlUtilization_t};

use super::{Handle, NVML_ERROR_INSUFFICIENT_SIZE};
use crate::ffi::{Out, SUCCESS, Status, answer};

const NVML_PSTATE_0: c_uint = 0;
const NVML_PSTATE_8: c_uint = 8;

/// Up to this utilisation, a GPU stays in its idle state.
const IDLE_PERCENT: u32 = 10;
const QUIET_KB_S: c_uint = 900;
const RIVAL_KB_S: c_uint = 12_000_000;
/// As in a container, the worker is listed under an ID that is not the one it knows.
const WORKER_PID: u32 = 4_000_001;
const RIVAL_PID: u32 = 4_000_002;

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetPcieThroughput(
    device: Handle,
    _direction: c_uint,
    kb_s: Out<c_uint>,
) -> Status {
    if device.has_rival() {
        answer(kb_s, RIVAL_KB_S)
    } else {
        answer(kb_s, QUIET_KB_S)
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetPerformanceState(device: Handle, state: Out<c_uint>) -> Status {
    if device.gpu.utilization > IDLE_PERCENT {
        answer(state, NVML_PSTATE_0)
    } else {
        answer(state, NVML_PSTATE_8)
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetUtilizationRates(device: Handle, out: Out<nvmlUtilization_t>) -> Status {
    let gpu = device.gpu.utilization;
    answer(out, nvmlUtilization_t { gpu, memory: 0 })
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMemoryInfo_v2(device: Handle, memory: &mut nvmlMemory_v2_t) -> Status {
    memory.total = device.gpu.memory_bytes;
    memory.used = device.gpu.used_bytes;
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetComputeRunningProcesses(
    device: Handle,
    count: &mut c_uint,
    list: *mut nvmlProcessInfo_v1_t,
) -> Status {
    let mut pids = device.gpu.compute_pids.clone();
    if device.has_context() {
        pids.push(WORKER_PID);
    }
    if device.has_rival() {
        pids.push(RIVAL_PID);
    }
    // SAFETY: nvml.h asks the caller for a list with room for `count` entries.
    unsafe { answer_processes(count, list, &pids) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetGraphicsRunningProcesses(
    device: Handle,
    count: &mut c_uint,
    list: *mut nvmlProcessInfo_v1_t,
) -> Status {
    // SAFETY: nvml.h asks the caller for a list with room for `count` entries.
    unsafe { answer_processes(count, list, &device.gpu.graphics_pids) }
}

/// Sets `count` to the number of processes, whether or not they fit.
///
/// # Safety
///
/// `list` must be valid for writing as many entries as `count` says at first.
unsafe fn answer_processes(
    count: &mut c_uint,
    list: *mut nvmlProcessInfo_v1_t,
    pids: &[u32],
) -> Status {
    let room = *count as usize;
    *count = pids.len() as c_uint;
    if pids.len() > room {
        return NVML_ERROR_INSUFFICIENT_SIZE;
    }
    for (index, &pid) in pids.iter().enumerate() {
        let process = nvmlProcessInfo_v1_t {
            pid,
            usedGpuMemory: 0,
        };
        // SAFETY: `index` is less than `room`, which the caller vouches for.
        unsafe { list.add(index).write(process) };
    }
    SUCCESS
}
