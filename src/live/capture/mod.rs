//! Takes a snapshot of a running system, and stores it as a capture.
//!
//! Only listed files are read, never a whole folder: a device's `rom`, `vpd` and `resourceN` can
//! hang or disturb it, and other files hold secrets. docs/captures.md says what is kept.

pub mod archive;
mod device;
mod host;
mod kernel_log;
mod pci;
pub mod privacy;
mod processes;
mod system;

pub use device::SysfsDevice;
pub use system::{Depth, System};
