//! Turns CUDA's result codes into faults.
//!
//! Codes are compared as numbers, because a driver may be newer than cudarc's list of them.

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::{self, CUresult};

use crate::live::driver::{Fault, Refusal};

const CUDA_SUCCESS: u32 = CUresult::CUDA_SUCCESS as u32;
const CUDA_ERROR_OUT_OF_MEMORY: u32 = CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32;
const CUDA_ERROR_OPERATING_SYSTEM: u32 = CUresult::CUDA_ERROR_OPERATING_SYSTEM as u32;
const CUDA_ERROR_NOT_PERMITTED: u32 = CUresult::CUDA_ERROR_NOT_PERMITTED as u32;
pub(super) const CUDA_ERROR_STUB_LIBRARY: u32 = CUresult::CUDA_ERROR_STUB_LIBRARY as u32;
pub(super) const CUDA_ERROR_NO_DEVICE: u32 = CUresult::CUDA_ERROR_NO_DEVICE as u32;
pub(super) const CUDA_ERROR_TOO_MANY_PEERS: u32 = CUresult::CUDA_ERROR_TOO_MANY_PEERS as u32;

pub(super) fn check(result: CUresult) -> Result<(), Fault> {
    match result as u32 {
        CUDA_SUCCESS => Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => {
            let why = "the GPU is out of memory";
            Err(Refusal::unexpected(why, "free some, and probe again").into())
        }
        CUDA_ERROR_OPERATING_SYSTEM | CUDA_ERROR_NOT_PERMITTED => {
            let why = format!("the system does not permit it ({})", name_of(result));
            Err(Refusal::unexpected(why, "run outside the sandbox").into())
        }
        _ => Err(Fault::Failed(name_of(result).into())),
    }
}

/// The driver's own name for a code, such as `CUDA_ERROR_UNKNOWN`.
pub(super) fn name_of(result: CUresult) -> String {
    let mut name: *const c_char = std::ptr::null();
    // SAFETY: the driver writes one pointer.
    if unsafe { sys::cuGetErrorName(result, &mut name) } as u32 != CUDA_SUCCESS {
        return format!("CUDA error {}", result as u32);
    }
    // SAFETY: on success the pointer is to a static string that ends in a zero.
    unsafe { CStr::from_ptr(name) }
        .to_string_lossy()
        .into_owned()
}
