//! What a GPU is, where it is, and the modes that it is in.

use std::ffi::{c_char, c_uint, c_ulong};

use nvml_wrapper_sys::bindings::nvmlPciInfo_t;

use super::{Handle, answer_if_supported, enabled};
use crate::ffi::{Out, Status, answer, answer_text};

const NVML_COMPUTEMODE_DEFAULT: c_uint = 0;
const NVML_COMPUTEMODE_EXCLUSIVE_PROCESS: c_uint = 3;
const NVML_GPU_VIRTUALIZATION_MODE_NONE: c_uint = 0;
const NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH: c_uint = 1;

const NVIDIA_VENDOR_ID: u32 = 0x10de;
const CPUS_OF_A_NODE: u32 = 16;

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetName(device: Handle, text: *mut c_char, size: c_uint) -> Status {
    // SAFETY: nvml.h asks the caller for a buffer of `size` bytes.
    unsafe { answer_text(text, size, &device.gpu.name) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetUUID(device: Handle, text: *mut c_char, size: c_uint) -> Status {
    // SAFETY: nvml.h asks the caller for a buffer of `size` bytes.
    unsafe { answer_text(text, size, &device.gpu.uuid) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetSerial(
    device: Handle,
    text: *mut c_char,
    size: c_uint,
) -> Status {
    // SAFETY: nvml.h asks the caller for a buffer of `size` bytes.
    unsafe { answer_text(text, size, &device.gpu.serial) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetVbiosVersion(
    _device: Handle,
    text: *mut c_char,
    size: c_uint,
) -> Status {
    // SAFETY: nvml.h asks the caller for a buffer of `size` bytes.
    unsafe { answer_text(text, size, "95.02.66.00.02") }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetModuleId(device: Handle, id: Out<c_uint>) -> Status {
    answer_if_supported(id, device.gpu.module_id)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetPciInfo_v3(device: Handle, info: Out<nvmlPciInfo_t>) -> Status {
    answer(info, pci_info(&device.gpu.address, device.gpu.device_id))
}

/// Has only the two fields that gputopo reads.
pub(super) fn pci_info(address: &str, device_id: u16) -> nvmlPciInfo_t {
    let mut info = nvmlPciInfo_t {
        busIdLegacy: [0; _],
        domain: 0,
        bus: 0,
        device: 0,
        pciDeviceId: (u32::from(device_id) << 16) | NVIDIA_VENDOR_ID,
        pciSubSystemId: 0,
        busId: [0; _],
    };
    // NVML gives the domain eight digits.
    let bus_id = format!("0000{}", address.to_uppercase());
    for (index, byte) in bus_id.bytes().enumerate() {
        info.busId[index] = byte as c_char;
    }
    info
}

fn claimed_node(device: Handle) -> u32 {
    device.gpu.claimed_node.unwrap_or(device.gpu.node)
}

/// Fills the mask's first word, which is enough for four nodes.
#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCpuAffinity(
    device: Handle,
    _words: c_uint,
    mask: Out<c_ulong>,
) -> Status {
    let cpus_of_node_0 = (1 << CPUS_OF_A_NODE) - 1;
    let first_cpu = CPUS_OF_A_NODE * claimed_node(device);
    answer(mask, cpus_of_node_0 << first_cpu)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMemoryAffinity(
    device: Handle,
    _words: c_uint,
    mask: Out<c_ulong>,
    _scope: c_uint,
) -> Status {
    answer(mask, 1 << claimed_node(device))
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetVirtualizationMode(device: Handle, mode: Out<c_uint>) -> Status {
    if device.gpu.passed_through {
        answer(mode, NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH)
    } else {
        answer(mode, NVML_GPU_VIRTUALIZATION_MODE_NONE)
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetComputeMode(device: Handle, mode: Out<c_uint>) -> Status {
    if device.gpu.exclusive {
        answer(mode, NVML_COMPUTEMODE_EXCLUSIVE_PROCESS)
    } else {
        answer(mode, NVML_COMPUTEMODE_DEFAULT)
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMigMode(
    device: Handle,
    current: Out<c_uint>,
    pending: Out<c_uint>,
) -> Status {
    pending.write(enabled(false));
    answer(current, enabled(device.gpu.mig))
}
