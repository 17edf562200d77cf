//! The diagram as Graphviz source.

use super::diagram::{Band, Diagram};
use super::fabric::FabricSummary;
use super::part::Kind;
use super::tree::degraded_hops;
use crate::base::words;
use crate::machine::Machine;

const GRAPH_STYLE: &str = "rankdir=LR, labelloc=t, fontname=sans, nodesep=0.12";
const NODE_STYLE: &str =
    r#"shape=box, style="rounded,filled", fillcolor=white, fontname=sans, fontsize=11"#;
const EDGE_STYLE: &str = "fontname=sans, fontsize=10";

pub(crate) fn topology(machine: &Machine) -> String {
    let diagram = Diagram::new(machine, &degraded_hops(machine));
    let mut dot = String::from("graph gputopo {\n");
    dot += &format!("  graph [{GRAPH_STYLE}, {}];\n", label(&[&diagram.title]));
    dot += &format!("  node [{NODE_STYLE}];\n");
    dot += &format!("  edge [{EDGE_STYLE}];\n");

    let mut first_node = 0;
    for (number, band) in diagram.bands.iter().enumerate() {
        dot += &format!("  subgraph cluster{number} {{\n");
        dot += &format!("    {};\n", label(&[&band.title]));
        dot += &nodes_and_edges(band, first_node);
        dot += "  }\n";
        first_node += band.tiles.len();
    }
    if let Some(fabric) = &diagram.fabric {
        dot += &fabric_node(fabric);
    }
    dot + "}\n"
}

/// It has no edges, which would cross every cluster.
fn fabric_node(fabric: &FabricSummary) -> String {
    let groups = fabric.sound_groups();
    let exceptions = fabric.exceptions();
    let mut lines = vec![fabric.title()];
    lines.extend(groups.iter().chain(&exceptions).map(String::as_str));
    let mut attributes = label(&lines);
    if !exceptions.is_empty() {
        attributes += ", color=red, penwidth=3";
    }
    format!("  fabric [{attributes}];\n")
}

/// Nodes are numbered across the whole graph, so a band's start at `first_node`.
fn nodes_and_edges(band: &Band, first_node: usize) -> String {
    let mut dot = String::new();
    for (index, tile) in band.tiles.iter().enumerate() {
        let node = first_node + index;
        let mut attributes = label(&[&tile.title, &tile.subtitle]);
        attributes += match tile.kind {
            Kind::Gpu => r##", fillcolor="#dff2e2""##,
            Kind::Nic => r##", fillcolor="#e0ebfb""##,
            _ => "",
        };
        dot += &format!("    n{node} [{attributes}];\n");

        let Some(wire) = &tile.wire else { continue };
        let parent = first_node + wire.parent;
        let columns = tile.column - band.tiles[wire.parent].column;
        let mut attributes = label(&[&wire.link_state, &wire.slot]);
        attributes += &format!(", minlen={columns}");
        if wire.is_marked {
            attributes += ", color=red, fontcolor=red, penwidth=3";
        }
        dot += &format!("    n{parent} -- n{node} [{attributes}];\n");
    }
    dot
}

/// The attribute that shows these lines, without the empty ones.
fn label(lines: &[&str]) -> String {
    let lines = lines.iter().copied().filter(|line| !line.is_empty());
    format!(r#"label="{}""#, words::joined(lines.map(escaped), r"\n"))
}

/// Graphviz expands backslash escapes and HTML entities in a label.
fn escaped(line: &str) -> String {
    line.replace('\\', r"\\")
        .replace('"', r#"\""#)
        .replace('&', "&amp;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_text() {
        assert_eq!(
            label(&[r#"a"];\N"#, "", "&lt;"]),
            r#"label="a\"];\\N\n&amp;lt;""#
        );
    }
}
