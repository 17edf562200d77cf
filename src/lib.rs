//! Says why a GPU server's transfers are slow. The `gputopo` binary is the product: this library is its inside, and
//! makes no promise of a stable interface. docs/architecture.md is the map.

pub mod base;
pub mod capture;
pub mod causes;
pub mod compare;
pub mod diagnosis;
pub mod driver;
pub mod evidence;
pub mod files;
pub mod input;
pub mod pci;
pub mod probe;
pub mod render;
pub mod rules;
pub mod topology;
