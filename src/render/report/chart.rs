//! Measured rates as bars, by direction and node, over the range that a healthy machine gives.
//!
//! Lengths are pixels.

use maud::Markup;

use super::document::Block;
use crate::diagnosis::{Diagnosis, GpuSummary, Rate};
use crate::evidence::CopyKind;
use crate::machine::RateRange;
use crate::render::canvas::{Canvas, Font, Point, Rectangle};
use crate::render::doctor::remarks;
use crate::render::phrases::or_dash;
use crate::render::table::{columns, headed, row};

const WIDTH: usize = 760;
const GPU_LEFT: usize = 10;
const GPU_ROOM: usize = 66;
const NAME_ROOM: usize = 140;
const PLOT_LEFT: usize = 215;
const PLOT_WIDTH: f64 = 490.0;
/// For the figure at the end of a bar.
const VALUE_ROOM: usize = 60;
const RANGE_ROOM: usize = 100;
const TEXT_GAP: usize = 5;

const LEGEND_HEIGHT: usize = 20;
const LEGEND_SWATCH: Rectangle = Rectangle {
    left: PLOT_LEFT,
    top: 6,
    width: 22,
    height: 12,
};
const GROUP_GAP: usize = 8;
const ROW_HEIGHT: usize = 15;
const BAR_HEIGHT: usize = 9;

/// One GPU's bars, of which there is at least one.
struct Group {
    gpu: String,
    healthy: Option<RateRange>,
    bars: Vec<Bar>,
}

struct Bar {
    name: String,
    gb_s: f64,
    tone: Tone,
}

#[derive(Clone, Copy)]
enum Tone {
    Normal,
    Low,
    /// It is there only to compare with.
    Aside,
}

pub(super) fn blocks(diagnosis: &Diagnosis, baseline: Option<&Diagnosis>) -> Vec<Block> {
    let good_gpus = baseline.map_or(&[][..], |good| &good.gpus);
    let mut groups = Vec::new();
    for gpu in &diagnosis.gpus {
        let good = good_gpus.iter().find(|good| good.index == gpu.index);
        groups.push(Group::new(gpu, good));
    }
    groups.retain(|group| !group.bars.is_empty());
    if groups.is_empty() {
        return Vec::new();
    }

    let mut blocks = vec![Block::Figure {
        svg: draw(&groups),
        text: table(&groups),
    }];
    let remarks = remarks(diagnosis);
    if !remarks.is_empty() {
        blocks.push(Block::Paragraph(remarks.join(" ")));
    }
    blocks
}

impl Group {
    fn new(gpu: &GpuSummary, baseline: Option<&GpuSummary>) -> Self {
        let mut bars = Vec::new();
        for kind in CopyKind::ONE_WAY {
            let near = of_kind(&gpu.rates.near, kind);
            bars.extend(near.map(Bar::near));
            bars.extend(of_kind(gpu.rates.slow_run.as_slice(), kind).map(Bar::slow_run));
            if let Some(far) = of_kind(&gpu.rates.far, kind) {
                let mut bar = Bar::far(far);
                if near.is_some() {
                    bar.tone = Tone::Aside;
                }
                bars.push(bar);
            }
            if let Some(good) = baseline {
                bars.extend(of_kind(&good.rates.near, kind).map(Bar::baseline));
            }
        }
        Self {
            gpu: format!("GPU {}", gpu.index),
            healthy: gpu.rates.healthy,
            bars,
        }
    }
}

fn of_kind(rates: &[Rate], kind: CopyKind) -> Option<&Rate> {
    rates.iter().find(|rate| rate.kind == kind)
}

impl Bar {
    fn near(rate: &Rate) -> Self {
        Self {
            name: match &rate.host_nodes {
                Some(nodes) => format!("{} node {nodes}", rate.kind),
                None => rate.kind.to_string(),
            },
            gb_s: rate.gb_s,
            tone: if rate.is_low { Tone::Low } else { Tone::Normal },
        }
    }

    fn far(rate: &Rate) -> Self {
        let mut bar = Self::near(rate);
        bar.name += ", far";
        bar
    }

    fn slow_run(rate: &Rate) -> Self {
        let mut bar = Self::near(rate);
        bar.name += ", slow run";
        bar
    }

    fn baseline(rate: &Rate) -> Self {
        Self {
            name: format!("{} baseline", rate.kind),
            gb_s: rate.gb_s,
            tone: Tone::Aside,
        }
    }

    fn value(&self) -> String {
        format!("{:.1}", self.gb_s)
    }
}

/// The same figures, for a format with no pictures.
fn table(groups: &[Group]) -> String {
    const HEAD: [&str; 4] = ["", "Pinned copy", "GB/s", "Healthy"];
    let mut rows = vec![row(HEAD)];
    for group in groups {
        let healthy = or_dash(group.healthy);
        for (index, bar) in group.bars.iter().enumerate() {
            let gpu = if index == 0 { &group.gpu } else { "" };
            rows.push(row([gpu, &bar.name, &bar.value(), &healthy]));
        }
    }
    columns(&rows, &headed(&HEAD, &["GB/s", "Healthy"]))
}

fn draw(groups: &[Group]) -> Markup {
    let mut plot = Plot {
        canvas: Canvas::new(WIDTH),
        full_scale_gb_s: highest_gb_s(groups),
        top: LEGEND_HEIGHT,
    };
    plot.add_legend();
    for group in groups {
        plot.add_group(group);
    }
    let height = plot.top + GROUP_GAP;
    plot.canvas
        .finish("Measured against expected rates", height)
}

/// Above zero, so that it can divide.
fn highest_gb_s(groups: &[Group]) -> f64 {
    let mut highest = f64::MIN_POSITIVE;
    for group in groups {
        if let Some(healthy) = group.healthy {
            highest = highest.max(healthy.high_gb_s);
        }
        for bar in &group.bars {
            highest = highest.max(bar.gb_s);
        }
    }
    highest
}

/// The picture, drawn from the top down.
struct Plot {
    canvas: Canvas,
    full_scale_gb_s: f64,
    /// Of the next row.
    top: usize,
}

impl Plot {
    fn add_legend(&mut self) {
        let swatch = LEGEND_SWATCH;
        self.canvas.rectangle("good", swatch);
        self.canvas.text(
            Font::Faint,
            swatch.left_middle().right(swatch.width + TEXT_GAP),
            WIDTH,
            "what a healthy machine gives. Pinned copies, in GB/s.",
        );
    }

    fn add_group(&mut self, group: &Group) {
        self.top += GROUP_GAP;
        let anchor = self.in_row(GPU_LEFT);
        self.canvas.text(Font::Name, anchor, GPU_ROOM, &group.gpu);
        if let Some(healthy) = group.healthy {
            self.add_healthy_range(healthy, &group.bars);
        }
        for bar in &group.bars {
            self.add_bar(bar);
            self.top += ROW_HEIGHT;
        }
    }

    fn add_healthy_range(&mut self, healthy: RateRange, bars: &[Bar]) {
        let start = self.length(healthy.low_gb_s);
        let area = Rectangle {
            left: PLOT_LEFT + start,
            top: self.top,
            width: self.length(healthy.high_gb_s) - start,
            height: bars.len() * ROW_HEIGHT,
        };
        self.canvas.rectangle("good", area);

        // Its figures go in the first row, if that bar and its value leave room for them.
        if self.length(bars[0].gb_s) + VALUE_ROOM <= start {
            let anchor = self.in_row(area.left + TEXT_GAP);
            let figures = healthy.to_string();
            self.canvas.text(Font::Faint, anchor, RANGE_ROOM, &figures);
        }
    }

    fn add_bar(&mut self, bar: &Bar) {
        let area = Rectangle {
            left: PLOT_LEFT,
            top: self.top + (ROW_HEIGHT - BAR_HEIGHT) / 2,
            width: self.length(bar.gb_s),
            height: BAR_HEIGHT,
        };
        let class = match bar.tone {
            Tone::Normal => "bar",
            Tone::Low => "bar fault",
            Tone::Aside => "bar other",
        };
        let name = self.in_row(GPU_LEFT + GPU_ROOM);
        let value = self.in_row(area.left + area.width + TEXT_GAP);
        self.canvas.text(Font::Plain, name, NAME_ROOM, &bar.name);
        self.canvas.rectangle(class, area);
        self.canvas
            .text(Font::Plain, value, VALUE_ROOM, &bar.value());
    }

    fn length(&self, gb_s: f64) -> usize {
        (gb_s / self.full_scale_gb_s * PLOT_WIDTH) as usize
    }

    /// At the middle of the next row.
    fn in_row(&self, x: usize) -> Point {
        Point {
            x,
            y: self.top + ROW_HEIGHT / 2,
        }
    }
}
