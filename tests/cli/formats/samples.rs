//! Builders of other tools' output.

use std::io::Write;

pub const TOPO: &str = "\
\t\x1b[4mGPU0\tGPU1\tNIC0\tCPU Affinity\tNUMA Affinity\x1b[0m
GPU0\t X \tNV12\tPXB\t0-15\t0
GPU1\tNV12\t X \tSYS\t16-31\t1
NIC0\tPXB\tSYS\t X

NIC Legend:

  NIC0: mlx5_0
";

pub const TREE: &str = r"-+-[0000:80]-+-00.0  Intel Corporation Device 09a2
 |           \-01.0-[81]----00.0  NVIDIA Corporation Device 20b0
 \-[0000:00]-+-00.0  Intel Corporation Device 09a2
   +-01.0-[01-06]----00.0-[02-06]--+-00.0-[03-05]----00.0-[04-05]----00.0-[05]--+-00.0  10de:20b0
   |                               |                                            \-00.1  10de:1aef
   |                               \-04.0-[06]----00.0  Mellanox Technologies MT28908 [ConnectX-6]
   \-02.0-[07]--
";

pub const XID_79: &str = "kernel: NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.";

/// A run of bandwidthTest. It has 16 lines, and its figures are on lines 9 and 14.
pub struct BandwidthTest {
    pub device: u32,
    pub model: &'static str,
    pub memory: &'static str,
    pub h2d_gb_s: f64,
    pub d2h_gb_s: f64,
}

impl BandwidthTest {
    pub fn pinned(model: &'static str, gb_s: f64) -> Self {
        Self {
            device: 0,
            model,
            memory: "PINNED",
            h2d_gb_s: gb_s,
            d2h_gb_s: gb_s,
        }
    }

    pub fn text(&self) -> String {
        format!(
            "Running on...\n\n Device {}: {}\n Quick Mode\n\n{}{}Result = PASS\n",
            self.device,
            self.model,
            self.table("Host to Device", self.h2d_gb_s),
            self.table("Device to Host", self.d2h_gb_s)
        )
    }

    fn table(&self, direction: &str, gb_s: f64) -> String {
        format!(
            " {direction} Bandwidth, 1 Device(s)\n {} Memory Transfers\n   \
             Transfer Size (Bytes)\tBandwidth(GB/s)\n   32000000\t\t{gb_s:.1}\n\n",
            self.memory
        )
    }
}

/// `nvidia-smi -q` on one Gen4 x16 GPU.
pub fn query(generation: u8, width: u8, utilization_percent: u8) -> String {
    format!(
        "Driver Version : 570.1
GPU 00000000:3B:00.0
    Product Name : NVIDIA L40S
    PCI
        GPU Link Info
            PCIe Generation
                Max : 4
                Current : {generation}
            Link Width
                Max : 16x
                Current : {width}x
    Performance State : P0
    Utilization
        Gpu : {utilization_percent} %
"
    )
}

/// The parts of an nvidia-bug-report log, each under its rule.
pub fn bug_report_parts(host: Option<&str>, parts: &[&str]) -> Vec<String> {
    let mut header = "Start of NVIDIA bug report log file.".to_owned();
    if let Some(host) = host {
        header += &format!("\nuname: Linux {host} 6.8.0 #1 x86_64");
    }
    let all = [
        &[header.as_str()],
        parts,
        &["End of NVIDIA bug report log file."],
    ]
    .concat();
    all.iter()
        .map(|part| format!("{}\n\n{part}\n", "_".repeat(44)))
        .collect()
}

pub fn bug_report(host: Option<&str>, lspci: &str) -> String {
    bug_report_parts(host, &[lspci]).concat()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A tar archive of files, each with its name and its text.
pub fn tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive
            .append_data(&mut header, name, text.as_bytes())
            .unwrap();
    }
    archive.into_inner().unwrap()
}
