//! Each of AMD's tools numbers GPUs in an order of its own, so a number ties a GPU to nothing else.

use crate::evidence::GpuRecord;
use crate::input::section::{Facts, Omission, Section};
use crate::input::unread::UnreadList;
use crate::pci::vendor_id;
use crate::vendor::{amd, nvidia};

const UNTIED: Omission = Omission::unused(
    "it numbers AMD GPUs without their addresses; give it by itself, or in one text with \
     `rocm-smi --showbus` or `amd-smi list`, whichever tool it is from",
);

/// What is left out may be what shows the fault, so there is no pass.
const UNTIED_STATE: Omission = Omission::broken(UNTIED.why);

/// Leaves numbered AMD GPUs in only if nothing else says which GPUs the machine has.
pub(super) fn drop_untied(sections: &mut [Section], unread: &mut UnreadList) {
    let mut has_other_gpus = sections
        .iter()
        .any(|section| shows_other_gpus(&section.facts));
    for section in sections {
        let facts = &mut section.facts;
        if !facts.gpus.iter().any(is_numbered_amd) {
            continue;
        }
        if has_other_gpus {
            let mut numbered = facts.gpus.iter().filter(|gpu| is_numbered_amd(gpu));
            let count = facts.gpus.len();
            let shows_state = !facts.probes.measurements.is_empty()
                || numbered.any(|gpu| gpu.link.is_some() || has_split_mesh(gpu, count));
            let omission = if shows_state { UNTIED_STATE } else { UNTIED };
            unread.add(section.extent.cited(), omission);
            facts.gpus.retain(|gpu| !is_numbered_amd(gpu));
            facts
                .probes
                .measurements
                .retain(|figure| figure.gpu.address().is_some());
        }
        has_other_gpus = true;
    }
}

fn shows_other_gpus(facts: &Facts) -> bool {
    let mut identities = facts.functions.iter().map(|function| &function.identity);
    !facts.gpus.iter().all(is_numbered_amd)
        || facts.events.iter().any(|event| {
            nvidia::log::is_drivers_own(event.kind) || amd::log::is_incident(event.kind)
        })
        || identities
            .any(|identity| identity.is_from(vendor_id::ATI) || identity.is_from(vendor_id::NVIDIA))
}

fn is_numbered_amd(record: &GpuRecord) -> bool {
    record.vendor == Some(vendor_id::ATI) && record.key.address().is_none()
}

/// Whether xGMI joins it to some of the others, and not to all.
fn has_split_mesh(record: &GpuRecord, gpus: usize) -> bool {
    let hive = record.xgmi.hive.as_ref();
    hive.is_some_and(|hive| (1..gpus - 1).contains(&hive.peers.len()))
}
