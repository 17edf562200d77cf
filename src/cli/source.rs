//! The names by which `capture`, `probe`, `run` and `watch` know their shared arguments.

pub use super::probe_args::ProbeArgs as Probing;
pub use super::system_args::SystemArgs as Live;
