//! Names for device IDs, for evidence that has none of its own.

use super::DeviceId;
use super::vendor_id::{ASMEDIA, ATI, INTEL, LSI, MELLANOX, NVIDIA, PLX};

/// The names in the PCI ID database, one to a line. build.rs writes this and the index.
static NAMES: &str = include_str!(concat!(env!("OUT_DIR"), "/pci-names.txt"));
/// Sorted entries: a vendor ID, a device ID and a 32-bit offset into `NAMES`, all big-endian.
static INDEX: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/pci-names.index"));
const ENTRY_BYTES: usize = 8;

pub(super) fn of(id: DeviceId) -> Option<&'static str> {
    match NEWER.iter().find(|device| device.id == id) {
        Some(device) => Some(device.name),
        None => in_database(id),
    }
}

fn in_database(id: DeviceId) -> Option<&'static str> {
    let key = [id.vendor.to_be_bytes(), id.device.to_be_bytes()];
    let key = key.as_flattened();
    let (entries, _) = INDEX.as_chunks::<ENTRY_BYTES>();
    let found = entries.binary_search_by(|entry| entry[..key.len()].cmp(key));
    let offset = u32::from_be_bytes(*entries[found.ok()?].last_chunk()?);
    NAMES[offset as usize..].lines().next()
}

struct NamedDevice {
    id: DeviceId,
    name: &'static str,
}

const fn named(vendor: u16, device: u16, name: &'static str) -> NamedDevice {
    let id = DeviceId::new(vendor, device);
    NamedDevice { id, name }
}

/// Devices that the bundled database, which ends in 2022, lacks or leaves unnamed.
#[rustfmt::skip]
const NEWER: &[NamedDevice] = &[
    named(LSI, 0xc010, "PEX880xx"),
    named(LSI, 0xc030, "PEX890xx"),
    named(ATI, 0x1114, "Krackan"),
    named(ATI, 0x13c0, "Granite Ridge"),
    named(ATI, 0x1501, "Downstream Port of PCI Express Switch"),
    named(ATI, 0x150e, "Strix"),
    named(ATI, 0x1586, "Strix Halo"),
    named(ATI, 0x15bf, "Phoenix"),
    named(ATI, 0x15c8, "Phoenix"),
    named(ATI, 0x1900, "HawkPoint"),
    named(ATI, 0x1901, "HawkPoint"),
    named(ATI, 0x1902, "Krackan"),
    named(ATI, 0x744c, "Radeon RX 7900"),
    named(ATI, 0x7480, "Radeon RX 7600"),
    named(ATI, 0x74a0, "Instinct MI300A"),
    named(ATI, 0x74a1, "Instinct MI300X"),
    named(ATI, 0x74a5, "Instinct MI325X"),
    named(ATI, 0x74b5, "Instinct MI300X VF"),
    named(PLX, 0x9765, "PEX 9765"),
    named(PLX, 0x9781, "PEX 9781"),
    named(NVIDIA, 0x1ac2, "NVSwitch"),
    named(NVIDIA, 0x1af1, "NVSwitch"),
    named(NVIDIA, 0x22a3, "NVSwitch"),
    named(NVIDIA, 0x2321, "H100 NVL"),
    named(NVIDIA, 0x2324, "H800 SXM5"),
    named(NVIDIA, 0x2329, "H20 SXM5"),
    named(NVIDIA, 0x2330, "H100 SXM5 80GB"),
    named(NVIDIA, 0x2335, "H200 SXM 141GB"),
    named(NVIDIA, 0x2339, "H100 SXM5 94GB"),
    named(NVIDIA, 0x233b, "H200 NVL"),
    named(NVIDIA, 0x2342, "GH200"),
    named(NVIDIA, 0x2348, "GH200 144GB"),
    named(NVIDIA, 0x2584, "GeForce RTX 3050 6GB"),
    named(NVIDIA, 0x2684, "GeForce RTX 4090"),
    named(NVIDIA, 0x26b1, "RTX 6000 Ada Generation"),
    named(NVIDIA, 0x26b2, "RTX 5000 Ada Generation"),
    named(NVIDIA, 0x26b5, "L40"),
    named(NVIDIA, 0x26b9, "L40S"),
    named(NVIDIA, 0x26ba, "L20"),
    named(NVIDIA, 0x2702, "GeForce RTX 4080 SUPER"),
    named(NVIDIA, 0x2704, "GeForce RTX 4080"),
    named(NVIDIA, 0x2705, "GeForce RTX 4070 Ti SUPER"),
    named(NVIDIA, 0x2717, "GeForce RTX 4090 Laptop GPU"),
    named(NVIDIA, 0x2730, "RTX 5000 Ada Laptop GPU"),
    named(NVIDIA, 0x2757, "GeForce RTX 4090 Laptop GPU"),
    named(NVIDIA, 0x2782, "GeForce RTX 4070 Ti"),
    named(NVIDIA, 0x2783, "GeForce RTX 4070 SUPER"),
    named(NVIDIA, 0x2786, "GeForce RTX 4070"),
    named(NVIDIA, 0x27a0, "GeForce RTX 4080 Laptop GPU"),
    named(NVIDIA, 0x27b0, "RTX 4000 SFF Ada Generation"),
    named(NVIDIA, 0x27b2, "RTX 4000 Ada Generation"),
    named(NVIDIA, 0x27b8, "L4"),
    named(NVIDIA, 0x27ba, "RTX 4000 Ada Laptop GPU"),
    named(NVIDIA, 0x27bb, "RTX 3500 Ada Laptop GPU"),
    named(NVIDIA, 0x27e0, "GeForce RTX 4080 Laptop GPU"),
    named(NVIDIA, 0x2803, "GeForce RTX 4060 Ti"),
    named(NVIDIA, 0x2805, "GeForce RTX 4060 Ti 16GB"),
    named(NVIDIA, 0x2820, "GeForce RTX 4070 Laptop GPU"),
    named(NVIDIA, 0x2838, "RTX 3000 Ada Laptop GPU"),
    named(NVIDIA, 0x2860, "GeForce RTX 4070 Laptop GPU"),
    named(NVIDIA, 0x2882, "GeForce RTX 4060"),
    named(NVIDIA, 0x28a0, "GeForce RTX 4060 Laptop GPU"),
    named(NVIDIA, 0x28a1, "GeForce RTX 4050 Laptop GPU"),
    named(NVIDIA, 0x28b0, "RTX 2000 Ada Generation"),
    named(NVIDIA, 0x28b8, "RTX 2000 Ada Laptop GPU"),
    named(NVIDIA, 0x28b9, "RTX 1000 Ada Laptop GPU"),
    named(NVIDIA, 0x28ba, "RTX 500 Ada Laptop GPU"),
    named(NVIDIA, 0x28bb, "RTX 500 Ada Laptop GPU"),
    named(NVIDIA, 0x28e0, "GeForce RTX 4060 Laptop GPU"),
    named(NVIDIA, 0x28e1, "GeForce RTX 4050 Laptop GPU"),
    named(NVIDIA, 0x2901, "B200"),
    named(NVIDIA, 0x2941, "GB200"),
    named(NVIDIA, 0x2b85, "GeForce RTX 5090"),
    named(NVIDIA, 0x2bb1, "RTX PRO 6000 Blackwell Workstation Edition"),
    named(NVIDIA, 0x2bb4, "RTX PRO 6000 Blackwell Max-Q Workstation Edition"),
    named(NVIDIA, 0x2bb5, "RTX PRO 6000 Blackwell Server Edition"),
    named(NVIDIA, 0x2c02, "GeForce RTX 5080"),
    named(NVIDIA, 0x2c05, "GeForce RTX 5070 Ti"),
    named(NVIDIA, 0x2c18, "GeForce RTX 5090 Laptop GPU"),
    named(NVIDIA, 0x2c19, "GeForce RTX 5080 Laptop GPU"),
    named(NVIDIA, 0x2c33, "RTX PRO 4000 Blackwell SFF Edition"),
    named(NVIDIA, 0x2c38, "RTX PRO 5000 Blackwell Laptop GPU"),
    named(NVIDIA, 0x2c39, "RTX PRO 4000 Blackwell Laptop GPU"),
    named(NVIDIA, 0x2c58, "GeForce RTX 5090 Laptop GPU"),
    named(NVIDIA, 0x2c59, "GeForce RTX 5080 Laptop GPU"),
    named(NVIDIA, 0x2d04, "GeForce RTX 5060 Ti"),
    named(NVIDIA, 0x2d05, "GeForce RTX 5060"),
    named(NVIDIA, 0x2d18, "GeForce RTX 5070 Laptop GPU"),
    named(NVIDIA, 0x2d19, "GeForce RTX 5060 Laptop GPU"),
    named(NVIDIA, 0x2d30, "RTX PRO 2000 Blackwell"),
    named(NVIDIA, 0x2d39, "RTX PRO 2000 Blackwell Laptop GPU"),
    named(NVIDIA, 0x2d58, "GeForce RTX 5070 Laptop GPU"),
    named(NVIDIA, 0x2d59, "GeForce RTX 5060 Laptop GPU"),
    named(NVIDIA, 0x2e12, "GB10"),
    named(NVIDIA, 0x2f04, "GeForce RTX 5070"),
    named(NVIDIA, 0x2f18, "GeForce RTX 5070 Ti Laptop GPU"),
    named(NVIDIA, 0x2f58, "GeForce RTX 5070 Ti Laptop GPU"),
    named(NVIDIA, 0x3182, "B300 SXM6"),
    named(NVIDIA, 0x31c2, "GB300"),
    named(MELLANOX, 0x1023, "ConnectX-8"),
    named(ASMEDIA, 0x2463, "ASM2464 USB4 bridge"),
    named(INTEL, 0x5780, "Thunderbolt 5 Bridge"),
    named(INTEL, 0x5786, "Thunderbolt 5 Bridge"),
    named(INTEL, 0xe20b, "Battlemage [Arc B580]"),
    named(INTEL, 0xe20c, "Battlemage [Arc B570]"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tables_answer() {
        assert_eq!(of(DeviceId::new(NVIDIA, 0x2330)), Some("H100 SXM5 80GB"));
        assert_eq!(
            of(DeviceId::new(NVIDIA, 0x1eb8)),
            Some("TU104GL [Tesla T4]")
        );
        assert_eq!(of(DeviceId::new(NVIDIA, 0xfffe)), None);
    }
}
