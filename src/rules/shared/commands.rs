//! Commands that show what a rule found, without gputopo.

use crate::machine::{Endpoint, Machine};
use crate::pci::Address;
use crate::vendor::nvidia;

pub(crate) const LINK_LINES: &str = "LnkCap|LnkSta";

/// `lspci` on one function, filtered to the lines that match a pattern.
pub(crate) fn lspci(address: impl Into<Option<Address>>, pattern: &str) -> String {
    match address.into() {
        Some(address) => format!("sudo lspci -vv -s {address} | grep -E '{pattern}'"),
        None => format!("sudo lspci -vv | grep -E '{pattern}'"),
    }
}

/// Prints a file in a device's sysfs folder.
pub(crate) fn sysfs_file(address: impl Into<Option<Address>>, file: &str) -> String {
    match address.into() {
        Some(address) => format!("cat /sys/bus/pci/devices/{address}/{file}"),
        None => format!("cat /sys/bus/pci/devices/*/{file}"),
    }
}

/// Measures one GPU's copies with the host.
pub(crate) fn host_copies(machine: &Machine, gpu: &Endpoint) -> String {
    nvidia::commands::host_copies_of(machine.cuda_number(gpu))
}
