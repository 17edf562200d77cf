//! nvbandwidth's text and JSON. Only its copy-engine tests are kept: `cudaMemcpy` does the same.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use serde::Deserialize;
use serde_json::Value;

use super::cuda_error;
use super::nvidia_smi::driver_version;
use crate::base::{Text, limits};
use crate::evidence::{
    CopyKind, CopyRecord, Denial, GpuKey, GpuRecord, Memory, Origin, PairFact, PairReport,
    PeerAccess,
};
use crate::input::section::{Facts, Omission};
use crate::input::text::command::Benchmark;
use crate::input::text::document::Document;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::text::values::rate;
use crate::pci::Address;

const MOST_GPUS: u32 = limits::GPUS as u32;
/// The GPU of each row reads from that of each column. In the other test it writes.
const PEER_READS: &str = "device_to_device_memcpy_read_ce";
const NO_FIGURES: Omission =
    Omission::broken("a test of nvbandwidth has no figures; get a whole run");
const UNLISTED_GPU: Omission =
    Omission::unused("nvbandwidth has figures for GPUs that it does not list; get a whole run");
const DIED: Omission = Omission::broken("nvbandwidth stopped at an error; get a whole run");
const ONLY_SM: Omission = Omission::unused(
    "nvbandwidth's SM copies can be slow on a healthy link, so they are not judged; run \
     `nvbandwidth -t host_to_device_memcpy_ce device_to_host_memcpy_ce`",
);

/// Whether kernels do its copies. Such a test shows only which GPUs there are.
fn is_sm_test(test: &str) -> bool {
    test.contains("memcpy") && test.ends_with("_sm")
}

fn kind_of(test: &str) -> Option<CopyKind> {
    Some(match test {
        "host_to_device_memcpy_ce" => CopyKind::H2d,
        "device_to_host_memcpy_ce" => CopyKind::D2h,
        "host_to_device_bidirectional_memcpy_ce" => CopyKind::Bidirectional,
        "device_to_host_bidirectional_memcpy_ce" => CopyKind::Bidirectional,
        "device_local_copy" => CopyKind::D2d,
        "device_to_device_memcpy_write_ce" | PEER_READS => CopyKind::P2p,
        _ => return None,
    })
}

/// What the text and the JSON have in common: a list of GPUs, and a matrix for each test.
struct Results {
    benchmark: Benchmark,
    gpus: BTreeMap<u32, GpuKey>,
    /// An excerpt has no list of GPUs, and each column stands for one.
    has_gpu_list: bool,
    /// Each two-way test reports one direction, and the two are added up.
    first_halves: BTreeMap<GpuKey, f64>,
    has_sm_test: bool,
    /// Whether the test at hand is `PEER_READS`.
    reads_from_peers: bool,
}

#[derive(Clone, Copy)]
enum Cell {
    Rate(f64),
    /// "N/A". Between two GPUs, it means that they have no peer access.
    NotApplicable,
    Unreadable,
}

impl Cell {
    fn of(text: &str) -> Self {
        match rate(text) {
            Some(gb_s) => Self::Rate(gb_s),
            None if text.eq_ignore_ascii_case("n/a") => Self::NotApplicable,
            None => Self::Unreadable,
        }
    }
}

/// A row of a test's matrix.
struct Row {
    kind: CopyKind,
    number: u32,
    cells: Vec<Cell>,
    origin: Origin,
}

impl Results {
    fn new(context: &mut Context) -> Self {
        Self {
            benchmark: context.command.benchmark.take().unwrap_or_default(),
            gpus: BTreeMap::new(),
            has_gpu_list: false,
            first_halves: BTreeMap::new(),
            has_sm_test: false,
            reads_from_peers: false,
        }
    }

    fn begin_test(&mut self, test: &str) {
        self.has_sm_test |= is_sm_test(test);
        self.reads_from_peers = test == PEER_READS;
    }

    fn finish(&self, facts: &mut Facts) {
        let mut figures = facts.probes.measurements.iter();
        if self.has_sm_test && !figures.any(CopyRecord::tests_way_to_host) {
            facts.omission.get_or_insert(ONLY_SM);
        }
    }

    /// Reads `0: NVIDIA H200 (00000000:00:06)`. Versions before 0.6 print no address.
    fn add_gpu(&mut self, text: &str, origin: Origin, facts: &mut Facts) -> Option<()> {
        let (number, rest) = text.split_once(':')?;
        let number = number.trim().parse().ok()?;
        let (name, rest) = rest.split_once('(').unwrap_or((rest, ""));
        let key = match rest.split(')').next().and_then(Address::parse_device) {
            Some(address) => GpuKey::Address(address),
            None => self.benchmark.cuda_key(number),
        };
        self.has_gpu_list = true;
        self.gpus.insert(number, key);
        let mut record = GpuRecord::new(key, origin);
        record.name = Text::known(name);
        facts.gpus.push(record);
        Some(())
    }

    fn gpu(&mut self, number: u32, origin: &Origin, facts: &mut Facts) -> Option<GpuKey> {
        if !self.has_gpu_list && !self.gpus.contains_key(&number) {
            let key = self.benchmark.cuda_key(number);
            self.gpus.insert(number, key);
            facts.gpus.push(GpuRecord::new(key, origin.clone()));
        }
        let key = self.gpus.get(&number).copied();
        if key.is_none() {
            facts.omission.get_or_insert(UNLISTED_GPU);
        }
        key
    }

    fn add_row(&mut self, row: &Row, facts: &mut Facts) {
        // Host tests have one row: the run moves itself next to each GPU in turn.
        if row.number > 0 && row.kind != CopyKind::P2p {
            return;
        }
        for (column, &cell) in (0..MOST_GPUS).zip(&row.cells) {
            match cell {
                Cell::Rate(gb_s) => {
                    let figure = self.figure(row, column, gb_s, facts);
                    facts.probes.measurements.extend(figure);
                }
                Cell::NotApplicable if row.kind == CopyKind::P2p && column != row.number => {
                    let denial = self.denial(row, column, facts);
                    facts.probes.pair_reports.extend(denial);
                }
                Cell::NotApplicable | Cell::Unreadable => {}
            }
        }
    }

    fn denial(&mut self, row: &Row, column: u32, facts: &mut Facts) -> Option<PairReport> {
        let from = self.gpu(row.number, &row.origin, facts)?;
        let to = self.gpu(column, &row.origin, facts)?;
        Some(no_access(from, to, &row.origin))
    }

    /// It waives a test of peer copies where no two GPUs have peer access.
    fn waive_peer_test(&self, origin: &Origin, facts: &mut Facts) {
        let gpus = self.gpus.values();
        let pairs = gpus.flat_map(|from| self.gpus.values().map(move |to| [*from, *to]));
        // One past the limit is enough to stop the run.
        for [from, to] in pairs.take(limits::MEASUREMENTS + limits::GPUS + 1) {
            if from != to {
                facts.probes.pair_reports.push(no_access(from, to, origin));
            }
        }
    }

    fn figure(
        &mut self,
        row: &Row,
        column: u32,
        gb_s: f64,
        facts: &mut Facts,
    ) -> Option<CopyRecord> {
        let gpu = self.gpu(column, &row.origin, facts)?;
        let mut figure =
            CopyRecord::pasted(gpu, row.kind, Memory::Pinned, gb_s, row.origin.clone());
        figure.launch = self.benchmark.launch.clone();
        match row.kind {
            CopyKind::H2d | CopyKind::D2h => {}
            CopyKind::Bidirectional => {
                let Some(first_half) = self.first_halves.remove(&gpu) else {
                    self.first_halves.insert(gpu, gb_s);
                    return None;
                };
                figure.gb_s += first_half;
            }
            CopyKind::D2d => figure.memory = Memory::Device,
            CopyKind::P2p => {
                figure.memory = Memory::Device;
                let of_row = self.gpu(row.number, &row.origin, facts)?;
                if self.reads_from_peers {
                    figure.peer = Some(of_row);
                } else {
                    figure.gpu = of_row;
                    figure.peer = Some(gpu);
                }
            }
        }
        Some(figure)
    }
}

fn no_access(from: GpuKey, to: GpuKey, origin: &Origin) -> PairReport {
    PairReport {
        from,
        to,
        fact: PairFact::Access(PeerAccess::Denied(Denial::Unstated)),
        origin: origin.clone(),
    }
}

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    if !line.lower.starts_with("nvbandwidth version") {
        // An excerpt may start at a test.
        let test = test_in(line)?;
        if kind_of(test).is_none() && !is_sm_test(test) {
            return None;
        }
    }
    Some(Box::new(Nvbandwidth {
        results: Results::new(context),
        kind: None,
        has_begun_tests: false,
        awaits_figures: false,
    }))
}

/// Reads `Running host_to_device_memcpy_ce.`
fn test_in<'a>(line: &Line<'a>) -> Option<&'a str> {
    let test = line.after("running ")?.strip_suffix('.')?;
    (!test.contains([' ', '.'])).then_some(test)
}

fn is_column_numbers(line: &Line) -> bool {
    let mut words = line.lower.split(' ').enumerate();
    words.all(|(column, word)| word.parse() == Ok(column))
}

struct Nvbandwidth {
    results: Results,
    /// That of the test at hand, if it is one that is kept.
    kind: Option<CopyKind>,
    has_begun_tests: bool,
    /// A test that is kept has begun, and has neither printed a row nor been waived.
    awaits_figures: bool,
}

impl Nvbandwidth {
    fn read_line(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
        if let Some(test) = test_in(line) {
            self.end_test(facts);
            self.kind = kind_of(test);
            self.awaits_figures = self.kind.is_some();
            self.has_begun_tests = true;
            self.results.begin_test(test);
        } else if !self.has_begun_tests {
            match driver_version(line) {
                Some(version) => facts.host.driver = Some(version.into()),
                None => {
                    let gpu = line.cased(line.after("device ")?);
                    self.results.add_gpu(gpu, context.cite(line), facts)?;
                }
            }
        } else if line.lower.starts_with("sum ") || line.lower.starts_with("waiv") {
            if self.kind == Some(CopyKind::P2p) && line.lower.starts_with("waiv") {
                self.results.waive_peer_test(&context.cite(line), facts);
            }
            self.kind = None;
            self.awaits_figures = false;
        } else if self.results.has_sm_test && self.kind.is_none() && is_column_numbers(line) {
            for column in (0..MOST_GPUS).take(line.lower.split(' ').count()) {
                self.results.gpu(column, &context.cite(line), facts);
            }
        } else {
            let row = self.read_row(line, context)?;
            self.results.add_row(&row, facts);
            self.awaits_figures = false;
        }
        Some(())
    }

    fn end_test(&self, facts: &mut Facts) {
        if self.awaits_figures {
            facts.omission = Some(NO_FIGURES);
        }
    }

    fn read_row(&self, line: &Line, context: &Context) -> Option<Row> {
        // The row of column numbers has no decimal point.
        if !line.lower.contains('.') && !line.lower.contains("n/a") {
            return None;
        }
        let (number, cells) = line.lower.split_once(' ')?;
        Some(Row {
            kind: self.kind?,
            number: number.parse().ok()?,
            cells: cells.split(' ').map(Cell::of).collect(),
            origin: context.cite(line),
        })
    }
}

impl Reader for Nvbandwidth {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if line.lower.contains(" in expression") {
            cuda_error::note(line.lower, context.cite(line), facts);
            facts.omission = Some(DIED);
            return Ok(Step::Last);
        }
        Ok(Step::taken_if(self.read_line(line, context, facts)))
    }

    /// The table of a test that is not kept.
    fn could_print(&self, line: &Line) -> bool {
        line.lower.starts_with("memcpy ") || line.lower.starts_with(|c: char| c.is_ascii_digit())
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        self.end_test(facts);
        self.results.finish(facts);
        Ok(Outcome::Recognised)
    }
}

#[derive(Deserialize)]
struct Json {
    nvbandwidth: JsonResults,
}

#[derive(Deserialize)]
struct JsonResults {
    #[serde(rename = "Driver Version")]
    driver: Option<Text>,
    #[serde(rename = "GPU Device list", default)]
    gpus: Vec<String>,
    #[serde(default)]
    testcases: Vec<JsonTest>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct JsonTest {
    name: String,
    status: Option<String>,
    #[serde(default)]
    bandwidth_matrix: Vec<Vec<Value>>,
    error: Option<String>,
}

pub(crate) fn read_json(
    document: Document,
    context: &mut Context,
    facts: &mut Facts,
) -> Result<Outcome> {
    let Json { nvbandwidth: json } = serde_json::from_str(&document.text)
        .context("nvbandwidth's JSON is damaged or cut short")?;
    let origin = document.cite(0);
    let mut results = Results::new(context);
    facts.host.driver = json.driver;
    for gpu in json.gpus.iter().take(limits::GPUS) {
        results.add_gpu(gpu, origin.clone(), facts);
    }
    let of_tests = json.testcases.iter().filter_map(|test| test.error.as_ref());
    for error in json.error.iter().chain(of_tests) {
        if cuda_error::note(&error.to_ascii_lowercase(), origin.clone(), facts).is_some() {
            facts.omission = Some(DIED);
        }
    }
    for test in json.testcases {
        results.begin_test(&test.name);
        let Some(kind) = kind_of(&test.name.to_ascii_lowercase()) else {
            continue;
        };
        if kind == CopyKind::P2p && test.status.as_deref() == Some("Waived") {
            results.waive_peer_test(&origin, facts);
            facts.check_limits()?;
        }
        for (number, cells) in (0..).zip(test.bandwidth_matrix) {
            let row = Row {
                kind,
                number,
                cells: cells.iter().map(json_cell).collect(),
                origin: origin.clone(),
            };
            results.add_row(&row, facts);
            facts.check_limits()?;
        }
    }
    results.finish(facts);
    Ok(Outcome::Recognised)
}

/// Most versions write their numbers as strings.
fn json_cell(cell: &Value) -> Cell {
    match cell {
        Value::String(text) => Cell::of(text),
        number => Cell::of(&number.to_string()),
    }
}
