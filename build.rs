//! Packs the names of GPUs, NICs and switches from the PCI ID database into two flat files.
//!
//! Linking the database itself costs every run a millisecond of pointer relocations.

use std::{env, fs, io, path::Path};

/// NVIDIA, AMD (two), Intel, Mellanox, Broadcom (three), ASMedia, Microchip, Amazon, Chelsio, QLogic, Cray, Red Hat.
const VENDORS: [u16; 15] = [
    0x10de, 0x1002, 0x1022, 0x8086, 0x15b3, 0x14e4, 0x1000, 0x10b5, 0x1b21, 0x11f8, 0x1d0f, 0x1425,
    0x1077, 0x17db, 0x1b36,
];

fn main() -> io::Result<()> {
    let mut devices: Vec<_> = pci_ids::Vendors::iter()
        .filter(|vendor| VENDORS.contains(&vendor.id()))
        .flat_map(|vendor| vendor.devices())
        .map(|device| (device.as_vid_pid(), device.name()))
        .collect();
    devices.sort_unstable();

    let (mut index, mut names) = (Vec::new(), String::new());
    for ((vendor, device), name) in devices {
        index.extend(vendor.to_be_bytes());
        index.extend(device.to_be_bytes());
        index.extend((names.len() as u32).to_be_bytes());
        names.push_str(name);
        names.push('\n');
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("pci-names.index"), index)?;
    fs::write(Path::new(&out).join("pci-names.txt"), names)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
