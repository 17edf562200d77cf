//! Makes a call fail, hang or crash.

use std::thread;
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};

use crate::description::Fault;
use crate::ffi::{SUCCESS, Status};
use crate::journal;

/// The call's status, if the call returns at all.
pub fn suffer(fault: Option<Fault>) -> Status {
    match fault {
        None => SUCCESS,
        Some(Fault::Error(status)) => status,
        Some(Fault::CrashOnce) if journal::has("crash") => SUCCESS,
        Some(Fault::Crash | Fault::CrashOnce) => crash(),
        Some(Fault::Delay(milliseconds)) => {
            thread::sleep(Duration::from_millis(milliseconds));
            SUCCESS
        }
        Some(Fault::Hang) => hang(),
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
