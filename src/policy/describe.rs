//! Writes down what a known-good machine has.

use super::expected::{ExpectedGpus, ExpectedNics, PortState, is_of_model};
use crate::assessment::{Assessment, assess};
use crate::base::{Text, grouped, rounded};
use crate::evidence::CopyKind;
use crate::machine::{Endpoint, Machine, cards};
use crate::pci::Link;
use crate::thresholds::POLICY_FLOOR_RATIO;

/// A model, with all devices that an entry for it will match.
struct ModelGroup<'a> {
    model: Option<Text>,
    members: Vec<&'a Endpoint>,
}

/// One name can hold all words of another, so a device can be in two groups.
fn model_groups<'a>(devices: impl IntoIterator<Item = &'a Endpoint>) -> Vec<ModelGroup<'a>> {
    let devices = Vec::from_iter(devices);
    let mut groups = Vec::new();
    for alike in grouped(&devices, |device| &device.name) {
        let model = alike[0].name.clone();
        let members = devices
            .iter()
            .copied()
            .filter(|device| is_of_model(device, model.as_ref()))
            .collect();
        groups.push(ModelGroup { model, members });
    }
    groups
}

/// `None` unless every member's links are known.
fn slowest_link(machine: &Machine, members: &[&Endpoint]) -> Option<Link> {
    let mut links = Vec::new();
    for member in members {
        links.push(machine.bottleneck(member)?.link);
    }
    links
        .into_iter()
        .min_by(|a, b| a.gb_s().total_cmp(&b.gb_s()))
}

fn floor_gb_s(assessments: &[Assessment], gpus: &[&Endpoint], kind: CopyKind) -> Option<f64> {
    let measured = gpus
        .iter()
        .filter_map(|gpu| assessments[gpu.id].near.of(kind));
    let slowest = measured
        .map(|measurement| measurement.gb_s())
        .reduce(f64::min)?;
    Some(rounded(POLICY_FLOOR_RATIO * slowest, 1))
}

pub(super) fn gpus(machine: &Machine) -> Vec<ExpectedGpus> {
    let assessments = assess(machine);
    let mut entries = Vec::new();
    for ModelGroup { model, members } in model_groups(machine.gpus()) {
        entries.push(ExpectedGpus {
            model,
            count: Some(members.len()),
            link: slowest_link(machine, &members),
            min_h2d_gb_s: floor_gb_s(&assessments, &members, CopyKind::H2d),
            min_d2h_gb_s: floor_gb_s(&assessments, &members, CopyKind::D2h),
        });
    }
    entries
}

pub(super) fn nics(machine: &Machine) -> Vec<ExpectedNics> {
    let mut entries = Vec::new();
    for ModelGroup { model, members } in model_groups(machine.distinct_nics()) {
        let mut ports_up = 0;
        let mut rates = Vec::new();
        for nic in &members {
            if let PortState::Up { gbit_s } = PortState::of(nic) {
                ports_up += 1;
                rates.extend(gbit_s);
            }
        }
        let are_cards_known = members.iter().all(|nic| nic.nic.card.is_some());
        entries.push(ExpectedNics {
            model,
            cards: are_cards_known.then(|| cards(members.iter().copied()).len()),
            count: Some(members.len()),
            link: slowest_link(machine, &members),
            ports_up: (ports_up > 0).then_some(ports_up),
            port_gbit_s: rates.into_iter().reduce(f64::min),
        });
    }
    entries
}
