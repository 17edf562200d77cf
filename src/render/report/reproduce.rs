//! Commands with which a vendor can see each claim for itself.

use super::document::Block;
use crate::diagnosis::{Diagnosis, FindingSummary};
use crate::machine::{Endpoint, Machine};
use crate::rules::commands;

const LAYOUT: &str = "\
# The layout, and each GPU's own link
lspci -tv; nvidia-smi topo -m; nvidia-smi -q | grep -A10 'GPU Link Info'";
const AMD_LAYOUT: &str = "\
# The layout
lspci -tv; rocm-smi --showbus --showtopotype";

/// A finding about many links makes its point with the first few.
const MOST_LINK_ENDS: usize = 8;

pub(super) fn script(machine: &Machine, diagnosis: &Diagnosis) -> Block {
    let layout = if commands::is_all_amd(machine) {
        AMD_LAYOUT
    } else {
        LAYOUT
    };
    let mut stanzas = vec![layout.to_owned()];
    for finding in diagnosis.alarms() {
        stanzas.push(confirmation(machine, finding));
    }
    if let Some(gpu) = gpu_to_measure(machine, diagnosis)
        && gpu.has_cuda()
    {
        stanzas.extend(measurements(machine, diagnosis, gpu));
    }
    Block::Code(stanzas.join("\n\n"))
}

fn confirmation(machine: &Machine, finding: &FindingSummary) -> String {
    let mut lines = vec![format!("# {}", finding.rule)];
    let ends = finding.hops.iter().flat_map(|&id| machine.hops[id].ends());
    for end in ends.take(MOST_LINK_ENDS) {
        lines.push(commands::lspci(end, commands::LINK_LINES));
    }
    // The finding's own command comes last, and only once.
    lines.retain(|line| **line != *finding.confirm);
    lines.push(finding.confirm.to_string());
    lines.join("\n")
}

/// The first that a finding affects, or else the first of all.
fn gpu_to_measure<'a>(machine: &'a Machine, diagnosis: &Diagnosis) -> Option<&'a Endpoint> {
    match diagnosis.alarms().flat_map(|finding| &finding.gpus).min() {
        Some(&index) => machine.gpus().iter().find(|gpu| gpu.index == index),
        None => machine.gpus().first(),
    }
}

fn measurements(machine: &Machine, diagnosis: &Diagnosis, gpu: &Endpoint) -> Vec<String> {
    let command = commands::host_copies(machine, gpu);
    let mut stanzas = vec![format!(
        "# The rates of {}, from memory next to it\n{command}",
        gpu.label()
    )];
    if let Some(far) = diagnosis.gpus[gpu.id].rates.far.first()
        && let Some(node) = &far.host_nodes
    {
        stanzas.push(format!(
            "# The same from node {node}\nnumactl --membind={node} env {command} --disableAffinity"
        ));
    }
    stanzas
}
