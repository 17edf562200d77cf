//! Makes a call fail, hang or crash.

use std::thread;

use rustix::process::{Signal, getpid, kill_process};

use crate::description::Mishap;
use crate::ffi::{SUCCESS, Status};
use crate::journal;

/// The call's status, if the call returns at all.
pub fn suffer(mishap: Option<Mishap>) -> Status {
    match mishap {
        None => SUCCESS,
        Some(Mishap::Error(status)) => status,
        Some(Mishap::CrashOnce) if journal::has("crash") => SUCCESS,
        Some(Mishap::Crash | Mishap::CrashOnce) => crash(),
        Some(Mishap::Hang) => hang(),
    }
}

/// By SIGKILL, which leaves no core file.
fn crash() -> ! {
    journal::note("crash");
    kill_process(getpid(), Signal::KILL).unwrap();
    unreachable!("SIGKILL cannot be caught")
}

fn hang() -> ! {
    journal::note("hang");
    loop {
        thread::park();
    }
}
