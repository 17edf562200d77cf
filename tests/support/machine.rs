//! Builds a machine from the root down. Buses are numbered in the order of the calls, so build depth first.

use std::collections::BTreeMap;

use super::description::{Driver, Gpu, Link, gb_s};

pub const GEN3: Link = (3, 16);
pub const GEN4: Link = (4, 16);
pub const GEN5: Link = (5, 16);

#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub name: &'static str,
    pub ids: (u16, u16),
    pub link: Link,
}

pub const L40S: Model = Model {
    name: "L40S",
    ids: (0x10de, 0x26b9),
    link: GEN4,
};
pub const A100: Model = Model {
    name: "A100-SXM4-40GB",
    ids: (0x10de, 0x20b0),
    link: GEN4,
};
pub const H100: Model = Model {
    name: "H100 80GB HBM3",
    ids: (0x10de, 0x2330),
    link: GEN5,
};
pub const GH200: Model = Model {
    name: "GH200 480GB",
    ids: (0x10de, 0x2342),
    link: GEN5,
};
pub const M2090: Model = Model {
    name: "Tesla M2090",
    ids: (0x10de, 0x1091),
    link: (2, 16),
};
pub const RTX4090: Model = Model {
    name: "GeForce RTX 4090",
    ids: (0x10de, 0x2684),
    link: GEN4,
};
pub const RX6600: Model = Model {
    name: "Radeon RX 6600",
    ids: (0x1002, 0x73ff),
    link: GEN4,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Endpoint = 0,
    Root = 4,
    Upstream = 5,
    Downstream = 6,
    Integrated = 9,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub address: String,
    pub parent: Option<Id>,
    pub ids: (u16, u16),
    pub class: u16,
    pub kind: Kind,
    pub node: i32,
    pub supports: Link,
    pub state: Link,
    pub target_generation: Option<u8>,
    pub secondary_bus: u8,
    pub slot: Option<u16>,
    pub payload: u16,
    pub acs_redirect: bool,
    pub bar_is_unassigned: bool,
    /// The current and the largest size of BAR1, as powers of two of a mebibyte.
    pub resizable_bar: Option<(u8, u8)>,
    pub all_ones: bool,
    pub serial: u64,
    pub driver: &'static str,
    /// More files in its folder.
    pub files: BTreeMap<String, String>,
}

/// A function's place in `Machine::functions`.
pub type Id = usize;

#[derive(Clone, Debug)]
pub struct Machine {
    pub functions: Vec<Function>,
    pub driver: Driver,
    /// Each GPU's function.
    pub gpus: Vec<Id>,
    pub nics: Vec<Id>,
    pub files: BTreeMap<String, Vec<u8>>,
    pub iommu: Option<&'static str>,
    /// For each node: its root complex's domain and bus, and the last bus in use.
    roots: Vec<(u32, u8, u8)>,
}

impl Machine {
    /// One NUMA node and sixteen CPUs on each socket.
    pub fn new(name: &str, sockets: u32) -> Self {
        let driver = Driver {
            version: "580.178.04".into(),
            ..Driver::default()
        };
        let roots = (0..sockets)
            .map(|node| (node * 256 / sockets) as u8)
            .map(|bus| (0, bus, bus))
            .collect();
        let mut machine = Self {
            functions: Vec::new(),
            driver,
            gpus: Vec::new(),
            nics: Vec::new(),
            files: BTreeMap::new(),
            iommu: None,
            roots,
        };
        for node in 0..sockets {
            let distances: Vec<_> = (0..sockets)
                .map(|other| if other == node { "10" } else { "21" })
                .collect();
            machine.file(
                &format!("sys/devices/system/node/node{node}/cpulist"),
                &format!("{}-{}", 16 * node, 16 * node + 15),
            );
            machine.file(
                &format!("sys/devices/system/node/node{node}/distance"),
                &distances.join(" "),
            );
            machine.memory(node, 256);
            machine.onboard(node, 0, 0x0600);
        }
        machine
            .file("proc/sys/kernel/hostname", name)
            .file("proc/sys/kernel/osrelease", "6.14.0");
        machine
            .file("sys/class/dmi/id/product_name", "Example Server")
            .file("sys/class/dmi/id/bios_version", "1.4");
        machine
            .file("dev/kmsg", "6,1,1000,-;booted")
            .bind(&format!("0-{}", 16 * sockets - 1), "default");
        machine
    }

    pub fn file(&mut self, path: &str, text: &str) -> &mut Self {
        self.files.insert(path.into(), format!("{text}\n").into());
        self
    }

    pub fn memory(&mut self, node: u32, gibibytes: u64) -> &mut Self {
        self.file(
            &format!("sys/devices/system/node/node{node}/meminfo"),
            &format!("Node {node} MemTotal: {} kB", gibibytes << 20),
        )
    }

    /// The CPUs and memory policy of the job that gputopo runs in.
    pub fn bind(&mut self, cpus: &str, policy: &str) -> &mut Self {
        self.process("self", cpus, &format!("55d0 {policy} file=/bin/x N0=1"))
    }

    pub fn process(&mut self, pid: &str, cpus: &str, numa_maps: &str) -> &mut Self {
        let nodes = self.roots.len() - 1;
        self.file(
            &format!("proc/{pid}/status"),
            &format!(
                "Name:\tprivate-program\nCpus_allowed_list:\t{cpus}\nMems_allowed_list:\t0-{nodes}"
            ),
        );
        self.file(&format!("proc/{pid}/numa_maps"), numa_maps)
    }

    /// Kernel messages, a second apart.
    pub fn log(&mut self, messages: &[String]) -> &mut Self {
        let records: Vec<_> = messages
            .iter()
            .zip(1..)
            .map(|(message, at)| format!("4,{at},{at}000000,-;{message}"))
            .collect();
        self.file("dev/kmsg", &records.join("\n"))
    }

    /// Whatever is added to the node from now on is in a new root complex, with a PCI domain of its own.
    pub fn new_root_complex(&mut self, node: u32) {
        self.roots[node as usize] = (
            self.roots.iter().map(|root| root.0).max().unwrap() + 1,
            0,
            0,
        );
    }

    fn add(
        &mut self,
        parent: Option<Id>,
        node: u32,
        place: Option<u8>,
        mut function: Function,
    ) -> Id {
        let (domain, root_bus, last_bus) = &mut self.roots[node as usize];
        let bus = parent.map_or(*root_bus, |parent| self.functions[parent].secondary_bus);
        let prefix = format!("{domain:04x}:{bus:02x}:");
        let siblings = self
            .functions
            .iter()
            .filter(|other| other.address.starts_with(&prefix) && other.kind == function.kind)
            .count() as u8;
        let place = place.unwrap_or((siblings + u8::from(parent.is_none())) << 3);
        function.address = format!("{prefix}{:02x}.{}", place >> 3, place & 7);
        if function.class == 0x0604 {
            *last_bus += 1;
            function.secondary_bus = *last_bus;
        }
        if let Some(port) = parent.filter(|&parent| self.functions[parent].kind != Kind::Upstream) {
            let theirs = self.functions[port].supports;
            function.state = (
                theirs.0.min(function.supports.0),
                theirs.1.min(function.supports.1),
            );
            self.functions[port].state = function.state;
        }
        self.functions.push(Function {
            parent,
            node: node as i32,
            payload: 256,
            ..function
        });
        self.functions.len() - 1
    }

    fn below(&mut self, parent: Id, function: Function) -> Id {
        self.add(
            Some(parent),
            self.functions[parent].node as u32,
            None,
            function,
        )
    }

    /// A part of the processor, at this device and function number.
    pub fn onboard(&mut self, node: u32, place: u8, class: u16) -> Id {
        self.add(
            None,
            node,
            Some(place),
            Function {
                ids: (0x8086, 0x09a2),
                class,
                kind: Kind::Integrated,
                ..Function::default()
            },
        )
    }

    pub fn root_port(&mut self, node: u32, supports: Link) -> Id {
        let slot = Some(
            self.functions
                .iter()
                .filter(|function| function.kind == Kind::Root)
                .count() as u16
                + 1,
        );
        self.add(
            None,
            node,
            None,
            Function {
                ids: (0x8086, 0x347a),
                class: 0x0604,
                kind: Kind::Root,
                supports,
                slot,
                ..Function::default()
            },
        )
    }

    pub fn switch(&mut self, port: Id, supports: Link) -> Id {
        self.below(
            port,
            Function {
                ids: (0x1000, 0xc010),
                class: 0x0604,
                kind: Kind::Upstream,
                supports,
                ..Function::default()
            },
        )
    }

    pub fn switch_port(&mut self, switch: Id, supports: Link) -> Id {
        self.below(
            switch,
            Function {
                ids: self.functions[switch].ids,
                class: 0x0604,
                kind: Kind::Downstream,
                supports,
                ..Function::default()
            },
        )
    }

    pub fn gpu(&mut self, port: Id, model: Model) -> Id {
        let id = self.below(
            port,
            Function {
                ids: model.ids,
                class: 0x0302,
                supports: model.link,
                driver: "nvidia",
                ..Function::default()
            },
        );
        let number = self.gpus.len() + 1;
        self.gpus.push(id);
        self.driver.gpus.push(Gpu {
            address: self.functions[id].address.clone(),
            name: format!("NVIDIA {}", model.name),
            device_id: model.ids.1,
            uuid: format!("GPU-{number:08x}-0000-0000-0000-000000000000"),
            serial: format!("{}", 1_650_000_000_000 + number),
            node: self.functions[id].node as u32,
            // Small, so that tests copy little.
            memory_bytes: 2 << 30,
            supports: model.link,
            ..Gpu::default()
        });
        self.derive_rates();
        id
    }

    /// A ConnectX-6 whose port is up at 200 Gb/s.
    pub fn nic(&mut self, port: Id) -> Id {
        let folder = format!("infiniband/mlx5_{}/ports/1", self.nics.len());
        let files = [("rate", "200 Gb/sec (4X HDR)"), ("state", "4: ACTIVE")]
            .map(|(file, text)| (format!("{folder}/{file}"), text.into()))
            .into();
        let id = self.below(
            port,
            Function {
                ids: (0x15b3, 0x101b),
                class: 0x0207,
                supports: GEN4,
                driver: "mlx5_core",
                files,
                ..Function::default()
            },
        );
        self.nics.push(id);
        id
    }

    /// Sets the state of the link above a device, at both ends.
    pub fn train(&mut self, device: Id, state: Link) -> &mut Self {
        let port = self.port_of(device);
        (self.functions[device].state, self.functions[port].state) = (state, state);
        self.derive_rates();
        self
    }

    /// Makes the port above a device support no more than this.
    pub fn limit_slot(&mut self, device: Id, supports: Link) -> &mut Self {
        let port = self.port_of(device);
        self.functions[port].supports = supports;
        self.train(device, supports)
    }

    pub fn port_of(&self, device: Id) -> Id {
        self.functions[device].parent.unwrap()
    }

    /// The upstream port of the switch that a device is in.
    pub fn switch_of(&self, device: Id) -> Id {
        self.port_of(self.port_of(device))
    }

    pub fn address(&self, function: Id) -> String {
        self.functions[function].address.clone()
    }

    /// The function and all above it.
    pub fn ancestry(&self, function: Id) -> impl Iterator<Item = &Function> {
        std::iter::successors(Some(&self.functions[function]), |function| {
            function.parent.map(|parent| &self.functions[parent])
        })
    }

    /// Gives each GPU the rates of a healthy machine with these links.
    fn derive_rates(&mut self) {
        for at in 0..self.gpus.len() {
            let function = self.gpus[at];
            let ceiling = self
                .ancestry(function)
                .map(|function| gb_s(function.state))
                .fold(f64::MAX, f64::min);
            let uplink = self
                .ancestry(function)
                .nth(2)
                .map(|switch| (switch.address.clone(), 0.84 * gb_s(switch.state)));
            let gpu = &mut self.driver.gpus[at];
            (gpu.link, gpu.uplink) = (self.functions[function].state, uplink);
            (gpu.near_gb_s, gpu.far_gb_s) = (
                (0.832 * ceiling, 0.84 * ceiling),
                (0.81 * ceiling, 0.76 * ceiling),
            );
        }
    }

    pub fn each_gpu(&mut self, change: impl Fn(&mut Gpu)) -> &mut Self {
        self.driver.gpus.iter_mut().for_each(change);
        self
    }
}

/// Two sockets with this many switches each. Under every switch are two GPUs and, if wanted, a NIC.
pub fn server(name: &str, model: Model, switches: usize, with_nics: bool) -> Machine {
    let mut machine = Machine::new(name, 2);
    for node in (0..2).flat_map(|node| std::iter::repeat_n(node, switches)) {
        let port = machine.root_port(node, model.link);
        let switch = machine.switch(port, model.link);
        for _ in 0..2 {
            let port = machine.switch_port(switch, model.link);
            machine.gpu(port, model);
        }
        if with_nics {
            let port = machine.switch_port(switch, model.link);
            machine.nic(port);
        }
    }
    machine
}

pub fn eight_gpus(name: &str) -> Machine {
    server(name, A100, 2, true)
}

/// Four L40S, the first two behind a switch whose uplink has trained at x8.
pub fn x8_uplink() -> Machine {
    let mut machine = server("node3", L40S, 1, true);
    machine.train(machine.switch_of(machine.gpus[0]), (4, 8));
    machine
}

/// GPUs on root ports of their own, this many on each socket.
pub fn workstation(model: Model, sockets: u32, gpus: usize) -> Machine {
    let mut machine = Machine::new("desk", sockets);
    for node in (0..sockets).flat_map(|node| std::iter::repeat_n(node, gpus)) {
        let port = machine.root_port(node, model.link);
        machine.gpu(port, model);
    }
    machine
}

/// Each root complex has a switch with two GPUs and a NIC, and 120 of the processor's own functions.
pub fn large(root_complexes: u32) -> Machine {
    let mut machine = Machine::new("bench", 2);
    for node in (0..root_complexes).map(|at| 2 * at / root_complexes.max(2)) {
        machine.new_root_complex(node);
        let port = machine.root_port(node, GEN4);
        let switch = machine.switch(port, GEN4);
        for is_gpu in [true, true, false] {
            let port = machine.switch_port(switch, GEN4);
            if is_gpu {
                machine.gpu(port, A100)
            } else {
                machine.nic(port)
            };
        }
        (64..184).for_each(|place| _ = machine.onboard(node, place, 0x0880));
    }
    machine
}
