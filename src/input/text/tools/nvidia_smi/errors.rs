//! nvidia-smi's errors, on a line of their own or quoted in a sentence.

use anyhow::Result;

use crate::base::Text;
use crate::evidence::{DriverState, GpuKey, GpuRecord, Origin, Recovery, Trouble};
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Era, Outcome, Reader, Step};
use crate::input::text::values::{leading, past};
use crate::pci::Address;

const NEEDS_RESET: &str = "GPU requires reset";
const BLOCKED: &str = "GPU access blocked by the operating system";
const NO_PERMISSION: &str = "Insufficient Permissions";
/// NVML's own words for the errors that nvidia-smi passes on.
const NVML_ERRORS: [&str; 10] = [
    "Driver/library version mismatch",
    "Driver Not Loaded",
    "Function Not Found",
    BLOCKED,
    "GPU is lost",
    NEEDS_RESET,
    NO_PERMISSION,
    "Not Found",
    "Unable to communicate with GPU because it is insufficiently powered",
    "Unknown Error",
];

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    Error::in_line(line, context)?;
    Some(Box::new(Errors))
}

/// For the readers of lists, in which an error stands in for a GPU's row.
pub(super) fn read(line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
    match Error::in_line(line, context)? {
        Error::NoHandle(gpu) => facts.gpus.push(gpu.record(line, context.cite(line))),
        Error::NoDriver(why) => {
            facts.driver = Some(DriverState {
                unavailable: Some(why),
                ..DriverState::default()
            });
        }
    }
    Some(())
}

/// The GPU that an error is about, where it stands in a list for the GPU of this number.
pub(super) fn gpu_in_place_of(number: u32, line: &Line, context: &Context) -> Option<GpuRecord> {
    let Error::NoHandle(mut gpu) = Error::in_line(line, context)? else {
        return None;
    };
    gpu.number.get_or_insert(number);
    Some(gpu.record(line, context.cite(line)))
}

enum Error {
    NoHandle(NamedGpu),
    NoDriver(Text),
}

impl Error {
    fn in_line(line: &Line, context: &Context) -> Option<Self> {
        // A service's complaint in an old log says nothing of the present.
        if context.era == Era::Past {
            return None;
        }
        let text = line.lower;
        // `contains` is much quicker than `past`, and nearly every line fails it. People who type
        // the error out have "detect" for "determine".
        if text.contains("unable to dete") {
            let rest = past(text, "the device handle for")
                .or_else(|| past(text, "the pci bus id for the target device"))?;
            return Some(match NamedGpu::parse(rest) {
                Some(gpu) => Self::NoHandle(gpu),
                None => Self::NoDriver(with_error("nvidia-smi could not reach a GPU", line)),
            });
        }
        let why = if text.contains("failed to initialize nvml") {
            with_error("Failed to initialize NVML", line)
        } else if text.contains("nvidia-smi has failed") {
            "nvidia-smi could not reach the driver".into()
        } else if finds_no_devices(text) {
            "No devices were found".into()
        } else {
            return None;
        };
        Some(Self::NoDriver(why))
    }
}

/// Within a sentence, these words could be any program's.
fn finds_no_devices(text: &str) -> bool {
    const WORDS: &str = "no devices were found";
    let bare = text.trim_start_matches(['|', ' ', '"', '\'', '`']);
    bare.starts_with(WORDS) || (text.contains(WORDS) && text.contains("nvidia-smi"))
}

struct NamedGpu {
    key: GpuKey,
    number: Option<u32>,
}

impl NamedGpu {
    /// Reads `gpu 0000:5e:00.0: ...`, `gpu0000:5e:00.0: ...`, `gpu3: 0000:5e:00.0: ...` and `gpu 3`.
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.strip_prefix("gpu")?.trim_start().split(' ');
        let first = bare_word(words.next()?);
        if let Some(address) = Address::parse(first) {
            return Some(Self {
                key: GpuKey::Address(address),
                number: None,
            });
        }
        // What is left of an address that was cut is no number.
        if first.len() > 3 {
            return None;
        }
        let number = leading(first)?;
        let address = words.next().map(bare_word).and_then(Address::parse);
        Some(Self {
            key: address.map_or(GpuKey::Index(number), GpuKey::Address),
            number: Some(number),
        })
    }

    fn record(self, line: &Line, origin: Origin) -> GpuRecord {
        let mut record = GpuRecord::new(self.key, origin);
        record.smi_number = self.number;
        match nvml_error(line) {
            Some(NEEDS_RESET) => record.recovery = Some(Recovery::Reset),
            Some(BLOCKED | NO_PERMISSION) => record.trouble = Some(Trouble::Hidden),
            _ => record.trouble = Some(Trouble::Lost(with_error("no device handle", line))),
        }
        record
    }
}

fn bare_word(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_punctuation())
}

fn nvml_error(line: &Line) -> Option<&'static str> {
    let mut errors = NVML_ERRORS.into_iter();
    errors.find(|error| line.lower.contains(&error.to_ascii_lowercase()))
}

/// `what`, with the error that the line gives for it. Only known words are kept, since a paste can
/// run on into a prompt or a remark.
fn with_error(what: &str, line: &Line) -> Text {
    match nvml_error(line) {
        Some(error) => format!("{what}: {error}").into(),
        None => what.into(),
    }
}

struct Errors;

impl Reader for Errors {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        let step = Step::taken_if(read(line, context, facts));
        // A monitor repeats its error for as long as the log runs.
        if let [earlier @ .., last] = &facts.gpus[..]
            && step == Step::Taken
            && earlier
                .iter()
                .any(|gpu| gpu.key == last.key && gpu.trouble == last.trouble)
        {
            facts.gpus.pop();
        }
        Ok(step)
    }

    fn finish(self: Box<Self>, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
        Ok(Outcome::Recognised)
    }
}
