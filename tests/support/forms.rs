//! A built machine as sysfs, and as lspci's text and hex.

use std::fmt::Write;
use std::path::Path;

use super::description::{Driver, Link, gigatransfers};
use super::machine::{Function, Kind, Machine};
use super::tree::Tree;

const EXPRESS: usize = 0x40;

fn link_bits((generation, width): Link) -> u32 {
    u32::from(width) << 4 | u32::from(generation)
}

impl Function {
    fn is_bridge(&self) -> bool {
        self.class == 0x0604
    }

    pub fn config(&self) -> Vec<u8> {
        let mut bytes = vec![if self.all_ones { 0xff } else { 0 }; 4096];
        let mut put = |at: usize, value: u32| {
            bytes[at..at + 4]
                .iter_mut()
                .zip(value.to_le_bytes())
                .for_each(|(byte, bits)| *byte |= bits)
        };
        put(0x00, u32::from(self.ids.1) << 16 | u32::from(self.ids.0));
        put(0x04, 0x10 << 16 | 0x6);
        put(0x08, u32::from(self.class) << 16);
        put(0x34, EXPRESS as u32);
        if self.is_bridge() {
            put(0x0c, 1 << 16);
            put(
                0x18,
                u32::from(self.secondary_bus) << 16 | u32::from(self.secondary_bus) << 8,
            );
        } else if self.kind == Kind::Endpoint {
            put(0x10, 0xf000_0000);
            put(
                0x14,
                if self.bar_is_unassigned {
                    0xc
                } else {
                    0xe000_000c
                },
            );
        }
        put(
            EXPRESS,
            0x10 | (2 | (self.kind as u32) << 4 | u32::from(self.slot.is_some()) << 8) << 16,
        );
        put(EXPRESS + 0x04, 0x21);
        put(
            EXPRESS + 0x08,
            2 << 12 | 0x100 | u32::from(self.payload / 256) << 5,
        );
        put(EXPRESS + 0x0c, link_bits(self.supports));
        put(EXPRESS + 0x10, link_bits(self.state) << 16);
        put(EXPRESS + 0x14, u32::from(self.slot.unwrap_or(0)) << 19);
        put(EXPRESS + 0x2c, (2 << self.supports.0) - 2);
        put(
            EXPRESS + 0x30,
            self.target_generation.unwrap_or(self.supports.0).into(),
        );
        // ACS, the serial number, and perhaps Resizable BAR.
        put(0x100, 0x1101_000d);
        put(
            0x104,
            if self.acs_redirect {
                0x000d_001f
            } else {
                0x0001_001f
            },
        );
        put(
            0x110,
            if self.resizable_bar.is_some() {
                0x1201_0003
            } else {
                0x0001_0003
            },
        );
        put(0x114, self.serial as u32);
        put(0x118, (self.serial >> 32) as u32);
        if let Some((current, largest)) = self.resizable_bar {
            put(0x120, 0x0001_0015);
            put(0x124, ((2 << largest) - 1) << 4);
            put(0x128, u32::from(current) << 8 | 1 << 5 | 1);
        }
        bytes
    }

    fn header(&self) -> String {
        let revision = if self.all_ones {
            " (rev ff) (prog-if ff)"
        } else {
            ""
        };
        format!(
            "{} Class [{:04x}]: Device [{:04x}:{:04x}]{revision}\n",
            self.address, self.class, self.ids.0, self.ids.1
        )
    }

    fn verbose(&self) -> String {
        let mut text = self.header();
        if self.all_ones {
            return text + "\t!!! Unknown header type 7f\n\n";
        }
        let link = |(generation, width): Link| {
            format!(
                "Speed {}GT/s, Width x{width}",
                gigatransfers(generation.max(1))
            )
        };
        let kind = match self.kind {
            Kind::Endpoint => "Endpoint",
            Kind::Root => "Root Port (Slot+)",
            Kind::Upstream => "Upstream Port",
            Kind::Downstream => "Downstream Port (Slot-)",
            Kind::Integrated => "Root Complex Integrated Endpoint",
        };
        _ = writeln!(text, "\tNUMA node: {}", self.node);
        if self.is_bridge() {
            _ = writeln!(
                text,
                "\tBus: primary=00, secondary={0:02x}, subordinate={0:02x}, sec-latency=0",
                self.secondary_bus
            );
        }
        _ = writeln!(
            text,
            "\tCapabilities: [40] Express (v2) {kind}, MSI 00\n\t\tDevCap:\tMaxPayload 256 bytes, PhantFunc 0"
        );
        _ = writeln!(
            text,
            "\t\t\tMaxPayload {} bytes, MaxReadReq 512 bytes",
            self.payload
        );
        if self.kind != Kind::Integrated {
            _ = writeln!(
                text,
                "\t\tLnkCap:\tPort #0, {}, ASPM L1\n\t\tLnkSta:\t{}",
                link(self.supports),
                link(self.state)
            );
            _ = writeln!(
                text,
                "\t\tLnkCtl2: Target Link Speed: {}GT/s, EnterCompliance-",
                gigatransfers(self.target_generation.unwrap_or(self.supports.0))
            );
        }
        self.slot
            .iter()
            .for_each(|slot| _ = writeln!(text, "\t\t\tSlot #{slot}, PowerLimit 75W"));
        let sign = if self.acs_redirect { '+' } else { '-' };
        text + &format!(
            "\tCapabilities: [100 v1] Access Control Services\n\t\tACSCtl:\tSrcValid+ TransBlk- ReqRedir{sign} CmpltRedir{sign}\n\n"
        )
    }

    fn hex(&self) -> String {
        let row = |(at, row): (usize, &[u8])| {
            row.iter().fold(format!("{:02x}:", 16 * at), |text, byte| {
                text + &format!(" {byte:02x}")
            }) + "\n"
        };
        self.header()
            + &self
                .config()
                .chunks(16)
                .enumerate()
                .map(row)
                .collect::<String>()
            + "\n"
    }

    fn attributes(&self) -> Vec<(String, String)> {
        let mut files = vec![
            ("vendor".into(), format!("{:#06x}", self.ids.0)),
            ("device".into(), format!("{:#06x}", self.ids.1)),
            ("class".into(), format!("{:#06x}00", self.class)),
            ("numa_node".into(), self.node.to_string()),
            ("irq".into(), "0".into()),
            (
                "resource".into(),
                ["0x0000000000000000 0x0000000000000000 0x0000000000000000"; 7].join("\n"),
            ),
        ];
        for (prefix, (generation, width)) in [("max", self.supports), ("current", self.state)]
            .into_iter()
            .filter(|entry| entry.1.0 > 0)
        {
            files.push((
                format!("{prefix}_link_speed"),
                format!("{:.1} GT/s PCIe", gigatransfers(generation)),
            ));
            files.push((format!("{prefix}_link_width"), width.to_string()));
            files.push(("power/runtime_status".into(), "active".into()));
            files.push((
                "aer_dev_correctable".into(),
                "RxErr 2\nTOTAL_ERR_COR 2".into(),
            ));
        }
        files.into_iter().chain(self.files.clone()).collect()
    }
}

impl Machine {
    pub fn lspci(&self) -> String {
        self.functions.iter().map(Function::verbose).collect()
    }

    pub fn lspci_hex(&self) -> String {
        self.functions.iter().map(Function::hex).collect()
    }

    pub fn sysfs(&self) -> Tree {
        let mut tree = Tree::default();
        for (id, function) in self.functions.iter().enumerate() {
            let mut chain: Vec<&str> = self
                .ancestry(id)
                .map(|function| &*function.address)
                .collect();
            chain.reverse();
            let place = format!("devices/pci{}/{}", &chain[0][..7], chain.join("/"));
            tree.link(
                format!("sys/bus/pci/devices/{}", function.address),
                format!("../../../{place}"),
            );
            let config = function.config();
            tree.file(
                format!("sys/{place}/config"),
                &config[..if function.kind == Kind::Integrated {
                    64
                } else {
                    4096
                }],
            );
            function
                .attributes()
                .into_iter()
                .for_each(|(file, text)| tree.file(format!("sys/{place}/{file}"), text + "\n"));
            if !function.driver.is_empty() {
                tree.link(
                    format!("sys/{place}/driver"),
                    format!("../../../bus/pci/drivers/{}", function.driver),
                );
            }
            if let Some(kind) = self.iommu {
                tree.link(
                    format!("sys/{place}/iommu_group"),
                    format!("../../../kernel/iommu_groups/{id}"),
                );
                tree.file(format!("sys/kernel/iommu_groups/{id}/type"), kind);
            }
        }
        self.files
            .iter()
            .for_each(|(path, bytes)| tree.file(path, bytes.clone()));
        tree
    }

    pub fn write_sysfs(&self, root: &Path) {
        self.sysfs().write_to(root);
    }

    /// Puts its sysfs in `root`, the stand-in under the driver's names in `lib`, and what that plays in `machine.json`.
    pub fn write_live(&self, folder: &Path, stand_in: &Path) {
        self.write_sysfs(&folder.join("root"));
        let driver = Driver {
            sysroot: folder.join("root"),
            journal: folder.join("journal"),
            ..self.driver.clone()
        };
        std::fs::write(
            folder.join("machine.json"),
            serde_json::to_vec(&driver).unwrap(),
        )
        .unwrap();
        std::fs::create_dir(folder.join("lib")).unwrap();
        std::os::unix::fs::symlink(stand_in, folder.join("lib/stand-in.so")).unwrap();
        for name in ["libcuda.so", "libcuda.so.1", "libnvidia-ml.so.1"] {
            std::os::unix::fs::symlink("stand-in.so", folder.join("lib").join(name)).unwrap();
        }
    }
}

/// Like machines with measurement noise of up to 2%. Hosts 3, 17 and 42 each have one fault.
pub fn fleet_member(template: &Machine, number: usize) -> Machine {
    let mut machine = template.clone();
    machine.file("proc/sys/kernel/hostname", &format!("node{number:04}"));
    match number {
        3 => _ = machine.train(machine.switch_of(machine.gpus[2]), (4, 8)),
        17 => _ = machine.limit_slot(machine.gpus[5], (4, 8)),
        42 => machine.driver.gpus[7].near_gb_s.1 *= 0.86,
        _ => {}
    }
    for (at, gpu) in machine.driver.gpus.iter_mut().enumerate() {
        let noise = |salt: usize| 0.98 + ((number * 7919 + at * 104_729 + salt) % 401) as f64 / 1e4;
        gpu.near_gb_s = (gpu.near_gb_s.0 * noise(0), gpu.near_gb_s.1 * noise(131));
    }
    machine
}
