use anyhow::Result;

use super::SUCCESS;
use super::input_args::InputArgs;
use super::output::Formatted;
use crate::base::limits;
use crate::render::matrix::Matrix;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Also show the rate that each pair can expect
    #[arg(long)]
    bandwidth: bool,
    #[command(flatten)]
    output: Formatted,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let machine = arguments.input.unprobed_machine()?;
    limits::within(machine.endpoints.len(), limits::GPUS, "devices in a matrix")?;
    let matrix = if arguments.bandwidth {
        Matrix::with_bandwidth(&machine)
    } else {
        Matrix::new(&machine)
    };
    arguments.output.print(&matrix, || matrix.text())?;
    Ok(SUCCESS)
}
