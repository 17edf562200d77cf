//! `nvidia-smi -q`, `nvidia-smi -q -x`, and nvidia-smi's errors.

use anyhow::Result;

use super::nvidia_smi_gpu::{Field, QueriedGpu};
use crate::base::{Text, limits};
use crate::evidence::{DriverState, GpuKey, GpuRecord, Trouble};
use crate::input::section::Facts;
use crate::input::text::document::Document;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::text::values::past;
use crate::input::text::xml::Element;
use crate::pci::Address;

pub(crate) fn start_query(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    if is_title(line) || gpu_address(line).is_some() || driver_version(line).is_some() {
        Some(Box::<Query>::default())
    } else {
        None
    }
}

fn is_title(line: &Line) -> bool {
    line.lower.starts_with("==============nvsmi log")
}

/// Reads `GPU 00000000:3B:00.0`.
fn gpu_address(line: &Line) -> Option<Address> {
    Address::parse(line.after("gpu ")?)
}

/// Reads `Driver Version : 570.1`, and the banner of nvidia-smi's table.
pub(crate) fn driver_version<'a>(line: &Line<'a>) -> Option<&'a str> {
    let text = line.lower.trim_start_matches(['|', ' ']);
    if !text.starts_with("nvidia-smi ") && !text.starts_with("driver version") {
        return None;
    }
    let value = past(text, "driver version")?.trim_start_matches([':', ' ']);
    value.split(' ').next().filter(|word| word.contains('.'))
}

#[derive(Default)]
struct Query {
    gpu: Option<QueriedGpu>,
    /// The last line with no value. Pastes lose the indentation that says what a field is under.
    heading: String,
}

impl Query {
    fn end_gpu(&mut self, facts: &mut Facts) {
        facts.gpus.extend(self.gpu.take().map(QueriedGpu::finish));
    }

    fn read_field(&mut self, line: &Line) -> Option<()> {
        let gpu = self.gpu.as_mut()?;
        let Some((key, value)) = line.key_and_value() else {
            line.lower.clone_into(&mut self.heading);
            return None;
        };
        gpu.set(Field::in_text(&self.heading, key)?, line.cased(value));
        Some(())
    }
}

impl Reader for Query {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if is_title(line) && self.gpu.is_some() {
            return Ok(Step::Declined);
        }
        if let Some(address) = gpu_address(line) {
            self.end_gpu(facts);
            let first = facts.gpus.first().and_then(|gpu| gpu.key.address());
            // The next run starts.
            if first == Some(address) {
                return Ok(Step::Declined);
            }
            self.gpu = Some(QueriedGpu::new(address, context.cite(line)));
            return Ok(Step::Taken);
        }
        if facts.host.driver.is_none()
            && let Some(version) = driver_version(line)
        {
            facts.host.driver = Some(version.into());
            return Ok(Step::Taken);
        }
        if self.gpu.is_none()
            && let Some(("attached gpus", count)) = line.key_and_value()
        {
            facts.gpu_count = count.parse().ok();
            return Ok(Step::Taken);
        }
        Ok(Step::taken_if(self.read_field(line)))
    }

    fn could_print(&self, line: &Line) -> bool {
        line.lower.contains(" :")
    }

    fn finish(mut self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        self.end_gpu(facts);
        Ok(if facts.gpus.is_empty() {
            Outcome::Aside
        } else {
            Outcome::Recognised
        })
    }
}

pub(crate) fn read_xml(root: &Element, document: &Document, facts: &mut Facts) {
    let version = root.all("driver_version").next();
    facts.host.driver = version.and_then(|version| Text::known(version.text));
    let count = root.all("attached_gpus").next();
    facts.gpu_count = count.and_then(|count| count.text.parse().ok());
    for element in root.all("gpu").take(limits::GPUS + 1) {
        if let Some(address) = element.parsed("id") {
            let mut gpu = QueriedGpu::new(address, document.cite(element.offset));
            read_xml_fields(element, &mut gpu);
            facts.gpus.push(gpu.finish());
        }
    }
}

fn read_xml_fields(parent: &Element, gpu: &mut QueriedGpu) {
    /// What is in these is not the GPU's own.
    const SKIPPED: [&str; 3] = ["vgpus", "mig_devices", "supported_clocks"];
    for element in &parent.children {
        if SKIPPED.iter().any(|name| element.is_named(name)) {
            continue;
        }
        if let Some(field) = Field::in_xml(parent, element) {
            gpu.set(field, element.text);
        }
        read_xml_fields(element, gpu);
    }
}

pub(crate) fn start_errors(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    if lost_gpu(line).is_some() || why_driver_is_unavailable(line).is_some() {
        Some(Box::new(Errors))
    } else {
        None
    }
}

struct Errors;

/// NVML's own words for the errors that nvidia-smi passes on.
const NVML_ERRORS: [&str; 10] = [
    "Driver/library version mismatch",
    "Driver Not Loaded",
    "Function Not Found",
    "GPU access blocked by the operating system",
    "GPU is lost",
    "GPU requires reset",
    "Insufficient Permissions",
    "Not Found",
    "Unable to communicate with GPU because it is insufficiently powered",
    "Unknown Error",
];

/// `what`, with the error that the line gives for it. Only known words are kept, since a paste can
/// run on into a prompt or a remark.
fn with_error(what: &str, line: &Line) -> Text {
    let mut errors = NVML_ERRORS.iter();
    match errors.find(|error| line.lower.contains(&error.to_ascii_lowercase())) {
        Some(error) => format!("{what}: {error}").into(),
        None => what.into(),
    }
}

fn why_driver_is_unavailable(line: &Line) -> Option<Text> {
    let text = line.lower.trim_start_matches(['|', ' ']);
    if text.starts_with("failed to initialize nvml") {
        Some(with_error("Failed to initialize NVML", line))
    } else if text.starts_with("nvidia-smi has failed") {
        Some("nvidia-smi could not reach the driver".into())
    } else if text.starts_with("no devices were found") {
        Some("No devices were found".into())
    } else {
        None
    }
}

/// Reads `Unable to determine the device handle for GPU 0000:5E:00.0: GPU is lost. Reboot ...`.
fn lost_gpu(line: &Line) -> Option<(Address, Trouble)> {
    let rest = line.after("unable to determine the device handle for gpu")?;
    let mut words = rest.split(' ');
    let address = words.find_map(|word| Address::parse(word.trim_end_matches(':')))?;
    Some((address, Trouble::Lost(with_error("no device handle", line))))
}

impl Reader for Errors {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if let Some((address, trouble)) = lost_gpu(line) {
            let mut record = GpuRecord::new(GpuKey::Address(address), context.cite(line));
            record.trouble = Some(trouble);
            facts.gpus.push(record);
        } else if let Some(why) = why_driver_is_unavailable(line) {
            facts.driver = Some(DriverState {
                unavailable: Some(why),
                ..DriverState::default()
            });
        } else {
            return Ok(Step::Declined);
        }
        Ok(Step::Taken)
    }

    fn finish(self: Box<Self>, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
        Ok(Outcome::Recognised)
    }
}
