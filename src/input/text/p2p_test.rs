//! The CUDA sample p2pBandwidthLatencyTest.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Page, Reader, leading, past, rate};
use crate::base::{Text, limits};
use crate::evidence::{CopyKind, CopyRecord, GpuKey, GpuRecord, Memory};
use crate::input::text::lines::Line;
use crate::pci::Address;

#[derive(Default)]
pub struct P2pTest {
    devices: BTreeMap<usize, Address>,
    peers: BTreeMap<usize, Vec<Address>>,
    in_matrix: bool,
}

impl P2pTest {
    /// Reads `0, Tesla P100, pciBusID: 6, pciDeviceID: 0, pciDomainID:0`.
    fn read_device(&mut self, text: &str, line: &Line, page: &mut Page) -> Option<()> {
        let id = |key| u32::from_str_radix(past(text, key)?.split(',').next()?.trim(), 16).ok();
        let (bus, device) = (
            id("pcibusid:")?.try_into().ok()?,
            id("pcideviceid:").filter(|&device| device < 32)? as u8,
        );
        let address = Address {
            domain: id("pcidomainid:")?,
            bus,
            device,
            function: 0,
        };
        self.devices.insert(
            leading(text).filter(|&number| number < limits::GPUS)?,
            address,
        );
        let name = text
            .split(',')
            .nth(1)
            .and_then(|name| Text::known(line.cased(name)));
        page.evidence.add_gpu(GpuRecord {
            name,
            ..GpuRecord::new(GpuKey::Address(address), page.at(line))
        });
        page.recognise("p2pBandwidthLatencyTest", line.number);
        Some(())
    }

    /// Reads `0 CAN Access Peer Device=1`.
    fn read_access(&mut self, text: &str) -> Option<()> {
        let peer = *self.devices.get(&leading(past(text, "peer device=")?)?)?;
        let peers = self
            .peers
            .entry(leading(text).filter(|number| self.devices.contains_key(number))?)
            .or_default();
        if text.contains(" can access") && !peers.contains(&peer) {
            peers.push(peer);
        }
        Some(())
    }

    fn read_row(&self, line: &Line, page: &mut Page) -> Option<()> {
        let mut words = line.lower.split(' ');
        let row: usize = words.next()?.parse().ok()?;
        let from = *self.devices.get(&row)?;
        for (word, &to) in words.zip(self.devices.values()) {
            // Without peer access the sample copies through the host, and prints that figure in the same table.
            if from != to && self.peers.get(&row).is_none_or(|peers| peers.contains(&to)) {
                let figure = CopyRecord::pasted(
                    GpuKey::Address(from),
                    CopyKind::P2p,
                    Memory::Device,
                    rate(word)?,
                    page.at(line),
                );
                page.evidence.probes.measurements.push(CopyRecord {
                    peer: Some(GpuKey::Address(to)),
                    ..figure
                });
            }
        }
        Some(())
    }
}

impl Reader for P2pTest {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        let taken = if let Some(text) = line.after("device:") {
            self.read_device(text, line, page)
        } else if self.devices.is_empty() {
            None
        } else if let Some(text) = line.after("device=") {
            self.read_access(text)
        } else if line.lower.contains("matrix") {
            self.in_matrix = line
                .lower
                .starts_with("unidirectional p2p=enabled bandwidth");
            Some(())
        } else {
            self.in_matrix.then(|| self.read_row(line, page)).flatten()
        };
        Ok(taken.is_some())
    }

    fn end_block(&mut self, page: &mut Page) -> Result<()> {
        let Self { devices, peers, .. } = std::mem::take(self);
        for (number, peers) in peers {
            let record = GpuRecord::new(GpuKey::Address(devices[&number]), page.origin.clone());
            page.evidence.add_gpu(GpuRecord {
                peers: Some(peers),
                ..record
            });
        }
        Ok(())
    }
}
