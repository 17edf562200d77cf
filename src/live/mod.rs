//! The half that touches a running Linux machine: its sysfs, its driver and its GPUs.

pub mod capture;
pub mod driver;
pub mod probe;
