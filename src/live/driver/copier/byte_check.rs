//! Checks that data comes back from a GPU as it was sent.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::pinned::SOURCE_SHIFTS;
use super::{ALIGNMENT, Copier};
use crate::live::driver::Fault;
use crate::live::driver::cuda::Location;
use crate::live::driver::protocol::Comparison;

const MOST_CHECKED_BYTES: usize = 32 << 20;

/// Each check sends a different stretch of noise, so that what an earlier copy left cannot pass.
fn next_source_offset() -> usize {
    static CHECKS: AtomicUsize = AtomicUsize::new(0);
    (CHECKS.fetch_add(1, Ordering::Relaxed) % SOURCE_SHIFTS + 1) * ALIGNMENT
}

impl Copier {
    /// Sends noise to the GPU, on to a peer if there is one, and back to the host.
    pub(crate) fn check_bytes(&self, peer: Option<&Self>) -> Result<Comparison, Fault> {
        let last = peer.unwrap_or(self);
        let bytes = MOST_CHECKED_BYTES
            .min(self.buffer_bytes)
            .min(last.buffer_bytes);
        let source = &self.near.memory;
        let source_offset = next_source_offset();
        let sink = &last.near.memory;
        let sink_offset = last.near.sink_offset;

        self.copy_and_wait(
            Location::Host(source, source_offset),
            self.lower_half(),
            bytes,
        )?;
        let on_last_gpu = match peer {
            Some(peer) => {
                self.copy_and_wait(self.lower_half(), peer.upper_half(), bytes)?;
                peer.upper_half()
            }
            None => self.lower_half(),
        };
        last.copy_and_wait(on_last_gpu, Location::Host(sink, sink_offset), bytes)?;

        let wrong_bytes = source.count_differences(source_offset, sink, sink_offset, bytes);
        Ok(Comparison {
            bytes: bytes as u64,
            wrong_bytes,
        })
    }

    fn copy_and_wait(&self, from: Location, to: Location, bytes: usize) -> Result<(), Fault> {
        let stream = self.queues[0].stream;
        self.context.make_current()?;
        stream.copy(from, to, bytes)?;
        stream.wait()
    }
}
