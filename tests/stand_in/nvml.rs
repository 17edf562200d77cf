//! The NVML calls that gputopo makes. A handle is a reference to a device.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use nvml_wrapper_sys::bindings as sys;

use crate::cuda::entry_points;
use crate::description::Stage;
use crate::{DEVICES, DRIVER, Device, answer, suffer, write_text};

const NOT_SUPPORTED: u32 = 3;
const NOT_FOUND: u32 = 6;

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Handle(&'static Device);

unsafe fn optional<T>(to: *mut T, value: Option<T>) -> u32 {
    value.map_or(NOT_SUPPORTED, |value| unsafe { answer(to, value) })
}

unsafe fn pci_info(to: *mut sys::nvmlPciInfo_t, address: &str, device_id: u16) -> u32 {
    unsafe {
        (*to).pciDeviceId = u32::from(device_id) << 16 | 0x10de;
        write_text(
            &format!("0000{}", address.to_uppercase()),
            (*to).busId.as_mut_ptr().cast(),
        )
    }
}

unsafe fn processes(
    pids: impl Iterator<Item = u32>,
    count: *mut u32,
    to: *mut sys::nvmlProcessInfo_v1_t,
) -> u32 {
    let written = pids.enumerate().map(|(at, pid)| unsafe {
        answer(
            to.add(at),
            sys::nvmlProcessInfo_v1_t {
                pid,
                usedGpuMemory: 0,
            },
        )
    });
    unsafe { answer(count, written.count() as u32) }
}

impl Handle {
    fn node(self) -> u32 {
        self.0.gpu.claimed_node.unwrap_or(self.0.gpu.node)
    }
}

entry_points! {
    fn nvmlInit_v2() { suffer(DRIVER.nvml_start) }
    fn nvmlShutdown() { 0 }
    fn nvmlSystemGetDriverVersion(text: *mut u8, _: u32) { write_text(&DRIVER.version, text) }
    fn nvmlSystemGetConfComputeState(state: *mut [u32; 3]) { answer(state, [0, DRIVER.confidential.into(), 0]) }
    fn nvmlDeviceGetCount_v2(count: *mut u32) { answer(count, DEVICES.len() as u32) }
    fn nvmlDeviceGetHandleByIndex_v2(index: u32, handle: *mut Handle) { answer(handle, Handle(&DEVICES[index as usize])) }
    fn nvmlDeviceGetHandleByPciBusId_v2(address: *const libc::c_char, handle: *mut Handle) {
        let found = DEVICES.iter().find(|device| CStr::from_ptr(address).to_bytes() == device.gpu.address.as_bytes());
        found.map_or(NOT_FOUND, |device| device.reach(Stage::Nvml) + answer(handle, Handle(device)))
    }
    fn nvmlDeviceGetName(device: Handle, text: *mut u8, _: u32) { write_text(&device.0.gpu.name, text) }
    fn nvmlDeviceGetUUID(device: Handle, text: *mut u8, _: u32) { write_text(&device.0.gpu.uuid, text) }
    fn nvmlDeviceGetSerial(device: Handle, text: *mut u8, _: u32) { write_text(&device.0.gpu.serial, text) }
    fn nvmlDeviceGetVbiosVersion(_: Handle, text: *mut u8, _: u32) { write_text("95.02.66.00.02", text) }
    fn nvmlDeviceGetPciInfo_v3(device: Handle, info: *mut sys::nvmlPciInfo_t) { pci_info(info, &device.0.gpu.address, device.0.gpu.device_id) }
    fn nvmlDeviceGetModuleId(device: Handle, id: *mut u32) { optional(id, device.0.gpu.module_id) }
    fn nvmlDeviceGetCurrPcieLinkGeneration(device: Handle, value: *mut u32) { answer(value, device.0.link().0.into()) }
    fn nvmlDeviceGetCurrPcieLinkWidth(device: Handle, value: *mut u32) { answer(value, device.0.link().1.into()) }
    fn nvmlDeviceGetMaxPcieLinkGeneration(device: Handle, value: *mut u32) { answer(value, device.0.gpu.supports.0.into()) }
    fn nvmlDeviceGetGpuMaxPcieLinkGeneration(device: Handle, value: *mut u32) { answer(value, device.0.gpu.supports.0.into()) }
    fn nvmlDeviceGetMaxPcieLinkWidth(device: Handle, value: *mut u32) { answer(value, device.0.gpu.supports.1.into()) }
    fn nvmlDeviceGetPcieReplayCounter(device: Handle, count: *mut u32) { answer(count, 80 + device.0.gpu.replays_per_copy * device.0.copies.load(Relaxed)) }
    fn nvmlDeviceGetPcieThroughput(device: Handle, _: u32, kilobytes: *mut u32) { answer(kilobytes, if device.0.has_rival() { 12_000_000 } else { 900 }) }
    fn nvmlDeviceGetPerformanceState(device: Handle, state: *mut u32) { answer(state, if device.0.gpu.utilization > 10 { 0 } else { 8 }) }
    fn nvmlDeviceGetUtilizationRates(device: Handle, rates: *mut [u32; 2]) { answer(rates, [device.0.gpu.utilization, 0]) }
    fn nvmlDeviceGetMemoryInfo_v2(device: Handle, memory: *mut sys::nvmlMemory_v2_t) {
        ((*memory).total, (*memory).used) = (device.0.gpu.memory_bytes, device.0.gpu.used_bytes);
        0
    }
    fn nvmlDeviceGetCpuAffinity(device: Handle, _: u32, mask: *mut u64) { answer(mask, 0xffff << (16 * device.node())) }
    fn nvmlDeviceGetMemoryAffinity(device: Handle, _: u32, mask: *mut u64, _: u32) { answer(mask, 1 << device.node()) }
    fn nvmlDeviceGetComputeRunningProcesses(device: Handle, count: *mut u32, to: *mut sys::nvmlProcessInfo_v1_t) {
        // As in a container, the worker is listed under an ID that is not the one it knows.
        let own = device.0.has_context.load(Relaxed).then_some(4_000_001);
        processes(device.0.gpu.compute_pids.iter().copied().chain(own).chain(device.0.has_rival().then_some(4_000_002)), count, to)
    }
    fn nvmlDeviceGetGraphicsRunningProcesses(device: Handle, count: *mut u32, to: *mut sys::nvmlProcessInfo_v1_t) {
        processes(device.0.gpu.graphics_pids.iter().copied(), count, to)
    }
    fn nvmlDeviceGetVirtualizationMode(device: Handle, mode: *mut u32) { answer(mode, device.0.gpu.passed_through.into()) }
    fn nvmlDeviceGetC2cModeInfoV(device: Handle, enabled: *mut u32) { answer(enabled, device.0.gpu.c2c.into()) }
    fn nvmlDeviceGetMigMode(device: Handle, current: *mut u32, pending: *mut u32) { answer(current, device.0.gpu.mig.into()) + answer(pending, 0) }
    fn nvmlDeviceGetComputeMode(device: Handle, mode: *mut u32) { answer(mode, if device.0.gpu.exclusive { 3 } else { 0 }) }
    fn nvmlDeviceGetP2PStatus(device: Handle, _: Handle, _: u32, status: *mut u32) { answer(status, if device.0.gpu.has_peers { 0 } else { 5 }) }
    fn nvmlDeviceGetNvLinkState(device: Handle, link: u32, state: *mut u32) {
        optional(state, device.0.gpu.nvlinks.filter(|_| link < 18).map(|active| (link < active).into()))
    }
    fn nvmlDeviceGetNvLinkRemotePciInfo_v2(_: Handle, _: u32, info: *mut sys::nvmlPciInfo_t) { pci_info(info, "0000:fe:00.0", 0x22a3) }
    fn nvmlDeviceGetGpuFabricInfo(device: Handle, info: *mut sys::nvmlGpuFabricInfo_t) {
        optional(info, device.0.gpu.fabric_status.map(|status| sys::nvmlGpuFabricInfo_t { clusterUuid: [0; 16], status, cliqueId: 0, state: 3 }))
    }
}
