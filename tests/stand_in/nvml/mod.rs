//! The calls of `nvml.h` that gputopo makes. This file has those that start NVML and find a GPU.

mod activity;
mod fields;
mod identity;
mod links;

use std::ffi::{CStr, c_char, c_uint};

use nvml_wrapper_sys::bindings::nvmlConfComputeSystemState_t;

use crate::description::Stage;
use crate::device::{DEVICES, Device};
use crate::ffi::{Out, SUCCESS, Status, answer, answer_text};
use crate::{DRIVER, fault};

const NVML_ERROR_NOT_SUPPORTED: Status = 3;
const NVML_ERROR_NO_PERMISSION: Status = 4;
const NVML_ERROR_NOT_FOUND: Status = 6;
const NVML_ERROR_INSUFFICIENT_SIZE: Status = 7;

/// An `nvmlDevice_t`.
type Handle = &'static Device;

fn answer_if_supported<T>(out: Out<T>, value: Option<T>) -> Status {
    match value {
        Some(value) => answer(out, value),
        None => NVML_ERROR_NOT_SUPPORTED,
    }
}

/// In nvml.h, every `..._ENABLED` is 1 and every `..._DISABLED` is 0.
fn enabled(is_on: bool) -> c_uint {
    is_on.into()
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit_v2() -> Status {
    fault::suffer(DRIVER.nvml_start)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlShutdown() -> Status {
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlSystemGetDriverVersion(text: *mut c_char, size: c_uint) -> Status {
    // SAFETY: nvml.h asks the caller for a buffer of `size` bytes.
    unsafe { answer_text(text, size, &DRIVER.version) }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlSystemGetConfComputeState(out: Out<nvmlConfComputeSystemState_t>) -> Status {
    let state = nvmlConfComputeSystemState_t {
        environment: 0,
        ccFeature: enabled(DRIVER.confidential),
        devToolsMode: 0,
    };
    answer(out, state)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCount_v2(count: Out<c_uint>) -> Status {
    answer(count, DEVICES.len() as c_uint)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetHandleByIndex_v2(index: c_uint, handle: Out<Handle>) -> Status {
    answer(handle, &DEVICES[index as usize])
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetHandleByPciBusId_v2(
    address: *const c_char,
    handle: Out<Handle>,
) -> Status {
    // SAFETY: nvml.h asks the caller for a string that ends in a NUL.
    let address = unsafe { CStr::from_ptr(address) }.to_string_lossy();
    if DRIVER
        .gpus
        .iter()
        .any(|gpu| gpu.hidden && gpu.address == address)
    {
        return NVML_ERROR_NO_PERMISSION;
    }
    let Some(device) = DEVICES.iter().find(|device| device.gpu.address == address) else {
        return NVML_ERROR_NOT_FOUND;
    };
    handle.write(device);
    device.reach(Stage::Nvml)
}
