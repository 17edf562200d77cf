//! `nvidia-smi --query-gpu=... --format=csv`. The columns are in its header, or else in its command.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::field::Field;
use super::gpu::QueriedGpu;
use super::rounds::Rounds;
use super::{Options, errors};
use crate::base::Text;
use crate::evidence::{GpuKey, GpuRecord, Recovery};
use crate::input::section::{Facts, Omission};
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::pci::{Address, Link, LinkFragment, vendor_id};

const SAMPLES_OF_ANY_GPU: Omission =
    Omission::unused("its samples do not say which GPU each is of; add pci.bus_id to --query-gpu");
const CHANGED_ROW: Omission = Omission::broken(
    "a row of nvidia-smi's CSV was changed or marked up; get it as it was printed",
);
/// How the names of columns start that no other program's CSV has.
const OWN_COLUMNS: [&str; 14] = [
    "pci.",
    "pcie.link.",
    "gpu_bus_id",
    "gpu_recovery_action",
    "utilization.gpu",
    "temperature.gpu",
    "memory.total",
    "memory.used",
    "power.draw",
    "pstate",
    "vbios_version",
    "driver_version",
    "fabric.",
    "reset_status.",
];
/// The longest of nvidia-smi's names has about 60.
const LONGEST_COLUMN_NAME: usize = 96;

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    let command = &mut context.command.nvidia_smi;
    let asked = command.as_ref().and_then(|asked| asked.columns.as_deref());
    let columns = match asked {
        _ if is_header(line) => Columns::named(line.lower),
        Some(asked) => Columns::named(asked).if_they_fit(line)?,
        None => return None,
    };
    let options = command.take_if(|options| options.columns.is_some());
    Some(Box::new(Csv {
        columns,
        options: options.unwrap_or_default(),
        ..Csv::default()
    }))
}

/// A spreadsheet may have quoted the cells, or put semicolons between them.
fn split_cells(row: &str) -> impl Iterator<Item = &str> + Clone {
    let separator = if row.contains(';') { ';' } else { ',' };
    row.split(separator)
        .map(|cell| cell.trim_matches([' ', '"']))
}

/// The names in a header or a command, without units.
fn column_names(list: &str) -> impl Iterator<Item = &str> + Clone {
    split_cells(list).map(|cell| match cell.split_once(" [") {
        Some((name, _unit)) => name.trim(),
        None => cell,
    })
}

fn is_header(line: &Line) -> bool {
    // This is all that most other lines cost.
    let text = line.lower.strip_prefix('"').unwrap_or(line.lower);
    let first_word = text.bytes().take_while(|&byte| is_in_name(byte));
    let rest = &text[first_word.take(LONGEST_COLUMN_NAME).count()..];
    if !rest.is_empty() && !rest.starts_with([',', ';', '"']) && !rest.starts_with(" [") {
        return false;
    }
    let mut names = column_names(line.lower);
    names
        .clone()
        .all(|name| !name.is_empty() && name.bytes().all(is_in_name))
        && names.any(|name| OWN_COLUMNS.iter().any(|own| name.starts_with(own)))
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_'
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Gpu(Field),
    DriverVersion,
    Count,
    Timestamp,
    /// A figure that no check needs, such as a temperature.
    Figure,
    Other,
}

impl Column {
    fn named(name: &str) -> Self {
        const FIGURES: [&str; 5] = ["memory.", "power.", "temperature.", "clocks.", "fan."];
        match name {
            "driver_version" => Self::DriverVersion,
            "count" => Self::Count,
            "timestamp" => Self::Timestamp,
            _ if FIGURES.iter().any(|start| name.starts_with(start)) => Self::Figure,
            _ => Field::in_csv(name).map_or(Self::Other, Self::Gpu),
        }
    }

    /// Whether nvidia-smi could have printed this cell here, and it is not a remark.
    fn could_hold(self, cell: &str) -> bool {
        let is_number = cell.starts_with(|c: char| c.is_ascii_digit());
        if cell.starts_with('[') || cell.eq_ignore_ascii_case("n/a") {
            return true;
        }
        match self {
            Self::Gpu(Field::Index) | Self::Count => cell.parse::<u32>().is_ok(),
            Self::Gpu(field) if field.is_of_link() => cell.parse::<u32>().is_ok(),
            Self::Gpu(Field::BusId) => Address::parse(cell).is_some(),
            Self::Gpu(Field::Name) => is_model_name(cell),
            Self::Gpu(Field::Uuid) => cell.starts_with("GPU-") && !cell.contains(' '),
            Self::Gpu(Field::PerformanceState) => cell.starts_with('P') && cell.len() <= 3,
            Self::Gpu(Field::Utilization) | Self::Timestamp | Self::Figure => is_number,
            Self::Gpu(Field::Serial | Field::Vbios) | Self::DriverVersion => {
                is_number && !cell.contains(' ')
            }
            Self::Gpu(_) | Self::Other => !cell.is_empty(),
        }
    }
}

fn is_model_name(cell: &str) -> bool {
    const BRANDS: [&str; 7] = [
        "NVIDIA", "Tesla", "GeForce", "Quadro", "TITAN", "GRID", "Graphics",
    ];
    let (first_word, _) = cell.split_once(' ').unwrap_or((cell, ""));
    // As in `A100-SXM4-40GB`.
    let is_part_number = first_word.starts_with(char::is_uppercase)
        && first_word.contains(|c: char| c.is_ascii_digit());
    BRANDS.contains(&first_word) || first_word == "RTX" || is_part_number
}

#[derive(Default)]
struct Columns(Vec<Column>);

impl Columns {
    fn named(list: &str) -> Self {
        Self(column_names(list).map(Column::named).collect())
    }

    fn has(&self, field: Field) -> bool {
        self.0.contains(&Column::Gpu(field))
    }

    /// `None` unless the line is a row.
    fn cells<'a>(&self, line: &Line<'a>) -> Option<Vec<&'a str>> {
        let mut cells = Vec::new();
        let mut in_line = split_cells(line.text);
        for column in &self.0 {
            cells.push(in_line.next().filter(|cell| column.could_hold(cell))?);
        }
        in_line.next().is_none().then_some(cells)
    }

    /// Whether a line that is no row has a row's shape, and most of its cells could be a row's.
    fn nearly_fit(&self, line: &Line) -> bool {
        let cells = split_cells(line.text);
        let pairs = self.0.iter().zip(cells.clone());
        let fitting = pairs.filter(|(column, cell)| column.could_hold(cell));
        cells.count() == self.0.len() && 2 * fitting.count() > self.0.len()
    }

    fn if_they_fit(self, line: &Line) -> Option<Self> {
        self.cells(line)?;
        Some(self)
    }
}

/// All that can set one sample of a GPU apart from the others.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct State {
    key: GpuKey,
    link: Option<Link>,
    lanes: Option<u8>,
    is_loaded: bool,
    is_answering: bool,
    recovery: Option<Recovery>,
}

impl State {
    fn of(record: &GpuRecord) -> Self {
        Self {
            key: record.key,
            link: record.link,
            lanes: record.lanes.as_ref().map(|lanes| lanes.current),
            is_loaded: record.is_loaded(),
            is_answering: record.answering,
            recovery: record.recovery,
        }
    }
}

#[derive(Default)]
struct Csv {
    columns: Columns,
    options: Options,
    header: Option<String>,
    /// Since the last header.
    rows: u32,
    /// The position at which each UUID first came.
    positions: BTreeMap<Text, u32>,
    /// Hours of samples come down to a few.
    states: BTreeSet<State>,
    rounds: Rounds,
    has_ended: bool,
}

impl Csv {
    /// Whether the rows are samples over time, and no column tells one GPU's from another's.
    fn mixes_gpus(&self) -> bool {
        let ids = [Field::Index, Field::BusId, Field::Uuid];
        let names_gpus = ids.into_iter().any(|id| self.columns.has(id));
        let may_loop = match self.options.columns {
            Some(_) => self.options.loops,
            None => self.columns.0.contains(&Column::Timestamp),
        };
        may_loop && !names_gpus && !self.options.chooses_one_gpu()
    }

    fn read_row(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
        let mut cells = self.columns.cells(line)?;
        // A width of 1 at the very end of a text may be what is left of 16.
        if line.may_be_cut && cells.last() == Some(&"1") {
            cells.pop();
        }
        let position = if self.options.chooses_one_gpu() {
            0
        } else if self.mixes_gpus() {
            let column = self
                .columns
                .0
                .iter()
                .position(|&column| column == Column::Timestamp);
            self.rounds
                .place_of_row(column.and_then(|column| cells.get(column).copied()))
        } else {
            self.rows
        };
        self.rows = self.rows.saturating_add(1);

        let mut gpu = QueriedGpu::new(self.options.gpu_at(position), context.cite(line));
        for (&column, cell) in self.columns.0.iter().zip(cells) {
            match column {
                Column::Gpu(field) => gpu.set(field, cell),
                Column::DriverVersion if cell.contains('.') => {
                    facts.host.driver = Text::known(cell)
                }
                Column::Count => facts.gpu_count = cell.parse().ok(),
                _ => {
                    gpu.read_error(cell);
                }
            }
        }
        facts.omission = facts.omission.or(gpu.omission());
        let mut record = gpu.finish();
        if let (GpuKey::Position(_), Some(uuid)) = (record.key, &record.uuid) {
            let first = self.positions.entry(uuid.clone()).or_insert(position);
            record.key = GpuKey::Position(*first);
        }
        if self.states.insert(State::of(&record)) {
            facts.gpus.push(record);
        }
        Some(())
    }
}

/// Of samples that could be any GPU's, each width still holds for some GPU.
fn keep_only_widths(facts: &mut Facts) {
    facts.omission = Some(SAMPLES_OF_ANY_GPU);
    let mut seen = BTreeSet::new();
    for sample in facts
        .gpus
        .extract_if(.., |gpu| matches!(gpu.key, GpuKey::Position(_)))
    {
        if let Some(link) = link_fragment(&sample)
            && seen.insert((link.lanes, link.supported_lanes))
        {
            facts.host.fragments.links.push(link);
        }
    }
}

fn link_fragment(sample: &GpuRecord) -> Option<LinkFragment> {
    let mut link = LinkFragment {
        cited: sample.origin.to_string().into(),
        vendor: Some(vendor_id::NVIDIA),
        ..LinkFragment::default()
    };
    if let Some(lanes) = &sample.lanes {
        link.lanes = lanes.current;
        link.supported_lanes = lanes.max;
    } else {
        link.lanes = sample.link?.width;
        link.supported_lanes = sample.max_link.map(|best| best.width);
    }
    Some(link)
}

impl Reader for Csv {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if self.has_ended || line.text.is_empty() {
            return Ok(Step::Declined);
        }
        if is_header(line) {
            if self.header.get_or_insert_with(|| line.lower.into()) != line.lower {
                return Ok(Step::Declined);
            }
            self.rows = 0;
        } else if errors::read(line, context, facts).is_some() {
            self.rows = self.rows.saturating_add(1);
            if let Some(record) = facts.gpus.last()
                && !record.answering
                && !self.states.insert(State::of(record))
            {
                facts.gpus.pop();
            }
        } else if self.read_row(line, context, facts).is_none() {
            if self.columns.nearly_fit(line) {
                facts.omission = Some(CHANGED_ROW);
                self.rows = self.rows.saturating_add(1);
                return Ok(Step::Taken);
            }
            // Rows that name their GPUs can go on after "...". Bare figures could be anything.
            self.has_ended = !self.columns.has(Field::Index) && !self.columns.has(Field::BusId);
            return Ok(Step::Declined);
        }
        Ok(Step::Taken)
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        if !self.rounds.are_evident() {
            keep_only_widths(facts);
        }
        let is_empty = facts.gpus.is_empty() && facts.driver.is_none();
        Ok(if is_empty && facts.omission.is_none() {
            Outcome::Nothing
        } else {
            Outcome::Recognised
        })
    }
}
