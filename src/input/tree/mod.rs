//! Reads the files of a system tree (sysfs, procfs and a capture's own records), one at a time and in any order.

mod device;
mod place;
pub mod records;
pub mod smbios;
mod system;

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::Result;

pub use device::{LINK_FILES, aer_total};
pub use place::{
    DEVICE_FILES, DEVICE_LINKS, DMI_FILES, Place, is_barren, is_system_file,
    without_private_folders,
};
pub use system::{field, nvidia_version, relevant_modules, relevant_parameters};

use crate::base::{Text, limits};
use crate::evidence::{Evidence, Origin, Source};
use crate::input::container::Content;
use crate::pci::Address;

#[derive(Clone, Debug, PartialEq)]
pub enum Stored {
    File(Vec<u8>),
    Link(String),
}

/// A system tree in memory. A live diagnosis reads one, and a capture is one, so the two cannot differ.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub entries: BTreeMap<String, Stored>,
}

impl Snapshot {
    pub fn add(&mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) {
        self.entries.insert(path.into(), Stored::File(bytes.into()));
    }

    pub fn file(&self, path: &str) -> Option<&[u8]> {
        if let Stored::File(bytes) = self.entries.get(path)? {
            Some(bytes)
        } else {
            None
        }
    }

    pub fn add_link(&mut self, path: impl Into<String>, target: impl Into<String>) {
        self.entries
            .insert(path.into(), Stored::Link(target.into()));
    }
}

pub struct TreeReader {
    origin: Origin,
    evidence: Evidence,
    devices: BTreeMap<Address, device::Device>,
    system: system::System,
    records: records::Records,
    buffer: Vec<u8>,
}

impl TreeReader {
    pub fn new(origin: Origin) -> Self {
        let (evidence, devices, system, records, buffer) = Default::default();
        Self {
            origin,
            evidence,
            devices,
            system,
            records,
            buffer,
        }
    }

    /// Where the files that follow are quoted.
    pub fn cite(&mut self, origin: Origin) {
        self.origin = origin;
    }

    pub fn read_stored(&mut self, place: Place, stored: &Stored) -> Result<()> {
        match stored {
            Stored::File(bytes) => self.read(place, Content::File(&mut bytes.as_slice())),
            Stored::Link(target) => self.read(place, Content::Link(&|| target.clone())),
        }
    }

    pub fn read(&mut self, place: Place, content: Content) -> Result<()> {
        self.buffer.clear();
        match content {
            Content::File(_) if place.is_only_for_lspci() => {}
            // A copy of sysfs is full of files that could not be read, and that is no fault of the input.
            Content::File(file) => match file
                .take(place.longest() as u64 + 1)
                .read_to_end(&mut self.buffer)
            {
                Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => return Ok(()),
                other => drop(other?),
            },
            Content::Link(target) if place.is_link() => self.buffer.extend(target().as_bytes()),
            Content::Link(_) => return Ok(()),
        }
        match place {
            Place::Device {
                address,
                parent,
                file,
            } => {
                let origin = &self.origin;
                let device = self
                    .devices
                    .entry(address)
                    .or_insert_with(|| device::Device::new(address, origin.clone()));
                device.read(parent, file, &self.buffer);
                limits::within(self.devices.len(), limits::FUNCTIONS, "PCI functions")?;
            }
            Place::Record(name) => {
                limits::within(
                    self.buffer.len(),
                    limits::DOCUMENT_BYTES,
                    "bytes in a document",
                )?;
                self.records
                    .read(name, &self.buffer, &self.origin, &mut self.evidence)?;
            }
            Place::System(file) => {
                self.system
                    .read(file, &self.buffer, &self.origin, &mut self.evidence)?
            }
        }
        Ok(self.evidence.check_limits()?)
    }

    pub fn finish(self) -> Result<Evidence> {
        let Self {
            origin,
            mut evidence,
            devices,
            system,
            records,
            ..
        } = self;
        if records.is_capture()? {
            evidence.sources.insert(0, Source::new(&origin, "capture"));
        } else if !devices.is_empty()
            || !evidence.host.nodes.is_empty()
            || !evidence.gpus.is_empty()
        {
            evidence.sources.insert(0, Source::new(&origin, "sysfs"));
        }
        evidence.complete = !devices.is_empty();
        for device in devices.into_values() {
            let iommu = device
                .iommu_group
                .and_then(|group| system.iommu_types.get(&group));
            let slot: Option<&Text> = system.slots.get(&device.address().first_function());
            evidence.add_function(device.finish(iommu.cloned(), slot.cloned()));
        }
        system.place_nodes_on_sockets(&mut evidence.host);
        Ok(evidence)
    }
}

/// `tar` pads a sysfs file to the size that it claims with zeros.
fn as_text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let bytes = bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())].trim_ascii();
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)
}
