//! Host memory for copies: on a chosen node, full of incompressible data, and in no CPU's cache.
#![allow(unsafe_code)]

use std::ops::Range;

use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::{Fault, Home, placement};
use crate::base::Text;

const HUGE_PAGE: usize = 2 << 20;
const PAGE: usize = 4096;

pub struct HostBuffer {
    mapping: *mut u8,
    /// The first huge-page boundary in the mapping.
    start: *mut u8,
    bytes: usize,
}

// SAFETY: the buffer owns its mapping, which any thread may use.
unsafe impl Send for HostBuffer {}

/// SplitMix64, so that each word differs and none can be predicted from its neighbours.
fn noise(index: usize) -> u64 {
    let word = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// Stores past the cache. A server's last-level cache could otherwise serve the copies, and hide a far node's cost.
///
/// # Safety
/// `to` is aligned and writable.
unsafe fn store_uncached(to: *mut u64, value: u64) {
    // SAFETY: the caller's promise. User code may clean and invalidate a line on every arm64 Linux.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_stream_si64(to.cast(), value as i64);
        #[cfg(not(target_arch = "x86_64"))]
        to.write_volatile(value);
        #[cfg(target_arch = "aarch64")]
        if to.addr() % 64 == 56 {
            std::arch::asm!("dc civac, {}", in(reg) to);
        }
    }
}

impl HostBuffer {
    /// A buffer whose first `filled` bytes are noise, and why it is not known to be at `home`, if it is not.
    pub fn new(bytes: usize, filled: usize, home: &Home) -> Result<(Self, Option<Text>), Fault> {
        let bytes = bytes.max(filled).next_multiple_of(HUGE_PAGE);
        // SAFETY: a new private mapping, with room to align it.
        let mapping = unsafe {
            mm::mmap_anonymous(
                std::ptr::null_mut(),
                bytes + HUGE_PAGE,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::PRIVATE,
            )
        };
        let mapping: *mut u8 = mapping
            .map_err(|error| {
                Fault::refused(
                    format!("no host memory: {error}"),
                    "raise the job's memory limit",
                    true,
                )
            })?
            .cast();
        let buffer = Self {
            mapping,
            start: mapping.wrapping_add(mapping.align_offset(HUGE_PAGE)),
            bytes,
        };
        // SAFETY: advice on our own mapping. Huge pages make pinning ten times faster, and their absence no slower.
        _ = unsafe { mm::madvise(buffer.start.cast(), bytes, Advice::LinuxHugepage) };

        // Where binding is forbidden, touching the pages from the node's CPUs is still the best guess.
        home.cpus
            .iter()
            .for_each(|cpus| _ = placement::bind_cpus(cpus));
        let bound = home
            .node
            .map(|node| placement::prefer_node(buffer.start.cast(), bytes, node).map(|()| node));
        buffer.touch(filled);
        let problem = match bound {
            Some(Ok(node)) => buffer.misplacement(node),
            Some(Err(error)) => Some(format!(
                "binding memory to a node is not allowed here: {error}"
            )),
            None => None,
        };
        Ok((buffer, problem.map(Text::from)))
    }

    fn touch(&self, filled: usize) {
        let words = self.start.cast::<u64>();
        let rest = (filled.next_multiple_of(PAGE) / 8..self.bytes / 8).step_by(PAGE / 8);
        // SAFETY: every index is within the mapping, which nothing else uses yet.
        unsafe {
            (0..filled / 8).for_each(|index| store_uncached(words.add(index), noise(index)));
            rest.for_each(|index| store_uncached(words.add(index), 0));
            #[cfg(target_arch = "x86_64")]
            std::arch::x86_64::_mm_sfence();
        }
    }

    fn misplacement(&self, node: u32) -> Option<String> {
        let pages: Vec<_> = (0..self.bytes)
            .step_by(HUGE_PAGE / 4)
            .map(|at| self.pointer(at..at).cast())
            .collect();
        match placement::nodes_of(&pages) {
            Ok(nodes) => nodes
                .iter()
                .any(|&actual| actual != node as i32)
                .then(|| format!("the kernel put pages elsewhere than on node {node}")),
            Err(error) => Some(format!(
                "asking where pages are is not allowed here: {error}"
            )),
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn pointer(&self, range: Range<usize>) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= self.bytes);
        self.start.wrapping_add(range.start)
    }

    /// How many bytes differ between two ranges of equal length. No copy may be under way.
    pub fn differences(&self, ours: usize, other: &Self, theirs: usize, bytes: usize) -> u64 {
        // SAFETY: `pointer` checks both ranges, and the GPU is not writing to them.
        let [a, b] = [(self, ours), (other, theirs)].map(|(buffer, at)| unsafe {
            std::slice::from_raw_parts(buffer.pointer(at..at + bytes), bytes)
        });
        let unequal = a.chunks(PAGE).zip(b.chunks(PAGE)).filter(|(a, b)| a != b);
        unequal
            .map(|(a, b)| a.iter().zip(b).filter(|(a, b)| a != b).count() as u64)
            .sum()
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no reference into it outlives the buffer.
        _ = unsafe { mm::munmap(self.mapping.cast(), self.bytes + HUGE_PAGE) };
    }
}
