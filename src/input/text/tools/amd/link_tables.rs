//! The tables of `amd-smi topology` and `amd-smi xgmi`, which name GPUs by their addresses.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{CUT_TABLE, NO_LINK_TYPES, hive_in_row, new_record};
use crate::base::limits;
use crate::evidence::{GpuKey, GpuRecord, Origin, XgmiPorts};
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::pci::Address;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Table {
    #[default]
    Other,
    LinkTypes,
    /// Its cells are ports in some versions, and the links to each peer in others.
    States,
}

impl Table {
    fn under(heading: &str) -> Option<Self> {
        Some(match heading.strip_suffix(':')? {
            "link type table" => Self::LinkTypes,
            "xgmi link status" | "gpu link port status" => Self::States,
            "access table" | "weight table" | "hops table" | "numa bw table"
            | "link metric table" => Self::Other,
            _ => return None,
        })
    }
}

pub(crate) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    Table::under(line.lower)?;
    Some(Box::<LinkTables>::default())
}

#[derive(Default)]
struct LinkTables {
    table: Table,
    columns: Vec<GpuKey>,
    /// The columns of the table of link types whose rows are still to come.
    awaited: BTreeSet<GpuKey>,
    has_gpus: bool,
}

/// A partition of an Instinct GPU is shown as a further function.
fn key_in(word: &str) -> Option<GpuKey> {
    Some(GpuKey::Address(Address::parse(word)?.first_function()))
}

fn count_states(cells: &[&str], state: &str) -> usize {
    let states = cells.iter().flat_map(|cell| cell.split('/'));
    states.filter(|&found| found == state).count()
}

impl LinkTables {
    fn read_row(&mut self, key: GpuKey, cells: &[&str], origin: Origin) -> GpuRecord {
        let mut record = new_record(key, origin.clone());
        match self.table {
            Table::LinkTypes => {
                record.xgmi.hive = Some(hive_in_row(key, &self.columns, cells, origin));
                if cells.len() == self.columns.len() {
                    self.awaited.remove(&key);
                }
            }
            Table::States => {
                let up = count_states(cells, "u");
                let down = count_states(cells, "d");
                if up + down > 0 {
                    record.xgmi.ports = Some(XgmiPorts { up, down, origin });
                }
            }
            Table::Other => {}
        }
        record
    }
}

impl Reader for LinkTables {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if let Some(table) = Table::under(line.lower) {
            self.table = table;
            return Ok(Step::Taken);
        }
        let words: Vec<&str> = line.lower.split(' ').take(limits::GPUS).collect();
        if let Some(columns) = words.iter().map(|word| key_in(word)).collect() {
            self.columns = columns;
            self.has_gpus = true;
            if self.table == Table::LinkTypes {
                self.awaited.extend(&self.columns);
            }
            return Ok(Step::Taken);
        }
        let (address, cells) = match words[..] {
            ["bdf" | "read" | "write", ..] => return Ok(Step::Taken),
            ["legend:"] | [.., "table:"] => {
                self.table = Table::Other;
                return Ok(Step::Taken);
            }
            [number, address, ref cells @ ..] if number.starts_with("gpu") => (address, cells),
            [address, ref cells @ ..] => (address, cells),
            [] => return Ok(Step::Declined),
        };
        // lspci's lines start with an address too, and have a colon after the class.
        let is_row = !line.lower.contains(": ");
        let Some(key) = key_in(address).filter(|_| is_row) else {
            return Ok(Step::Declined);
        };
        self.has_gpus = true;
        let record = self.read_row(key, cells, context.cite(line));
        if record.xgmi.is_known() || !facts.gpus.iter().any(|gpu| gpu.key == key) {
            facts.gpus.push(record);
        }
        facts.check_limits()?;
        Ok(Step::Taken)
    }

    /// The legend.
    fn could_print(&self, line: &Line) -> bool {
        line.lower.contains(" = ") || line.lower.contains("u:up d:down")
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        if !self.has_gpus {
            return Ok(Outcome::Nothing);
        }
        if !self.awaited.is_empty() {
            facts.omission = Some(CUT_TABLE);
        } else if !facts.gpus.iter().any(|gpu| gpu.xgmi.is_known()) {
            facts.omission = Some(NO_LINK_TYPES);
        }
        Ok(Outcome::Recognised)
    }
}
