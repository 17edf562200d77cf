//! The table that `nvidia-smi` prints with no option. It has no links, and its processes are skipped.

use anyhow::Result;

use super::{driver_version, errors};
use crate::base::Text;
use crate::evidence::{GpuKey, GpuRecord, Origin};
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::pci::Address;

/// On Windows these follow the name, where Linux has its persistence mode.
const DRIVER_MODELS: [&str; 3] = ["WDDM", "TCC", "MCDM"];
const PERSISTENCE_MODES: [&str; 4] = ["On", "Off", "N/A", ERROR];
const ERROR: &str = "ERR!";
/// One alone is a sensor's, most often that of a fan which was replaced or unplugged.
const ERRORS_OF_A_FAILING_GPU: usize = 2;

pub(crate) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    line.after("|")?;
    if is_banner(line) || line.lower.starts_with("| gpu name ") || FirstRow::parse(line).is_some() {
        Some(Box::<Table>::default())
    } else {
        None
    }
}

fn is_banner(line: &Line) -> bool {
    line.lower.starts_with("| nvidia-smi ")
}

fn is_border(line: &Line) -> bool {
    let starts = ["+-", "|-", "|=", "+="];
    starts.iter().any(|start| line.text.starts_with(start))
        && line.text.bytes().all(|byte| b"+-|=".contains(&byte))
}

/// `| 0 Tesla T4 Off | 00000000:3B:00.0 Off | 0 |`
struct FirstRow<'a> {
    number: u32,
    name: &'a str,
    is_on_windows: bool,
    address: Address,
}

impl<'a> FirstRow<'a> {
    fn parse(line: &Line<'a>) -> Option<Self> {
        let mut cells = line.text.strip_prefix('|')?.split('|').map(str::trim);
        let (number, name_and_mode) = cells.next()?.split_once(' ')?;
        let number = number.parse().ok()?;
        let address = Address::parse(cells.next()?.split(' ').next()?)?;
        let (before, last) = name_and_mode.rsplit_once(' ').unwrap_or_default();
        let is_on_windows = DRIVER_MODELS.contains(&last);
        // The oldest tables have no mode.
        let has_mode = is_on_windows || PERSISTENCE_MODES.contains(&last);
        Some(Self {
            number,
            name: if has_mode { before } else { name_and_mode },
            is_on_windows,
            address,
        })
    }

    fn record(&self, origin: Origin) -> GpuRecord {
        let mut record = GpuRecord::new(GpuKey::Address(self.address), origin);
        record.smi_number = Some(self.number);
        record.answering = true;
        if self.name.ends_with("...") {
            record.cut_name = Text::known(self.name);
        } else if self.name != ERROR {
            record.name = Text::known(self.name);
        }
        record
    }
}

#[derive(Default)]
struct Table {
    /// From a GPU's first row to the border below it.
    in_gpu: bool,
    errors_of_gpu: usize,
    has_begun: bool,
    /// Other programs draw their tables with the same characters.
    has_ended: bool,
}

impl Table {
    fn read_cells(&mut self, line: &Line, gpu: &mut GpuRecord) {
        self.errors_of_gpu += line.text.matches(ERROR).count();
        if self.errors_of_gpu >= ERRORS_OF_A_FAILING_GPU {
            gpu.unreadable = true;
            gpu.answering = false;
        }
        match line.lower {
            "| | | enabled |" => gpu.mig = Some(true),
            "| | | disabled |" => gpu.mig = Some(false),
            _ => {}
        }
    }
}

impl Reader for Table {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if self.has_ended || line.text.is_empty() {
            return Ok(Step::Declined);
        }
        if is_border(line) {
            self.in_gpu = false;
            return Ok(Step::Taken);
        }
        if is_banner(line) {
            if self.has_begun {
                return Ok(Step::Declined);
            }
            facts.host.driver = driver_version(line).map(Text::new);
        } else if let Some(row) = FirstRow::parse(line) {
            // The next run starts.
            if facts.gpus.first().and_then(|gpu| gpu.key.address()) == Some(row.address) {
                return Ok(Step::Declined);
            }
            if row.is_on_windows {
                facts.host.windows = Some(true);
            }
            facts.gpus.push(row.record(context.cite(line)));
            self.in_gpu = true;
            self.errors_of_gpu = 0;
        } else if !line.text.starts_with('|') || !line.text.ends_with('|') {
            // A row that was cut or wrapped leaves the rest of the table as it is.
            self.has_ended = !self.in_gpu;
            return Ok(Step::Declined);
        } else if errors::read(line, context, facts).is_some() {
            self.in_gpu = false;
        }
        self.has_begun = true;
        if self.in_gpu
            && let Some(gpu) = facts.gpus.last_mut()
        {
            self.read_cells(line, gpu);
        }
        Ok(Step::Taken)
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        let tells_of_driver = facts.driver.is_some() || facts.host.driver.is_some();
        Ok(if !facts.gpus.is_empty() || tells_of_driver {
            Outcome::Recognised
        } else {
            Outcome::Nothing
        })
    }
}
