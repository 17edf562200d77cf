//! The layout of a pinned host buffer: a source of noise, and after it a sink for copies back.
//!
//! Successive copies move through each part, so that they do not stay in a CPU's cache.

use super::ALIGNMENT;
use crate::live::driver::cuda::Location;
use crate::live::driver::host_buffer::HostBuffer;
use crate::live::driver::{Placed, Placement, Refusal};

/// The source is longer than the largest copy by so many times `ALIGNMENT`, which lets byte checks
/// start at different places in it.
pub(super) const SOURCE_SHIFTS: usize = 256;

pub(super) struct PinnedBuffer {
    pub memory: HostBuffer,
    pub placement: Placement,
    largest_copy_bytes: usize,
    /// The end of the source.
    pub sink_offset: usize,
    sink_bytes: usize,
}

impl PinnedBuffer {
    /// The caller pins it.
    pub(super) fn new(
        largest_copy_bytes: usize,
        placement: &Placement,
    ) -> Result<(Self, Placed), Refusal> {
        let source_bytes = largest_copy_bytes + SOURCE_SHIFTS * ALIGNMENT;
        // Where nodes are compared, the sink must outgrow the part of the cache that DMA may fill.
        let sink_bytes = match placement.node {
            Some(_) => 2 * largest_copy_bytes,
            None => largest_copy_bytes,
        };
        let (memory, placed) = HostBuffer::new(source_bytes + sink_bytes, source_bytes, placement)?;
        let buffer = Self {
            memory,
            placement: placement.clone(),
            largest_copy_bytes,
            sink_offset: source_bytes,
            sink_bytes,
        };
        Ok((buffer, placed))
    }

    /// Where the copy with this number in a series reads.
    pub(super) fn source(&self, number: usize, copy_bytes: usize) -> Location<'_> {
        Location::Host(
            &self.memory,
            rotate(number, copy_bytes, self.largest_copy_bytes),
        )
    }

    /// Where the copy with this number in a series writes.
    pub(super) fn sink(&self, number: usize, copy_bytes: usize) -> Location<'_> {
        Location::Host(
            &self.memory,
            self.sink_offset + rotate(number, copy_bytes, self.sink_bytes),
        )
    }
}

/// The offset of a copy in a series that goes round and round in `room_bytes`.
fn rotate(number: usize, copy_bytes: usize, room_bytes: usize) -> usize {
    let stride = copy_bytes.next_multiple_of(ALIGNMENT);
    let slots = (room_bytes / stride).max(1);
    number % slots * stride
}
