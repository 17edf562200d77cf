//! How the entry points answer their callers.
//!
//! Where a C parameter must point to one valid value, the entry point takes a reference, which has
//! the same ABI. So only buffers need `unsafe`.

use std::ffi::{CString, c_char, c_uint};
use std::mem::MaybeUninit;

/// A `CUresult` or an `nvmlReturn_t`.
pub type Status = c_uint;

/// `CUDA_SUCCESS` and `NVML_SUCCESS`.
pub const SUCCESS: Status = 0;

/// A parameter that the call fills in.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;

pub fn answer<T>(out: Out<T>, value: T) -> Status {
    out.write(value);
    SUCCESS
}

/// # Safety
///
/// `buffer` must be valid for writing `capacity` bytes.
pub unsafe fn answer_text(buffer: *mut c_char, capacity: c_uint, text: &str) -> Status {
    let text = CString::new(text).unwrap();
    let bytes = text.as_bytes_with_nul().len();
    assert!(bytes <= capacity as usize, "no room for {text:?}");
    // SAFETY: `text` has that many bytes, and they are within the caller's `capacity`.
    unsafe { buffer.copy_from(text.as_ptr(), bytes) };
    SUCCESS
}
