//! nvbandwidth's text and JSON. Only its copy-engine tests are kept: they are what `cudaMemcpy` does.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::bandwidth_test::cuda_key;
use super::document::Held;
use super::{Page, Reader, rate};
use crate::base::{Text, limits};
use crate::evidence::{CopyKind, CopyRecord, GpuKey, GpuRecord, Launch, Memory, Origin};
use crate::input::text::lines::Line;
use crate::pci::Address;

const TESTS: [(&str, CopyKind); 6] = [
    ("host_to_device_memcpy_ce", CopyKind::H2d),
    ("device_to_host_memcpy_ce", CopyKind::D2h),
    (
        "host_to_device_bidirectional_memcpy_ce",
        CopyKind::Bidirectional,
    ),
    (
        "device_to_host_bidirectional_memcpy_ce",
        CopyKind::Bidirectional,
    ),
    ("device_local_copy", CopyKind::D2d),
    ("device_to_device_memcpy_write_ce", CopyKind::P2p),
];

fn kind_of(test: &str) -> Option<CopyKind> {
    TESTS
        .iter()
        .find(|known| known.0.eq_ignore_ascii_case(test))
        .map(|known| known.1)
}

#[derive(Default)]
struct Run {
    launch: Option<Launch>,
    visible: Option<Vec<u32>>,
    devices: BTreeMap<u32, GpuKey>,
    /// Each two-way test reports one direction, and the two are added up.
    first_halves: BTreeMap<GpuKey, f64>,
}

impl Run {
    fn new(page: &mut Page) -> Self {
        let (launch, visible) = page.take_launch();
        Self {
            launch,
            visible,
            ..Self::default()
        }
    }

    /// Reads `0: NVIDIA H200 (00000000:00:06)`. Versions before 0.6 print no address.
    fn add_device(&mut self, text: &str, origin: Origin, page: &mut Page) -> Option<()> {
        let (number, rest) = text.split_once(':')?;
        let number = number
            .trim()
            .parse()
            .ok()
            .filter(|&number| number < limits::GPUS as u32)?;
        let (name, rest) = rest.split_once('(').unwrap_or((rest, ""));
        let address = rest.split(')').next().and_then(Address::parse_device);
        let key = address.map_or(cuda_key(number, self.visible.as_deref()), GpuKey::Address);
        self.devices.insert(number, key);
        page.evidence.add_gpu(GpuRecord {
            name: Text::known(name),
            ..GpuRecord::new(key, origin)
        });
        Some(())
    }

    fn key(&self, number: u32) -> Option<GpuKey> {
        if self.devices.is_empty() {
            Some(cuda_key(number, self.visible.as_deref()))
        } else {
            self.devices.get(&number).copied()
        }
    }

    fn add_row<'a>(
        &mut self,
        kind: CopyKind,
        row: u32,
        cells: impl Iterator<Item = &'a str>,
        origin: &Origin,
        page: &mut Page,
    ) {
        // Host tests have one row: the run moves itself next to each GPU in turn.
        for (column, cell) in (0..limits::GPUS as u32)
            .zip(cells)
            .filter(|_| row == 0 || kind == CopyKind::P2p)
        {
            let (Some(mut gb_s), Some(key)) = (rate(cell), self.key(column)) else {
                continue;
            };
            page.evidence.add_gpu(GpuRecord::new(key, origin.clone()));
            if kind == CopyKind::Bidirectional {
                let Some(first) = self.first_halves.remove(&key) else {
                    self.first_halves.insert(key, gb_s);
                    continue;
                };
                gb_s += first;
            }
            let (gpu, peer, memory) = match (kind, self.key(row)) {
                (CopyKind::P2p, Some(from)) => (from, Some(key), Memory::Device),
                (CopyKind::P2p, None) => continue,
                (CopyKind::D2d, _) => (key, None, Memory::Device),
                _ => (key, None, Memory::Pinned),
            };
            let figure = CopyRecord::pasted(gpu, kind, memory, gb_s, origin.clone());
            page.evidence.probes.measurements.push(CopyRecord {
                peer,
                launch: self.launch.clone(),
                ..figure
            });
        }
    }
}

#[derive(Deserialize)]
struct Output {
    nvbandwidth: Results,
}

#[derive(Deserialize)]
struct Results {
    #[serde(rename = "Driver Version")]
    driver: Option<Text>,
    #[serde(rename = "GPU Device list", default)]
    devices: Vec<String>,
    #[serde(default)]
    testcases: Vec<Test>,
}

#[derive(Deserialize)]
struct Test {
    name: String,
    #[serde(default)]
    bandwidth_matrix: Vec<Vec<serde_json::Value>>,
}

pub fn read_json(held: &Held, page: &mut Page) -> Result<()> {
    let results = serde_json::from_str::<Output>(&held.text)?.nvbandwidth;
    let (origin, mut run) = (held.origin(0), Run::new(page));
    page.recognise("nvbandwidth", origin.line.unwrap_or(1));
    page.evidence.host.driver = page.evidence.host.driver.take().or(results.driver);
    for device in results.devices.iter().take(limits::GPUS) {
        run.add_device(device, origin.clone(), page);
    }
    for test in results.testcases {
        let Some(kind) = kind_of(&test.name) else {
            continue;
        };
        for (row, cells) in (0..).zip(test.bandwidth_matrix) {
            let cells: Vec<String> = cells
                .iter()
                .map(|cell| cell.as_str().map_or_else(|| cell.to_string(), String::from))
                .collect();
            run.add_row(kind, row, cells.iter().map(String::as_str), &origin, page);
            page.evidence.check_limits()?;
        }
    }
    Ok(())
}

#[derive(Default)]
pub struct Nvbandwidth {
    run: Option<Run>,
    kind: Option<CopyKind>,
}

impl Nvbandwidth {
    fn read_result(&mut self, line: &Line, page: &mut Page) -> Option<()> {
        let run = self.run.as_mut()?;
        if let Some(device) = line.after("device ") {
            return run.add_device(line.cased(device), page.at(line), page);
        } else if line.lower.starts_with("sum ") {
            self.kind = None;
            return Some(());
        }
        // The row of column numbers has no decimal point.
        let (row, cells) = line
            .lower
            .split_once(' ')
            .filter(|_| line.lower.contains('.'))?;
        run.add_row(
            self.kind?,
            row.parse().ok()?,
            cells.split(' '),
            &page.at(line),
            page,
        );
        Some(())
    }
}

impl Reader for Nvbandwidth {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        let test = line
            .after("running ")
            .and_then(|test| test.strip_suffix('.'))
            .filter(|test| !test.contains([' ', '.']));
        if line.lower.starts_with("nvbandwidth version") {
            *self = Self {
                run: Some(Run::new(page)),
                kind: None,
            };
        } else if let Some(test) = test.filter(|test| self.run.is_some() || kind_of(test).is_some())
        {
            self.kind = kind_of(test);
            self.run.get_or_insert_with(|| Run::new(page));
        } else {
            if line.lower.starts_with("running on") {
                self.end_block(page)?;
            }
            return Ok(self.read_result(line, page).is_some());
        }
        page.recognise("nvbandwidth", line.number);
        Ok(true)
    }

    fn end_block(&mut self, _: &mut Page) -> Result<()> {
        *self = Self::default();
        Ok(())
    }
}
