//! Streams and events. A queued copy only advances its stream's clock, and waiting for the stream
//! then takes that long.

use std::sync::Mutex;
use std::time::Duration;
use std::{mem, ptr};

pub struct Transfer {
    pub to: usize,
    pub from: usize,
    pub bytes: usize,
    pub gb_s: f64,
    /// One bit in the middle arrives wrong.
    pub corrupts: bool,
}

#[derive(Default)]
pub struct Stream(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    /// Of copying, since the last wait.
    seconds: f64,
    /// The last copy, unless an event followed it. gputopo looks at the bytes of no other copy, so
    /// no other is carried out.
    untimed: Option<Transfer>,
}

#[derive(Default)]
pub struct Event {
    /// Its stream's clock when it was recorded.
    seconds: Mutex<f64>,
}

impl Stream {
    /// # Safety
    ///
    /// Until the stream is drained, `from` must be valid for reading `bytes` bytes and `to` for
    /// writing them, and nothing else may use either.
    pub unsafe fn enqueue(&self, transfer: Transfer, copy_number: u32) {
        // No two copies in a row take quite the same time. They differ by up to 0.2%.
        let jitter = 1.0 + f64::from(copy_number * 7 % 5) / 2000.0;
        let mut queue = self.0.lock().unwrap();
        queue.seconds += transfer.bytes as f64 / transfer.gb_s / 1e9 * jitter;
        queue.untimed = Some(transfer);
    }

    pub fn record(&self, event: &Event) {
        let mut queue = self.0.lock().unwrap();
        queue.untimed = None;
        *event.seconds.lock().unwrap() = queue.seconds;
    }

    /// Empties the stream, and returns the time that its copies should take.
    pub fn drain(&self) -> Duration {
        let queue = mem::take(&mut *self.0.lock().unwrap());
        if let Some(transfer) = queue.untimed {
            let to = transfer.to as *mut u8;
            // SAFETY: The caller of `enqueue` vouched for both buffers until now.
            unsafe { ptr::copy(transfer.from as *const u8, to, transfer.bytes) };
            if transfer.corrupts && transfer.bytes > 0 {
                // SAFETY: This is one of the bytes that were just written.
                unsafe { *to.add(transfer.bytes / 2) ^= 1 };
            }
        }
        Duration::from_secs_f64(queue.seconds)
    }
}

impl Event {
    pub fn milliseconds(&self) -> f64 {
        *self.seconds.lock().unwrap() * 1e3
    }
}
