//! Commands that show what a rule found without gputopo, and those to ask for next.

use crate::input::WHOLE_LSPCI;
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;
use crate::vendor::{Vendor, amd, nvidia};

pub(crate) const LINK_LINES: &str = "LnkCap|LnkSta";

/// `lspci` on one function, filtered to the lines that match a pattern.
pub(crate) fn lspci(address: impl Into<Option<Address>>, pattern: &str) -> String {
    match address.into() {
        Some(address) => format!("sudo lspci -vv -s {address} | grep -E '{pattern}'"),
        None => format!("sudo lspci -vv | grep -E '{pattern}'"),
    }
}

/// Shows the link above a device.
pub(crate) fn link(machine: &Machine, address: Option<Address>) -> String {
    if is_windows(machine) {
        return nvidia::commands::QUERY.into();
    }
    lspci(address, LINK_LINES)
}

/// Prints a file in a device's sysfs folder.
pub(crate) fn sysfs_file(address: impl Into<Option<Address>>, file: &str) -> String {
    match address.into() {
        Some(address) => format!("cat /sys/bus/pci/devices/{address}/{file}"),
        None => format!("grep . /sys/bus/pci/devices/*/{file}"),
    }
}

/// Measures one GPU's copies with the host.
pub(crate) fn host_copies(machine: &Machine, gpu: &Endpoint) -> String {
    if gpu.vendor == Some(Vendor::Amd) {
        return amd::ALL_COPIES.into();
    }
    nvidia::commands::host_copies_of(machine.cuda_number(gpu))
}

/// Whether there are GPUs, and all are AMD's.
pub(crate) fn is_all_amd(machine: &Machine) -> bool {
    let gpus = machine.gpus();
    !gpus.is_empty() && gpus.iter().all(|gpu| gpu.vendor == Some(Vendor::Amd))
}

/// Shows which NUMA node each GPU and NIC is on.
pub(crate) fn nodes(machine: &Machine) -> String {
    if is_all_amd(machine) {
        return sysfs_file(None, "numa_node");
    }
    "nvidia-smi topo -m".into()
}

/// Shows how often each GPU has sent a packet again.
pub(crate) fn replays(machine: &Machine) -> &'static str {
    if is_all_amd(machine) {
        return amd::SHOW_REPLAYS;
    }
    "nvidia-smi -q | grep Replays"
}

/// What shows each GPU's own link with no privilege and no vendor's tool.
const LINK_FILES: &str = "grep . /sys/bus/pci/devices/*/{class,vendor,device,*_link_*}";

/// Whether lspci shows the machine's own ports. In a container it lacks the privilege.
fn lspci_shows_ports(machine: &Machine) -> bool {
    !machine.has_invisible_neighbours() && !is_windows(machine)
}

pub(crate) fn is_windows(machine: &Machine) -> bool {
    machine.evidence.host.windows == Some(true)
}

/// The one command that shows most of this machine's links.
pub(crate) fn ask_for_links(machine: &Machine) -> String {
    let gpus = machine.gpus();
    let may_have_cuda = gpus.is_empty() || gpus.iter().any(Endpoint::has_cuda);
    let query = nvidia::commands::QUERY;
    if lspci_shows_ports(machine) {
        // Only the driver can tie a GPU's number to its address.
        if gpus
            .iter()
            .any(|gpu| gpu.has_cuda() && gpu.address.is_none())
        {
            return ask_for(&format!("{WHOLE_LSPCI}; {query}"));
        }
        ask_for(WHOLE_LSPCI)
    } else if may_have_cuda {
        ask_for(query)
    } else if is_windows(machine) {
        "read the link in the driver's control panel".into()
    } else {
        ask_for(LINK_FILES)
    }
}

/// The one command that shows the ports above the GPUs, or else measures the way through them.
pub(crate) fn ask_for_ports(machine: &Machine) -> String {
    if lspci_shows_ports(machine) {
        ask_for_links(machine)
    } else if is_windows(machine) {
        ask_for_copies(machine)
    } else {
        format!("{}, run on the host", ask_for(WHOLE_LSPCI))
    }
}

/// How to have the GPUs' copies measured.
pub(crate) fn ask_for_copies(machine: &Machine) -> String {
    let gpus = machine.gpus();
    if is_all_amd(machine) && !is_windows(machine) {
        ask_for(amd::ALL_COPIES)
    } else if !gpus.is_empty() && !gpus.iter().any(Endpoint::has_cuda) {
        "use the vendor's bandwidth test".into()
    } else if is_windows(machine) {
        ask_for("nvbandwidth")
    } else {
        "run `gputopo doctor` on the machine, or add the output of `nvbandwidth`".into()
    }
}

/// How to see a link's speed while its GPU works.
pub(crate) fn ask_for_load(machine: &Machine) -> String {
    if is_windows(machine) {
        format!("{}, taken while a job runs", ask_for_links(machine))
    } else {
        "let `gputopo doctor` probe on the machine, or read the link while a job runs".into()
    }
}

pub(crate) fn ask_for_log(machine: &Machine) -> &'static str {
    if is_windows(machine) {
        "look for the display driver's and WHEA's events in Windows's System log"
    } else {
        "add the output of `sudo dmesg`"
    }
}

fn ask_for(command: &str) -> String {
    format!("ask for the output of `{command}`")
}
