//! `numactl -H`: nodes with their CPUs, memory and distances.

use anyhow::Result;

use crate::evidence::Host;
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::text::values::size;

pub(crate) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    line.after("node ")?;
    read_node(line, &mut Host::default())?;
    Some(Box::<Numactl>::default())
}

#[derive(Default)]
struct Numactl {
    in_distances: bool,
}

/// Reads `node 0 cpus: 0 1 2` and `node 0 size: 9 MB`.
fn read_node(line: &Line, host: &mut Host) -> Option<()> {
    let (key, value) = line.key_and_value()?;
    let (id, field) = key.strip_prefix("node ")?.split_once(' ')?;
    let id = id.parse().ok()?;
    match field {
        "cpus" => host.node(id)?.cpus = value.parse().ok(),
        "size" => host.node(id)?.memory_bytes = size(value),
        _ => return None,
    }
    Some(())
}

/// Reads `0: 10 21`.
fn read_distances(line: &Line, host: &mut Host) -> Option<()> {
    let (id, row) = line.key_and_value()?;
    let distances: Option<Vec<u32>> = row.split(' ').map(|word| word.parse().ok()).collect();
    let node = host.nodes.get_mut(&id.parse().ok()?)?;
    node.distances.get_or_insert(distances?);
    Some(())
}

impl Reader for Numactl {
    fn read(&mut self, line: &Line, _: &Context, facts: &mut Facts) -> Result<Step> {
        if line.lower.starts_with("node distances") {
            self.in_distances = true;
            return Ok(Step::Taken);
        }
        Ok(Step::taken_if(if self.in_distances {
            read_distances(line, &mut facts.host)
        } else {
            read_node(line, &mut facts.host)
        }))
    }

    fn finish(self: Box<Self>, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
        Ok(Outcome::Recognised)
    }
}
