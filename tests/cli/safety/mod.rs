//! On a production node: busy GPUs are left alone, and a broken one takes nothing else down.

mod broken_driver;
mod footprint;
mod health_check;
mod other_users;
mod unlisted_gpu;

use crate::support::description::Gpu;
use crate::support::machine::{L40S, Machine, workstation};

/// Three GPUs, of which GPU 1 is changed.
fn with_middle_gpu(change: impl FnOnce(&mut Gpu)) -> Machine {
    let mut machine = workstation(L40S, 1, 3);
    change(&mut machine.driver.gpus[1]);
    machine
}
