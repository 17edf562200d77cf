//! A GPU's NVLinks, and its place in an NVSwitch fabric.

use nvml_wrapper::Device;
use nvml_wrapper::error::nvml_try;
use nvml_wrapper_sys::bindings::{
    NVML_GPU_FABRIC_STATE_COMPLETED, NVML_GPU_FABRIC_STATE_IN_PROGRESS,
};

use super::raw;
use crate::evidence::{Fabric, NvLinks};
use crate::pci::Address;

/// Twice the bindings' `NVML_NVLINK_MAX_LINKS`, for later GPUs. NVML refuses a number it lacks.
const MOST_LINKS: u32 = 36;

/// `None` for a GPU that has no NVLinks, active or not.
pub(super) fn links(device: &Device) -> Option<NvLinks> {
    let mut has_links = false;
    let mut active_links = Vec::new();
    for number in 0..MOST_LINKS {
        let link = device.link_wrapper_for(number);
        let Ok(is_active) = link.is_active() else {
            continue;
        };
        has_links = true;
        if is_active {
            active_links.push(link);
        }
    }
    if !has_links {
        return None;
    }
    let far_ends = active_links
        .iter()
        .map(|link| Address::parse(&link.remote_pci_info().ok()?.bus_id));
    Some(NvLinks {
        active: far_ends.collect(),
    })
}

pub(super) fn fabric(device: &Device) -> Option<Fabric> {
    let info = raw::fabric_info(device)?;
    match info.state {
        NVML_GPU_FABRIC_STATE_IN_PROGRESS => Some(Fabric::Pending),
        NVML_GPU_FABRIC_STATE_COMPLETED => Some(match nvml_try(info.status) {
            Ok(()) => Fabric::Registered,
            Err(error) => Fabric::Failed(error.to_string().into()),
        }),
        _ => None,
    }
}
