//! The CUDA driver calls that gputopo makes. Copies take the time that the description's rates give them.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use crate::description::{Gpu, Stage, gb_s};
use crate::{DEVICES, DRIVER, Device, answer, note, numa, write_text};

static VISIBLE: LazyLock<Vec<&Device>> = LazyLock::new(|| {
    let mut all: Vec<&Device> = DEVICES.iter().collect();
    if DRIVER.cuda_order_is_reversed {
        all.reverse();
    }
    let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") else {
        return all;
    };
    let named = |entry: &str| {
        entry.parse().map_or_else(
            |_| all.iter().find(|device| device.gpu.uuid == entry),
            |at: usize| all.get(at),
        )
    };
    list.split(',').map_while(named).copied().collect()
});

thread_local! {
    static CURRENT: Cell<Option<&'static Device>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Queue {
    /// Seconds of copying since the last wait.
    clock: f64,
    /// The last copy, unless an event followed it. Only such copies are looked at, so only they are carried out.
    untimed: Option<(usize, usize, usize, bool)>,
}

type Stream = &'static Mutex<Queue>;

fn current() -> &'static Device {
    CURRENT.get().expect("no context is current")
}

fn enqueue(stream: Stream, to: usize, from: usize, bytes: usize, rate: f64, corrupts: bool) -> u32 {
    let (device, mut queue) = (current(), stream.lock().unwrap());
    let jitter = 1.0 + f64::from(device.copies.fetch_add(1, Relaxed) * 7 % 5) / 2000.0;
    queue.clock += bytes as f64 / rate / 1e9 * jitter;
    queue.untimed = Some((to, from, bytes, corrupts));
    device.reach(Stage::Copy)
}

/// An even share among the GPUs that are copying now, and that `uses` picks by the node that they copy with.
fn share(gb_s: Option<f64>, uses: impl Fn(&Gpu, u32) -> bool) -> Option<f64> {
    let is_user = |other: &&Device| {
        other
            .copying_with
            .lock()
            .unwrap()
            .is_some_and(|node| uses(other.gpu, node))
    };
    gb_s.map(|gb_s| gb_s / DEVICES.iter().filter(is_user).count() as f64)
}

fn host_rate(host: usize, direction: fn((f64, f64)) -> f64) -> f64 {
    let (device, gpu) = (current(), current().gpu);
    device.loaded_since.get_or_init(std::time::Instant::now);

    device.show_link();
    let node = numa::node_of(host).unwrap_or(if DRIVER.forbids_binding { 0 } else { gpu.node });
    *device.copying_with.lock().unwrap() = Some(node);
    let is_far = node != gpu.node;
    let mut rate = direction(if is_far { gpu.far_gb_s } else { gpu.near_gb_s });
    if !gpu.c2c {
        rate = rate.min(0.88 * gb_s(device.link()));
    }
    let shares = [
        share(gpu.uplink.as_ref().map(|uplink| uplink.1), |other, _| {
            other.uplink == gpu.uplink
        }),
        share(DRIVER.memory_gb_s, |_, theirs| theirs == node),
        share(
            DRIVER.socket_link_gb_s.filter(|_| is_far),
            |other, theirs| theirs != other.node,
        ),
    ];
    rate = shares.into_iter().flatten().fold(rate, f64::min);
    if device.copies.load(Relaxed) < gpu.held_down_copies {
        rate *= 0.9;
    }
    let is_disturbed = device.has_rival()
        || !gpu.compute_pids.is_empty()
        || (gpu.hiccups
            && device
                .loaded_since
                .get()
                .is_some_and(|since| since.elapsed().as_millis() < 150));
    let is_pinned = PINNED
        .lock()
        .unwrap()
        .iter()
        .any(|range| range.contains(&host));
    if is_pinned {
        rate / if is_disturbed { 2.0 } else { 1.0 }
    } else {
        rate.min(9.0)
    }
}

static PINNED: Mutex<Vec<std::ops::Range<usize>>> = Mutex::new(Vec::new());

macro_rules! entry_points {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $body:block)*) => {
        $(#[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            unsafe { $body }
        })*
    };
}
pub(crate) use entry_points;

entry_points! {
    fn cuInit(_: u32) { if VISIBLE.is_empty() { 100 } else { 0 } }
    fn cuDeviceGetCount(count: *mut i32) { answer(count, VISIBLE.len() as i32) }
    fn cuDeviceGet(device: *mut i32, ordinal: i32) { answer(device, ordinal) }
    fn cuDeviceGetPCIBusId(text: *mut u8, _: i32, device: i32) { write_text(&VISIBLE[device as usize].gpu.address.to_uppercase(), text) }
    fn cuDeviceCanAccessPeer(can: *mut i32, device: i32, _: i32) { answer(can, VISIBLE[device as usize].gpu.has_peers.into()) }
    fn cuCtxEnablePeerAccess(_: usize, _: u32) { 0 }
    fn cuGetErrorName(code: u32, name: *mut *const libc::c_char) {
        let known = [(2, c"CUDA_ERROR_OUT_OF_MEMORY"), (304, c"CUDA_ERROR_OPERATING_SYSTEM"), (802, c"CUDA_ERROR_SYSTEM_NOT_READY"), (999, c"CUDA_ERROR_UNKNOWN")];
        known.iter().find(|known| known.0 == code).map_or(1, |known| answer(name, known.1.as_ptr()))
    }
    fn cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) {
        let (index, device) = (device as usize, VISIBLE[device as usize]);
        note(&format!("context {}", device.gpu.address));
        device.has_context.store(true, Relaxed);
        answer(context, index + 1) + device.reach(Stage::Context)
    }
    fn cuCtxSetCurrent(context: usize) {
        CURRENT.set(Some(VISIBLE[context - 1]));
        0
    }
    fn cuMemGetInfo_v2(free: *mut u64, total: *mut u64) { answer(free, current().gpu.memory_bytes) + answer(total, current().gpu.memory_bytes) }
    fn cuMemAlloc_v2(base: *mut usize, bytes: usize) {
        note(&format!("allocate {bytes}"));
        answer(base, vec![0u8; bytes].leak().as_mut_ptr() as usize)
    }
    fn cuMemHostRegister_v2(host: usize, bytes: usize, _: u32) {
        note(&format!("pin {bytes}"));
        PINNED.lock().unwrap().push(host..host + bytes);
        current().reach(Stage::Pinning)
    }
    fn cuMemHostUnregister(host: usize) {
        PINNED.lock().unwrap().retain(|range| range.start != host);
        0
    }
    fn cuStreamCreate(stream: *mut Stream, _: u32) { answer(stream, Box::leak(Box::default())) }
    fn cuEventCreate(event: *mut *mut f64, _: u32) { answer(event, Box::into_raw(Box::new(0.0))) }
    fn cuEventRecord(event: *mut f64, stream: Stream) {
        let mut queue = stream.lock().unwrap();
        queue.untimed = None;
        answer(event, queue.clock)
    }
    fn cuEventElapsedTime(milliseconds: *mut f32, start: *const f64, end: *const f64) { answer(milliseconds, ((*end - *start) * 1e3) as f32) }
    fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Stream) {
        let swing = current().gpu.h2d_swing * (f64::from(current().copies.load(Relaxed) % 3) - 1.0);
        enqueue(stream, to, from, bytes, host_rate(from, |rates| rates.0) * (1.0 + swing), current().gpu.corrupts)
    }
    fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: Stream) { enqueue(stream, to, from, bytes, host_rate(to, |rates| rates.1), false) }
    fn cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Stream) { enqueue(stream, to, from, bytes, 650.0, false) }
    fn cuMemcpyPeerAsync(to: usize, _: usize, from: usize, _: usize, bytes: usize, stream: Stream) {
        note("peer");
        enqueue(stream, to, from, bytes, 24.0, current().gpu.corrupts_peers)
    }
    fn cuStreamSynchronize(stream: Stream) {
        let (Queue { clock, untimed }, device) = (std::mem::take(&mut *stream.lock().unwrap()), current());
        if let Some((to, from, bytes, corrupts)) = untimed {
            (to as *mut u8).copy_from(from as *const u8, bytes);
            *(to as *mut u8).add(bytes / 2) ^= u8::from(corrupts);
        }
        note(&format!("copies {}", device.gpu.address));
        std::thread::sleep(Duration::from_secs_f64(clock));
        *device.copying_with.lock().unwrap() = None;
        0
    }
}
