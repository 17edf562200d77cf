//! The diagram as SVG.

use quick_xml::escape::escape;

use super::diagram::{Diagram, Tile};
use super::tree::Kind;
use crate::machine::Machine;

const STYLE: &str = include_str!("svg.css");
const MARGIN: usize = 10;
const BAND_HEAD: usize = 28;
const ROW: usize = 40;
const TILE_HEIGHT: usize = 34;
const TILE_WIDTH: usize = 132;
const LAST_WIDTH: usize = 240;
const GAP: usize = 132;

/// Text with its middle line at `y`, cut to about `room` pixels.
pub fn label(class: &str, x: usize, y: usize, text: &str, room: usize) -> String {
    let most = room * 10 / if class.contains("faint") { 60 } else { 72 };
    let cut: String = if text.chars().count() > most {
        text.chars().take(most - 1).chain(['…']).collect()
    } else {
        text.into()
    };
    // U+FFFE and U+FFFF are not allowed in XML.
    let cut = cut.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    if cut.is_empty() {
        cut
    } else {
        format!(
            "<text class=\"{class}\" x=\"{x}\" y=\"{}\">{}</text>\n",
            y + 4,
            escape(&cut)
        )
    }
}

pub fn document(title: &str, width: usize, height: usize, body: &str) -> String {
    let title = escape(title).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"gputopo\" role=\"img\" aria-label=\"{title}\" viewBox=\"0 0 {width} {height}\" \
         width=\"{width}\" height=\"{height}\">\n<style>{STYLE}</style>\n<rect class=\"paper\" width=\"{width}\" height=\"{height}\"/>\n{body}</svg>\n"
    )
}

fn left(column: usize) -> usize {
    2 * MARGIN + column * (TILE_WIDTH + GAP)
}

fn draw_tile(diagram: &Diagram, tile: &Tile, top: usize) -> String {
    let middle = |tile: &Tile| top + tile.row * ROW + TILE_HEIGHT / 2;
    let (x, y, mut svg) = (left(tile.column), middle(tile), String::new());
    if let Some(parent) = tile.parent.map(|parent| &diagram.tiles[parent]) {
        let (start, fault) = (
            left(parent.column) + TILE_WIDTH,
            if tile.faulty { " fault" } else { "" },
        );
        svg += &format!(
            "<path class=\"wire\" d=\"M{start} {}h10V{y}\"/><path class=\"wire{fault}\" d=\"M{} {y}H{x}\"/>\n",
            middle(parent),
            start + 10
        );
        svg += &label(&format!("end{fault}"), x - 5, y - 9, &tile.link, GAP + 20);
        svg += &label("end faint", x - 5, y + 9, &tile.slot, GAP - 5);
    }
    let (class, width) = match tile.kind {
        Kind::Gpu => ("gpu", LAST_WIDTH),
        Kind::Nic => ("nic", LAST_WIDTH),
        _ => ("part", TILE_WIDTH),
    };
    svg += &format!(
        "<rect class=\"{class}\" x=\"{x}\" y=\"{}\" width=\"{width}\" height=\"{TILE_HEIGHT}\" rx=\"4\"/>\n",
        y - TILE_HEIGHT / 2
    );
    svg + &label("name", x + 6, y - 7, &tile.title, width - 8)
        + &label("faint", x + 6, y + 8, &tile.subtitle, width)
}

pub fn topology(machine: &Machine, blamed: &[usize]) -> String {
    let diagram = Diagram::new(machine, blamed);
    let width = (left(diagram.columns - 1) + LAST_WIDTH + 2 * MARGIN).max(480);
    let (mut body, mut top) = (label("name", MARGIN, 14, &diagram.title, width), BAND_HEAD);
    for band in &diagram.bands {
        let height = BAND_HEAD + band.rows * ROW + 2;
        body += &format!(
            "<rect class=\"band\" x=\"{MARGIN}\" y=\"{top}\" width=\"{}\" height=\"{height}\" rx=\"6\"/>\n",
            width - 2 * MARGIN
        );
        body += &label(
            "name",
            2 * MARGIN,
            top + BAND_HEAD / 2,
            &band.title,
            width - 4 * MARGIN,
        );
        body.extend(
            diagram.tiles[band.tiles.clone()]
                .iter()
                .map(|tile| draw_tile(&diagram, tile, top + BAND_HEAD)),
        );
        top += height + MARGIN;
    }
    document(&diagram.title, width, top, &body)
}
