//! The kernel's calls for binding CPUs and memory to NUMA nodes.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::io;

use crate::base::{IdSet, limits};

/// The process ID that means the caller.
const SELF: c_long = 0;
const NO_FLAGS: c_long = 0;
/// `maxnode` for a mask of `limits::NODES` bits. The kernel reads one bit fewer than it is told.
const MAX_NODE: c_ulong = limits::NODES as c_ulong + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryPolicy {
    /// Falls back to other nodes where a binding would have the kernel kill something.
    Preferred,
    Bind,
}

impl MemoryPolicy {
    fn mode(self) -> c_long {
        c_long::from(match self {
            Self::Preferred => libc::MPOL_PREFERRED,
            Self::Bind => libc::MPOL_BIND,
        })
    }
}

/// Binds the calling thread, and whatever it executes.
pub(crate) fn bind_cpus(cpus: &IdSet) -> io::Result<()> {
    let mask = mask_of(cpus.iter().copied(), limits::CPUS);
    let mask_bytes = size_of_val(mask.as_slice());
    // SAFETY: the kernel only reads the mask, which is `mask_bytes` long.
    check(unsafe { libc::syscall(libc::SYS_sched_setaffinity, SELF, mask_bytes, mask.as_ptr()) })
}

/// Sets the policy of the calling thread, and of whatever it executes.
pub(crate) fn bind_memory(policy: MemoryPolicy, node: u32) -> io::Result<()> {
    let mask = mask_of([node], limits::NODES);
    // SAFETY: the kernel only reads the mask, which has more than `MAX_NODE` bits.
    check(unsafe {
        libc::syscall(
            libc::SYS_set_mempolicy,
            policy.mode(),
            mask.as_ptr(),
            MAX_NODE,
        )
    })
}

/// Asks for a mapping's pages, which must be untouched so far, to come from a node.
pub(super) fn prefer_node(start: *mut c_void, bytes: usize, node: u32) -> io::Result<()> {
    let mode = MemoryPolicy::Preferred.mode();
    let mask = mask_of([node], limits::NODES);
    // SAFETY: the kernel only reads the mask, which has more than `MAX_NODE` bits. It checks the
    // range itself, and changes none of its contents.
    check(unsafe {
        libc::syscall(
            libc::SYS_mbind,
            start,
            bytes,
            mode,
            mask.as_ptr(),
            MAX_NODE,
            NO_FLAGS,
        )
    })
}

/// The node that each page is really on, or a negative error number.
pub(super) fn nodes_of(pages: &[*mut c_void]) -> io::Result<Vec<c_int>> {
    let mut nodes = vec![-1; pages.len()];
    let no_targets = std::ptr::null::<c_int>();
    // SAFETY: with no targets the kernel moves nothing. It reads `pages`, and writes one status for
    // each into `nodes`, which is as long.
    check(unsafe {
        libc::syscall(
            libc::SYS_move_pages,
            SELF,
            pages.len(),
            pages.as_ptr(),
            no_targets,
            nodes.as_mut_ptr(),
            NO_FLAGS,
        )
    })?;
    Ok(nodes)
}

/// A kernel bit mask for IDs below `bits`, with one word to spare.
fn mask_of(ids: impl IntoIterator<Item = u32>, bits: u32) -> Vec<c_ulong> {
    let mut words = vec![0; (bits / c_ulong::BITS) as usize + 1];
    for id in ids.into_iter().filter(|&id| id < bits) {
        words[(id / c_ulong::BITS) as usize] |= 1 << (id % c_ulong::BITS);
    }
    words
}

fn check(status: c_long) -> io::Result<()> {
    if status < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
