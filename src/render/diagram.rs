//! Lays the tree out on a grid, left to right, with a row for each GPU and NIC. SVG and DOT both draw from this.

use super::link_state;
use super::tree::{Kind, Part, Tree};
use crate::machine::Machine;

pub struct Tile {
    pub kind: Kind,
    pub title: String,
    pub subtitle: String,
    pub column: usize,
    pub row: usize,
    pub parent: Option<usize>,
    /// The link to its parent.
    pub link: String,
    pub slot: String,
    pub faulty: bool,
}

/// A NUMA node's tiles.
pub struct Band {
    pub title: String,
    pub tiles: std::ops::Range<usize>,
    pub rows: usize,
}

pub struct Diagram {
    pub title: String,
    pub bands: Vec<Band>,
    /// Rows count from the top of their band.
    pub tiles: Vec<Tile>,
    pub columns: usize,
}

struct Layout<'a> {
    machine: &'a Machine,
    blamed: &'a [usize],
    tiles: Vec<Tile>,
    row: usize,
}

impl Layout<'_> {
    fn place(&mut self, part: &Part, parent: Option<usize>, column: usize) {
        // A root port's address names its root complex, which then needs no column.
        if part.kind == Kind::RootComplex
            && part
                .children
                .iter()
                .all(|child| child.kind == Kind::RootPort)
        {
            return part
                .children
                .iter()
                .for_each(|port| self.place(port, None, column));
        }
        let hop = part.hop.map(|hop| &self.machine.hops[hop]);
        let is_endpoint = matches!(part.kind, Kind::Gpu | Kind::Nic);
        let address = part.address.map(|address| address.to_string());
        let (title, subtitle) = match address {
            Some(address) if is_endpoint => (format!("{}  {}", part.label, part.detail), address),
            _ => (
                part.label.clone(),
                address.unwrap_or_else(|| part.detail.clone()),
            ),
        };
        let (at, row) = (self.tiles.len(), self.row);
        self.tiles.push(Tile {
            kind: part.kind,
            title,
            subtitle,
            column,
            row,
            parent,
            link: hop.map(link_state).unwrap_or_default(),
            slot: hop
                .and_then(|hop| hop.slot.as_deref())
                .unwrap_or_default()
                .into(),
            faulty: hop.is_some_and(|hop| hop.is_degraded() || self.blamed.contains(&hop.id)),
        });
        self.row += usize::from(part.children.is_empty());
        part.children
            .iter()
            .for_each(|child| self.place(child, Some(at), column + 1));
    }
}

impl Diagram {
    /// Degraded hops are always marked, and `blamed` ones too.
    pub fn new(machine: &Machine, blamed: &[usize]) -> Self {
        let (tree, mut layout) = (
            Tree::new(machine),
            Layout {
                machine,
                blamed,
                tiles: Vec::new(),
                row: 0,
            },
        );
        let band = |node: &Part| {
            let first = layout.tiles.len();
            layout.row = 0;
            node.children
                .iter()
                .for_each(|root| layout.place(root, None, 0));
            Band {
                title: format!("{} {}", node.label, node.detail),
                tiles: first..layout.tiles.len(),
                rows: layout.row,
            }
        };
        let bands = tree.nodes.iter().map(band).collect();
        let mut tiles = layout.tiles;
        let last = tiles.iter().map(|tile| tile.column).max().unwrap_or(0);
        tiles
            .iter_mut()
            .filter(|tile| matches!(tile.kind, Kind::Gpu | Kind::Nic))
            .for_each(|tile| tile.column = last);
        Self {
            title: tree.summary,
            bands,
            tiles,
            columns: last + 1,
        }
    }
}
