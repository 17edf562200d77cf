//! The machine's files outside PCI: nodes, processes, firmware and the kernel's log.

use super::Machine;

const CPUS_OF_A_NODE: u32 = 16;
const NODE_GIBIBYTES: u64 = 256;
const LOCAL_DISTANCE: &str = "10";
const REMOTE_DISTANCE: &str = "21";

impl Machine {
    pub(super) fn add_system_files(&mut self, hostname: &str) {
        for node in 0..self.nodes() {
            self.add_node_files(node);
        }
        self.file("proc/sys/kernel/hostname", hostname);
        self.file("proc/sys/kernel/osrelease", "6.14.0");
        self.file("sys/class/dmi/id/product_name", "Example Server");
        self.file("sys/class/dmi/id/bios_version", "1.4");
        self.file("dev/kmsg", "6,1,1000,-;booted");
        let last_cpu = CPUS_OF_A_NODE * self.nodes() - 1;
        self.bind(&format!("0-{last_cpu}"), "default");
    }

    fn add_node_files(&mut self, node: u32) {
        let first_cpu = CPUS_OF_A_NODE * node;
        let last_cpu = first_cpu + CPUS_OF_A_NODE - 1;
        self.node_file(node, "cpulist", &format!("{first_cpu}-{last_cpu}"));

        let mut distances = vec![REMOTE_DISTANCE; self.nodes() as usize];
        distances[node as usize] = LOCAL_DISTANCE;
        self.node_file(node, "distance", &distances.join(" "));

        self.memory(node, NODE_GIBIBYTES);
    }

    fn node_file(&mut self, node: u32, name: &str, text: &str) -> &mut Self {
        self.file(&format!("sys/devices/system/node/node{node}/{name}"), text)
    }

    /// Adds or replaces a file. It gets a final newline.
    pub fn file(&mut self, path: &str, text: &str) -> &mut Self {
        self.files.insert(path.into(), format!("{text}\n").into());
        self
    }

    pub fn memory(&mut self, node: u32, gibibytes: u64) -> &mut Self {
        let kibibytes = gibibytes << 20;
        let meminfo = format!("Node {node} MemTotal: {kibibytes} kB");
        self.node_file(node, "meminfo", &meminfo)
    }

    /// The CPUs and memory policy of the job that gputopo runs in.
    pub fn bind(&mut self, cpus: &str, policy: &str) -> &mut Self {
        self.process("self", cpus, &format!("55d0 {policy} file=/bin/x N0=1"))
    }

    pub fn process(&mut self, pid: &str, cpus: &str, numa_maps: &str) -> &mut Self {
        let last_node = self.nodes() - 1;
        let status = format!(
            "Name:\tprivate-program\n\
             Cpus_allowed_list:\t{cpus}\n\
             Mems_allowed_list:\t0-{last_node}"
        );
        self.file(&format!("proc/{pid}/status"), &status);
        self.file(&format!("proc/{pid}/numa_maps"), numa_maps)
    }

    /// Replaces the kernel's log with these warnings, a second apart.
    pub fn log(&mut self, messages: &[String]) -> &mut Self {
        const KERN_WARNING: u8 = 4;
        let mut records = Vec::new();
        for (sequence, message) in (1u64..).zip(messages) {
            let microseconds = sequence * 1_000_000;
            records.push(format!(
                "{KERN_WARNING},{sequence},{microseconds},-;{message}"
            ));
        }
        self.file("dev/kmsg", &records.join("\n"))
    }
}
