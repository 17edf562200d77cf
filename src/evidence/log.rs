//! What the kernel's log says happened.

use super::origin::Origin;
use crate::base::Text;
use crate::pci::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EventKind {
    /// Xid 79.
    FellOffBus,
    /// The driver could not start the GPU.
    InitFailed,
    BarUnassigned,
    /// An error that AER reported.
    BusError,
    /// The kernel's note of the slowest link above a device at boot.
    BandwidthLimit,
}

/// All log lines of one kind about one device.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub address: Address,
    pub kind: EventKind,
    /// From before the last boot or the last load of the driver.
    pub earlier: bool,
    pub count: u64,
    /// The most lines in one minute.
    pub busiest_minute: u64,
    /// The first such line.
    pub text: Text,
    pub origin: Origin,
}
