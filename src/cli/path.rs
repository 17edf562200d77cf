use crate::live::probe::Scope;
use crate::machine::{Machine, Selector, Vertex};
use crate::render::path::Path;
use anyhow::{Result, ensure};

use super::output::Formatted;
use super::source::Source;

#[derive(clap::Args)]
pub struct Arguments {
    /// gpu0, nic1, mlx5_0, node1, an address or a UUID
    #[arg(value_name = "A")]
    from: Selector,
    /// The other end, named in the same way
    #[arg(value_name = "B")]
    to: Selector,
    #[command(flatten)]
    output: Formatted,
    #[command(flatten)]
    source: Source,
}

fn vertex(machine: &Machine, selector: &Selector) -> Result<Vertex> {
    let Selector::Node(id) = *selector else {
        return Ok(Vertex::Endpoint(
            machine.find(&machine.endpoints, selector)?.id,
        ));
    };
    let nodes = &machine.numa.host_nodes;
    ensure!(
        !nodes.is_empty(),
        "there is no {selector}: the evidence has no NUMA nodes"
    );
    ensure!(
        machine.numa.node(id).is_some(),
        "there is no {selector}; the machine has {}",
        crate::base::words::numbered("node", nodes.iter().copied())
    );
    Ok(Vertex::Node(Some(id)))
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let machine = arguments.source.machine(Scope::default(), false)?;
    let (from, to) = (
        vertex(&machine, &arguments.from)?,
        vertex(&machine, &arguments.to)?,
    );
    ensure!(
        from != to,
        "{} and {} are the same",
        arguments.from,
        arguments.to
    );
    let path = Path::new(&machine, from, to);
    arguments.output.print(&path, || path.text(&machine))?;
    Ok(0)
}
