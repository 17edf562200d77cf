//! Queues of copies, and the events that time them with the GPU's clock.

use cudarc::driver::sys::{self, CUevent_flags, CUstream_flags};

use super::Context;
use super::status::check;
use crate::live::driver::Fault;
use crate::live::driver::host_buffer::HostBuffer;

/// One end of a copy: some memory, and an offset into it.
#[derive(Clone, Copy)]
pub(crate) enum Location<'a> {
    Host(&'a HostBuffer, usize),
    Device(&'a Context, usize),
}

#[derive(Clone, Copy)]
pub(crate) struct Stream(sys::CUstream);

// SAFETY: the driver lets any thread use a stream once it has made its context current.
unsafe impl Send for Stream {}

impl Stream {
    /// In the current context.
    pub(crate) fn new() -> Result<Self, Fault> {
        let mut handle = std::ptr::null_mut();
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the driver writes one handle.
        check(unsafe { sys::cuStreamCreate(&mut handle, flags) })?;
        Ok(Self(handle))
    }

    /// Queues a copy. The caller waits for the stream before it reads or drops a host buffer.
    pub(crate) fn copy(self, from: Location, to: Location, bytes: usize) -> Result<(), Fault> {
        let Self(stream) = self;
        check(match (from, to) {
            (Location::Host(host, from_offset), Location::Device(gpu, to_offset)) => {
                let from = host.pointer(from_offset, bytes).cast_const().cast();
                let to = gpu.pointer(to_offset, bytes);
                // SAFETY: `pointer` checked both ranges, and the buffer outlasts the copy.
                unsafe { sys::cuMemcpyHtoDAsync_v2(to, from, bytes, stream) }
            }
            (Location::Device(gpu, from_offset), Location::Host(host, to_offset)) => {
                let from = gpu.pointer(from_offset, bytes);
                let to = host.pointer(to_offset, bytes).cast();
                // SAFETY: `pointer` checked both ranges. The buffer outlasts the copy, and is not
                // read during it.
                unsafe { sys::cuMemcpyDtoHAsync_v2(to, from, bytes, stream) }
            }
            (Location::Device(from_gpu, from_offset), Location::Device(to_gpu, to_offset)) => {
                let from = from_gpu.pointer(from_offset, bytes);
                let to = to_gpu.pointer(to_offset, bytes);
                if from_gpu.handle == to_gpu.handle {
                    // SAFETY: `pointer` checked both ranges.
                    unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream) }
                } else {
                    // SAFETY: `pointer` checked each range against the context given with it.
                    unsafe {
                        sys::cuMemcpyPeerAsync(
                            to,
                            to_gpu.handle,
                            from,
                            from_gpu.handle,
                            bytes,
                            stream,
                        )
                    }
                }
            }
            (Location::Host(..), Location::Host(..)) => {
                unreachable!("every probe has a GPU at one end")
            }
        })
    }

    /// The event takes the time at which all that is queued so far is done.
    pub(crate) fn record(self, event: Event) -> Result<(), Fault> {
        // SAFETY: both handles stay valid.
        check(unsafe { sys::cuEventRecord(event.0, self.0) })
    }

    pub(crate) fn wait(self) -> Result<(), Fault> {
        // SAFETY: the handle stays valid.
        check(unsafe { sys::cuStreamSynchronize(self.0) })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Event(sys::CUevent);

// SAFETY: the driver lets any thread use an event once it has made its context current.
unsafe impl Send for Event {}

impl Event {
    /// In the current context.
    pub(crate) fn new() -> Result<Self, Fault> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the driver writes one handle.
        check(unsafe { sys::cuEventCreate(&mut handle, CUevent_flags::CU_EVENT_DEFAULT as u32) })?;
        Ok(Self(handle))
    }

    pub(crate) fn seconds_since(self, earlier: Self) -> Result<f64, Fault> {
        let mut milliseconds = 0f32;
        // SAFETY: both handles stay valid, and the driver writes one float.
        check(unsafe { sys::cuEventElapsedTime(&mut milliseconds, earlier.0, self.0) })?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}
