//! lspci's listings: plain, `-v` to `-vvv`, and `-x` to `-xxxx`, with or without IDs.

use anyhow::Result;

use super::{Page, Reader, leading, past, size};
use crate::base::Text;
use crate::evidence::StatedNode;
use crate::evidence::{Function, Load, Reading};
use crate::input::text::lines::Line;
use crate::pci::{Address, Identity, Link, PortKind, class, config};

const CLASS_NAMES: [(&str, u16); 11] = [
    ("vga compatible controller", class::VGA),
    ("3d controller", class::GPU_3D),
    ("display controller", 0x0380),
    ("processing accelerators", class::ACCELERATOR),
    ("pci bridge", class::PCI_BRIDGE),
    ("host bridge", class::HOST_BRIDGE),
    ("ethernet controller", class::ETHERNET),
    ("infiniband controller", class::INFINIBAND),
    ("infiniband", 0x0c06),
    ("fabric controller", 0x0208),
    ("network controller", 0x0280),
];

const PORT_NAMES: [(&str, PortKind); 8] = [
    ("root port", PortKind::Root),
    ("root complex", PortKind::Integrated),
    ("upstream port", PortKind::Upstream),
    ("downstream port", PortKind::Downstream),
    ("to pci-express bridge", PortKind::Downstream),
    ("to pci/pci-x bridge", PortKind::PciBridge),
    ("pci/pci-x bridge", PortKind::PciBridge),
    ("endpoint", PortKind::Endpoint),
];

#[derive(Default)]
pub struct Lspci {
    block: Option<Block>,
}

/// One function's lines.
#[derive(Default)]
struct Block {
    function: Function,
    /// Whether the first line alone proves that this is lspci's, and not prose that starts with an address.
    is_certain: bool,
    config: Vec<u8>,
    status_line: Option<u64>,
    next_bar: u8,
    in_capabilities: bool,
    in_resizable_bar: bool,
    has_extended: bool,
    has_acs: bool,
}

fn class_of(name: &str) -> Option<u16> {
    let code = name
        .trim_end_matches(']')
        .rsplit([' ', '['])
        .next()
        .filter(|code| code.len() == 4);
    let listed = || {
        CLASS_NAMES
            .iter()
            .find(|(known, _)| name == *known)
            .map(|(_, code)| *code)
    };
    code.and_then(|code| u16::from_str_radix(code, 16).ok())
        .or_else(listed)
}

/// Reads `Speed 8GT/s (downgraded), Width x16 (ok)`. The labels compare one end with itself, and are ignored.
fn link(text: &str) -> Option<Link> {
    Link::new(
        Link::generation_of(past(text, "speed ")?)?.into(),
        leading(past(text, "width x")?)?,
    )
}

fn flag(text: &str, name: &str) -> Option<bool> {
    past(text, name).map(|rest| rest.starts_with('+'))
}

/// Reads a row of a hex dump into its offset and bytes.
fn hex_row(text: &[u8]) -> Option<(usize, [u8; 16])> {
    const DIGITS: [u8; 256] = {
        let (mut digits, mut value) = ([0xff; 256], 0);
        while value < 16 {
            digits[b"0123456789abcdef"[value] as usize] = value as u8;
            value += 1;
        }
        digits
    };
    let digit = |byte: u8| DIGITS[usize::from(byte)];
    let ([label @ .., b':'], fields) = text.split_last_chunk::<48>()? else {
        return None;
    };
    let (mut bytes, mut seen) = (
        [0; 16],
        if (2..=3).contains(&label.len()) {
            0
        } else {
            return None;
        },
    );
    let offset = label
        .iter()
        .fold(0, |offset, &byte| offset << 4 | usize::from(digit(byte)));
    for (byte, &[_, high, low]) in bytes.iter_mut().zip(fields.as_chunks::<3>().0) {
        seen |= digit(high) | digit(low);
        *byte = digit(high) << 4 | digit(low);
    }
    (seen < 16).then_some((offset, bytes))
}

impl Block {
    fn start(line: &Line, page: &Page) -> Option<Self> {
        let (address, rest) = line
            .lower
            .split_once(' ')
            .filter(|_| line.lower.as_bytes()[0].is_ascii_hexdigit())?;
        let mut function = Function::new(Address::parse(address)?, page.at(line));
        let mut is_certain = false;
        if let Some((class_name, description)) = rest.split_once(": ") {
            function.identity = Identity::from_description(line.cased(description));
            let class = class_of(class_name);
            is_certain = class.is_some()
                || function.identity.vendor.is_some()
                || description.contains("(rev ");
            function.identity.class = class.or(Some(class::OTHER));
            function.all_ones = description.contains("(rev ff) (prog-if ff)");
        }
        function.detail = 1;
        Some(Self {
            function,
            is_certain,
            ..Self::default()
        })
    }

    fn read(&mut self, line: &Line) -> bool {
        if let Some((offset, bytes)) = hex_row(line.lower.as_bytes()) {
            if offset == self.config.len() && offset < config::WHOLE_BYTES {
                self.config.extend(bytes);
            }
            return true;
        }
        let registers = &mut self.function.registers;
        let text = line.lower;
        if text.starts_with("maxpayload ") {
            registers.payload = past(text, " ").and_then(leading);
            registers.read_request = past(text, "maxreadreq").and_then(leading);
        } else if text.starts_with("exttag") {
            registers.extended_tags_supported = flag(text, "exttag");
        } else if text.starts_with("rlxdord") {
            registers.extended_tags = flag(text, "exttag");
        } else if let Some(number) = line.after("slot #") {
            registers.slot_number = leading(number);
        } else if text.starts_with("!!! unknown header type 7f") {
            self.function.all_ones = true;
        } else if text.starts_with("memory at ") || text.starts_with("[virtual] memory at ") {
            self.read_bar(self.next_bar, text);
        } else if let Some((key, value)) = line.key_and_value() {
            return self.read_field(key, value, line) || self.lists_flags(text);
        } else {
            return self.lists_flags(text);
        }
        true
    }

    /// Most lines of `-vv` are registers that no rule needs. Taking them spares every other reader a look.
    fn lists_flags(&self, text: &str) -> bool {
        self.in_capabilities
            && matches!(
                text.as_bytes(),
                [.., b'a'..=b'z' | b'0'..=b'9', b'+' | b'-']
            )
    }

    fn read_field(&mut self, key: &str, value: &str, line: &Line) -> bool {
        let function = &mut self.function;
        let registers = &mut function.registers;
        match key {
            "capabilities" => self.read_capability(value),
            // This may be what is left of x16.
            "lnkcap" | "lnksta" if line.may_be_cut && value.ends_with("x1") => {}
            "lnkcap" => registers.capability = link(value),
            "lnksta" => (registers.status, self.status_line) = (link(value), Some(line.number)),
            // The oldest pciutils called both "Link".
            "link" if value.starts_with("supported speed") => {
                return self.read_field("lnkcap", value, line);
            }
            "link" if value.starts_with("speed") => return self.read_field("lnksta", value, line),
            "lnkcap2" => {
                let speeds = past(value, "speeds:").and_then(|speeds| speeds.split(',').next());
                registers.top_generation =
                    speeds.and_then(|speeds| Link::generation_of(speeds.rsplit('-').next()?));
            }
            "lnkctl2" => {
                registers.target_generation = past(value, "speed:").and_then(Link::generation_of)
            }
            "devcap" => registers.payload_supported = past(value, "maxpayload").and_then(leading),
            "acsctl" => {
                registers.acs_redirect =
                    Some(value.contains("reqredir+") || value.contains("cmpltredir+"))
            }
            "bus" if value.starts_with("primary=") => {
                registers.secondary_bus = past(value, "secondary=")
                    .and_then(|bus| u8::from_str_radix(bus.get(..2)?, 16).ok());
            }
            "subsystem" => function.identity.subsystem = Identity::from_description(value).id(),
            "physical slot" => function.slot = Text::known(line.cased(value)),
            "numa node" => function.numa_node = leading(value).map(StatedNode::Node),
            "flags" => {
                function.numa_node = function.numa_node.or(past(value, "numa node")
                    .and_then(leading)
                    .map(StatedNode::Node))
            }
            "kernel driver in use" => function.driver = Text::known(value),
            "control" | "status" | "interrupt" | "latency" | "kernel modules" | "iommu group"
            | "devicename" => {}
            _ => match key
                .split_once(' ')
                .and_then(|(name, index)| Some((name, index.parse::<u8>().ok()?)))
            {
                Some(("region", index)) => self.read_bar(index, value),
                Some(("bar", index @ 0..6)) if self.in_resizable_bar => {
                    let bar = registers.bar(index);
                    bar.bytes = past(value, "current size:").and_then(size);
                    bar.largest_bytes = past(value, "supported:")
                        .and_then(|sizes| sizes.split(' ').filter_map(size).max());
                }
                _ => return false,
            },
        }
        true
    }

    fn read_capability(&mut self, value: &str) {
        self.in_capabilities = true;
        let Some((offset, name)) = value.split_once("] ") else {
            return;
        };
        let registers = &mut self.function.registers;
        self.has_extended |= offset.len() > 3;
        self.in_resizable_bar = name.contains("resizable bar") && !name.starts_with("virtual");
        self.has_acs |= name.starts_with("access control services");
        if name.starts_with("advanced error reporting") {
            registers.has_aer = Some(true);
        } else if name.starts_with("express") {
            registers.port = PORT_NAMES
                .iter()
                .find(|(known, _)| name.contains(known))
                .map(|(_, kind)| *kind);
        }
    }

    /// The SR-IOV capability lists regions too, which are not this function's.
    fn read_bar(&mut self, index: u8, text: &str) {
        if let Some(place) = past(text, "memory at").filter(|_| !self.in_capabilities && index < 6)
        {
            let bar = self.function.registers.bar(index);
            bar.assigned = Some(!place.starts_with('<'));
            bar.bytes = past(place, "[size=").and_then(size);
            self.next_bar = index + if place.contains("64-bit") { 2 } else { 1 };
        }
    }

    fn finish(mut self, page: &mut Page) {
        let function = &mut self.function;
        if !self.is_certain && function.detail == 1 {
            return;
        }
        if !self.config.is_empty() {
            let decoded = config::Config(&self.config).identity();
            function.identity.class = decoded.class.or(function.identity.class);
            function.fill_from_config(&self.config);
        }
        if self.has_extended {
            let registers = &mut function.registers;
            registers.acs_redirect = registers.acs_redirect.or((!self.has_acs).then_some(false));
            registers.has_aer.get_or_insert(false);
        }
        if let Some(link) = function.registers.status {
            let origin = self
                .status_line
                .map_or(function.origin.clone(), |line| function.origin.at(line));
            function.add_reading(Reading {
                link,
                load: Load::Unknown,
                origin,
            });
        }
        page.recognise("lspci", function.origin.line.unwrap_or(1));
        page.evidence.complete |= function.address == Address::default();
        page.evidence.add_function(self.function);
    }

    /// A second LnkCap or LnkSta belongs to a function whose first line was filtered out.
    fn is_overrun_by(&self, line: &Line) -> bool {
        self.status_line.is_some()
            && (line.lower.starts_with("lnkcap:") || line.lower.starts_with("lnksta:"))
    }
}

impl Reader for Lspci {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        if let Some(block) = &mut self.block {
            if block.is_overrun_by(line) {
                self.end_block(page)?;
                return Ok(true);
            } else if block.read(line) {
                block.function.detail = block.function.detail.saturating_add(1);
                return Ok(true);
            }
        }
        let next = Block::start(line, page);
        // Prose after a plain listing ends it, so that an excerpt further on is not taken for its last function's.
        if next.is_some()
            || self
                .block
                .as_ref()
                .is_some_and(|block| block.function.detail == 1)
        {
            self.end_block(page)?;
        }
        let is_start = next.is_some();
        self.block = next.or(self.block.take());
        Ok(is_start)
    }

    fn end_block(&mut self, page: &mut Page) -> Result<()> {
        if let Some(block) = self.block.take() {
            block.finish(page);
        }
        Ok(())
    }

    /// In `lspci -s 02:00.0 -vv | grep Lnk`, only the command says whose lines follow.
    fn command(&mut self, line: &Line, page: &mut Page) {
        let mut words = past(line.lower, "lspci ")
            .unwrap_or_default()
            .split(' ')
            .take_while(|&word| word != "|");
        if let Some(address) = words.find_map(|word| Address::parse(word.trim_start_matches("-s")))
        {
            let function = Function {
                detail: 1,
                ..Function::new(address, page.at(line))
            };
            self.block = Some(Block {
                function,
                ..Block::default()
            });
        }
    }
}
