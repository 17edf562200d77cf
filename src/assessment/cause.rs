//! The one cause of a GPU's rates. The first that fits wins: contention, a link, placement, one
//! slow direction, and last none.

use super::Assessment;
use crate::base::Text;
use crate::evidence::CopyKind;
use crate::machine::{HopKind, Machine, Measurement};
use crate::thresholds::{
    DISTURBED_RATIO, EVEN_DIRECTIONS_RATIO, LIKE_SIBLINGS_RATIO, UNSEEN_SIBLINGS_RATIO,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cause {
    Unmeasured,
    /// Nothing is wrong with them, as far as there is anything to hold them against.
    Healthy,
    /// Other traffic may have shared the way, for this reason.
    Contention(Text),
    /// A degraded hop or a tunnel accounts for them.
    Link,
    /// They were measured only from another socket's memory.
    RemoteMemory,
    /// This node should be far, and is faster than the one that should be near.
    WrongNode(u32),
    OneDirection,
    /// In order by its own links, but clearly below like GPUs in this direction.
    BelowSiblings(CopyKind),
    Unexplained,
}

pub(super) fn find(machine: &Machine, assessment: &Assessment) -> Cause {
    let gpu = assessment.gpu;
    let near = &assessment.near;
    let (Some(slowest), Some(fastest)) = (near.slowest(), near.fastest()) else {
        return if assessment.far.is_empty() {
            Cause::Unmeasured
        } else {
            Cause::RemoteMemory
        };
    };

    let is_slow = assessment.is_slow(machine, slowest);
    let is_faulty = assessment.is_faulty(slowest);
    // NVLink-C2C is uneven by design.
    let is_uneven = near.are_uneven() && !gpu.is_coherent();
    let faster_node = faster_far_node(assessment);
    let odd_direction = direction_below_siblings(assessment);
    let has_bad_link = machine.path(gpu).any(|hop| hop.is_degraded());

    if !is_slow && !is_uneven && faster_node.is_none() && odd_direction.is_none() {
        return if has_bad_link {
            Cause::Link
        } else {
            Cause::Healthy
        };
    }
    if let Some(why) = near
        .iter()
        .find_map(|measurement| measurement.record.contended.clone())
    {
        return Cause::Contention(why);
    }
    if is_uneven
        && !is_faulty
        && machine.has_invisible_neighbours()
        && let Some(why) = sign_of_unseen_neighbour(slowest, fastest)
    {
        return Cause::Contention(why);
    }
    let has_tunnel = machine.path(gpu).any(|hop| hop.kind == HopKind::Tunnel);
    if has_tunnel || (has_bad_link && !is_faulty) {
        return Cause::Link;
    }
    if let Some(node) = faster_node {
        return Cause::WrongNode(node);
    }
    // With no links to hold it against, a GPU far below its siblings is told by that.
    if let Some(kind) = odd_direction
        && !assessment.has_known_links()
    {
        return Cause::BelowSiblings(kind);
    }
    let are_both_faulty = assessment.has_known_links() && assessment.is_faulty(fastest);
    if is_uneven && !are_both_faulty {
        return Cause::OneDirection;
    }
    match odd_direction {
        Some(kind) if !is_faulty => Cause::BelowSiblings(kind),
        _ => Cause::Unexplained,
    }
}

fn faster_far_node(assessment: &Assessment) -> Option<u32> {
    let (&node, _) = assessment
        .far
        .iter()
        .find(|(_, far)| far.clearly_beat(&assessment.near))?;
    Some(node)
}

fn direction_below_siblings(assessment: &Assessment) -> Option<CopyKind> {
    let is_known_alike = assessment.has_known_links() || assessment.gpu.is_coherent();
    let ratio = if is_known_alike {
        LIKE_SIBLINGS_RATIO
    } else {
        UNSEEN_SIBLINGS_RATIO
    };
    let odd = assessment
        .near
        .iter()
        .find(|own| match assessment.sibling_gb_s.get(&own.kind()) {
            Some(typical) => own.gb_s() < ratio * typical,
            None => false,
        });
    odd.map(Measurement::kind)
}

/// A platform's limit holds down every copy. A direction that keeps up at times is sharing its way
/// with something.
fn sign_of_unseen_neighbour(slow: &Measurement, fast: &Measurement) -> Option<Text> {
    let least = slow.record.min_gb_s?;
    let most = slow.record.max_gb_s?;
    if most < DISTURBED_RATIO * slow.gb_s() || most < EVEN_DIRECTIONS_RATIO * fast.gb_s() {
        return None;
    }
    let kind = slow.kind();
    Some(Text::from(format!(
        "{kind} swings from {least:.1} to {most:.1} GB/s, as when an unseen neighbour is copying"
    )))
}
