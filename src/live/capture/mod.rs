//! Takes a snapshot of a running system from a list of allowed files, and stores it as a capture.

pub mod archive;
pub mod privacy;
mod processes;
mod system;
mod walk;

pub use system::{Gauge, System};
pub use walk::Depth;
