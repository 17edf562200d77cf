use crate::live::probe::Scope;
use crate::render::matrix::Matrix;
use anyhow::Result;

use super::output::Formatted;
use super::source::Source;

#[derive(clap::Args)]
pub struct Arguments {
    /// Also show the rate that each pair can expect
    #[arg(long)]
    bandwidth: bool,
    #[command(flatten)]
    output: Formatted,
    #[command(flatten)]
    source: Source,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let machine = arguments.source.machine(Scope::default(), false)?;
    crate::base::limits::within(
        machine.endpoints.len(),
        crate::base::limits::GPUS,
        "devices in a matrix",
    )?;
    let matrix = Matrix::new(&machine, arguments.bandwidth);
    arguments.output.print(&matrix, || matrix.text())?;
    Ok(0)
}
