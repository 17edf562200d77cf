//! Turns results into text. One file for each output; none of them prints.

mod diagram;
pub mod diff;
pub mod doctor;
pub mod dot;
pub mod explain;
pub mod fleet;
pub mod matrix;
pub mod path;
pub mod probe;
pub mod prometheus;
pub mod report;
pub mod svg;
mod table;
pub mod tree;

use colored::{ColoredString, Colorize};

use crate::base::words;
use crate::checks::{Severity, Verdict};
use crate::machine::{Hop, HopKind, Machine};

const WIDTH: usize = 110;

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only string keys") + "\n"
}

/// Wraps prose under a label, so that later lines start below the first word.
fn hanging(label: &str, text: &str) -> String {
    let indent = " ".repeat(textwrap::core::display_width(label));
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(label)
        .subsequent_indent(&indent)
        .break_words(false);
    textwrap::fill(
        text,
        options.word_splitter(textwrap::WordSplitter::NoHyphenation),
    ) + "\n"
}

fn by_severity(severity: Severity, text: &str) -> ColoredString {
    match severity {
        Severity::Error => text.red().bold(),
        Severity::Warning => text.yellow().bold(),
        Severity::Note => text.cyan(),
    }
}

fn by_verdict(verdict: Verdict, text: &str) -> ColoredString {
    match verdict {
        Verdict::Pass => text.green().bold(),
        Verdict::Fail => text.red().bold(),
        Verdict::Warn | Verdict::Inconclusive => text.yellow().bold(),
    }
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// "node3: 2 sockets, 4 GPUs, 2 NICs, driver 580.178.04"
fn headline(machine: &Machine) -> String {
    let (host, nodes, sockets) = (
        &machine.evidence.host,
        machine.numa.host_nodes.len(),
        machine.numa.sockets().len(),
    );
    let parts = [
        machine.is_guest.then(|| "guest".to_owned()),
        (sockets > 0 && !machine.is_guest).then(|| words::counted(sockets, "socket")),
        (nodes > sockets || (machine.is_guest && nodes > 1))
            .then(|| words::counted(nodes, "NUMA node")),
        Some(if machine.gpus().is_empty() {
            "no GPU".into()
        } else {
            words::counted(machine.gpus().len(), "GPU")
        }),
        (!machine.nics().is_empty()).then(|| words::counted(machine.nics().len(), "NIC")),
        host.driver
            .as_ref()
            .map(|version| format!("driver {version}")),
    ];
    let name = host
        .name
        .as_ref()
        .map(|name| format!("{name}: "))
        .unwrap_or_default();
    format!("{name}{}", words::joined(parts.into_iter().flatten(), ", "))
}

/// A link in a few words: "Gen4 x8 of x16", "Gen5 x16, idle".
fn link_state(hop: &Hop) -> String {
    match (hop.kind, hop.working(), hop.best()) {
        (HopKind::Tunnel, ..) => "tunnel".into(),
        (HopKind::Emulated, ..) => "emulated".into(),
        (HopKind::Bypassed, ..) => "not the data path".into(),
        (_, Some(working), Some(best)) if hop.is_slow() => format!("{working} of {best}"),
        (_, Some(working), Some(best)) if hop.is_narrow() => {
            format!("{working} of x{}", best.width)
        }
        (_, Some(working), _) if hop.may_be_idling() => format!("{working}, idle"),
        (_, Some(working), _) => working.to_string(),
        (_, None, best) => {
            let stated = hop.stated_gb_s.map(|rate| format!("{rate:.1} GB/s"));
            hop.state()
                .map(|state| format!("{state} when read"))
                .or(stated)
                .or(best.map(|best| format!("up to {best}")))
                .unwrap_or_default()
        }
    }
}

/// "15.8 of 31.5 GB/s"
fn link_rate(hop: &Hop) -> String {
    match (hop.working(), hop.best().filter(|_| hop.is_degraded())) {
        (Some(working), Some(best)) => format!("{:.1} of {:.1} GB/s", working.gb_s(), best.gb_s()),
        (working, _) => working
            .map(|working| format!("{:.1} GB/s", working.gb_s()))
            .unwrap_or_default(),
    }
}

/// "PEX 8747 switch", from names that run to a line.
fn switch_name(machine: &Machine, address: crate::pci::Address) -> String {
    let name = machine
        .function(address)
        .and_then(|function| function.identity.short_name())
        .unwrap_or_default();
    let is_filler = |word: &&str| {
        ["PCI", "Switch", "Upstream", "Bridge"]
            .iter()
            .any(|filler| word.starts_with(filler))
            || word.contains("-Lane")
    };
    words::joined(
        name.split(' ')
            .take_while(|word| !is_filler(word))
            .take(3)
            .chain(["switch"]),
        " ",
    )
    .trim()
    .to_owned()
}
