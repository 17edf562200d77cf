//! The lines that lspci prints for one function.

use crate::base::Text;
use crate::evidence::{Function, Load, Origin, Parent, Reading, StatedNode};
use crate::input::text::lines::Line;
use crate::input::text::values::{leading, past, size};
use crate::pci::{Address, Fragments, Identity, Link, LinkFragment, PortKind, class, config};

const CLASS_NAMES: [(&str, u16); 11] = [
    ("vga compatible controller", class::VGA),
    ("3d controller", class::GPU_3D),
    ("display controller", 0x0380),
    ("processing accelerators", class::ACCELERATOR),
    ("pci bridge", class::PCI_BRIDGE),
    ("host bridge", class::HOST_BRIDGE),
    ("ethernet controller", class::ETHERNET),
    ("infiniband controller", class::INFINIBAND),
    ("infiniband", class::INFINIBAND_BUS),
    ("fabric controller", 0x0208),
    ("network controller", class::OTHER_NETWORK),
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

/// Fields that are lspci's, and that no rule needs.
const OTHER_FIELDS: [&str; 7] = [
    "control",
    "status",
    "interrupt",
    "latency",
    "kernel modules",
    "iommu group",
    "devicename",
];
const BARS: u8 = 6;
const ROW_BYTES: usize = 16;

/// The lines that people filter for, in the order in which a function has them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Register {
    LinkCapabilities,
    LinkStatus,
    AcsControl,
}

impl Register {
    pub(super) fn of(line: &Line) -> Option<Self> {
        let text = line.lower;
        if text.starts_with("lnkcap:") || text.starts_with("link: supported speed") {
            Some(Self::LinkCapabilities)
        } else if text.starts_with("lnksta:") || text.starts_with("link: speed") {
            Some(Self::LinkStatus)
        } else if text.starts_with("acsctl:") {
            Some(Self::AcsControl)
        } else {
            None
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Listed {
    function: Function,
    /// Whether the first line alone proves it lspci's, and no prose that starts with an address.
    is_certain: bool,
    config: Vec<u8>,
    /// The number of the LnkSta line.
    status_line: Option<u64>,
    last_register: Option<Register>,
    /// `-v` does not number the BARs.
    next_bar: u8,
    in_capabilities: bool,
    in_resizable_bar: bool,
    has_extended_capabilities: bool,
    has_acs: bool,
}

impl Listed {
    /// A function that is known by its address alone.
    pub(super) fn bare(address: Address, origin: Origin) -> Self {
        let mut function = Function::new(address, origin);
        function.detail = 1;
        Self {
            function,
            ..Self::default()
        }
    }

    /// Reads `3b:00.0 3D controller: NVIDIA Corporation Device 26b9 (rev a1)`.
    pub(super) fn from_first_line(address: Address, line: &Line, origin: Origin) -> Self {
        let mut listed = Self::bare(address, origin);
        let (_, rest) = line.lower.split_once(' ').unwrap_or_default();
        let Some((class_name, description)) = rest.split_once(": ") else {
            return listed;
        };
        let mut identity = Identity::from_description(line.cased(description));
        let class = class_of(class_name);
        listed.is_certain =
            class.is_some() || identity.vendor.is_some() || description.contains("(rev ");
        identity.class = Some(class.unwrap_or(class::OTHER));
        listed.function.identity = identity;
        listed.function.all_ones = description.contains("(rev ff) (prog-if ff)");
        listed
    }

    pub(super) fn place_below(&mut self, parent: Option<Parent>) {
        self.function.parent = parent;
    }

    pub(super) fn assume_vendor(&mut self, vendor: Option<u16>) {
        self.function.identity.vendor = vendor;
    }

    /// Keeps what can be said of a function whose address is not shown.
    pub(super) fn finish_as_fragment(self, fragments: &mut Fragments) {
        let Function {
            registers,
            identity,
            origin,
            ..
        } = self.function;
        fragments.add_acs_port(registers.acs_redirect);
        if let Some(state) = registers.status {
            fragments.links.push(LinkFragment {
                vendor: identity.vendor,
                ..LinkFragment::new(state, registers.capability, origin.to_string().into())
            });
        }
    }

    pub(super) fn is_one_line(&self) -> bool {
        self.function.detail == 1
    }

    /// A register that is out of order belongs to a function whose first line was filtered out.
    pub(super) fn is_overrun_by(&self, line: &Line) -> bool {
        Register::of(line).is_some_and(|register| Some(register) <= self.last_register)
    }

    /// Returns whether the line is this function's.
    pub(super) fn read(&mut self, line: &Line) -> bool {
        let is_own = self.read_unlabelled(line.lower)
            || self.read_field(line)
            || (self.in_capabilities && lists_flags(line.lower));
        if is_own {
            self.last_register = Register::of(line).or(self.last_register);
            self.function.detail = self.function.detail.saturating_add(1);
        }
        is_own
    }

    pub(super) fn read_hex_row(&mut self, text: &str) -> bool {
        let Some((offset, bytes)) = hex_row(text) else {
            return false;
        };
        if offset == self.config.len() && offset < config::WHOLE_BYTES {
            self.config.extend(bytes);
        }
        self.function.detail = self.function.detail.saturating_add(1);
        true
    }

    /// Reads a line that has no `key:`, most often the rest of the field above.
    fn read_unlabelled(&mut self, text: &str) -> bool {
        let registers = &mut self.function.registers;
        if let Some(payload) = text.strip_prefix("maxpayload ") {
            registers.payload = leading(payload);
            registers.read_request = past(text, "maxreadreq").and_then(leading);
        } else if text.starts_with("exttag") {
            registers.extended_tags_supported = flag(text, "exttag");
        } else if text.starts_with("rlxdord") {
            registers.extended_tags = flag(text, "exttag");
        } else if let Some(number) = text.strip_prefix("slot #") {
            registers.slot_number = leading(number);
        } else if text.starts_with("!!! unknown header type 7f") {
            self.function.all_ones = true;
        } else if text.starts_with("memory at ") || text.starts_with("[virtual] memory at ") {
            self.read_bar(self.next_bar, text);
        } else {
            return false;
        }
        true
    }

    fn read_field(&mut self, line: &Line) -> bool {
        let Some((key, value)) = line.key_and_value() else {
            return false;
        };
        let key = match key {
            // The oldest pciutils called both "Link".
            "link" if value.starts_with("supported speed") => "lnkcap",
            "link" if value.starts_with("speed") => "lnksta",
            _ => key,
        };
        let function = &mut self.function;
        let registers = &mut function.registers;
        match key {
            "capabilities" => self.read_capability(value),
            // This may be what is left of x16.
            "lnkcap" | "lnksta" if line.may_be_cut && value.ends_with("x1") => {}
            "lnkcap" => registers.capability = link(value),
            "lnksta" => {
                registers.status = link(value);
                self.status_line = Some(line.number);
            }
            "lnkcap2" => registers.top_generation = top_generation(value),
            "lnkctl2" => {
                registers.target_generation = past(value, "speed:").and_then(Link::generation_of)
            }
            "devcap" => registers.payload_supported = past(value, "maxpayload").and_then(leading),
            "acsctl" => {
                let redirects = value.contains("reqredir+") || value.contains("cmpltredir+");
                registers.acs_redirect = Some(redirects);
            }
            "bus" if value.starts_with("primary=") => {
                registers.secondary_bus = secondary_bus(value)
            }
            "subsystem" => function.identity.subsystem = Identity::from_description(value).id(),
            "physical slot" => function.slot = Text::known(line.cased(value)),
            "numa node" => function.numa_node = leading(value).map(StatedNode::Node),
            "flags" => {
                if let Some(node) = past(value, "numa node").and_then(leading) {
                    function.numa_node = Some(StatedNode::Node(node));
                }
            }
            "kernel driver in use" => function.driver = Text::known(value),
            _ => return OTHER_FIELDS.contains(&key) || self.read_numbered_field(key, value),
        }
        true
    }

    /// Reads `Region 1:` and `BAR 1:`.
    fn read_numbered_field(&mut self, key: &str, value: &str) -> bool {
        let (name, index) = key.split_once(' ').unwrap_or_default();
        match (name, index.parse()) {
            ("region", Ok(index)) => self.read_bar(index, value),
            ("bar", Ok(index @ 0..BARS)) if self.in_resizable_bar || !self.in_capabilities => {
                let bar = self.function.registers.bar(index);
                bar.bytes = past(value, "current size:").and_then(size);
                let supported = past(value, "supported:").unwrap_or_default();
                bar.largest_bytes = supported.split(' ').filter_map(size).max();
            }
            _ => return false,
        }
        true
    }

    /// Reads `[100 v2] Advanced Error Reporting`.
    fn read_capability(&mut self, value: &str) {
        self.in_capabilities = true;
        self.function.access_denied |= value == "<access denied>";
        let Some((offset, name)) = value.split_once("] ") else {
            return;
        };
        let registers = &mut self.function.registers;
        self.has_extended_capabilities |= offset.len() > "[ff".len();
        self.in_resizable_bar = name.contains("resizable bar") && !name.starts_with("virtual");
        self.has_acs |= name.starts_with("access control services");
        if name.starts_with("advanced error reporting") {
            registers.has_aer = Some(true);
        } else if name.starts_with("express") {
            let known = PORT_NAMES.iter().find(|(known, _)| name.contains(known));
            registers.port = known.map(|&(_, kind)| kind);
        }
    }

    fn read_bar(&mut self, index: u8, text: &str) {
        // The SR-IOV capability lists regions too, which are not this function's.
        if self.in_capabilities || index >= BARS {
            return;
        }
        let Some(place) = past(text, "memory at") else {
            return;
        };
        let bar = self.function.registers.bar(index);
        // As in "<unassigned>" and "<ignored>".
        bar.assigned = Some(!place.starts_with('<'));
        bar.bytes = past(place, "[size=").and_then(size);
        self.next_bar = index + if place.contains("64-bit") { 2 } else { 1 };
    }

    /// `None` if it was prose after all.
    pub(super) fn finish(self) -> Option<Function> {
        if !self.is_certain && self.is_one_line() {
            return None;
        }
        let mut function = self.function;
        if !self.config.is_empty() {
            // The code is more exact than the name.
            let decoded = config::Config(&self.config).identity();
            function.identity.class = decoded.class.or(function.identity.class);
            function.fill_from_config(&self.config);
        }
        // Once extended capabilities are shown, one that is not listed is absent.
        if self.has_extended_capabilities {
            function.registers.has_aer.get_or_insert(false);
            if !self.has_acs {
                function.registers.acs_redirect.get_or_insert(false);
            }
        }
        if let Some(link) = function.registers.status {
            let origin = match self.status_line {
                Some(line) => function.origin.at_line(line),
                None => function.origin.clone(),
            };
            function.add_reading(Reading {
                link,
                load: Load::Unknown,
                origin,
            });
        }
        Some(function)
    }
}

/// Reads `3d controller [0302]`, `class 0302`, `0302`, or a name alone.
fn class_of(name: &str) -> Option<u16> {
    let last_word = name.trim_end_matches(']').rsplit([' ', '[']).next()?;
    if last_word.len() == 4
        && let Ok(code) = u16::from_str_radix(last_word, 16)
    {
        return Some(code);
    }
    let known = CLASS_NAMES.iter().find(|(known, _)| name == *known);
    known.map(|&(_, code)| code)
}

/// Reads `Speed 8GT/s (downgraded), Width x16 (ok)`. The labels compare one end with itself, and
/// are ignored.
fn link(text: &str) -> Option<Link> {
    let generation = Link::generation_of(past(text, "speed ")?)?;
    Link::new(generation.into(), leading(past(text, "width x")?)?)
}

/// Reads `Supported Link Speeds: 2.5-16GT/s, Crosslink-`.
fn top_generation(text: &str) -> Option<u8> {
    let speeds = past(text, "speeds:")?.split(',').next()?;
    Link::generation_of(speeds.rsplit('-').next()?)
}

fn secondary_bus(text: &str) -> Option<u8> {
    u8::from_str_radix(past(text, "secondary=")?.get(..2)?, 16).ok()
}

fn flag(text: &str, name: &str) -> Option<bool> {
    past(text, name).map(|rest| rest.starts_with('+'))
}

/// Most lines of `-vv` are the flags of registers that no rule needs.
fn lists_flags(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [.., b'a'..=b'z' | b'0'..=b'9', b'+' | b'-']
    )
}

/// Reads `40: 10 de ...` into its offset and bytes.
fn hex_row(text: &str) -> Option<(usize, [u8; ROW_BYTES])> {
    let (label, cells) = text.as_bytes().split_last_chunk::<{ 3 * ROW_BYTES }>()?;
    let offset = match *label {
        [middle, low, b':'] => usize::from(hex_byte(middle, low)?),
        [high, middle, low, b':'] => usize::from(u16::from_be_bytes([
            hex_byte(b'0', high)?,
            hex_byte(middle, low)?,
        ])),
        _ => return None,
    };
    let (cells, _) = cells.as_chunks();
    let mut bytes = [0; ROW_BYTES];
    // Most of config space is unused.
    if cells == [*b" 00"; ROW_BYTES] {
        return Some((offset, bytes));
    }
    for (byte, &[_space, high, low]) in bytes.iter_mut().zip(cells) {
        *byte = hex_byte(high, low)?;
    }
    Some((offset, bytes))
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    let high = char::from(high).to_digit(16)?;
    let low = char::from(low).to_digit(16)?;
    Some((high << 4 | low) as u8)
}
