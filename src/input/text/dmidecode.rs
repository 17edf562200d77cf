//! dmidecode: the board, its slots and its DIMMs.

use anyhow::Result;

use super::{Page, Reader, leading, past, size};
use crate::base::{Text, limits};
use crate::evidence::{Dimm, Slot};
use crate::input::text::lines::Line;
use crate::pci::Address;

const PORTABLE: [&str; 8] = [
    "portable",
    "laptop",
    "notebook",
    "hand held",
    "sub notebook",
    "tablet",
    "convertible",
    "detachable",
];

#[derive(Default)]
pub struct Dmidecode {
    /// The type of the structure being listed.
    kind: Option<u8>,
    slot_name: Option<Text>,
    dimm: Dimm,
}

impl Reader for Dmidecode {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        if let Some(kind) = line
            .after("handle 0x")
            .and_then(|rest| leading(past(rest, "dmi type")?))
        {
            *self = Self {
                kind: Some(kind),
                ..Self::default()
            };
            page.recognise("dmidecode", line.number);
            return Ok(true);
        }
        let Some((kind, (key, value))) = self
            .kind
            .and_then(|kind| Some((kind, line.key_and_value()?)))
        else {
            return Ok(false);
        };
        let (host, text) = (&mut page.evidence.host, || Text::known(line.cased(value)));
        match (kind, key) {
            (0, "version") => host.bios = text(),
            (1, "manufacturer") => host.maker = text(),
            (1, "product name") => host.product = text(),
            (1, "serial number") => host.serial = text(),
            (2, "product name") => host.board = host.board.take().or_else(text),
            (3, "type") => host.portable = Some(PORTABLE.contains(&value)),
            (9, "designation") => self.slot_name = text(),
            (9, "bus address") => {
                let slot = self.slot_name.take().zip(Address::parse(value));
                host.firmware
                    .slots
                    .extend(slot.map(|(name, address)| Slot { name, address }));
            }
            (17, "size") => self.dimm.bytes = size(value).unwrap_or(0),
            (17, "locator") => self.dimm.locator = text().unwrap_or_default(),
            (17, "bank locator") => host.firmware.dimms.push(Dimm {
                bank: text().unwrap_or_default(),
                ..std::mem::take(&mut self.dimm)
            }),
            _ => return Ok(false),
        }
        limits::within(
            host.firmware.dimms.len() + host.firmware.slots.len(),
            limits::FUNCTIONS,
            "slots and DIMMs",
        )?;
        Ok(true)
    }

    fn end_block(&mut self, _: &mut Page) -> Result<()> {
        self.kind = None;
        Ok(())
    }
}
