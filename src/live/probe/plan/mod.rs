//! Plans the probes from the topology, so that each confirms or rules out a cause. Pure: nothing
//! here touches a GPU.

mod pairs;
mod target;

use anyhow::{Result, bail};

pub(super) use target::{Target, sample_count};

use super::{GpuPair, ProbeOptions};
use crate::base::IdSet;
use crate::evidence::{CopyKind, Memory, Skip};
use crate::live::driver::{CopySpec, Distance, Refusal};
use crate::live::job::restricted;
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;

// What is reported as unchecked when a probe cannot run.
pub(super) const COPIES: &str = "Copies";
pub(super) const PEER_COPIES: &str = "Peer copies";
pub(super) const FAR_MEMORY: &str = "The effect of NUMA placement";

#[derive(Debug)]
pub(super) struct Plan {
    pub options: ProbeOptions,
    pub targets: Vec<Target>,
    /// For each uplink that cannot carry all that is below it, the targets that share it.
    pub uplink_groups: Vec<Vec<Address>>,
    pub pairs: Vec<GpuPair<Address>>,
    /// What was asked for, and is left out.
    pub skipped: Vec<Skip>,
}

impl Plan {
    /// `allowed_nodes` are those that the job's cpuset lets it allocate on.
    pub(super) fn new(
        machine: &Machine,
        gpus: &[&Endpoint],
        options: &ProbeOptions,
        allowed_nodes: Option<&IdSet>,
    ) -> Result<Self> {
        let usable_nodes = restricted(&machine.numa.memory_nodes(), allowed_nodes);
        check_chosen_nodes(&options.nodes, &usable_nodes)?;

        let targets: Vec<Target> = gpus
            .iter()
            .filter_map(|gpu| Target::new(machine, gpu, options, &usable_nodes))
            .collect();
        let mut skipped = Vec::new();
        if options.nodes.is_empty() {
            skipped.extend(
                targets
                    .iter()
                    .filter_map(|target| confinement(machine, target)),
            );
        }
        let pairs = pairs::plan(machine, gpus, &options.pairs, &mut skipped)?;
        let uplink_groups = uplink_groups(machine, &targets);
        Ok(Self {
            options: options.clone(),
            targets,
            uplink_groups,
            pairs,
            skipped,
        })
    }

    /// Whether sizes were chosen, which replace the usual set of copies.
    pub(super) fn has_chosen_sizes(&self) -> bool {
        !self.options.sizes.is_empty()
    }

    /// The chosen sizes, or else the usual one.
    pub(super) fn sizes_or(&self, usual_bytes: usize) -> Vec<usize> {
        if self.has_chosen_sizes() {
            self.options.sizes.clone()
        } else {
            vec![usual_bytes]
        }
    }

    /// The copies between a GPU and one of its host buffers, in their order.
    pub(super) fn host_copies(&self, target: &Target, distance: Distance) -> Vec<CopySpec> {
        let mut copies = Vec::new();
        for kind in CopyKind::ONE_WAY {
            for bytes in self.sizes_or(target.usual_bytes(distance)) {
                copies.push(CopySpec {
                    bytes,
                    distance,
                    ..target.copy(kind, Memory::Pinned)
                });
            }
        }
        if distance == Distance::Near && !self.has_chosen_sizes() {
            copies.push(target.copy(CopyKind::Bidirectional, Memory::Pinned));
            copies.push(target.copy(CopyKind::H2d, Memory::Pageable));
            copies.push(target.copy(CopyKind::D2h, Memory::Pageable));
        }
        copies
    }
}

fn check_chosen_nodes(chosen: &[u32], usable: &IdSet) -> Result<()> {
    let Some(node) = chosen.iter().find(|node| !usable.contains(node)) else {
        return Ok(());
    };
    let usable = if usable.is_empty() {
        "no node".to_owned()
    } else {
        usable.to_string()
    };
    bail!("node {node} has no memory that this job may use; it may use {usable}")
}

/// The record that the machine has far memory, and that the job's cpuset keeps it from being tried.
fn confinement(machine: &Machine, target: &Target) -> Option<Skip> {
    let near = target.near.node?;
    if !target.far.is_empty() || machine.numa.memory_nodes().len() < 2 {
        return None;
    }
    let why = format!("this job may use only node {near}'s memory");
    Some(Refusal::expected(why, "run outside its cpuset").into_skip(target.address, FAR_MEMORY))
}

fn uplink_groups(machine: &Machine, targets: &[Target]) -> Vec<Vec<Address>> {
    let mut groups = Vec::new();
    for uplink in machine.shared_uplinks() {
        let group: Vec<Address> = machine
            .served(uplink.hop)
            .filter_map(|endpoint| targets.iter().find(|target| target.id == endpoint.id))
            .map(|target| target.address)
            .collect();
        if group.len() > 1 {
            groups.push(group);
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::probe::test_machines::{plan_for, two_sockets_with_root_ports};

    const MIB: usize = 1 << 20;

    #[test]
    fn a_gpu_is_measured_from_its_own_node_and_from_the_other_socket() {
        let plan = plan_for(
            &two_sockets_with_root_ports(),
            &ProbeOptions::default(),
            None,
        );
        let target = &plan.targets[4];
        assert_eq!(target.near.node, Some(1));
        assert_eq!(target.far[0].node, Some(0));
        assert!(plan.skipped.is_empty());
    }

    #[test]
    fn far_copies_are_pinned_one_way_and_half_the_size() {
        let plan = plan_for(
            &two_sockets_with_root_ports(),
            &ProbeOptions::default(),
            None,
        );
        let near = plan.host_copies(&plan.targets[0], Distance::Near);
        let far = plan.host_copies(&plan.targets[0], Distance::Far);

        assert_eq!(
            near.iter().map(|copy| copy.bytes).collect::<Vec<_>>(),
            [32 * MIB; 5]
        );
        assert_eq!(
            far.iter().map(|copy| copy.bytes).collect::<Vec<_>>(),
            [16 * MIB; 2]
        );
        assert_eq!(
            far.iter().map(|copy| copy.kind).collect::<Vec<_>>(),
            CopyKind::ONE_WAY
        );
        assert!(far.iter().all(|copy| copy.memory == Memory::Pinned));
    }

    #[test]
    fn a_job_confined_to_one_node_is_told_that_far_memory_goes_unmeasured() {
        let plan = plan_for(
            &two_sockets_with_root_ports(),
            &ProbeOptions::default(),
            Some("0"),
        );
        assert_eq!(plan.skipped.len(), 8);
        for (target, skip) in plan.targets.iter().zip(&plan.skipped) {
            assert!(target.far.is_empty());
            assert_eq!(skip.gpu, target.address);
            assert_eq!(&*skip.why, "this job may use only node 0's memory");
        }
    }
}
