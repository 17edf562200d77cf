//! Takes libc's `syscall`, and remembers which node each buffer was asked to be on.

use std::sync::Mutex;

use libc::c_long;

use crate::DRIVER;

static RANGES: Mutex<Vec<(std::ops::Range<usize>, u32)>> = Mutex::new(Vec::new());

/// The node that a buffer was asked to be on or, where the stand-in is not preloaded, that the kernel has it on.
pub fn node_of(address: usize) -> Option<u32> {
    let asked = RANGES
        .lock()
        .unwrap()
        .iter()
        .rev()
        .find(|(range, _)| range.contains(&address))
        .map(|&(_, node)| node);
    let (pages, mut node) = ([address], -1i32);
    if asked.is_none() && std::env::var_os("LD_PRELOAD").is_none() {
        unsafe {
            real()(
                libc::SYS_move_pages,
                0,
                1,
                pages.as_ptr() as usize,
                0,
                &raw mut node as usize,
                0,
            )
        };
    }
    asked.or(node.try_into().ok())
}

/// Looked up each time, because a lock would call `syscall`.
fn real() -> Syscall {
    unsafe {
        std::mem::transmute::<*mut libc::c_void, Syscall>(libc::dlsym(
            libc::RTLD_NEXT,
            c"syscall".as_ptr(),
        ))
    }
}

type Syscall = unsafe extern "C" fn(c_long, usize, usize, usize, usize, usize, usize) -> c_long;

/// On x86-64 and arm64 Linux, a variadic call passes integers as a fixed one does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    unsafe {
        match number {
            libc::SYS_mbind | libc::SYS_move_pages if DRIVER.forbids_binding => {
                *libc::__errno_location() = libc::EPERM;
                return -1;
            }
            libc::SYS_mbind => RANGES
                .lock()
                .unwrap()
                .push((a..a + b, (*(d as *const u64)).trailing_zeros())),
            libc::SYS_move_pages => (0..b).for_each(|at| {
                *(e as *mut i32).add(at) = node_of(*(c as *const usize).add(at)).unwrap_or(0) as i32
            }),
            libc::SYS_sched_setaffinity => {}
            _ => return real()(number, a, b, c, d, e, f),
        }
    }
    0
}
