//! The few CUDA driver calls that the probes need.
//!
//! No context, stream, event or device memory is ever freed: the worker's exit does that faster.
//! So every handle stays valid, which the `SAFETY` comments in this folder rely on.
#![allow(unsafe_code)]

mod context;
mod status;
mod stream;

use std::ffi::{CStr, c_int};

use cudarc::driver::sys;

pub(super) use context::Context;
use status::{CUDA_ERROR_NO_DEVICE, CUDA_ERROR_STUB_LIBRARY, check};
pub(super) use stream::{Event, Location, Stream};

use super::{Fault, Refusal};
use crate::pci::Address;

/// For the calls whose flags must be zero, or need not be more.
const NO_FLAGS: u32 = 0;

/// Starts CUDA, and lists its GPUs in its own order.
pub(super) fn start() -> Result<Vec<Address>, Fault> {
    // SAFETY: this loads NVIDIA's library, whose initialisers ask nothing of the caller.
    if !unsafe { sys::is_culib_present() } {
        return Err(not_installed());
    }
    // SAFETY: the call takes no pointer.
    let result = unsafe { sys::cuInit(NO_FLAGS) };
    match result as u32 {
        CUDA_ERROR_NO_DEVICE => return Ok(Vec::new()),
        CUDA_ERROR_STUB_LIBRARY => return Err(not_installed()),
        _ => check(result)?,
    }

    let mut count = 0;
    // SAFETY: the driver writes one integer.
    check(unsafe { sys::cuDeviceGetCount(&mut count) })?;
    (0..count).map(address_of).collect()
}

fn not_installed() -> Fault {
    let how = "install the driver's compute library; a container needs the `compute` capability";
    Refusal::expected("libcuda.so.1 is not installed", how).into()
}

fn device(ordinal: c_int) -> Result<sys::CUdevice, Fault> {
    let mut device = 0;
    // SAFETY: the driver writes one handle.
    check(unsafe { sys::cuDeviceGet(&mut device, ordinal) })?;
    Ok(device)
}

/// An ID that cannot be read gives the null address, so that the GPUs after it keep their ordinals.
fn address_of(ordinal: c_int) -> Result<Address, Fault> {
    let device = device(ordinal)?;
    let mut bus_id = [0u8; 32];
    let room = bus_id.len() as c_int - 1;
    // SAFETY: the driver writes at most `room` bytes, which leaves the last one zero.
    check(unsafe { sys::cuDeviceGetPCIBusId(bus_id.as_mut_ptr().cast(), room, device) })?;
    let text = CStr::from_bytes_until_nul(&bus_id)
        .unwrap_or_default()
        .to_string_lossy();
    Ok(Address::parse(&text).unwrap_or_default())
}
