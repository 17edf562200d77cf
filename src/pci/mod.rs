//! The vocabulary of PCI Express: addresses, links, registers and what is known about particular devices.

mod address;
pub mod config;
mod identity;
mod link;
pub mod models;
mod names;
mod registers;

pub use address::{Address, Bus};
pub use identity::{DeviceId, Identity, class, vendor_id};
pub use link::Link;
pub use registers::{Bar, PortKind, RawLink, Registers};
