//! A built machine as the kernel shows it.

use std::path::Path;

use super::config_space::PCI_STD_HEADER_SIZEOF;
use super::tree::Tree;
use crate::support::description::{Link, sysfs_speed};
use crate::support::machine::{Function, Id, Kind, Machine};

impl Machine {
    /// Its `sys`, `proc` and `dev`.
    pub fn sysfs(&self) -> Tree {
        let mut tree = Tree::default();
        for id in 0..self.functions.len() {
            self.add_function(&mut tree, id);
        }
        for (path, bytes) in &self.files {
            tree.file(path, bytes.clone());
        }
        tree
    }

    pub fn write_sysfs(&self, root: &Path) {
        self.sysfs().write_to(root);
    }

    fn add_function(&self, tree: &mut Tree, id: Id) {
        let function = &self.functions[id];
        let device_path = self.device_path(id);
        tree.link(
            format!("sys/bus/pci/devices/{}", function.address),
            format!("../../../{device_path}"),
        );

        let mut folder = DeviceFolder {
            tree,
            path: format!("sys/{device_path}"),
        };
        folder.add_attributes(function);
        if !function.driver.is_empty() {
            folder.link("driver", &format!("bus/pci/drivers/{}", function.driver));
        }
        if let Some(group_type) = self.iommu {
            let group = format!("kernel/iommu_groups/{id}");
            folder.link("iommu_group", &group);
            tree.file(format!("sys/{group}/type"), group_type);
        }
    }

    /// "devices/pci0000:00/0000:00:01.0/0000:01:00.0".
    fn device_path(&self, id: Id) -> String {
        let mut addresses: Vec<&str> = self.ancestry(id).map(|above| &*above.address).collect();
        addresses.reverse();
        let (root_bus, _) = addresses[0].rsplit_once(':').unwrap();
        format!("devices/pci{root_bus}/{}", addresses.join("/"))
    }
}

struct DeviceFolder<'a> {
    tree: &'a mut Tree,
    path: String,
}

impl DeviceFolder<'_> {
    fn add_attributes(&mut self, function: &Function) {
        let mut config = function.config();
        // A capture keeps no more of a function that is on no GPU's or NIC's path.
        if function.kind == Kind::Integrated {
            config.truncate(PCI_STD_HEADER_SIZEOF);
        }
        self.tree.file(format!("{}/config", self.path), config);

        let (vendor, device) = function.ids;
        self.text("vendor", &format!("{vendor:#06x}"));
        self.text("device", &format!("{device:#06x}"));
        self.text("class", &format!("{:#06x}00", function.class));
        self.text("numa_node", &function.node.to_string());
        // lspci wants these two. The resources are six BARs and the ROM.
        self.text("irq", "0");
        let unused_resource = "0x0000000000000000 0x0000000000000000 0x0000000000000000";
        self.text("resource", &[unused_resource; 7].join("\n"));

        self.add_link_files("max", function.supports);
        self.add_link_files("current", function.state);
        if function.kind != Kind::Integrated {
            self.text("power/runtime_status", "active");
            // Healthy links have had a few errors since the boot.
            self.text("aer_dev_correctable", "RxErr 2\nTOTAL_ERR_COR 2");
        }
        for (name, text) in &function.files {
            self.text(name, text);
        }
    }

    fn add_link_files(&mut self, prefix: &str, (generation, width): Link) {
        if generation > 0 {
            self.text(&format!("{prefix}_link_speed"), &sysfs_speed(generation));
            self.text(&format!("{prefix}_link_width"), &width.to_string());
        }
    }

    fn text(&mut self, name: &str, text: &str) {
        let path = format!("{}/{name}", self.path);
        self.tree.file(path, format!("{text}\n"));
    }

    /// Only the end of a target is ever read, so it need not climb the right number of folders.
    fn link(&mut self, name: &str, target_in_sys: &str) {
        let path = format!("{}/{name}", self.path);
        self.tree.link(path, format!("../../../{target_in_sys}"));
    }
}
