//! Merges what two runs say of one GPU's NVLinks and fabric. The worse state stands.

use crate::evidence::{Fabric, FabricHealth, GpuRecord, LinkState, NvLinkErrors, NvLinks};

pub(super) fn merge(known: &mut GpuRecord, other: &mut GpuRecord) {
    // A fabric that was pending may since have registered.
    if other.fabric.is_some() && !matches!(known.fabric, Some(Fabric::Failed(_))) {
        known.fabric = other.fabric.take();
    }
    if let Some(health) = other.fabric_health.take() {
        merge_health(known.fabric_health.get_or_insert_default(), health);
    }
    known.nvlinks = match (known.nvlinks.take(), other.nvlinks.take()) {
        (Some(first), Some(second)) => Some(merge_links(first, second)),
        (first, second) => first.or(second),
    };
    if known.c2c_links.is_empty() || count_down(&other.c2c_links) > count_down(&known.c2c_links) {
        known.c2c_links = std::mem::take(&mut other.c2c_links);
    }
    if let Some(errors) = other.nvlink_errors.take() {
        add_errors(known, errors);
    }
}

fn merge_health(known: &mut FabricHealth, other: FabricHealth) {
    known.clique = other.clique.or(known.clique);
    known.summary = known.summary.max(other.summary);
    known.flags.extend(other.flags);
}

fn count_down(links: &[LinkState]) -> usize {
    links.iter().filter(|link| !link.is_up).count()
}

fn merge_links(first: NvLinks, second: NvLinks) -> NvLinks {
    // A link that any run lacks has been down.
    let (mut fewer, more) = if second.active.len() < first.active.len() {
        (second, first)
    } else {
        (first, second)
    };
    if fewer.active.len() < more.active.len() {
        return if is_excerpt(&fewer, &more) {
            more
        } else {
            fewer
        };
    }
    // `nvlink -s` has the speeds, and `-R` the far ends.
    if fewer.active.iter().all(Option::is_none) {
        fewer.active = more.active;
    }
    if slowest_gb_s(&more.states) < slowest_gb_s(&fewer.states) {
        fewer.states = more.states;
    }
    fewer
}

fn is_excerpt(part: &NvLinks, whole: &NvLinks) -> bool {
    part.pasted.is_some() && !part.states.is_empty() && whole.states.starts_with(&part.states)
}

/// Infinite if no link has a speed.
fn slowest_gb_s(links: &[LinkState]) -> f64 {
    let speeds = links.iter().filter_map(|link| link.gb_s);
    speeds.fold(f64::INFINITY, f64::min)
}

/// Only within one file does the order of two readings say which is the later.
fn add_errors(known: &mut GpuRecord, errors: NvLinkErrors) {
    match known.nvlink_errors.take() {
        Some(latest) if latest.origin.file() == errors.origin.file() => {
            known.earlier_nvlink_errors.get_or_insert(latest);
            known.nvlink_errors = Some(errors);
        }
        // A capture's reading belongs with the one that was taken after its probes.
        Some(latest) if known.earlier_nvlink_errors.is_some() || errors.origin.line.is_some() => {
            known.nvlink_errors = Some(latest);
        }
        _ => known.nvlink_errors = Some(errors),
    }
}
