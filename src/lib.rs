//! Says why a GPU server's transfers are slow. docs/architecture.md is the map.

pub mod assessment;
pub mod base;
pub mod checks;
#[cfg(feature = "cli")]
pub mod cli;
pub mod compare;
pub mod diagnosis;
#[cfg(feature = "live")]
pub mod disk;
pub mod evidence;
pub mod input;
#[cfg(feature = "live")]
pub mod live;
pub mod machine;
pub mod pci;
pub mod policy;
pub mod render;
pub mod rules;
pub mod thresholds;
pub mod vendor;
