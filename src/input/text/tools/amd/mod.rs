//! AMD's tools.

pub(crate) mod amd_smi;
pub(crate) mod bandwidth_test;
pub(crate) mod rocm_smi;
mod samples;

use crate::evidence::{GpuKey, GpuRecord, Origin};
use crate::pci::vendor_id;

fn new_record(key: GpuKey, origin: Origin) -> GpuRecord {
    GpuRecord {
        vendor: Some(vendor_id::ATI),
        ..GpuRecord::new(key, origin)
    }
}
