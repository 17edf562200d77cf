//! The half that touches a running Linux machine: its sysfs, its driver and its GPUs.
//!
//! `probe` is the way in for a diagnosis. It takes a snapshot with `capture`, and adds what it
//! learns from `driver`, whose worker process `supervisor` keeps alive. `watch` and `job` serve the
//! commands `watch` and `run`.

pub(crate) mod capture;
mod devices;
pub(crate) mod driver;
pub(crate) mod job;
pub(crate) mod probe;
mod supervisor;
pub(crate) mod watch;

fn utc_timestamp(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
