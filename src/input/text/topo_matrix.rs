//! `nvidia-smi topo -m`: pair classes and affinities, by number and with no addresses.

use anyhow::Result;

use super::{Page, Reader};
use crate::base::{IdSet, Text};
use crate::evidence::{GpuKey, GpuRecord, StatedMatrix};
use crate::input::text::lines::Line;

#[derive(Default)]
pub struct TopoMatrix {
    columns: Vec<String>,
    matrix: StatedMatrix,
}

const MOST_COLUMNS: usize = 512;

fn is_class(word: &str) -> bool {
    ["x", "pix", "pxb", "phb", "node", "sys", "soc", "c2c"].contains(&word)
        || word
            .strip_prefix("nv")
            .is_some_and(|links| links.parse::<u8>().is_ok())
}

fn gpu_number(label: &str) -> Option<u32> {
    label.strip_prefix("gpu")?.parse().ok()
}

impl TopoMatrix {
    fn read_row(&mut self, line: &Line, page: &mut Page) -> Option<()> {
        let label = self.columns.get(self.matrix.classes.len())?;
        let mut words = line
            .lower
            .strip_prefix(label.as_str())?
            .strip_prefix(' ')?
            .split(' ');
        let classes: Vec<&str> = words.by_ref().take(self.columns.len()).collect();
        if classes.len() < self.columns.len() || !classes.iter().all(|word| is_class(word)) {
            return None;
        }
        // Drivers before 384 said SOC.
        self.matrix.classes.push(
            classes
                .iter()
                .map(|word| word.replace("soc", "sys").to_ascii_uppercase().into())
                .collect(),
        );
        if let Some(number) = gpu_number(label) {
            let mut affinity = || words.next().and_then(|list| list.parse::<IdSet>().ok());
            let (cpu_affinity, memory_affinity) = (affinity(), affinity());
            memory_affinity
                .iter()
                .filter_map(|nodes| nodes.first())
                .for_each(|&id| _ = page.evidence.host.node(id));
            let record = GpuRecord::new(GpuKey::Index(number), page.at(line));
            page.evidence.add_gpu(GpuRecord {
                cpu_affinity,
                memory_affinity,
                ..record
            });
        }
        page.recognise("nvidia-smi topo -m", line.number.saturating_sub(1).max(1));
        Some(())
    }

    /// Reads `NIC0: mlx5_0`.
    fn read_legend(&mut self, line: &Line) -> Option<()> {
        let (number, name) = line.after("nic")?.split_once(": ")?;
        *self.matrix.nics.get_mut(number.parse::<usize>().ok()?)? = line.cased(name).into();
        Some(())
    }
}

impl Reader for TopoMatrix {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        // Some pastes keep what is left of the underline code.
        let header = ["^[", "[4m"].iter().fold(line.lower, |text, code| {
            text.strip_prefix(code).unwrap_or(text)
        });
        if header.strip_prefix("gpu0 ").is_some_and(|rest| {
            ["gpu1", "nic0", "mlx", "cpu affinity"]
                .iter()
                .any(|next| rest.starts_with(next))
        }) {
            self.end_block(page)?;
            self.columns = header
                .split(' ')
                .take_while(|&word| word != "cpu")
                .take(MOST_COLUMNS)
                .map(String::from)
                .collect();
            self.matrix.gpus = self
                .columns
                .iter()
                .map_while(|label| gpu_number(label))
                .count();
            self.matrix.nics = self.columns[self.matrix.gpus..]
                .iter()
                .map(|label| Text::new(label))
                .collect();
            return Ok(true);
        }
        Ok(!self.columns.is_empty()
            && self
                .read_row(line, page)
                .or_else(|| self.read_legend(line))
                .is_some())
    }

    fn end_block(&mut self, page: &mut Page) -> Result<()> {
        let Self { matrix, .. } = std::mem::take(self);
        if !matrix.classes.is_empty() {
            page.evidence.matrix.get_or_insert(matrix);
        }
        Ok(())
    }
}
