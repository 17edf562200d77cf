//! dmidecode: the board, its slots and its DIMMs.

use anyhow::Result;

use crate::base::{Text, limits};
use crate::evidence::{Dimm, Host, Slot};
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::text::values::{leading, past, size};
use crate::pci::Address;

// SMBIOS's types of structure.
const BIOS: u8 = 0;
const SYSTEM: u8 = 1;
const BASEBOARD: u8 = 2;
const CHASSIS: u8 = 3;
const SYSTEM_SLOT: u8 = 9;
const MEMORY_DEVICE: u8 = 17;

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

pub(crate) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    Some(Box::new(Structure::starting_at(line)?))
}

/// The structure that is being listed.
#[derive(Default)]
struct Structure {
    kind: u8,
    slot_name: Option<Text>,
    dimm: Dimm,
}

impl Structure {
    /// Reads `Handle 0x0011, DMI type 17, 40 bytes`.
    fn starting_at(line: &Line) -> Option<Self> {
        let kind = leading(past(line.after("handle 0x")?, "dmi type")?)?;
        Some(Self {
            kind,
            ..Self::default()
        })
    }

    fn read_field(&mut self, line: &Line, host: &mut Host) -> Option<()> {
        let (key, value) = line.key_and_value()?;
        let text = Text::known(line.cased(value));
        match (self.kind, key) {
            (BIOS, "version") => host.bios = text,
            (SYSTEM, "manufacturer") => host.maker = text,
            (SYSTEM, "product name") => host.product = text,
            (SYSTEM, "serial number") => host.serial = text,
            // The first is the main board.
            (BASEBOARD, "product name") => host.board = host.board.take().or(text),
            (CHASSIS, "type") => host.portable = Some(PORTABLE.contains(&value)),
            (SYSTEM_SLOT, "designation") => self.slot_name = text,
            (SYSTEM_SLOT, "bus address") => host.firmware.slots.push(Slot {
                name: self.slot_name.take()?,
                address: Address::parse(value)?,
            }),
            (MEMORY_DEVICE, "size") => self.dimm.bytes = size(value).unwrap_or(0),
            (MEMORY_DEVICE, "locator") => self.dimm.locator = text.unwrap_or_default(),
            // The last of its fields that is used.
            (MEMORY_DEVICE, "bank locator") => {
                self.dimm.bank = text.unwrap_or_default();
                host.firmware.dimms.push(std::mem::take(&mut self.dimm));
            }
            _ => return None,
        }
        Some(())
    }
}

impl Reader for Structure {
    fn read(&mut self, line: &Line, _: &Context, facts: &mut Facts) -> Result<Step> {
        if let Some(next) = Self::starting_at(line) {
            *self = next;
            return Ok(Step::Taken);
        }
        let step = Step::taken_if(self.read_field(line, &mut facts.host));
        let firmware = &facts.host.firmware;
        let count = firmware.dimms.len() + firmware.slots.len();
        limits::within(count, limits::FUNCTIONS, "slots and DIMMs")?;
        Ok(step)
    }

    fn could_print(&self, line: &Line) -> bool {
        line.lower.contains(": ")
    }

    fn finish(self: Box<Self>, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
        Ok(Outcome::Recognised)
    }
}
