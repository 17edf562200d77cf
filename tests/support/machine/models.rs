//! The GPUs that a machine can be built with.

use crate::support::description::Link;

pub const GEN2: Link = (2, 16);
pub const GEN3: Link = (3, 16);
pub const GEN4: Link = (4, 16);
pub const GEN5: Link = (5, 16);

const NVIDIA: u16 = 0x10de;
const ATI: u16 = 0x1002;

pub const A100: Model = model("A100-SXM4-40GB", NVIDIA, 0x20b0, GEN4);
pub const GH200: Model = model("GH200 480GB", NVIDIA, 0x2342, GEN5);
pub const H100: Model = model("H100 80GB HBM3", NVIDIA, 0x2330, GEN5);
pub const L40S: Model = model("L40S", NVIDIA, 0x26b9, GEN4);
pub const M2090: Model = model("Tesla M2090", NVIDIA, 0x1091, GEN2);
pub const RTX4090: Model = model("GeForce RTX 4090", NVIDIA, 0x2684, GEN4);
pub const RX6600: Model = model("Radeon RX 6600", ATI, 0x73ff, GEN4);

#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub name: &'static str,
    /// Vendor and device.
    pub ids: (u16, u16),
    pub link: Link,
}

const fn model(name: &'static str, vendor: u16, device: u16, link: Link) -> Model {
    let ids = (vendor, device);
    Model { name, ids, link }
}
