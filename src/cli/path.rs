use anyhow::{Result, ensure};

use super::SUCCESS;
use super::input_args::InputArgs;
use super::output::Formatted;
use crate::base::words;
use crate::machine::{Machine, Selector, Vertex};
use crate::render::path::Path;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// gpu0, nic1, mlx5_0, node1, an address or a UUID
    #[arg(value_name = "A")]
    from: Selector,
    /// The other end, named in the same way
    #[arg(value_name = "B")]
    to: Selector,
    #[command(flatten)]
    output: Formatted,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let machine = arguments.input.unprobed_machine()?;
    let from = find_end(&machine, &arguments.from)?;
    let to = find_end(&machine, &arguments.to)?;
    ensure!(
        from != to,
        "{} and {} are the same",
        arguments.from,
        arguments.to
    );

    let path = Path::new(&machine, from, to);
    arguments.output.print(&path, || path.text(&machine))?;
    Ok(SUCCESS)
}

fn find_end(machine: &Machine, selector: &Selector) -> Result<Vertex> {
    let Selector::Node(id) = *selector else {
        let device = machine.find(&machine.endpoints, selector)?;
        return Ok(Vertex::Endpoint(device.id));
    };
    let nodes = &machine.numa.host_nodes;
    ensure!(
        !nodes.is_empty(),
        "there is no {selector}: the evidence has no NUMA nodes"
    );
    ensure!(
        machine.numa.node(id).is_some(),
        "there is no {selector}; the machine has {}",
        words::numbered("node", nodes.iter().copied())
    );
    Ok(Vertex::Node(Some(id)))
}
