//! Names for device IDs, for evidence that has none of its own.

static INDEX: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/pci-names.index"));
static NAMES: &str = include_str!(concat!(env!("OUT_DIR"), "/pci-names.txt"));

/// Devices that the bundled database, which ends in 2022, lacks or leaves unnamed.
const NEWER: &[(u16, u16, &str)] = &[
    (0x1000, 0xc010, "PEX880xx"),
    (0x1000, 0xc030, "PEX890xx"),
    (0x1002, 0x1501, "Downstream Port of PCI Express Switch"),
    (0x1002, 0x13c0, "Granite Ridge"),
    (0x1002, 0x150e, "Strix"),
    (0x1002, 0x1586, "Strix Halo"),
    (0x1002, 0x15bf, "Phoenix"),
    (0x1002, 0x15c8, "Phoenix"),
    (0x1002, 0x1900, "HawkPoint"),
    (0x1002, 0x1901, "HawkPoint"),
    (0x1002, 0x1114, "Krackan"),
    (0x1002, 0x1902, "Krackan"),
    (0x1002, 0x744c, "Radeon RX 7900"),
    (0x1002, 0x7480, "Radeon RX 7600"),
    (0x1002, 0x74a0, "Instinct MI300A"),
    (0x1002, 0x74a1, "Instinct MI300X"),
    (0x1002, 0x74a5, "Instinct MI325X"),
    (0x1002, 0x74b5, "Instinct MI300X VF"),
    (0x10de, 0x1ac2, "NVSwitch"),
    (0x10de, 0x1af1, "NVSwitch"),
    (0x10de, 0x22a3, "NVSwitch"),
    (0x10de, 0x2321, "H100 NVL"),
    (0x10de, 0x2324, "H800 SXM5"),
    (0x10de, 0x2329, "H20 SXM5"),
    (0x10de, 0x2330, "H100 SXM5 80GB"),
    (0x10de, 0x2335, "H200 SXM 141GB"),
    (0x10de, 0x2339, "H100 SXM5 94GB"),
    (0x10de, 0x233b, "H200 NVL"),
    (0x10de, 0x2342, "GH200"),
    (0x10de, 0x2348, "GH200 144GB"),
    (0x10de, 0x2584, "GeForce RTX 3050 6GB"),
    (0x10de, 0x2684, "GeForce RTX 4090"),
    (0x10de, 0x26b1, "RTX 6000 Ada Generation"),
    (0x10de, 0x26b2, "RTX 5000 Ada Generation"),
    (0x10de, 0x26b5, "L40"),
    (0x10de, 0x26b9, "L40S"),
    (0x10de, 0x26ba, "L20"),
    (0x10de, 0x2702, "GeForce RTX 4080 SUPER"),
    (0x10de, 0x2704, "GeForce RTX 4080"),
    (0x10de, 0x2705, "GeForce RTX 4070 Ti SUPER"),
    (0x10de, 0x2717, "GeForce RTX 4090 Laptop GPU"),
    (0x10de, 0x2782, "GeForce RTX 4070 Ti"),
    (0x10de, 0x2783, "GeForce RTX 4070 SUPER"),
    (0x10de, 0x2786, "GeForce RTX 4070"),
    (0x10de, 0x27a0, "GeForce RTX 4080 Laptop GPU"),
    (0x10de, 0x27b0, "RTX 4000 SFF Ada Generation"),
    (0x10de, 0x27b2, "RTX 4000 Ada Generation"),
    (0x10de, 0x27b8, "L4"),
    (0x10de, 0x2803, "GeForce RTX 4060 Ti"),
    (0x10de, 0x2805, "GeForce RTX 4060 Ti 16GB"),
    (0x10de, 0x2820, "GeForce RTX 4070 Laptop GPU"),
    (0x10de, 0x2860, "GeForce RTX 4070 Laptop GPU"),
    (0x10de, 0x2882, "GeForce RTX 4060"),
    (0x10de, 0x28a0, "GeForce RTX 4060 Laptop GPU"),
    (0x10de, 0x28a1, "GeForce RTX 4050 Laptop GPU"),
    (0x10de, 0x28b0, "RTX 2000 Ada Generation"),
    (0x10de, 0x28e0, "GeForce RTX 4060 Laptop GPU"),
    (0x10de, 0x28e1, "GeForce RTX 4050 Laptop GPU"),
    (0x10de, 0x2901, "B200"),
    (0x10de, 0x2941, "GB200"),
    (0x10de, 0x2b85, "GeForce RTX 5090"),
    (0x10de, 0x2bb1, "RTX PRO 6000 Blackwell Workstation Edition"),
    (
        0x10de,
        0x2bb4,
        "RTX PRO 6000 Blackwell Max-Q Workstation Edition",
    ),
    (0x10de, 0x2bb5, "RTX PRO 6000 Blackwell Server Edition"),
    (0x10de, 0x2c02, "GeForce RTX 5080"),
    (0x10de, 0x2c05, "GeForce RTX 5070 Ti"),
    (0x10de, 0x2d04, "GeForce RTX 5060 Ti"),
    (0x10de, 0x2d05, "GeForce RTX 5060"),
    (0x10de, 0x2e12, "GB10"),
    (0x10de, 0x2f04, "GeForce RTX 5070"),
    (0x10de, 0x3182, "B300 SXM6"),
    (0x10de, 0x31c2, "GB300"),
    (0x10b5, 0x9765, "PEX 9765"),
    (0x10b5, 0x9781, "PEX 9781"),
    (0x15b3, 0x1023, "ConnectX-8"),
    (0x1b21, 0x2463, "ASM2464 USB4 bridge"),
    (0x8086, 0x5780, "Thunderbolt 5 Bridge"),
    (0x8086, 0x5786, "Thunderbolt 5 Bridge"),
    (0x8086, 0xe20b, "Battlemage [Arc B580]"),
    (0x8086, 0xe20c, "Battlemage [Arc B570]"),
];

pub fn of(vendor: u16, device: u16) -> Option<&'static str> {
    if let Some((.., name)) = NEWER
        .iter()
        .find(|known| (known.0, known.1) == (vendor, device))
    {
        return Some(name);
    }
    let key = (u32::from(vendor) << 16 | u32::from(device)).to_be_bytes();
    let (entries, _) = INDEX.as_chunks::<8>();
    let entry = entries[entries
        .binary_search_by(|entry| entry[..4].cmp(&key))
        .ok()?];
    NAMES[u32::from_be_bytes(*entry.last_chunk()?) as usize..]
        .lines()
        .next()
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_tables_answer() {
        assert_eq!(super::of(0x10de, 0x2330), Some("H100 SXM5 80GB"));
        assert_eq!(super::of(0x10de, 0x1eb8), Some("TU104GL [Tesla T4]"));
        assert_eq!(super::of(0x10de, 0xfffe), None);
    }
}
