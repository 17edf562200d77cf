//! What the kernel's log says happened.

use serde::{Deserialize, Serialize};

use super::origin::Origin;
use crate::base::Text;
use crate::pci::Address;

/// What the driver says that a GPU needs before it can work again, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Recovery {
    Nothing,
    Reset,
    Reboot,
}

/// One of the numbered errors of NVIDIA's driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Xid {
    pub number: u16,
    /// The line says so. Only NVLink's newer Xids come in two grades.
    pub is_nonfatal: bool,
}

/// What AMD's driver logs of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AmdgpuEvent {
    Started,
    LostFromBus,
    InitFailed,
    Uncorrectable,
    /// An uncorrectable error on xGMI, or on WAFL, the control link beside it.
    XgmiError,
    /// A queue of work hung.
    RingTimeout,
    ResetFailed,
    ResetWorked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EventKind {
    Xid(Xid),
    /// An NVSwitch logged a fatal error with this number.
    FatalSxid(u32),
    Amdgpu(AmdgpuEvent),
    /// The GPU stopped answering while the driver held it.
    FellOffBus,
    /// It already gave no answer when the driver first looked.
    GoneAtProbe,
    /// The driver could not start the GPU.
    InitFailed,
    /// The driver found that the GPU's power cables are not all connected.
    Unpowered,
    /// The driver that is installed does not support the GPU.
    Unsupported,
    /// The device read as all ones when the kernel tried to power it up.
    FailedToWake,
    /// What the driver says that the GPU needs before it can work again.
    Needs(Recovery),
    /// The driver found that this BAR has no address.
    BarInvalid(u8),
    /// The kernel found no room for this memory BAR.
    BarUnassigned(u8),
    /// An error that AER reported as corrected, or with no severity.
    BusError,
    /// An uncorrected one, which lost a transaction.
    NonFatalError,
    /// An uncorrected one, after which the link cannot be trusted.
    FatalError,
    /// The cause of an uncorrected error was a request that the device does not support.
    UnsupportedRequest,
    /// The IOMMU blocked the device's DMA.
    IommuFault,
    /// The kernel's note of the slowest link above a device at boot.
    BandwidthLimit,
}

impl EventKind {
    /// With `LAST`, the bounds of their order.
    pub(crate) const FIRST: Self = Self::Xid(Xid {
        number: 0,
        is_nonfatal: false,
    });
    pub(crate) const LAST: Self = Self::BandwidthLimit;
}

/// How much of the kernel's log the evidence has, and so what it means that an event is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LogCoverage {
    #[default]
    Missing,
    /// From a capture by gputopo 0.1.0. It dropped all Xids but 79, IOMMU faults, losses that take
    /// three lines, and bus errors that firmware reported.
    Narrow,
    /// Every kind of message that the rules look for.
    Full,
}

/// All log lines of one kind about one device.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub address: Address,
    pub kind: EventKind,
    /// From before the last boot, or ended since, as by loading the driver again.
    pub earlier: bool,
    pub count: u64,
    /// The most lines in one minute. `None` if no line has a time.
    pub busiest_minute: Option<u64>,
    /// The first such line, rebuilt from what was understood of it.
    pub text: Text,
    pub origin: Origin,
}
