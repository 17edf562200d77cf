//! Sorts machines into groups of like hardware.

use std::cmp::Reverse;

use super::member::Member;
use crate::base::{Text, grouped, words};
use crate::diagnosis::{Device, Inventory};
use crate::machine::Role;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hardware {
    product: Option<Text>,
    gpu_model: Option<Text>,
}

impl Hardware {
    fn of(machine: &Inventory) -> Self {
        Self {
            product: machine.product.clone(),
            gpu_model: typical_gpu(machine).and_then(model_key).cloned(),
        }
    }

    /// Evidence can lack the product or the model. What it has must be as in the larger group.
    fn fits_in(&self, larger: &Self) -> bool {
        match (&self.product, &self.gpu_model) {
            (_, None) => self.product == larger.product,
            (None, Some(_)) => self.gpu_model == larger.gpu_model,
            (Some(_), Some(_)) => self.gpu_model == larger.gpu_model && larger.product.is_none(),
        }
    }
}

struct LikeMachines {
    hardware: Hardware,
    members: Vec<Member>,
}

/// By product and GPU model. A machine that lacks one joins the largest group that has the other.
pub(super) fn like_groups(members: Vec<Member>) -> Vec<Vec<Member>> {
    let mut exactly_alike = grouped(members, |member| Hardware::of(&member.machine));
    exactly_alike.sort_by_key(|members| Reverse(members.len()));

    let mut groups: Vec<LikeMachines> = Vec::new();
    for members in exactly_alike {
        let hardware = Hardware::of(&members[0].machine);
        match groups
            .iter_mut()
            .find(|larger| hardware.fits_in(&larger.hardware))
        {
            Some(larger) => larger.members.extend(members),
            None => groups.push(LikeMachines { hardware, members }),
        }
    }
    groups.into_iter().map(|group| group.members).collect()
}

/// A machine with the layout that most of the group has.
pub(super) fn typical(group: &[Member]) -> Option<&Inventory> {
    let machines = group.iter().map(|member| &member.machine);
    commonest(machines, |machine| {
        (&machine.root_buses, machine.devices.len())
    })
}

/// "Example Server, 8 x A100-SXM4-40GB".
pub(super) fn describe(machine: &Inventory) -> String {
    let count = gpus(machine).count();
    let gpus = match typical_gpu(machine).and_then(|gpu| gpu.model.as_ref()) {
        Some(model) => format!("{count} x {model}"),
        None => words::counted(count, "GPU"),
    };
    match &machine.product {
        Some(product) => format!("{product}, {gpus}"),
        None => gpus,
    }
}

fn gpus(machine: &Inventory) -> impl Iterator<Item = &Device> {
    machine
        .devices
        .iter()
        .filter(|device| device.role == Role::Gpu)
}

/// One of the model that most of the machine's GPUs are.
fn typical_gpu(machine: &Inventory) -> Option<&Device> {
    let named = gpus(machine).filter(|gpu| gpu.model.is_some());
    commonest(named, |gpu| model_key(gpu))
}

/// Each tool has its own name for a model, so the IDs are the better key.
fn model_key(gpu: &Device) -> Option<&Text> {
    gpu.ids.as_ref().or(gpu.model.as_ref())
}

/// The first item with the key that most have. Of keys that are as common, the earliest wins.
fn commonest<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Option<T> {
    let groups = grouped(items, key).into_iter();
    let largest = groups.min_by_key(|group| Reverse(group.len()))?;
    largest.into_iter().next()
}
