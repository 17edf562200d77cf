//! `numactl -H`: nodes with their CPUs, memory and distances.

use anyhow::Result;

use super::{Page, Reader, size};
use crate::input::text::lines::Line;

#[derive(Default)]
pub struct Numactl {
    in_distances: bool,
}

impl Numactl {
    fn read_field(&mut self, line: &Line, page: &mut Page) -> Option<()> {
        let (key, value) = line.key_and_value()?;
        if key == "node distances" {
            self.in_distances = true;
            return Some(());
        }
        match key.split(' ').collect::<Vec<_>>()[..] {
            ["node", id, "cpus"] => {
                page.evidence.host.node(id.parse().ok()?)?.cpus = value.parse().ok()
            }
            ["node", id, "size"] => {
                page.evidence.host.node(id.parse().ok()?)?.memory_bytes = size(value)
            }
            [id] => {
                let distances = value
                    .split(' ')
                    .map(|distance| distance.parse().ok())
                    .collect::<Option<_>>()?;
                page.evidence
                    .host
                    .nodes
                    .get_mut(&id.parse().ok()?)?
                    .distances
                    .get_or_insert(distances);
            }
            _ => return None,
        }
        page.recognise("numactl -H", line.number);
        Some(())
    }
}

impl Reader for Numactl {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        Ok((self.in_distances || line.lower.starts_with("node "))
            && self.read_field(line, page).is_some())
    }

    fn end_block(&mut self, _: &mut Page) -> Result<()> {
        self.in_distances = false;
        Ok(())
    }
}
