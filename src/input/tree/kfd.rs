//! The xGMI hives in the topology of AMD's compute driver.

use std::collections::BTreeMap;

use super::paths::{ends_in, split_last};
use crate::base::limits::{self, Exceeded};
use crate::evidence::{GpuKey, GpuRecord, Hive, Origin};
use crate::pci::{Address, vendor_id};
use crate::vendor::amd::kfd::{END_OF_NODES, Node, NodeLink};

/// A `properties` file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KfdFile {
    Node(u64),
    Link { node: u64 },
}

impl KfdFile {
    pub(super) fn of(folder: &str, name: &str) -> Option<Self> {
        if name != "properties" {
            return None;
        }
        let (above, _) = split_last(folder);
        match above.strip_suffix("/io_links") {
            Some(folder) => node_in(folder).map(|node| Self::Link { node }),
            None => node_in(folder).map(Self::Node),
        }
    }
}

fn node_in(folder: &str) -> Option<u64> {
    let (above, number) = split_last(folder);
    number.parse().ok().filter(|_| ends_in(above, END_OF_NODES))
}

#[derive(Default)]
pub(super) struct Topology {
    nodes: BTreeMap<u64, Node>,
    /// By the node that they start from.
    links: BTreeMap<u64, Vec<NodeLink>>,
    files: u64,
}

impl Topology {
    pub(super) fn read(&mut self, file: KfdFile, properties: &str) -> Result<(), Exceeded> {
        match file {
            KfdFile::Node(number) => {
                if let Some(node) = Node::parse(properties) {
                    self.nodes.insert(number, node);
                }
            }
            KfdFile::Link { node } => {
                if let Some(link) = NodeLink::parse(properties) {
                    self.links.entry(node).or_default().push(link);
                }
            }
        }
        self.files += 1;
        limits::within(self.files, limits::ENTRIES, "files of the KFD topology")
    }

    /// One for each GPU that has xGMI links or might have had, however many partitions it has.
    pub(super) fn gpus(&self, origin: &Origin) -> Vec<GpuRecord> {
        let mut hives: BTreeMap<Address, Hive> = BTreeMap::new();
        // Each GPU has a link to its processor, so one with no link at all was copied in part.
        for (number, links) in &self.links {
            if let Some(&Node::Gpu(address)) = self.nodes.get(number) {
                let hive = hives.entry(address).or_insert_with(|| Hive {
                    origin: origin.clone(),
                    ..Hive::default()
                });
                self.add_peers(address, links, hive);
            }
        }
        // A lone GPU's record would say nothing, and could be of a processor's own graphics.
        if hives.len() < 2 {
            return Vec::new();
        }
        let mut gpus = Vec::new();
        for (address, hive) in hives {
            let mut gpu = GpuRecord::new(GpuKey::Address(address), origin.clone());
            gpu.vendor = Some(vendor_id::ATI);
            gpu.xgmi.hive = Some(hive);
            gpus.push(gpu);
        }
        gpus
    }

    fn add_peers(&self, own: Address, links: &[NodeLink], hive: &mut Hive) {
        for link in links.iter().filter(|link| link.is_xgmi) {
            match self.nodes.get(&link.far_node) {
                Some(&Node::Gpu(peer)) if peer != own => {
                    let gb_s = hive.peers.entry(GpuKey::Address(peer)).or_default();
                    *gb_s = gb_s.or(link.gb_s);
                }
                Some(_) => {}
                // The kernel refuses to describe a GPU that a cgroup hides.
                None => hive.is_partial = true,
            }
        }
    }
}
