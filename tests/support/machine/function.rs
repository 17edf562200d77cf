//! One PCI function of a built machine.

use std::collections::BTreeMap;

use crate::support::description::Link;

/// A function's place in `Machine::functions`.
pub type Id = usize;

/// PCI class codes.
pub mod class {
    pub const INFINIBAND: u16 = 0x0207;
    pub const GPU_3D: u16 = 0x0302;
    pub const HOST_BRIDGE: u16 = 0x0600;
    pub const PCI_BRIDGE: u16 = 0x0604;
    pub const SYSTEM_PERIPHERAL: u16 = 0x0880;
}

/// The Device/Port Type, with the values that it has in config space.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Endpoint = 0,
    Root = 4,
    Upstream = 5,
    Downstream = 6,
    Integrated = 9,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub address: String,
    /// The bridge above it.
    pub parent: Option<Id>,
    /// Vendor and device.
    pub ids: (u16, u16),
    pub class: u16,
    pub kind: Kind,
    /// As in sysfs, where -1 means unknown.
    pub node: i32,
    /// LnkCap.
    pub supports: Link,
    /// LnkSta.
    pub state: Link,
    /// LnkCtl2's target speed, where that is not the best that it supports.
    pub target_generation: Option<u8>,
    pub secondary_bus: u8,
    pub slot: Option<u16>,
    /// MaxPayload, in bytes.
    pub payload: u16,
    pub acs_redirect: bool,
    pub bar_is_unassigned: bool,
    /// The current and the largest size of BAR1, as powers of two of a mebibyte.
    pub resizable_bar: Option<(u8, u8)>,
    /// It has fallen off the bus.
    pub all_ones: bool,
    /// The Device Serial Number.
    pub serial: u64,
    /// The kernel driver that is bound to it. Empty for none.
    pub driver: &'static str,
    /// More files in its folder.
    pub files: BTreeMap<String, String>,
}

impl Function {
    pub(super) fn new(kind: Kind, class: u16, ids: (u16, u16), supports: Link) -> Self {
        Self {
            kind,
            class,
            ids,
            supports,
            payload: 256,
            ..Self::default()
        }
    }

    pub fn is_bridge(&self) -> bool {
        self.class == class::PCI_BRIDGE
    }

    /// The speed in LnkCtl2.
    pub fn target_speed_generation(&self) -> u8 {
        let (best_generation, _) = self.supports;
        self.target_generation.unwrap_or(best_generation)
    }
}
