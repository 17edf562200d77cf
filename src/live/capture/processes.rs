//! Where processes run and have their memory. Only numbers are kept: no names, commands or paths.

use std::collections::BTreeMap;

use super::System;
use crate::base::IdSet;
use crate::evidence::{Binding, Process};
use crate::input::tree::field;
use crate::pci::Address;

/// The nodes of a policy in `numa_maps`, such as `bind:1`, `prefer (many):0-1` or `interleave=static:0,1`.
fn policy_nodes(line: &str) -> Option<IdSet> {
    let (policy, nodes) = line.split_once(' ')?.1.split_once(':')?;
    nodes
        .split(' ')
        .next()?
        .parse()
        .ok()
        .filter(|_| !policy.starts_with("default") && !policy.starts_with("local"))
}

/// Mapped files are wherever the page cache had them, which is not the job's doing.
fn bytes_by_node(maps: &str) -> BTreeMap<u32, u64> {
    let mut totals = BTreeMap::new();
    for line in maps.lines().filter(|line| {
        !line.contains(" file=") || line.contains(" file=/dev/") || line.contains(" huge")
    }) {
        let fields = || {
            line.split(' ')
                .filter_map(|field| field.split_once('='))
                .filter_map(|(key, value)| Some((key, value.parse::<u64>().ok()?)))
        };
        let page_kibibytes = fields()
            .find(|field| field.0 == "kernelpagesize_kB")
            .map_or(4, |field| field.1);
        for (node, pages) in
            fields().filter_map(|(key, pages)| Some((key.strip_prefix('N')?.parse().ok()?, pages)))
        {
            let total: &mut u64 = totals.entry(node).or_default();
            *total =
                total.saturating_add(pages.saturating_mul(page_kibibytes).saturating_mul(1024));
        }
    }
    totals
}

impl System {
    fn binding(&self, process: &str, maps: &str) -> Option<Binding> {
        let status = self.root.text(&format!("proc/{process}/status"))?;
        let list = |key| field(&status, key)?.parse::<IdSet>().ok();
        // A mapping with no policy of its own shows the process's, and the program's code has none.
        let policy = maps.lines().next().and_then(policy_nodes);
        Some(Binding {
            cpus: list("Cpus_allowed_list"),
            cpu_nodes: None,
            memory_nodes: policy.or_else(|| list("Mems_allowed_list")),
        })
    }

    fn numa_maps(&self, process: &str, limit: usize) -> Option<String> {
        self.root
            .read(&format!("proc/{process}/numa_maps"), limit)
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn own_binding(&self) -> Binding {
        self.binding("self", &self.numa_maps("self", 512).unwrap_or_default())
            .unwrap_or_default()
    }

    /// The nodes that this job's cpuset lets it allocate on, whatever its policy.
    pub fn allowed_nodes(&self) -> Option<IdSet> {
        self.binding("self", "")?.memory_nodes
    }

    /// Reading `numa_maps` can stall a large job for a moment, so this is done only when asked for.
    pub fn process(&self, pid: u32, gpus: Vec<Address>) -> Process {
        // NVML gives the host's PIDs. In a container the same number can be some other process.
        let maps = self
            .numa_maps(&pid.to_string(), 64 << 20)
            .filter(|maps| maps.contains("/dev/nvidia"));
        let binding = maps
            .as_ref()
            .and_then(|maps| self.binding(&pid.to_string(), maps));
        Process {
            pid,
            gpus,
            binding,
            bytes_by_node: bytes_by_node(&maps.unwrap_or_default()),
        }
    }
}
