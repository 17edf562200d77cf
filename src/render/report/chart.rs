//! Measured rates as bars, by direction and node, over the range that a healthy machine gives.

use super::Block;
use crate::base::words::joined;
use crate::diagnosis::{Diagnosis, GpuSummary, Rate};
use crate::evidence::CopyKind;
use crate::machine::RateRange;
use crate::render::doctor::remarks;
use crate::render::svg::{document, label};
use crate::render::{or_dash, table};

const WIDTH: usize = 760;
const PLOT_LEFT: usize = 215;
const PLOT_WIDTH: f64 = 490.0;
const ROW: usize = 15;

struct Bar {
    /// Set on the first bar of each GPU.
    gpu: Option<String>,
    what: String,
    gb_s: f64,
    healthy: Option<RateRange>,
    class: &'static str,
}

fn bar(gpu: &GpuSummary, rate: &Rate, place: Option<&str>, is_aside: bool) -> Bar {
    let node = rate
        .host_nodes
        .as_ref()
        .map(|nodes| format!("node {nodes}"));
    let place = joined(node.into_iter().chain(place.map(String::from)), ", ");
    Bar {
        gpu: None,
        what: format!("{} {place}", rate.kind),
        gb_s: rate.gb_s,
        healthy: gpu.rates.healthy,
        class: if is_aside {
            "bar other"
        } else if rate.is_low {
            "bar fault"
        } else {
            "bar"
        },
    }
}

fn of_kind(rates: &[Rate], kind: CopyKind) -> Option<&Rate> {
    rates.iter().find(|rate| rate.kind == kind)
}

fn bars(gpu: &GpuSummary, baseline: Option<&GpuSummary>) -> Vec<Bar> {
    let mut bars = Vec::new();
    for kind in CopyKind::ONE_WAY {
        let near = of_kind(&gpu.rates.near, kind);
        bars.extend(near.map(|rate| bar(gpu, rate, None, false)));
        if let Some(far) = of_kind(&gpu.rates.far, kind) {
            bars.push(bar(gpu, far, Some("far"), near.is_some()));
        }
        if let Some(good) = baseline.and_then(|good| of_kind(&good.rates.near, kind)) {
            bars.push(Bar {
                what: format!("{kind} baseline"),
                ..bar(gpu, good, None, true)
            });
        }
    }
    if let Some(first) = bars.first_mut() {
        first.gpu = Some(format!("GPU {}", gpu.index));
    }
    bars
}

fn draw(bars: &[Bar]) -> String {
    let most = bars
        .iter()
        .map(|bar| {
            bar.gb_s
                .max(bar.healthy.map_or(0.0, |healthy| healthy.high_gb_s))
        })
        .fold(1e-9, f64::max);
    let x = |gb_s: f64| PLOT_LEFT + (gb_s / most * PLOT_WIDTH) as usize;
    let mut body =
        format!("<rect class=\"good\" x=\"{PLOT_LEFT}\" y=\"6\" width=\"22\" height=\"12\"/>\n");
    body += &label(
        "faint",
        PLOT_LEFT + 28,
        12,
        "what a healthy machine gives. Pinned copies, in GB/s.",
        WIDTH,
    );
    let mut top = 20;
    for bar in bars {
        top += if bar.gpu.is_some() { 8 } else { 0 };
        if let Some(RateRange {
            low_gb_s: low,
            high_gb_s: high,
        }) = bar.healthy
        {
            body += &format!(
                "<rect class=\"good\" x=\"{}\" y=\"{top}\" width=\"{}\" height=\"{ROW}\"/>\n",
                x(low),
                x(high) - x(low)
            );
        }
        body += &format!(
            "<rect class=\"{}\" x=\"{PLOT_LEFT}\" y=\"{}\" width=\"{}\" height=\"9\"/>\n",
            bar.class,
            top + 3,
            x(bar.gb_s).saturating_sub(PLOT_LEFT)
        );
        let middle = top + ROW / 2;
        if let Some(healthy) = bar
            .healthy
            .filter(|healthy| bar.gpu.is_some() && bar.gb_s < 0.85 * healthy.low_gb_s)
        {
            body += &label(
                "faint",
                x(healthy.low_gb_s) + 4,
                middle,
                &healthy.to_string(),
                100,
            );
        }
        body += &(label(
            "name",
            10,
            middle,
            bar.gpu.as_deref().unwrap_or_default(),
            66,
        ) + &label("", 76, middle, &bar.what, 140));
        body += &label("", x(bar.gb_s) + 5, middle, &format!("{:.1}", bar.gb_s), 60);
        top += ROW;
    }
    document("Measured against expected rates", WIDTH, top + 8, &body)
}

pub fn blocks(diagnosis: &Diagnosis, baseline: Option<&Diagnosis>) -> Vec<Block> {
    let mut all = Vec::new();
    for gpu in &diagnosis.gpus {
        let good =
            baseline.and_then(|good| good.gpus.iter().find(|other| other.index == gpu.index));
        all.extend(bars(gpu, good));
    }
    let bars = all;
    if bars.is_empty() {
        return Vec::new();
    }
    let row = |bar: &Bar| {
        vec![
            bar.gpu.clone().unwrap_or_default(),
            bar.what.clone(),
            format!("{:.1}", bar.gb_s),
            or_dash(bar.healthy),
        ]
    };
    let rows: Vec<_> = [table::row(["", "Pinned copy", "GB/s", "Healthy"])]
        .into_iter()
        .chain(bars.iter().map(row))
        .collect();
    let remarks = Some(remarks(diagnosis).join(" ")).filter(|remarks| !remarks.is_empty());
    [Block::Figure {
        svg: draw(&bars),
        text: table::columns(&rows, &[2, 3]),
    }]
    .into_iter()
    .chain(remarks.map(Block::Paragraph))
    .collect()
}
