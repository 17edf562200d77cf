//! Measured rates as bars, by direction and node, over the range that a healthy machine gives.

use super::{Block, Subject};
use crate::assessment::{self, Assessment};
use crate::base::words::{joined, range};
use crate::evidence::{CopyKind, CopyRecord};
use crate::machine::Machine;
use crate::render::doctor::{expectation, remarks};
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
    healthy: Option<(f64, f64)>,
    class: &'static str,
}

fn bars(machine: &Machine, at: &Assessment, baseline: Option<&Assessment>) -> Vec<Bar> {
    let healthy = expectation(machine, at).1;
    let bar = |figure: &CopyRecord, place: &str, is_aside: bool| {
        let node = assessment::host_nodes(machine, figure)
            .filter(|_| place != "baseline")
            .map(|nodes| format!("node {nodes}"));
        let place = joined(
            node.into_iter()
                .chain((!place.is_empty()).then(|| place.to_owned())),
            ", ",
        );
        let is_low = healthy.is_some_and(|(low, _)| figure.gb_s < low)
            && at.cause != assessment::Cause::Healthy;
        let class = if is_aside {
            "bar other"
        } else if is_low {
            "bar fault"
        } else {
            "bar"
        };
        Bar {
            gpu: None,
            what: format!("{} {place}", figure.kind),
            gb_s: figure.gb_s,
            healthy,
            class,
        }
    };
    let mut bars = Vec::new();
    for kind in CopyKind::ONE_WAY {
        bars.extend(at.near.of(kind).map(|figure| bar(figure, "", false)));
        bars.extend(
            at.far
                .values()
                .filter_map(|far| far.of(kind))
                .take(1)
                .map(|figure| bar(figure, "far", at.near.of(kind).is_some())),
        );
        bars.extend(
            baseline
                .and_then(|good| good.near.of(kind))
                .map(|figure| bar(figure, "baseline", true)),
        );
    }
    bars.iter_mut()
        .take(1)
        .for_each(|first| first.gpu = Some(at.gpu.label()));
    bars
}

fn draw(bars: &[Bar]) -> String {
    let most = bars
        .iter()
        .map(|bar| bar.gb_s.max(bar.healthy.map_or(0.0, |healthy| healthy.1)))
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
        if let Some((low, high)) = bar.healthy {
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
            .filter(|healthy| bar.gpu.is_some() && bar.gb_s < 0.85 * healthy.0)
        {
            body += &label("faint", x(healthy.0) + 4, middle, &range(healthy), 100);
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

pub fn blocks(
    Subject { machine, .. }: Subject,
    assessments: &[Assessment],
    baseline: Option<&Machine>,
) -> Vec<Block> {
    let good = baseline
        .map(|good| assessment::assess(good, &good.evidence.probes.measurements))
        .unwrap_or_default();
    let counterpart = |at: &Assessment| good.iter().find(|other| other.gpu.index == at.gpu.index);
    let bars: Vec<Bar> = assessments
        .iter()
        .flat_map(|at| bars(machine, at, counterpart(at)))
        .collect();
    if bars.is_empty() {
        return Vec::new();
    }
    let row = |bar: &Bar| {
        vec![
            bar.gpu.clone().unwrap_or_default(),
            bar.what.clone(),
            format!("{:.1}", bar.gb_s),
            or_dash(bar.healthy.map(range)),
        ]
    };
    let rows: Vec<_> = [table::row(["", "Pinned copy", "GB/s", "Healthy"])]
        .into_iter()
        .chain(bars.iter().map(row))
        .collect();
    let remarks = Some(remarks(machine, assessments).replace('\n', " "))
        .filter(|remarks| !remarks.is_empty());
    [Block::Figure {
        svg: draw(&bars),
        text: table::columns(&rows, &[2, 3]),
    }]
    .into_iter()
    .chain(remarks.map(Block::Paragraph))
    .collect()
}
