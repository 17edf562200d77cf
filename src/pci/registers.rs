use super::Link;
use crate::base::fill;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortKind {
    Endpoint,
    Root,
    Upstream,
    Downstream,
    /// Express above, conventional PCI below.
    PciBridge,
    /// Part of the root complex, with no link.
    Integrated,
}

/// LnkCap and LnkSta as they were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawLink {
    pub capability: u32,
    pub status: u16,
}

/// A memory BAR.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bar {
    pub index: u8,
    pub assigned: Option<bool>,
    pub bytes: Option<u64>,
    /// The largest size that the Resizable BAR capability offers.
    pub largest_bytes: Option<u64>,
}

/// What matters of a function's config space, whether decoded from bytes or read from lspci's text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registers {
    pub secondary_bus: Option<u8>,
    pub port: Option<PortKind>,
    /// LnkCap.
    pub capability: Option<Link>,
    /// The top of LnkCap2's supported speeds.
    pub top_generation: Option<u8>,
    /// LnkCtl2's target speed.
    pub target_generation: Option<u8>,
    /// LnkSta.
    pub status: Option<Link>,
    pub raw_link: Option<RawLink>,
    pub slot_number: Option<u16>,
    pub payload_supported: Option<u16>,
    pub payload: Option<u16>,
    pub read_request: Option<u16>,
    pub extended_tags_supported: Option<bool>,
    pub extended_tags: Option<bool>,
    /// Whether ACS sends peer requests or completions upstream. `Some(false)` also where there is no ACS.
    pub acs_redirect: Option<bool>,
    pub has_aer: Option<bool>,
    pub bars: Vec<Bar>,
}

impl Registers {
    pub fn bar(&mut self, index: u8) -> &mut Bar {
        let at = self
            .bars
            .iter()
            .position(|bar| bar.index == index)
            .unwrap_or_else(|| {
                self.bars.push(Bar {
                    index,
                    ..Bar::default()
                });
                self.bars.len() - 1
            });
        &mut self.bars[at]
    }

    pub fn fill_from(&mut self, other: Self) {
        fill!(self, other; secondary_bus, port, capability, top_generation, target_generation, status, raw_link);
        fill!(self, other; slot_number, payload_supported, payload, read_request, acs_redirect, has_aer);
        fill!(self, other; extended_tags_supported, extended_tags);
        for theirs in other.bars {
            let ours = self.bar(theirs.index);
            fill!(ours, theirs; assigned, bytes, largest_bytes);
        }
    }
}
