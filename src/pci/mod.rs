//! The vocabulary of PCI Express: addresses, links, registers, and the IDs and names of devices.

mod address;
pub mod class;
pub mod config;
mod description;
mod device_id;
mod hex;
mod identity;
mod link;
mod names;
mod naming;
mod registers;
pub mod vendor_id;

pub use address::{Address, Bus};
pub use device_id::DeviceId;
pub use identity::Identity;
pub use link::Link;
pub use registers::{PortKind, RawLink, Registers};
