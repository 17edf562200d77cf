//! The case for a vendor: what it says, apart from how HTML and Markdown say it.

mod chart;
pub mod html;
mod inventory;
pub mod markdown;
mod summary;

use super::tree::Tree;
use super::{headline, probe, svg};
use crate::base::words;
use crate::checks::Verdict;
use crate::compare::diff::Diff;
use crate::diagnosis::{Diagnosis, FindingSummary};
use crate::machine::Machine;
use crate::rules::commands;

/// Every string but a figure's SVG is plain text, which each format escapes.
pub enum Block {
    Heading(String),
    Paragraph(String),
    /// Terms and their values.
    Facts(Vec<(String, String)>),
    Table {
        head: Vec<String>,
        rows: Vec<Vec<String>>,
        marked: Vec<usize>,
    },
    Code(String),
    /// `text` stands in where there are no pictures.
    Figure {
        svg: String,
        text: String,
    },
    Finding(Box<FindingSummary>),
}

pub struct Report {
    pub title: String,
    pub subtitle: String,
    pub verdict: Verdict,
    pub summary: String,
    pub blocks: Vec<Block>,
}

/// A machine with its diagnosis.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub machine: &'a Machine,
    pub diagnosis: &'a Diagnosis,
}

/// Leaves out the columns that have nothing to say.
fn table<const N: usize>(head: [&str; N], rows: Vec<Vec<String>>) -> Option<Block> {
    let is_used: Vec<bool> = (0..N)
        .map(|at| rows.iter().any(|row| !["", "-"].contains(&&*row[at])))
        .collect();
    let trim = |row: Vec<String>| {
        row.into_iter()
            .zip(&is_used)
            .filter(|(_, is_used)| **is_used)
            .map(|(cell, _)| cell)
            .collect()
    };
    let head = trim(super::table::row(head));
    (!rows.is_empty()).then(|| Block::Table {
        head,
        rows: rows.into_iter().map(trim).collect(),
        marked: Vec::new(),
    })
}

fn finding_facts(finding: &FindingSummary) -> Vec<(String, String)> {
    let seen = finding.evidence.iter().map(|fact| ("Seen", Some(fact)));
    let facts = [
        ("Cost", Some(&finding.cost)),
        ("Where", finding.location.as_ref()),
    ]
    .into_iter()
    .chain(seen);
    let facts = facts.chain([
        ("Fix", Some(&finding.fix)),
        ("Accepted", finding.accepted.as_ref()),
    ]);
    facts
        .filter_map(|(term, value)| Some((term.to_owned(), value?.to_string())))
        .collect()
}

impl Report {
    pub fn new(subject: Subject, baseline: Option<Subject>) -> Self {
        let Subject { machine, diagnosis } = subject;
        let host = &machine.evidence.host;
        let mut report = Self {
            title: host
                .name
                .as_ref()
                .map_or("GPU transfer report".into(), |name| {
                    format!("GPU transfer report for {name}")
                }),
            subtitle: words::joined(
                host.product
                    .iter()
                    .map(ToString::to_string)
                    .chain([headline(machine)])
                    .chain(host.time.iter().map(ToString::to_string)),
                " · ",
            ),
            verdict: diagnosis.verdict,
            summary: summary::paragraph(diagnosis),
            blocks: Vec::new(),
        };
        let blamed: Vec<usize> = diagnosis
            .findings
            .iter()
            .filter(|finding| finding.counts())
            .flat_map(|finding| finding.hops.clone())
            .collect();
        let diagram = || Block::Figure {
            svg: svg::topology(machine, &blamed),
            text: Tree::new(machine).text(machine, false),
        };
        report.section("Topology", (!machine.endpoints.is_empty()).then(diagram));
        report.section(
            "Measured against expected",
            chart::blocks(diagnosis, baseline.map(|good| good.diagnosis)),
        );
        report.section(
            "Findings",
            diagnosis
                .findings
                .iter()
                .map(|finding| Block::Finding(Box::new(finding.clone()))),
        );
        report.section(
            "Against the baseline",
            baseline
                .into_iter()
                .flat_map(|good| against(good, diagnosis)),
        );
        report.section("Links", inventory::links(machine, &blamed));
        report.section("Machine", inventory::machine(machine));
        report.section("Method", method(subject));
        let gaps = diagnosis.unchecked.iter().map(|entry| {
            [&entry.what, &entry.why, &entry.how]
                .map(|text| words::capitalised(text))
                .into()
        });
        report.section(
            "Not checked",
            table(["What", "Why", "How to check it"], gaps.collect()),
        );
        report.section(
            "Reproduce it without gputopo",
            [Block::Code(commands(subject))],
        );
        report
    }

    fn section(&mut self, heading: &str, blocks: impl IntoIterator<Item = Block>) {
        let mut blocks = blocks.into_iter().peekable();
        self.blocks
            .extend(blocks.peek().map(|_| Block::Heading(heading.into())));
        self.blocks.extend(blocks);
    }
}

fn against(good: Subject, diagnosis: &Diagnosis) -> Vec<Block> {
    let changes = Diff::new(good.diagnosis, diagnosis)
        .changes
        .into_iter()
        .filter(|change| !change.what.starts_with("serial number"));
    let (rows, worse): (Vec<_>, Vec<_>) = changes
        .map(|at| {
            (
                [at.what, at.before, at.after]
                    .map(|text| text.to_string())
                    .into(),
                at.worse,
            )
        })
        .unzip();
    let outcome = if rows.is_empty() {
        " Nothing that both recorded differs."
    } else {
        ""
    };
    let intro = format!(
        "The baseline ({}) has the verdict {}.{outcome}",
        headline(good.machine),
        good.diagnosis.verdict.name()
    );
    let marked = (0..worse.len()).filter(|&at| worse[at]).collect();
    let table = (!rows.is_empty()).then(|| Block::Table {
        head: super::table::row(["What", "Baseline", "This machine"]),
        rows,
        marked,
    });
    [Block::Paragraph(intro)].into_iter().chain(table).collect()
}

fn method(Subject { machine, diagnosis }: Subject) -> Vec<Block> {
    let evidence = &machine.evidence;
    let version = concat!("gputopo ", env!("CARGO_PKG_VERSION"));
    let mut text = match &evidence.host.time {
        Some(time) => format!(
            "The machine's own registers were read at {time} (UTC), and judged by {version}. Nothing was written to any device."
        ),
        None => format!(
            "{version} judged other tools' output: {}.",
            words::listed(&diagnosis.sources)
        ),
    };
    text += " Each link is held against what both of its ends support. An idle GPU's link speed is not judged.";
    if machine
        .measurements
        .iter()
        .any(|figure| !figure.is_pasted())
    {
        text += " Copies ran through the CUDA driver, timed with the GPU's own clock, and every link was read while they ran. \
            Where a node is given, the kernel confirmed that the buffer's pages were on it, or the machine has only that node.";
    }
    let checks = &evidence.probes.byte_checks;
    if !checks.is_empty() {
        let (bytes, wrong) = checks.iter().fold((0u64, 0u64), |sum, at| {
            (
                sum.0.saturating_add(at.bytes),
                sum.1.saturating_add(at.wrong_bytes),
            )
        });
        text += &format!(
            " {} of copied data was compared, and {} differed.",
            words::size(bytes),
            words::counted(wrong as usize, "byte")
        );
    }
    text.extend(
        diagnosis
            .assumptions
            .iter()
            .map(|assumption| format!(" Assumed: {assumption}")),
    );
    let rows = probe::rows(diagnosis);
    text += if rows.is_empty() {
        ""
    } else {
        " Rates are decimal GB/s; \"both ways\" is the sum of the two directions."
    };
    [Block::Paragraph(text)]
        .into_iter()
        .chain(table(probe::HEAD, rows))
        .collect()
}

fn commands(Subject { machine, diagnosis }: Subject) -> String {
    let mut lines = vec![
        "# The layout, and each GPU's own link".to_owned(),
        "lspci -tv; nvidia-smi topo -m; nvidia-smi -q | grep -A10 'GPU Link Info'".into(),
    ];
    for finding in diagnosis.findings.iter().filter(|finding| finding.counts()) {
        lines.push(format!("\n# {}", finding.rule));
        let ends = finding
            .hops
            .iter()
            .flat_map(|&hop| machine.hops[hop].ends())
            .map(|end| commands::lspci(end, "LnkCap|LnkSta"));
        lines.extend(
            ends.take(8)
                .filter(|command| **command != *finding.confirm)
                .chain([finding.confirm.to_string()]),
        );
    }
    let blamed = diagnosis.alarms().flat_map(|finding| &finding.gpus).min();
    let gpu = machine
        .gpus()
        .iter()
        .find(|gpu| blamed.is_none_or(|&index| gpu.index == index));
    if let Some(gpu) = gpu.filter(|gpu| gpu.has_cuda()) {
        let host_copies = commands::host_copies(machine, gpu);
        lines.push(format!(
            "\n# The rates of {}, from memory next to it",
            gpu.label()
        ));
        lines.push(host_copies.clone());
        let far = diagnosis.gpus[gpu.id].rates.far.first();
        if let Some(node) = far.and_then(|rate| rate.host_nodes.as_ref()) {
            lines.push(format!("\n# The same from node {node}"));
            lines.push(format!(
                "numactl --membind={node} env {host_copies} --disableAffinity"
            ));
        }
    }
    lines.join("\n")
}
