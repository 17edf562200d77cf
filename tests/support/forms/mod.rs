//! A built machine in each form that gputopo reads. Most are methods of `Machine`.

mod capture;
mod config_space;
mod fleet;
mod live;
mod lspci;
mod sysfs;
mod tree;

pub use fleet::fleet_member;
