//! The files that matter in a system tree, recognised by the ends of their paths: archives differ in their top folders.

use crate::base::limits;
use crate::evidence::Parent;
use crate::pci::Address;

/// `irq` and `resource` are what `lspci -A linux-sysfs` cannot do without.
pub const DEVICE_FILES: [&str; 9] = [
    "vendor",
    "device",
    "class",
    "revision",
    "subsystem_vendor",
    "subsystem_device",
    "numa_node",
    "irq",
    "resource",
];
pub const DEVICE_LINKS: [&str; 3] = ["driver", "iommu_group", "physfn"];
pub const DMI_FILES: [&str; 6] = [
    "sys_vendor",
    "product_name",
    "product_serial",
    "board_name",
    "bios_version",
    "chassis_type",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SystemFile<'a> {
    Node(u32, &'a str),
    CpuPackage(u32),
    IommuType(u32),
    SlotAddress(&'a str),
    Dmi(&'a str),
    Smbios,
    NvidiaGpu(Address),
    NvidiaVersion,
    Proc(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place<'a> {
    /// `file` is empty for the link to the device in `bus/pci/devices`.
    Device {
        address: Address,
        parent: Option<Parent>,
        file: &'a str,
    },
    System(SystemFile<'a>),
    Record(&'a str),
}

/// Splits off the last name of a path.
fn last(path: &str) -> (&str, &str) {
    match path.as_bytes().iter().rposition(|&byte| byte == b'/') {
        Some(at) => (&path[..at], &path[at + 1..]),
        None => ("", path),
    }
}

fn ends_in(path: &str, names: &str) -> bool {
    path.strip_suffix(names)
        .is_some_and(|before| before.is_empty() || before.ends_with('/'))
}

/// What the folder that holds a device's folder says of its parent.
pub(super) fn parent_in(folder: &str) -> Option<Parent> {
    let name = last(folder).1;
    Address::parse(name)
        .map(Parent::Bridge)
        .or((name.starts_with("pci") && name.contains(':')).then_some(Parent::RootBus))
}

fn is_device_file(file: &str) -> bool {
    const OTHERS: [&str; 4] = ["config", "local_cpulist", "power/runtime_status", ""];
    let is_port_file = || match (file.split_once('/'), last(file).1) {
        (Some(("net", rest)), "speed" | "operstate") => rest.matches('/').count() == 1,
        (Some(("infiniband", _)), "rate" | "state" | "node_type") => true,
        _ => false,
    };
    [
        &DEVICE_FILES[..],
        &DEVICE_LINKS,
        &super::LINK_FILES,
        &OTHERS,
    ]
    .iter()
    .any(|files| files.contains(&file))
        || file.starts_with("aer_dev_")
        || is_port_file()
}

impl<'a> Place<'a> {
    pub fn of(path: &'a str) -> Option<Self> {
        Self::in_device(path).or_else(|| Self::in_system(path))
    }

    fn in_device(path: &'a str) -> Option<Self> {
        const DEEPEST: usize = 6;
        let mut names =
            std::iter::successors(Some(last(path)), |(folder, _)| Some(last(folder))).take(DEEPEST);
        let (folder, name, address) =
            names.find_map(|(folder, name)| Some((folder, name, Address::parse(name)?)))?;
        let file =
            path[folder.len()..].trim_start_matches('/')[name.len()..].trim_start_matches('/');
        let parent = parent_in(folder);
        if parent.is_some() && !file.is_empty() || ends_in(folder, "pci/devices") {
            return is_device_file(file).then_some(Self::Device {
                address,
                parent,
                file,
            });
        }
        let is_drivers = ends_in(folder, "gpus") && ["information", "numa_status"].contains(&file);
        is_drivers.then_some(Self::System(SystemFile::NvidiaGpu(address)))
    }

    fn in_system(path: &'a str) -> Option<Self> {
        let (folder, name) = last(path);
        let (above, folder_name) = last(folder);
        let number = |name: &str, prefix: &str| name.strip_prefix(prefix)?.parse::<u32>().ok();
        let file = match name {
            _ if folder_name == "gputopo" && super::records::NAMES.contains(&name) => {
                return Some(Self::Record(name));
            }
            "cpulist" | "cpumap" | "meminfo" | "distance" if ends_in(above, "system/node") => {
                SystemFile::Node(number(folder_name, "node")?, name)
            }
            "physical_package_id" => SystemFile::CpuPackage(
                number(last(above).1, "cpu").filter(|&cpu| cpu < limits::CPUS)?,
            ),
            "type" if ends_in(above, "iommu_groups") => {
                SystemFile::IommuType(number(folder_name, "")?)
            }
            "address" if ends_in(above, "pci/slots") => SystemFile::SlotAddress(folder_name),
            "DMI" if ends_in(folder, "dmi/tables") => SystemFile::Smbios,
            "version" if folder.contains("driver/nvidia") => SystemFile::NvidiaVersion,
            "cmdline" | "modules" | "cpuinfo" | "version" if folder_name == "proc" => {
                SystemFile::Proc(name)
            }
            "hostname" | "osrelease" if ends_in(folder, "sys/kernel") => SystemFile::Proc(name),
            _ if ends_in(folder, "dmi/id") && DMI_FILES.contains(&name) => SystemFile::Dmi(name),
            _ => return None,
        };
        Some(Self::System(file))
    }

    pub(super) fn is_link(self) -> bool {
        matches!(self, Self::Device { file, .. } if file.is_empty() || DEVICE_LINKS.contains(&file))
    }

    pub(super) fn is_only_for_lspci(self) -> bool {
        matches!(
            self,
            Self::Device {
                file: "irq" | "revision",
                ..
            }
        )
    }

    /// How much of the file is worth reading.
    pub fn longest(self) -> usize {
        match self {
            Self::Record(_) => limits::DOCUMENT_BYTES,
            Self::System(SystemFile::Smbios | SystemFile::Proc("modules")) => 256 << 10,
            _ => 8 << 10,
        }
    }
}

/// Whether a path is in sysfs or procfs, where a file that is not known by its name is left unread.
pub fn is_system_file(path: &str) -> bool {
    let mut previous = "";
    last(path).0.split('/').any(|name| {
        let is_sysfs = matches!(
            (previous, name),
            ("sys", _) | ("bus", "pci") | ("devices", "system")
        );
        previous = name;
        is_sysfs || name == "proc" || (name.starts_with("pci") && name.contains(':'))
    })
}

/// Whether a folder of sysfs or procfs is sure to have no `Place` below it. Most of a whole copy is such folders.
pub fn is_barren(path: &str) -> bool {
    let (parent, name) = last(path);
    let (above, parent_name) = last(parent);
    let leads_nowhere = if Address::parse(parent_name).is_some() {
        !["power", "net", "infiniband"].contains(&name) && parent_in(name).is_none()
    } else if ends_in(above, "system/cpu") {
        name != "topology"
    } else if parent_name == "proc" {
        !["sys", "driver"].contains(&name)
    } else {
        ["system/node", "net"]
            .iter()
            .any(|folder| ends_in(above, folder))
            || ends_in(parent, "system/memory")
    };
    leads_nowhere && is_system_file(path)
}

/// A member's name for citing: folders above it may be named after a user or a host.
pub fn without_private_folders(path: &str) -> &str {
    path.find("var/log/").map_or(last(path).1, |at| &path[at..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_folder_above_a_place_is_barren() {
        for path in [
            "top/sys/devices/pci0000:00/0000:00:0e.0/pci10000:e0/10000:e0:06.0/10000:e1:00.0/power/runtime_status",
            "sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0/infiniband/mlx5_0/ports/1/rate",
            "sys/bus/pci/devices/0000:01:00.0/net/eth0/speed",
            "sys/devices/system/cpu/cpu3/topology/physical_package_id",
            "sys/devices/system/node/node1/meminfo",
            "proc/driver/nvidia/gpus/0000:01:00.0/information",
            "proc/sys/kernel/hostname",
        ] {
            assert!(Place::of(path).is_some(), "{path}");
            assert!(
                !path
                    .match_indices('/')
                    .any(|(end, _)| is_barren(&path[..end])),
                "{path}"
            );
        }
        assert!(
            is_barren("sys/devices/system/cpu/cpu3/cache")
                && is_barren("sys/bus/pci/devices/0000:01:00.0/msi_irqs")
        );
        assert!(!is_barren("tickets/0000:01:00.0/logs"));
    }

    #[test]
    fn a_device_file_names_its_device_and_parent() {
        let at = |text| Address::parse(text).unwrap();
        assert_eq!(
            Place::of("./top/sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0/net/eth0/speed"),
            Some(Place::Device {
                address: at("01:00.0"),
                parent: Some(Parent::Bridge(at("00:01.0"))),
                file: "net/eth0/speed"
            })
        );
        for unread in ["rom", "vpd", "resource0", "net/eth0/address"] {
            let path = format!("sys/devices/pci0000:00/0000:00:01.0/{unread}");
            assert_eq!(
                (Place::of(&path), is_system_file(&path)),
                (None, true),
                "{unread}"
            );
        }
    }
}
