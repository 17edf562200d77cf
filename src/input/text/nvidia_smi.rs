//! `nvidia-smi -q` and `-q -x`, which hold the same fields under different names, and nvidia-smi's complaints.

use anyhow::Result;

use super::document::Held;
use super::xml::Element;
use super::{Page, Reader, leading, past};
use crate::base::Text;
use crate::evidence::{
    Activity, DriverState, Evidence, Fabric, GpuKey, GpuRecord, Origin, Trouble,
};
use crate::input::text::lines::Line;
use crate::pci::{Address, Link};

type Setter = fn(&mut Draft, &str);

/// A field's heading (empty for any) and key in the text, its tag in the XML, and where its value goes.
const FIELDS: &[(&str, &str, &str, Setter)] = &[
    ("", "product name", "product_name", |gpu, value| {
        gpu.record.name = Text::known(value)
    }),
    ("", "serial number", "serial", |gpu, value| {
        gpu.record.serial = Text::known(value)
    }),
    ("", "gpu uuid", "uuid", |gpu, value| {
        gpu.record.uuid = Text::known(value)
    }),
    ("", "vbios version", "vbios_version", |gpu, value| {
        gpu.record.vbios = Text::known(value)
    }),
    ("", "module id", "module_id", |gpu, value| {
        gpu.record.module_id = leading(value).filter(|&id| id > 0)
    }),
    ("", "module id", "gpu_module_id", |gpu, value| {
        gpu.record.module_id = leading(value).filter(|&id| id > 0)
    }),
    ("", "gpu c2c mode", "c2c_mode", |gpu, value| {
        gpu.record.c2c = is_enabled(value)
    }),
    ("mig mode", "current", "current_mig", |gpu, value| {
        gpu.record.mig = is_enabled(value)
    }),
    (
        "",
        "virtualization mode",
        "virtualization_mode",
        Draft::virtualization,
    ),
    ("pci", "device id", "pci_device_id", |gpu, value| {
        let ids = u32::from_str_radix(value.trim_start_matches("0x").trim_start_matches("0X"), 16);
        gpu.record.device_id = ids.ok().map(|ids| (ids >> 16) as u16).filter(|&id| id != 0);
    }),
    ("pcie generation", "max", "max_link_gen", |gpu, value| {
        gpu.max.0 = leading(value)
    }),
    (
        "pcie generation",
        "current",
        "current_link_gen",
        |gpu, value| gpu.current.0 = leading(value),
    ),
    (
        "pcie generation",
        "device max",
        "max_device_link_gen",
        |gpu, value| gpu.record.own_generation = leading(value),
    ),
    ("link width", "max", "max_link_width", |gpu, value| {
        gpu.max.1 = lanes(value)
    }),
    (
        "link width",
        "current",
        "current_link_width",
        |gpu, value| gpu.current.1 = lanes(value),
    ),
    ("", "replays since reset", "replay_counter", |gpu, value| {
        gpu.record.replays = leading(value)
    }),
    (
        "",
        "performance state",
        "performance_state",
        |gpu, value| gpu.activity.performance_state = value.get(1..).and_then(leading),
    ),
    ("utilization", "gpu", "gpu_util", |gpu, value| {
        gpu.activity.utilization_percent = leading(value)
    }),
    ("fabric", "state", "fabric/state", |gpu, value| {
        gpu.fabric.0 = value.to_ascii_lowercase()
    }),
    ("fabric", "status", "fabric/status", |gpu, value| {
        gpu.fabric.1 = Text::known(value)
    }),
];

/// Without its `x`, a width may be what is left of a longer one.
fn lanes(value: &str) -> Option<u32> {
    value.strip_suffix(['x', 'X'])?.parse().ok()
}

fn is_enabled(value: &str) -> Option<bool> {
    Text::known(value).map(|value| value.eq_ignore_ascii_case("enabled"))
}

#[derive(Default)]
struct Draft {
    record: GpuRecord,
    activity: Activity,
    max: (Option<u32>, Option<u32>),
    current: (Option<u32>, Option<u32>),
    fabric: (String, Option<Text>),
}

impl Draft {
    fn new(address: Address, origin: Origin) -> Self {
        Self {
            record: GpuRecord::new(GpuKey::Address(address), origin),
            ..Self::default()
        }
    }

    fn virtualization(&mut self, mode: &str) {
        let mode = mode.to_ascii_lowercase();
        self.record.passed_through = Some(mode.starts_with("pass") || mode == "vgpu");
        self.record.hosts_guests = Some(mode.starts_with("host"));
    }

    fn set(&mut self, setter: Setter, value: &str) {
        if value.eq_ignore_ascii_case("gpu is lost") {
            self.record.trouble = Some(Trouble::Lost("GPU is lost".into()));
        } else {
            setter(self, value);
        }
    }

    fn finish(self) -> GpuRecord {
        let link = |(generation, width): (Option<u32>, Option<u32>)| Link::new(generation?, width?);
        let fabric = match (&*self.fabric.0, self.fabric.1) {
            ("in progress", _) => Some(Fabric::Pending),
            ("completed", Some(status)) if status.eq_ignore_ascii_case("success") => {
                Some(Fabric::Registered)
            }
            ("completed", Some(status)) => Some(Fabric::Failed(status)),
            _ => None,
        };
        let (link, max_link, answering) = (
            link(self.current),
            link(self.max),
            self.record.trouble.is_none(),
        );
        GpuRecord {
            link,
            max_link,
            answering,
            fabric,
            activity: Some(self.activity),
            ..self.record
        }
    }
}

pub fn read_xml(root: &Element, held: &Held, evidence: &mut Evidence) {
    fn read_fields(element: &Element, gpu: &mut Draft) {
        for child in element
            .children
            .iter()
            .filter(|child| !["vgpus", "mig_devices", "supported_clocks"].contains(&child.name))
        {
            let is_named = |tag: &str| {
                tag.split_once('/')
                    .map_or(tag == child.name, |path| path == (element.name, child.name))
            };
            if let Some(&(.., setter)) = FIELDS.iter().find(|field| is_named(field.2)) {
                gpu.set(setter, child.text);
            }
            read_fields(child, gpu);
        }
    }
    evidence.host.driver = root
        .all("driver_version")
        .next()
        .and_then(|version| Text::known(version.text));
    for element in root.all("gpu").take(crate::base::limits::GPUS + 1) {
        let Some(address) = element.attribute("id").and_then(|id| Address::parse(&id)) else {
            continue;
        };
        let mut gpu = Draft::new(address, held.origin(element.offset));
        read_fields(element, &mut gpu);
        evidence.add_gpu(gpu.finish());
    }
}

#[derive(Default)]
pub struct NvidiaSmi {
    gpu: Option<Draft>,
    /// The last line with no value. Pastes lose the indentation that says what a field is under.
    heading: String,
}

impl NvidiaSmi {
    fn read_field(&mut self, line: &Line) -> bool {
        let Some(gpu) = &mut self.gpu else {
            return false;
        };
        let Some((key, value)) = line.key_and_value() else {
            line.lower.clone_into(&mut self.heading);
            return false;
        };
        let field = FIELDS
            .iter()
            .find(|field| field.1 == key && (field.0.is_empty() || field.0 == self.heading));
        field
            .map(|&(.., setter)| gpu.set(setter, line.cased(value)))
            .is_some()
    }

    fn read_remark(line: &Line, page: &mut Page) -> bool {
        const COMPLAINTS: [&str; 3] = [
            "failed to initialize nvml",
            "nvidia-smi has failed",
            "no devices were found",
        ];
        let text = line.lower.trim_start_matches(['|', ' ']);
        if let Some(rest) = line.after("unable to determine the device handle for gpu") {
            let Some(address) = rest
                .split(' ')
                .find_map(|word| Address::parse(word.trim_end_matches(':')))
            else {
                return false;
            };
            let cause = line
                .cased(rest.rsplit(": ").next().unwrap_or_default())
                .split('.')
                .next()
                .unwrap_or_default();
            let trouble = Some(Trouble::Lost(format!("no device handle: {cause}").into()));
            page.evidence.add_gpu(GpuRecord {
                trouble,
                ..GpuRecord::new(GpuKey::Address(address), page.at(line))
            });
        } else if COMPLAINTS
            .iter()
            .any(|complaint| text.starts_with(complaint))
        {
            let unavailable = line.text.split(". ").next().map(Text::new);
            page.evidence.driver = Some(DriverState {
                unavailable,
                ..DriverState::default()
            });
        } else {
            let is_banner = text.starts_with("nvidia-smi ") || text.starts_with("driver version");
            let version = is_banner.then(|| {
                past(text, "driver version")?
                    .trim_start_matches([':', ' '])
                    .split(' ')
                    .next()
            });
            if let Some(version) = version.flatten().filter(|version| version.contains('.')) {
                page.evidence.host.driver.get_or_insert(version.into());
            }
            return false;
        }
        page.recognise("nvidia-smi", line.number);
        true
    }
}

impl Reader for NvidiaSmi {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        if let Some(address) = line.after("gpu ").and_then(Address::parse) {
            self.end_block(page)?;
            self.gpu = Some(Draft::new(address, page.at(line)));
            page.recognise("nvidia-smi -q", line.number);
            return Ok(true);
        }
        Ok(self.read_field(line) || Self::read_remark(line, page))
    }

    fn end_block(&mut self, page: &mut Page) -> Result<()> {
        if let Some(gpu) = self.gpu.take() {
            page.evidence.add_gpu(gpu.finish());
        }
        Ok(())
    }
}
