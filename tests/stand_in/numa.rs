//! Takes the place of libc's `syscall`, and remembers which node each buffer was asked to be on.

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::ops::Range;
use std::sync::Mutex;
use std::{env, mem};

use crate::DRIVER;

struct Binding {
    buffer: Range<usize>,
    node: u32,
}

/// Oldest first.
static BINDINGS: Mutex<Vec<Binding>> = Mutex::new(Vec::new());

/// The node that an address was bound to or, where the stand-in is not preloaded, that it is on.
pub fn node_of(address: usize) -> Option<u32> {
    if let Some(node) = bound_node(address) {
        return Some(node);
    }
    if env::var_os("LD_PRELOAD").is_some() {
        return None;
    }
    real_node(address)
}

fn bound_node(address: usize) -> Option<u32> {
    let bindings = BINDINGS.lock().unwrap();
    let latest = bindings
        .iter()
        .rfind(|binding| binding.buffer.contains(&address))?;
    Some(latest.node)
}

fn real_node(address: usize) -> Option<u32> {
    const THIS_PROCESS: usize = 0;
    const NO_TARGET_NODES: usize = 0;
    let mut node: c_int = -1;
    let pages = &raw const address as usize;
    let nodes = &raw mut node as usize;
    let arguments = [THIS_PROCESS, 1, pages, NO_TARGET_NODES, nodes, 0];
    // SAFETY: With no target nodes, `move_pages` only reads one address and writes one `c_int`.
    unsafe { real_syscall(libc::SYS_move_pages, arguments) };
    node.try_into().ok()
}

/// libc's is variadic, but on x86-64 and arm64 Linux such a call passes integers as this one does.
///
/// # Safety
///
/// The arguments must be what the kernel wants for that call.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: c_long,
    arg1: usize,
    arg2: usize,
    arg3: usize,
    arg4: usize,
    arg5: usize,
    arg6: usize,
) -> c_long {
    let arguments = [arg1, arg2, arg3, arg4, arg5, arg6];
    match number {
        libc::SYS_mbind | libc::SYS_move_pages if DRIVER.forbids_binding => fail(libc::EPERM),
        // SAFETY: The caller vouches that these are the arguments of `mbind`.
        libc::SYS_mbind => unsafe { mbind(arguments) },
        // SAFETY: The caller vouches that these are the arguments of `move_pages`.
        libc::SYS_move_pages => unsafe { move_pages(arguments) },
        // The played machine has CPUs that the real one lacks.
        libc::SYS_sched_setaffinity => 0,
        // SAFETY: The caller's own call is passed on unchanged.
        _ => unsafe { real_syscall(number, arguments) },
    }
}

fn fail(errno: c_int) -> c_long {
    // SAFETY: libc gives a valid pointer to this thread's errno.
    unsafe { *libc::__errno_location() = errno };
    -1
}

/// Binds to the lowest node of the mask.
///
/// # Safety
///
/// `node_mask` must point to at least one word.
unsafe fn mbind([start, bytes, _policy, node_mask, ..]: [usize; 6]) -> c_long {
    // SAFETY: The caller vouches for this word.
    let first_word = unsafe { *(node_mask as *const c_ulong) };
    BINDINGS.lock().unwrap().push(Binding {
        buffer: start..start + bytes,
        node: first_word.trailing_zeros(),
    });
    0
}

/// Says where pages are, and moves none.
///
/// # Safety
///
/// `pages` must point to `count` addresses, and `nodes` to room for as many `c_int`s.
unsafe fn move_pages([_pid, count, pages, _targets, nodes, _flags]: [usize; 6]) -> c_long {
    for index in 0..count {
        // SAFETY: `index` is less than `count`.
        let page = unsafe { (pages as *const usize).add(index).read() };
        let node = node_of(page).unwrap_or(0) as c_int;
        // SAFETY: `index` is less than `count`.
        unsafe { (nodes as *mut c_int).add(index).write(node) };
    }
    0
}

/// # Safety
///
/// The arguments must be what the kernel wants for that call.
unsafe fn real_syscall(number: c_long, arguments: [usize; 6]) -> c_long {
    type Syscall = unsafe extern "C" fn(c_long, ...) -> c_long;
    let [arg1, arg2, arg3, arg4, arg5, arg6] = arguments;
    // It is looked up each time, because waiting for a lock on a cached one would call `syscall`.
    // SAFETY: The name ends in a NUL.
    let symbol = unsafe { libc::dlsym(libc::RTLD_NEXT, c"syscall".as_ptr()) };
    // SAFETY: The next `syscall` after this library's is libc's, which exists and has this type.
    let libc_syscall = unsafe { mem::transmute::<*mut c_void, Syscall>(symbol) };
    // SAFETY: The caller vouches for the arguments.
    unsafe { libc_syscall(number, arg1, arg2, arg3, arg4, arg5, arg6) }
}
