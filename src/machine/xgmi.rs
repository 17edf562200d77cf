//! Whether xGMI joins two AMD GPUs.

use super::{Endpoint, Machine};
use crate::vendor::{Vendor, amd};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum XgmiPair {
    /// With the line rate of one link, which is all that one copy engine can fill.
    Joined {
        gb_s: Option<f64>,
    },
    Apart,
}

impl Machine {
    /// `None` unless both are AMD's, and the evidence or their model says.
    pub(super) fn xgmi_pair(&self, from: &Endpoint, to: &Endpoint) -> Option<XgmiPair> {
        if from.vendor != Some(Vendor::Amd) || to.vendor != Some(Vendor::Amd) {
            return None;
        }
        let by_model = amd::xgmi_link_gb_s(from.model_name());
        if let Some(hive) = &from.record.xgmi.hive {
            if let Some(stated) = hive.peers.get(&to.key()) {
                let gb_s = stated.or(by_model);
                return Some(XgmiPair::Joined { gb_s });
            }
            if !hive.is_partial || to.record.xgmi.hive.is_some() {
                return Some(XgmiPair::Apart);
            }
        }
        // A baseboard wires its modules, but a guest may have been given them without their links.
        let are_wired = from.model.is_on_baseboard() && from.is_like(to) && !self.is_guest;
        are_wired.then_some(XgmiPair::Joined { gb_s: by_model })
    }
}
