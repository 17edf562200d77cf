//! The few CUDA driver calls that the probes need. Nothing is freed: the worker's exit does that faster.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUresult};

use super::Fault;
use super::host_buffer::HostBuffer;
use crate::pci::Address;

const OUT_OF_MEMORY: u32 = 2;
const STUB_LIBRARY: u32 = 34;
const NO_DEVICE: u32 = 100;
const OPERATING_SYSTEM: u32 = 304;
const PEER_ACCESS_ALREADY_ENABLED: u32 = 704;
const NOT_PERMITTED: u32 = 800;

fn name_of(result: CUresult) -> String {
    let mut name: *const c_char = std::ptr::null();
    // SAFETY: on success the driver points `name` at a static string.
    let known = unsafe {
        (sys::cuGetErrorName(result, &mut name) as u32 == 0).then(|| CStr::from_ptr(name))
    };
    known.map_or_else(
        || format!("CUDA error {}", result as u32),
        |name| name.to_string_lossy().into_owned(),
    )
}

/// Codes are compared as numbers, because a driver may be newer than cudarc's list of them.
fn check(result: CUresult) -> Result<(), Fault> {
    match result as u32 {
        0 => Ok(()),
        OUT_OF_MEMORY => Err(Fault::refused(
            "the GPU is out of memory",
            "free some, and probe again",
            true,
        )),
        OPERATING_SYSTEM | NOT_PERMITTED => Err(Fault::refused(
            format!("the system does not permit it ({})", name_of(result)),
            "run outside the sandbox",
            true,
        )),
        _ => Err(Fault::Failed(name_of(result).into())),
    }
}

/// Runs a call that has one result, which it writes through a pointer.
fn made<T>(mut blank: T, call: impl FnOnce(*mut T) -> CUresult) -> Result<T, Fault> {
    check(call(&mut blank)).map(|()| blank)
}

/// Starts CUDA, and lists its GPUs in its own order.
pub fn start() -> Result<Vec<Address>, Fault> {
    let missing = || {
        Fault::refused(
            "libcuda.so.1 is not installed",
            "install the driver's compute library; a container needs the `compute` capability",
            false,
        )
    };
    // SAFETY: the library is NVIDIA's, and every pointer is to a live value of the size given.
    unsafe {
        let result = sys::is_culib_present()
            .then(|| sys::cuInit(0))
            .ok_or_else(missing)?;
        match result as u32 {
            NO_DEVICE => return Ok(Vec::new()),
            STUB_LIBRARY => return Err(missing()),
            _ => check(result)?,
        }
        let address = |ordinal| {
            let device = made(0, |device| sys::cuDeviceGet(device, ordinal))?;
            let id = made([0u8; 32], |id| {
                sys::cuDeviceGetPCIBusId(id.cast(), 31, device)
            })?;
            Ok(CStr::from_bytes_until_nul(&id)
                .ok()
                .and_then(|id| Address::parse(id.to_str().ok()?))
                .unwrap_or_default())
        };
        (0..made(0, |count| sys::cuDeviceGetCount(count))?)
            .map(address)
            .collect()
    }
}

#[derive(Clone, Copy)]
pub struct Stream(sys::CUstream);

#[derive(Clone, Copy)]
pub struct Event(sys::CUevent);

/// A GPU's context and its one allocation.
pub struct Context {
    raw: sys::CUcontext,
    device: sys::CUdevice,
    base: sys::CUdeviceptr,
    pub bytes: usize,
    pub streams: [Stream; 2],
}

// SAFETY: the driver lets any thread use these handles once it has made the context current.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Send for Event {}

/// One end of a copy.
#[derive(Clone, Copy)]
pub enum Span<'a> {
    Host(&'a HostBuffer, usize),
    Device(&'a Context, usize),
}

impl Context {
    /// `size` picks the allocation's size, given how much memory is free.
    pub fn new(ordinal: usize, size: impl FnOnce(usize) -> usize) -> Result<Self, Fault> {
        // SAFETY: every pointer is to a live value, and the context is current for the calls that need it.
        unsafe {
            let device = made(0, |device| sys::cuDeviceGet(device, ordinal as i32))?;
            let raw = made(null_mut(), |context| {
                sys::cuDevicePrimaryCtxRetain(context, device)
            })?;
            check(sys::cuCtxSetCurrent(raw))?;
            let bytes = size(made(0, |free| sys::cuMemGetInfo_v2(free, &mut 0))?);
            let base = made(0, |base| sys::cuMemAlloc_v2(base, bytes))?;
            let stream = || {
                made(null_mut(), |stream| {
                    sys::cuStreamCreate(stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)
                })
                .map(Stream)
            };
            Ok(Self {
                raw,
                device,
                base,
                bytes,
                streams: [stream()?, stream()?],
            })
        }
    }

    /// Every other call acts on the context that this thread entered last.
    pub fn enter(&self) -> Result<(), Fault> {
        // SAFETY: the context is never destroyed.
        check(unsafe { sys::cuCtxSetCurrent(self.raw) })
    }

    pub fn pin(&self, buffer: &HostBuffer) -> Result<(), Fault> {
        // SAFETY: the range is mapped, and stays so until `unpin`.
        let result =
            unsafe { sys::cuMemHostRegister_v2(buffer.pointer(0..0).cast(), buffer.bytes(), 0) };
        let why = || {
            format!(
                "{} of host memory could not be pinned ({})",
                crate::base::words::size(buffer.bytes() as u64),
                name_of(result)
            )
        };
        check(result).map_err(|_| {
            Fault::refused(
                why(),
                "raise the memlock limit (ulimit -l) and the job's memory limit",
                true,
            )
        })
    }

    pub fn unpin(&self, buffer: &HostBuffer) -> Result<(), Fault> {
        // SAFETY: it was pinned, and every copy is waited for before its call returns.
        check(unsafe { sys::cuMemHostUnregister(buffer.pointer(0..0).cast()) })
    }

    pub fn reach(&self, peer: &Self) -> Result<(), Fault> {
        // SAFETY: both contexts are live, and this one is current.
        unsafe {
            if made(0, |can| {
                sys::cuDeviceCanAccessPeer(can, self.device, peer.device)
            })? == 0
            {
                return Err(Fault::refused(
                    "CUDA offers no peer access between them",
                    "see `nvidia-smi topo -p2p w`",
                    false,
                ));
            }
            let result = sys::cuCtxEnablePeerAccess(peer.raw, 0);
            if result as u32 == PEER_ACCESS_ALREADY_ENABLED {
                Ok(())
            } else {
                check(result)
            }
        }
    }

    fn pointer(&self, range: Range<usize>) -> sys::CUdeviceptr {
        assert!(range.end <= self.bytes);
        self.base + range.start as u64
    }
}

impl Stream {
    /// Starts a copy. The caller waits for the stream before it reads or drops a host buffer.
    pub fn copy(self, to: Span, from: Span, bytes: usize) -> Result<(), Fault> {
        let range = |start: usize| start..start + bytes;
        // SAFETY: `pointer` checks that each range lies in its allocation.
        check(unsafe {
            match (to, from) {
                (Span::Device(gpu, to), Span::Host(host, from)) => sys::cuMemcpyHtoDAsync_v2(
                    gpu.pointer(range(to)),
                    host.pointer(range(from)) as *const c_void,
                    bytes,
                    self.0,
                ),
                (Span::Host(host, to), Span::Device(gpu, from)) => sys::cuMemcpyDtoHAsync_v2(
                    host.pointer(range(to)).cast(),
                    gpu.pointer(range(from)),
                    bytes,
                    self.0,
                ),
                (Span::Device(gpu, to), Span::Device(other, from)) if gpu.raw == other.raw => {
                    sys::cuMemcpyDtoDAsync_v2(
                        gpu.pointer(range(to)),
                        gpu.pointer(range(from)),
                        bytes,
                        self.0,
                    )
                }
                (Span::Device(peer, to), Span::Device(gpu, from)) => sys::cuMemcpyPeerAsync(
                    peer.pointer(range(to)),
                    peer.raw,
                    gpu.pointer(range(from)),
                    gpu.raw,
                    bytes,
                    self.0,
                ),
                (Span::Host(..), Span::Host(..)) => {
                    unreachable!("every probe has a GPU at one end")
                }
            }
        })
    }

    pub fn record(self, event: Event) -> Result<(), Fault> {
        // SAFETY: neither is ever destroyed.
        check(unsafe { sys::cuEventRecord(event.0, self.0) })
    }

    pub fn wait(self) -> Result<(), Fault> {
        // SAFETY: the stream is never destroyed.
        check(unsafe { sys::cuStreamSynchronize(self.0) })
    }
}

impl Event {
    pub fn new() -> Result<Self, Fault> {
        // SAFETY: the driver writes one handle.
        made(null_mut(), |event| unsafe { sys::cuEventCreate(event, 0) }).map(Self)
    }

    pub fn seconds_since(self, earlier: Self) -> Result<f64, Fault> {
        // SAFETY: neither is ever destroyed, and the driver writes one float.
        made(0f32, |elapsed| unsafe {
            sys::cuEventElapsedTime(elapsed, earlier.0, self.0)
        })
        .map(|milliseconds| f64::from(milliseconds) / 1e3)
    }
}
