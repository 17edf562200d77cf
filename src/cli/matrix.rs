use anyhow::Result;
use gputopo::probe::Survey;
use gputopo::render::matrix::Matrix;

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
    let machine = arguments.source.machine(Survey::default(), false)?;
    gputopo::base::limits::within(
        machine.endpoints.len(),
        gputopo::base::limits::GPUS,
        "devices in a matrix",
    )?;
    let matrix = Matrix::new(&machine, arguments.bandwidth);
    arguments.output.print(&matrix, || matrix.text())?;
    Ok(0)
}
