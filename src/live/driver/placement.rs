//! The kernel's calls for binding CPUs and memory to NUMA nodes.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::io;

use crate::base::{IdSet, limits};

#[derive(Clone, Copy)]
pub enum Policy {
    /// Falls back to other nodes where a binding would have the kernel kill something.
    Preferred = 1,
    Bind = 2,
}

fn mask(ids: impl IntoIterator<Item = u32>, bits: u32) -> Vec<c_ulong> {
    let mut words = vec![0; (bits / c_ulong::BITS) as usize + 1];
    for id in ids.into_iter().filter(|&id| id < bits) {
        words[(id / c_ulong::BITS) as usize] |= 1 << (id % c_ulong::BITS);
    }
    words
}

fn outcome(status: c_long) -> io::Result<()> {
    if status < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// The kernel reads one bit fewer than it is told.
const NODE_BITS: c_ulong = limits::NODES as c_ulong + 1;

/// Binds the calling thread, and whatever it executes.
pub fn bind_cpus(cpus: &IdSet) -> io::Result<()> {
    let cpus = mask(cpus.iter().copied(), limits::CPUS);
    // SAFETY: the kernel only reads the mask, whose size is given.
    outcome(unsafe {
        libc::syscall(
            libc::SYS_sched_setaffinity,
            0,
            size_of_val(&cpus[..]),
            cpus.as_ptr(),
        )
    })
}

pub fn bind_memory(policy: Policy, node: u32) -> io::Result<()> {
    // SAFETY: the kernel only reads the mask, which has more than `NODE_BITS` bits.
    outcome(unsafe {
        libc::syscall(
            libc::SYS_set_mempolicy,
            policy as c_long,
            mask([node], limits::NODES).as_ptr(),
            NODE_BITS,
        )
    })
}

/// Asks for a mapping's pages, which must be untouched so far, to come from a node.
pub(super) fn prefer_node(start: *mut c_void, bytes: usize, node: u32) -> io::Result<()> {
    let (policy, nodes) = (Policy::Preferred as c_long, mask([node], limits::NODES));
    // SAFETY: as in `bind_memory`; the call changes no memory's contents.
    outcome(unsafe {
        libc::syscall(
            libc::SYS_mbind,
            start,
            bytes,
            policy,
            nodes.as_ptr(),
            NODE_BITS,
            0 as c_long,
        )
    })
}

/// The nodes that some pages are really on.
pub(super) fn nodes_of(pages: &[*mut c_void]) -> io::Result<Vec<c_int>> {
    let (mut nodes, only_ask) = (vec![-1; pages.len()], std::ptr::null::<c_int>());
    // SAFETY: with no target nodes the kernel moves nothing, and writes one status for each page.
    outcome(unsafe {
        libc::syscall(
            libc::SYS_move_pages,
            0 as c_long,
            pages.len(),
            pages.as_ptr(),
            only_ask,
            nodes.as_mut_ptr(),
            0 as c_long,
        )
    })?;
    Ok(nodes)
}
