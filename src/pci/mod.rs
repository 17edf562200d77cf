//! The vocabulary of PCI Express: addresses, links, registers, and the IDs and names of devices.

mod address;
pub(crate) mod class;
pub(crate) mod config;
mod description;
mod device_id;
mod fragment;
mod hex;
mod identity;
mod link;
mod names;
mod naming;
mod registers;
pub(crate) mod vendor_id;

pub use address::Address;
pub(crate) use address::Bus;
pub(crate) use device_id::DeviceId;
pub(crate) use fragment::{Fragments, LinkFragment};
pub(crate) use identity::Identity;
pub(crate) use link::Link;
pub(crate) use registers::{PortKind, RawLink, Registers};
