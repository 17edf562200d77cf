//! The CUDA sample p2pBandwidthLatencyTest.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::cuda_error;
use crate::base::{Text, limits};
use crate::evidence::{CopyKind, CopyRecord, GpuKey, GpuRecord, Memory, Origin};
use crate::input::section::{Facts, Omission};
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::text::values::{leading, past, rate};
use crate::pci::Address;

const DIED: Omission =
    Omission::broken("p2pBandwidthLatencyTest stopped at an error; get a whole run");

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    Device::of(line, context)?;
    Some(Box::<P2pTest>::default())
}

struct Device {
    number: usize,
    address: Address,
    name: Option<Text>,
    origin: Origin,
    /// `None` until a line says what it can access.
    peers: Option<BTreeSet<Address>>,
}

impl Device {
    /// Reads `Device: 0, Tesla P100, pciBusID: 6, pciDeviceID: 0, pciDomainID:0`.
    fn of(line: &Line, context: &Context) -> Option<Self> {
        let text = line.after("device:")?;
        let address = Address {
            domain: hex_field(text, "pcidomainid:")?,
            bus: hex_field(text, "pcibusid:")?.try_into().ok()?,
            device: hex_field(text, "pcideviceid:").filter(|&device| device < 32)? as u8,
            function: 0,
        };
        Some(Self {
            number: leading(text).filter(|&number| number < limits::GPUS)?,
            address,
            name: line.text.split(',').nth(1).and_then(Text::known),
            origin: context.cite(line),
            peers: None,
        })
    }

    fn may_access(&self, other: &Self) -> bool {
        let peers = self.peers.as_ref();
        self.address != other.address && peers.is_none_or(|peers| peers.contains(&other.address))
    }
}

fn hex_field(text: &str, key: &str) -> Option<u32> {
    u32::from_str_radix(past(text, key)?.split(',').next()?.trim(), 16).ok()
}

#[derive(Default)]
struct P2pTest {
    devices: BTreeMap<usize, Device>,
    /// Whether the table at hand is the one that is kept.
    in_peer_matrix: bool,
}

impl P2pTest {
    fn read_line(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
        if let Some(device) = Device::of(line, context) {
            // The next run starts.
            if self.devices.contains_key(&device.number) {
                return None;
            }
            self.devices.insert(device.number, device);
        } else if let Some(text) = line.after("device=") {
            self.read_access(text)?;
        } else if line.lower.contains("matrix") {
            self.in_peer_matrix = line
                .lower
                .starts_with("unidirectional p2p=enabled bandwidth");
        } else if self.in_peer_matrix {
            self.read_row(line, context, facts)?;
        } else {
            return None;
        }
        Some(())
    }

    /// Reads `0 CAN Access Peer Device=1`.
    fn read_access(&mut self, text: &str) -> Option<()> {
        let peer_number = leading(past(text, "peer device=")?)?;
        let peer = self.devices.get(&peer_number)?.address;
        let device = self.devices.get_mut(&leading(text)?)?;
        let peers = device.peers.get_or_insert_default();
        if text.contains(" can access") {
            peers.insert(peer);
        }
        Some(())
    }

    fn read_row(&self, line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
        let mut words = line.lower.split(' ');
        let from = self.devices.get(&words.next()?.parse().ok()?)?;
        for (word, to) in words.zip(self.devices.values()) {
            // Without peer access the sample copies through the host, and prints that figure here.
            if !from.may_access(to) {
                continue;
            }
            let gpu = GpuKey::Address(from.address);
            let origin = context.cite(line);
            facts.probes.measurements.push(CopyRecord {
                peer: Some(GpuKey::Address(to.address)),
                ..CopyRecord::pasted(gpu, CopyKind::P2p, Memory::Device, rate(word)?, origin)
            });
        }
        Some(())
    }
}

impl Reader for P2pTest {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if cuda_error::note(line.lower, context.cite(line), facts).is_some() {
            facts.omission = Some(DIED);
            return Ok(Step::Last);
        }
        Ok(Step::taken_if(self.read_line(line, context, facts)))
    }

    /// The rows and the headers of its other tables.
    fn could_print(&self, line: &Line) -> bool {
        let mut cells = line.lower.split(' ').skip(1);
        cells.all(|cell| cell.parse::<f64>().is_ok())
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        for device in self.devices.into_values() {
            facts.gpus.push(GpuRecord {
                name: device.name,
                peers: device.peers.map(Vec::from_iter),
                ..GpuRecord::new(GpuKey::Address(device.address), device.origin)
            });
        }
        Ok(Outcome::Recognised)
    }
}
