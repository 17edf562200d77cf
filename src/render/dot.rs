//! The diagram as Graphviz source.

use super::diagram::Diagram;
use super::tree::Kind;
use crate::base::words;
use crate::machine::Machine;

/// Graphviz expands backslash escapes and HTML entities in a label.
fn quoted(lines: &[&str]) -> String {
    let escape = |line: &&str| {
        line.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
    };
    format!(
        "\"{}\"",
        words::joined(
            lines.iter().filter(|line| !line.is_empty()).map(escape),
            "\\n"
        )
    )
}

pub fn topology(machine: &Machine) -> String {
    let diagram = Diagram::new(machine, &[]);
    let mut dot = format!(
        "graph gputopo {{\n  graph [rankdir=LR, labelloc=t, fontname=sans, nodesep=0.12, label={}];\n",
        quoted(&[&diagram.title])
    );
    dot += "  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=sans, fontsize=11];\n  edge [fontname=sans, fontsize=10];\n";
    for (number, band) in diagram.bands.iter().enumerate() {
        dot += &format!(
            "  subgraph cluster{number} {{\n    label={};\n",
            quoted(&[&band.title])
        );
        for (at, tile) in band.tiles.clone().map(|at| (at, &diagram.tiles[at])) {
            let fill = match tile.kind {
                Kind::Gpu => ", fillcolor=\"#dff2e2\"",
                Kind::Nic => ", fillcolor=\"#e0ebfb\"",
                _ => "",
            };
            dot += &format!(
                "    n{at} [label={}{fill}];\n",
                quoted(&[&tile.title, &tile.subtitle])
            );
            if let Some(parent) = tile.parent {
                let fault = if tile.faulty {
                    ", color=red, fontcolor=red, penwidth=3"
                } else {
                    ""
                };
                let length = tile.column - diagram.tiles[parent].column;
                dot += &format!(
                    "    n{parent} -- n{at} [label={}, minlen={length}{fault}];\n",
                    quoted(&[&tile.link, &tile.slot])
                );
            }
        }
        dot += "  }\n";
    }
    dot + "}\n"
}
