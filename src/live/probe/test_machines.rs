//! Servers for the tests of planning. Each has two sockets, and four GPUs at Gen4 x16 on each.

use super::plan::Plan;
use super::{ProbeOptions, machine_of};
use crate::base::IdSet;
use crate::input::tree::Snapshot;
use crate::machine::{Endpoint, Machine};

struct Part {
    vendor: &'static str,
    device: &'static str,
    class: &'static str,
}

const ROOT_PORT: Part = Part {
    vendor: "0x8086",
    device: "0x347a",
    class: "0x060400",
};
const SWITCH_PORT: Part = Part {
    vendor: "0x1000",
    device: "0xc010",
    class: "0x060400",
};
const A100: Part = Part {
    vendor: "0x10de",
    device: "0x20b0",
    class: "0x030200",
};

/// One socket's part of sysfs.
struct Socket<'a> {
    sysfs: &'a mut Snapshot,
    node: u8,
}

impl Socket<'_> {
    fn root_bus(&self) -> u8 {
        0x80 * self.node
    }

    fn add_node(&mut self) {
        let node = self.node;
        let folder = format!("sys/devices/system/node/node{node}");
        self.sysfs.add(
            format!("{folder}/cpulist"),
            format!("{}-{}", 16 * node, 16 * node + 15),
        );
        self.sysfs.add(
            format!("{folder}/distance"),
            if node == 0 { "10 21" } else { "21 10" },
        );
        self.sysfs.add(
            format!("{folder}/meminfo"),
            format!("Node {node} MemTotal: 268435456 kB"),
        );
    }

    /// `bus` counts from the socket's root bus. Returns the new function's folder.
    fn add(&mut self, parent: &str, bus: u8, device: u8, part: &Part) -> String {
        let folder = format!("{parent}/0000:{:02x}:{device:02x}.0", self.root_bus() + bus);
        for (file, text) in [
            ("vendor", part.vendor),
            ("device", part.device),
            ("class", part.class),
            ("numa_node", &self.node.to_string()),
            ("current_link_speed", "16.0 GT/s PCIe"),
            ("current_link_width", "16"),
            ("max_link_speed", "16.0 GT/s PCIe"),
            ("max_link_width", "16"),
        ] {
            self.sysfs.add(format!("{folder}/{file}"), text);
        }
        folder
    }

    fn add_root_port(&mut self, device: u8) -> String {
        let root_complex = format!("sys/devices/pci0000:{:02x}", self.root_bus());
        self.add(&root_complex, 0, device, &ROOT_PORT)
    }
}

fn two_sockets(populate: fn(&mut Socket)) -> Machine {
    let mut sysfs = Snapshot::default();
    for node in 0..2 {
        let mut socket = Socket {
            sysfs: &mut sysfs,
            node,
        };
        socket.add_node();
        populate(&mut socket);
    }
    machine_of(&sysfs).unwrap()
}

/// Each GPU has a root port of its own.
pub(super) fn two_sockets_with_root_ports() -> Machine {
    two_sockets(|socket| {
        for slot in 1..=4 {
            let port = socket.add_root_port(slot);
            socket.add(&port, slot, 0, &A100);
        }
    })
}

/// GPUs 0 and 1 share a switch, as do 2 and 3, and so on.
pub(super) fn two_sockets_with_switches() -> Machine {
    two_sockets(|socket| {
        for slot in 1..=2 {
            let bus = 0x10 * slot;
            let root_port = socket.add_root_port(slot);
            let upstream = socket.add(&root_port, bus, 0, &SWITCH_PORT);
            for port in 0..2 {
                let downstream = socket.add(&upstream, bus + 1, port, &SWITCH_PORT);
                socket.add(&downstream, bus + 2 + port, 0, &A100);
            }
        }
    })
}

/// A plan for all of a machine's GPUs.
pub(super) fn plan_for(
    machine: &Machine,
    options: &ProbeOptions,
    allowed_nodes: Option<&str>,
) -> Plan {
    let gpus: Vec<&Endpoint> = machine.gpus().iter().collect();
    let allowed_nodes: Option<IdSet> = allowed_nodes.map(|list| list.parse().unwrap());
    Plan::new(machine, &gpus, options, allowed_nodes.as_ref()).unwrap()
}
