//! The CUDA sample bandwidthTest, in every layout since CUDA 2.

use anyhow::Result;

use super::{Page, Reader, leading, past, rate};
use crate::base::Text;
use crate::evidence::{CopyKind, CopyRecord, GpuKey, GpuRecord, Launch, Memory, Unchecked};
use crate::input::text::lines::Line;

const DIRECTIONS: [(&str, &str, CopyKind); 3] = [
    ("host to device bandwidth", "h2d", CopyKind::H2d),
    ("device to host bandwidth", "d2h", CopyKind::D2h),
    ("device to device bandwidth", "d2d", CopyKind::D2d),
];
/// Its megabytes are binary, and its gigabytes decimal.
const GB_PER_MB: f64 = 0.001_048_576;

#[derive(Default)]
pub struct BandwidthTest {
    run: Option<Run>,
}

#[derive(Default)]
struct Run {
    launch: Option<Launch>,
    visible: Option<Vec<u32>>,
    devices: Vec<GpuKey>,
    kind: Option<CopyKind>,
    memory: Option<Memory>,
    gb_per_unit: Option<f64>,
}

fn memory_in(text: &str) -> Option<Memory> {
    let is_pageable = text.contains("paged") || text.contains("pageable");
    text.contains("pinned")
        .then_some(Memory::Pinned)
        .or(is_pageable.then_some(Memory::Pageable))
}

/// CUDA's number for a device before `CUDA_VISIBLE_DEVICES` renumbered it.
pub fn cuda_key(number: u32, visible: Option<&[u32]>) -> GpuKey {
    GpuKey::Cuda(
        visible
            .and_then(|visible| visible.get(number as usize).copied())
            .unwrap_or(number),
    )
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

    fn add_device(&mut self, number: u32, name: Option<Text>, line: &Line, page: &mut Page) {
        let key = cuda_key(number, self.visible.as_deref());
        self.devices.push(key);
        page.evidence.add_gpu(GpuRecord {
            name,
            ..GpuRecord::new(key, page.at(line))
        });
        if self.devices.len() == 2 {
            let what = format!("The bandwidthTest run at {}", page.at(line));
            page.evidence.unchecked.push(Unchecked::new(
                what,
                "it adds up several GPUs",
                "run it once for each, with --device=N",
            ));
        }
    }

    fn record(
        &mut self,
        bytes: Option<u64>,
        gb_s: f64,
        line: &Line,
        page: &mut Page,
    ) -> Option<()> {
        let kind = self.kind?;
        let memory = if kind == CopyKind::D2d {
            Memory::Device
        } else {
            self.memory?
        };
        if self.devices.is_empty() {
            let named = self
                .launch
                .as_ref()
                .and_then(|launch| leading(past(&launch.command, "-device=")?));
            self.add_device(named.unwrap_or(0), None, line, page);
        }
        page.recognise("bandwidthTest", line.number);
        let [gpu] = self.devices[..] else {
            return Some(());
        };
        let measurement = CopyRecord::pasted(gpu, kind, memory, gb_s, page.at(line));
        page.evidence.probes.measurements.push(CopyRecord {
            bytes,
            launch: self.launch.clone(),
            ..measurement
        });
        Some(())
    }

    fn read(&mut self, line: &Line, page: &mut Page) -> Option<()> {
        let text = line.lower;
        if let Some(&(.., kind)) = DIRECTIONS
            .iter()
            .find(|direction| text.starts_with(direction.0))
        {
            (self.kind, self.memory, self.gb_per_unit) = (Some(kind), memory_in(text), None);
        } else if let Some((number, name)) =
            line.after("device ").and_then(|rest| rest.split_once(':'))
        {
            let name = line
                .cased(name)
                .trim_matches(|c: char| !c.is_ascii_graphic());
            self.add_device(number.parse().ok()?, Text::known(name), line, page);
        } else if text.ends_with("memory transfers") {
            self.memory = memory_in(text);
        } else if text.starts_with("transfer size") {
            self.gb_per_unit = Some(if text.contains("gb/s") {
                1.0
            } else {
                GB_PER_MB
            });
        } else if let Some(csv) = line.after("bandwidthtest-") {
            self.kind = DIRECTIONS
                .iter()
                .find(|direction| csv.starts_with(direction.1))
                .map(|direction| direction.2);
            self.memory = memory_in(csv);
            let (figure, unit) = past(csv, "bandwidth =")?.split_once(' ')?;
            let gb_s = rate(figure)?
                * if unit.starts_with("gb") {
                    1.0
                } else {
                    GB_PER_MB
                };
            self.record(past(csv, "size =").and_then(leading), gb_s, line, page)?;
        } else {
            let (bytes, figure) = (
                text.split(' ').next()?.parse().ok()?,
                rate(text.rsplit_once(' ')?.1)?,
            );
            self.record(Some(bytes), figure * self.gb_per_unit?, line, page)?;
        }
        Some(())
    }
}

impl Reader for BandwidthTest {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        if line.lower.starts_with("running on..") {
            self.run = Some(Run::new(page));
            return Ok(true);
        }
        // An excerpt may start at a table.
        let starts_table = |line: &Line| {
            line.lower.starts_with("bandwidthtest-")
                || DIRECTIONS.iter().any(|to| line.lower.starts_with(to.0))
        };
        if self.run.is_none() && starts_table(line) {
            self.run = Some(Run::new(page));
        } else if line.lower.starts_with("result =") {
            self.run = None;
        }
        Ok(self
            .run
            .as_mut()
            .and_then(|run| run.read(line, page))
            .is_some())
    }

    fn end_block(&mut self, _: &mut Page) -> Result<()> {
        self.run = None;
        Ok(())
    }
}
