//! `nvidia-smi dmon`. Only its count of replays is of use: rxpci and txpci are whatever the job
//! happened to send, and no test of the link.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::base::limits;
use crate::evidence::{ErrorCounter, ErrorCounts, GpuKey, GpuRecord, Origin};
use crate::input::section::{Facts, Omission};
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};

const TRAFFIC: Omission = Omission::unused(
    "rxpci and txpci show what a job sent, and not what the link can carry; run nvbandwidth",
);
/// Each group of columns that `-s` can choose starts with one of these.
const FIRST_COLUMNS: [&str; 7] = ["pwr", "sm", "mclk", "pviol", "fb", "sbecc", "rxpci"];

pub(crate) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    let columns = Columns::parse(line)?;
    Some(Box::new(Dmon {
        columns,
        gpus: BTreeMap::new(),
    }))
}

#[derive(PartialEq, Eq)]
struct Columns {
    count: usize,
    gpu: usize,
    replays: Option<usize>,
    has_traffic: bool,
}

impl Columns {
    /// Reads `# gpu pwr gtemp ...`, perhaps with the date and time first.
    fn parse(line: &Line) -> Option<Self> {
        let names = line.after("#")?.split(' ');
        let gpu = names.clone().take(3).position(|name| name == "gpu")?;
        if !FIRST_COLUMNS.contains(&names.clone().nth(gpu + 1)?) {
            return None;
        }
        Some(Self {
            count: names.clone().count(),
            gpu,
            replays: names.clone().position(|name| name == "pci"),
            has_traffic: names.clone().any(|name| name == "rxpci"),
        })
    }
}

struct Sample {
    replays: Option<u64>,
    origin: Origin,
}

impl Sample {
    fn record(self, number: u32) -> GpuRecord {
        let mut record = GpuRecord::new(GpuKey::Index(number), self.origin.clone());
        record.replays = self.replays;
        if let Some(replays) = self.replays {
            let mut counts = ErrorCounts::new(self.origin);
            counts.totals.insert(ErrorCounter::Replays, replays);
            record.error_counts = Some(counts);
        }
        record
    }
}

struct Dmon {
    columns: Columns,
    /// By number, each GPU's first sample, and its last if it has more.
    gpus: BTreeMap<u32, Vec<Sample>>,
}

impl Dmon {
    fn read_row(&mut self, line: &Line, context: &Context) -> Option<()> {
        let cells = line.lower.split(' ');
        if cells.clone().count() != self.columns.count || !cells.clone().all(is_figure) {
            return None;
        }
        let number = cells.clone().nth(self.columns.gpu)?.parse().ok()?;
        let replays = match self.columns.replays {
            Some(column) if !line.may_be_cut => cells.clone().nth(column)?.parse().ok(),
            _ => None,
        };
        let samples = self.gpus.entry(number).or_default();
        if samples.is_empty() || replays.is_some() {
            samples.truncate(1);
            let origin = context.cite(line);
            samples.push(Sample { replays, origin });
        }
        Some(())
    }
}

/// A number, a time, or the dash that stands for a figure which the GPU lacks.
fn is_figure(cell: &str) -> bool {
    cell == "-" || cell.starts_with(|c: char| c.is_ascii_digit())
}

impl Reader for Dmon {
    fn read(&mut self, line: &Line, context: &Context, _: &mut Facts) -> Result<Step> {
        let is_units = line.lower.starts_with('#') && line.lower.contains("idx ");
        if is_units || Columns::parse(line).as_ref() == Some(&self.columns) {
            return Ok(Step::Taken);
        }
        let step = Step::taken_if(self.read_row(line, context));
        limits::within(self.gpus.len(), limits::GPUS, "GPUs")?;
        Ok(step)
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        if self.gpus.is_empty() {
            return Ok(Outcome::Nothing);
        }
        if self.columns.has_traffic {
            facts.omission = Some(TRAFFIC);
        }
        for (number, samples) in self.gpus {
            let records = samples.into_iter().map(|sample| sample.record(number));
            facts.gpus.extend(records);
        }
        Ok(Outcome::Recognised)
    }
}
