//! `nvidia-smi -q -x`.

use super::field::Field;
use super::gpu::QueriedGpu;
use crate::base::{Text, limits};
use crate::evidence::GpuKey;
use crate::input::section::Facts;
use crate::input::text::document::Document;
use crate::input::text::xml::Element;

pub(crate) fn read(root: &Element, document: &Document, facts: &mut Facts) {
    let version = root.all("driver_version").next();
    facts.host.driver = version.and_then(|version| Text::known(version.text));
    let count = root.all("attached_gpus").next();
    facts.gpu_count = count.and_then(|count| count.text.parse().ok());
    for element in root.all("gpu").take(limits::GPUS + 1) {
        if let Some(address) = element.parsed("id") {
            let mut gpu = QueriedGpu::new(GpuKey::Address(address), document.cite(element.offset));
            read_fields(element, &mut gpu);
            facts.gpus.push(gpu.finish());
        }
    }
}

fn read_fields(parent: &Element, gpu: &mut QueriedGpu) {
    /// What is in these is not the GPU's own.
    const SKIPPED: [&str; 3] = ["vgpus", "mig_devices", "supported_clocks"];
    for element in &parent.children {
        if SKIPPED.iter().any(|name| element.is_named(name)) {
            continue;
        }
        if let Some(field) = Field::in_xml(parent, element) {
            gpu.set_with_unit(field, element.text);
        }
        read_fields(element, gpu);
    }
}
