//! `doctor --health`, whose exit code can drain a node. Only a proven hardware error may do that.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use super::diagnosis_args::{Diagnosed, DiagnosisArgs};
use super::{SUCCESS, output};
use crate::base::Text;
use crate::diagnosis::{Diagnosis, Health};
use crate::input::Privacy;
use crate::live::probe::Scope;

/// A little under the five seconds that schedulers are promised.
const DEADLINE: Duration = Duration::from_millis(4800);
const DRIVER_DEADLINE: Duration = Duration::from_secs(2);

/// Ends the process if it is not done in time, since a read of sysfs can block for good.
pub(super) fn diagnose_in_time(arguments: &DiagnosisArgs) -> Result<Diagnosed> {
    // Dropping the sender, on return, calls the watchdog off.
    let (_sender, receiver) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if receiver.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout) {
            std::process::exit(unknown("the check did not finish in 5 s").into());
        }
    });
    let no_probes_or_jobs = Scope {
        single_try_deadline: Some(DRIVER_DEADLINE),
        ..Scope::default()
    };
    arguments.diagnose(no_probes_or_jobs, Privacy::Named)
}

pub(super) fn exit_code(diagnosis: &Diagnosis) -> u8 {
    match diagnosis.health() {
        Health::Ok => SUCCESS,
        Health::Fail { .. } => diagnosis.verdict.exit_code(),
    }
}

/// Says that the check could not run, and returns the exit code for that.
pub(super) fn unknown(why: &str) -> u8 {
    _ = output::print(format!("UNKNOWN: {}\n", Text::new(why)));
    SUCCESS
}
