//! The registers that gputopo judges by, decoded.

use super::Link;
use crate::base::fill;

/// The Device/Port Type of a PCI Express function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PortKind {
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
pub(crate) struct RawLink {
    pub capability: u32,
    pub status: u16,
}

/// A memory BAR.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bar {
    pub index: u8,
    /// Whether it was given an address.
    pub assigned: Option<bool>,
    pub bytes: Option<u64>,
    /// The largest size that the Resizable BAR capability offers.
    pub largest_bytes: Option<u64>,
}

/// What matters of a function's config space, whether decoded from bytes or read from lspci's text.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Registers {
    /// The bus directly below a bridge.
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
    /// SltCap's physical slot number.
    pub slot_number: Option<u16>,
    /// DevCap's MaxPayload, in bytes.
    pub payload_supported: Option<u16>,
    /// DevCtl's MaxPayload, in bytes.
    pub payload: Option<u16>,
    /// DevCtl's MaxReadReq, in bytes.
    pub read_request: Option<u16>,
    pub extended_tags_supported: Option<bool>,
    pub extended_tags: Option<bool>,
    /// Whether ACS sends peer requests or completions upstream. `Some(false)` without ACS too.
    pub acs_redirect: Option<bool>,
    pub has_aer: Option<bool>,
    pub bars: Vec<Bar>,
}

impl Registers {
    /// The BAR with this index, which is added if it is new.
    pub(crate) fn bar(&mut self, index: u8) -> &mut Bar {
        let known = self.bars.iter().position(|bar| bar.index == index);
        let position = known.unwrap_or(self.bars.len());
        if known.is_none() {
            self.bars.push(Bar {
                index,
                ..Bar::default()
            });
        }
        &mut self.bars[position]
    }

    /// Takes from `other` whatever is unknown here.
    pub(crate) fn fill_from(&mut self, other: Self) {
        fill!(self, other; secondary_bus, port, slot_number, acs_redirect, has_aer);
        fill!(self, other; capability, top_generation, target_generation, status, raw_link);
        fill!(self, other; payload_supported, payload, read_request);
        fill!(self, other; extended_tags_supported, extended_tags);
        for theirs in other.bars {
            let ours = self.bar(theirs.index);
            fill!(ours, theirs; assigned, bytes, largest_bytes);
        }
    }
}
