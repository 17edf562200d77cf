//! The calls of `cuda.h` that gputopo makes.
//!
//! A `CUdevice` is an index into `VISIBLE`, a `CUcontext` is a reference to its device, and device
//! memory is host memory. Nothing is ever freed, since a worker is short-lived.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint};
use std::sync::LazyLock;
use std::{env, thread};

use crate::description::Stage;
use crate::device::{DEVICES, Device};
use crate::ffi::{Out, SUCCESS, Status, answer, answer_text};
use crate::rates::{self, HostCopy};
use crate::stream::{Event, Stream, Transfer};
use crate::{DRIVER, journal};

const CUDA_ERROR_INVALID_VALUE: Status = 1;
const CUDA_ERROR_OUT_OF_MEMORY: Status = 2;
const CUDA_ERROR_DEVICE_UNAVAILABLE: Status = 46;
const CUDA_ERROR_NO_DEVICE: Status = 100;
const CUDA_ERROR_OPERATING_SYSTEM: Status = 304;
const CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED: Status = 704;
const CUDA_ERROR_PEER_ACCESS_NOT_ENABLED: Status = 705;
const CUDA_ERROR_TOO_MANY_PEERS: Status = 711;
const CUDA_ERROR_SYSTEM_NOT_READY: Status = 802;
const CUDA_ERROR_UNKNOWN: Status = 999;

const MOST_PEERS: usize = 8;

type Ordinal = c_int;
type Context = &'static Device;
/// A host pointer or a `CUdeviceptr`.
type Address = usize;

/// The devices in CUDA's order.
static VISIBLE: LazyLock<Vec<&Device>> = LazyLock::new(|| {
    let mut devices: Vec<&Device> = DEVICES.iter().collect();
    if DRIVER.cuda_order_is_reversed {
        devices.reverse();
    }
    let Ok(list) = env::var("CUDA_VISIBLE_DEVICES") else {
        return devices;
    };
    // CUDA stops at the first entry that names no device.
    let entries = list.split(',');
    entries.map_while(|entry| named(&devices, entry)).collect()
});

fn named(devices: &[&'static Device], number_or_uuid: &str) -> Option<&'static Device> {
    let device = match number_or_uuid.parse::<usize>() {
        Ok(number) => devices.get(number),
        Err(_) => devices
            .iter()
            .find(|device| device.gpu.uuid == number_or_uuid),
    };
    device.copied()
}

fn device(ordinal: Ordinal) -> &'static Device {
    VISIBLE[ordinal as usize]
}

thread_local! {
    static CURRENT: Cell<Option<Context>> = const { Cell::new(None) };
}

fn current() -> Context {
    CURRENT.get().expect("no context is current")
}

// The driver and its devices

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: c_uint) -> Status {
    if VISIBLE.is_empty() {
        CUDA_ERROR_NO_DEVICE
    } else {
        SUCCESS
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: Status, out: Out<*const c_char>) -> Status {
    let name = match status {
        CUDA_ERROR_OUT_OF_MEMORY => c"CUDA_ERROR_OUT_OF_MEMORY",
        CUDA_ERROR_OPERATING_SYSTEM => c"CUDA_ERROR_OPERATING_SYSTEM",
        CUDA_ERROR_SYSTEM_NOT_READY => c"CUDA_ERROR_SYSTEM_NOT_READY",
        CUDA_ERROR_DEVICE_UNAVAILABLE => c"CUDA_ERROR_DEVICE_UNAVAILABLE",
        CUDA_ERROR_UNKNOWN => c"CUDA_ERROR_UNKNOWN",
        _ => return CUDA_ERROR_INVALID_VALUE,
    };
    answer(out, name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<c_int>) -> Status {
    answer(count, VISIBLE.len() as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<Ordinal>, ordinal: Ordinal) -> Status {
    answer(device, ordinal)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetPCIBusId(text: *mut c_char, size: c_int, gpu: Ordinal) -> Status {
    let address = device(gpu).gpu.address.to_uppercase();
    // SAFETY: cuda.h asks the caller for a buffer of `size` bytes.
    unsafe { answer_text(text, size.try_into().unwrap(), &address) }
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceCanAccessPeer(can: Out<c_int>, gpu: Ordinal, _peer: Ordinal) -> Status {
    answer(can, device(gpu).gpu.has_peers.into())
}

// Contexts

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Context>, gpu: Ordinal) -> Status {
    let device = device(gpu);
    journal::note(&format!("context {}", device.gpu.address));
    if device.gpu.exclusive && !device.gpu.compute_pids.is_empty() {
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    }
    device.create_context();
    context.write(device);
    device.reach(Stage::Context)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Option<Context>) -> Status {
    CURRENT.set(context);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxEnablePeerAccess(peer: Context, _flags: c_uint) -> Status {
    let mut peers = current().peers.lock().unwrap();
    if peers.len() == MOST_PEERS {
        CUDA_ERROR_TOO_MANY_PEERS
    } else if peers.insert(&peer.gpu.address) {
        SUCCESS
    } else {
        CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxDisablePeerAccess(peer: Context) -> Status {
    if current().peers.lock().unwrap().remove(&peer.gpu.address) {
        SUCCESS
    } else {
        CUDA_ERROR_PEER_ACCESS_NOT_ENABLED
    }
}

// Memory

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Status {
    let bytes = current().gpu.memory_bytes;
    free.write(bytes);
    answer(total, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(start: Out<Address>, bytes: usize) -> Status {
    journal::note(&format!("allocate {bytes}"));
    let memory = vec![0u8; bytes].leak();
    answer(start, memory.as_mut_ptr() as Address)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostRegister_v2(start: Address, bytes: usize, _flags: c_uint) -> Status {
    journal::note(&format!("pin {bytes}"));
    rates::pin(start..start + bytes);
    current().reach(Stage::Pinning)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostUnregister(start: Address) -> Status {
    rates::unpin(start);
    SUCCESS
}

// Streams and events

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<&'static Stream>, _flags: c_uint) -> Status {
    answer(stream, Box::leak(Box::default()))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: &Stream) -> Status {
    let device = current();
    let duration = stream.drain();
    journal::note(&format!("copies {}", device.gpu.address));
    thread::sleep(duration);
    device.stop_copying();
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<&'static Event>, _flags: c_uint) -> Status {
    answer(event, Box::leak(Box::default()))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: &Event, stream: &Stream) -> Status {
    stream.record(event);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: &Event, end: &Event) -> Status {
    let elapsed = end.milliseconds() - start.milliseconds();
    answer(milliseconds, elapsed as f32)
}

// Copies

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: Address,
    from: Address,
    bytes: usize,
    stream: &Stream,
) -> Status {
    // SAFETY: cuda.h asks of this call's caller what `copy` asks.
    unsafe { copy(Route::HostToDevice, to, from, bytes, stream) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    to: Address,
    from: Address,
    bytes: usize,
    stream: &Stream,
) -> Status {
    // SAFETY: cuda.h asks of this call's caller what `copy` asks.
    unsafe { copy(Route::DeviceToHost, to, from, bytes, stream) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoDAsync_v2(
    to: Address,
    from: Address,
    bytes: usize,
    stream: &Stream,
) -> Status {
    // SAFETY: cuda.h asks of this call's caller what `copy` asks.
    unsafe { copy(Route::OnDevice, to, from, bytes, stream) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyPeerAsync(
    to: Address,
    to_context: Context,
    from: Address,
    _from_context: Context,
    bytes: usize,
    stream: &Stream,
) -> Status {
    journal::note("peer");
    // SAFETY: cuda.h asks of this call's caller what `copy` asks.
    unsafe { copy(Route::Peer(to_context), to, from, bytes, stream) }
}

enum Route {
    HostToDevice,
    DeviceToHost,
    OnDevice,
    Peer(&'static Device),
}

/// # Safety
///
/// Both buffers must have `bytes` bytes, and be left alone until the stream is synchronised.
unsafe fn copy(route: Route, to: Address, from: Address, bytes: usize, stream: &Stream) -> Status {
    let device = current();
    let gb_s = match route {
        Route::HostToDevice => HostCopy::start(device, from).h2d_gb_s(),
        Route::DeviceToHost => HostCopy::start(device, to).d2h_gb_s(),
        Route::OnDevice => rates::ON_DEVICE_GB_S,
        Route::Peer(peer) => rates::peer_gb_s(device, peer),
    };
    let corrupts = match route {
        Route::HostToDevice => device.gpu.corrupts,
        Route::Peer(_) => device.gpu.corrupts_peers,
        Route::DeviceToHost | Route::OnDevice => false,
    };
    let transfer = Transfer {
        to,
        from,
        bytes,
        gb_s,
        corrupts,
    };
    // SAFETY: The caller vouches for the buffers until `cuStreamSynchronize` drains the stream.
    unsafe { stream.enqueue(transfer, device.count_copy()) };
    device.reach(Stage::Copy)
}
