//! The one cause of a GPU's rates. The first that fits wins: contention, a link, swings,
//! placement, one slow direction, and last none.

use super::Assessment;
use crate::base::Text;
use crate::evidence::{CopyKind, CopyRecord};
use crate::machine::{HopKind, Machine, Measurement};
use crate::thresholds::{
    CLEARLY_FASTER_RATIO, DISTURBED_RATIO, EVEN_DIRECTIONS_RATIO, LIKE_SIBLINGS_RATIO,
    UNSEEN_SIBLINGS_RATIO,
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
    /// Its best copies show a sound way, and this direction does not keep to them.
    Unsteady(CopyKind),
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

    let are_medians_bad = is_slow || is_uneven || faster_node.is_some() || odd_direction.is_some();
    // An unseen neighbour need not swing a rate far to push its median over one of those lines.
    let unsteady = if are_medians_bad && machine.has_invisible_neighbours() {
        unsteady_direction(machine, assessment, is_disturbed)
    } else {
        unsteady_direction(machine, assessment, CopyRecord::swings)
    };

    if !are_medians_bad && unsteady.is_none() {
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
    if let Some(kind) = unsteady {
        return if has_bad_link {
            Cause::Link
        } else {
            Cause::Unsteady(kind)
        };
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
    let mut near = assessment.near.iter();
    near.find(|own| is_below_siblings(assessment, own.kind(), own.gb_s()))
        .map(Measurement::kind)
}

fn is_below_siblings(assessment: &Assessment, kind: CopyKind, gb_s: f64) -> bool {
    let is_known_alike = assessment.has_known_links() || assessment.gpu.is_coherent();
    let ratio = if is_known_alike {
        LIKE_SIBLINGS_RATIO
    } else {
        UNSEEN_SIBLINGS_RATIO
    };
    let typical = assessment.sibling_gb_s.get(&kind);
    typical.is_some_and(|typical| gb_s < ratio * typical)
}

/// The slowest direction that `varies`. None if even the best copies are bad, which is worse.
fn unsteady_direction(
    machine: &Machine,
    assessment: &Assessment,
    varies: fn(&CopyRecord) -> bool,
) -> Option<CopyKind> {
    let near = assessment.near;
    if !near
        .iter()
        .all(|own| is_sound_at_best(machine, assessment, own))
    {
        return None;
    }
    near.iter()
        .filter(|own| varies(&own.record))
        .min_by(|a, b| a.gb_s().total_cmp(&b.gb_s()))
        .map(Measurement::kind)
}

fn is_disturbed(record: &CopyRecord) -> bool {
    let best = record.best_gb_s();
    record.swings() || best.is_some_and(|best| best > DISTURBED_RATIO * record.gb_s)
}

/// Whether its best copy would pass all that a median is held against.
fn is_sound_at_best(machine: &Machine, assessment: &Assessment, own: &Measurement) -> bool {
    let (Some(best), Some(fastest)) = (own.record.best_gb_s(), assessment.near.fastest()) else {
        return false;
    };
    let is_even = assessment.gpu.is_coherent() || best >= EVEN_DIRECTIONS_RATIO * fastest.gb_s();
    let mut far = assessment.far.values().filter_map(|far| far.of(own.kind()));
    is_even
        && !assessment.is_slow_rate(machine, best)
        && !is_below_siblings(assessment, own.kind(), best)
        && !far.any(|far| far.gb_s() > CLEARLY_FASTER_RATIO * best)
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
