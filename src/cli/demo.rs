use anyhow::Result;

use super::SUCCESS;
use super::output::{self, Format, Formatted};
use crate::checks::Options;
use crate::diagnosis::diagnose;
use crate::input::Inputs;
use crate::machine::Machine;
use crate::render;

const EXAMPLE: &[u8] = include_bytes!("../../fixtures/x8-uplink.tar.gz");
const LABEL: &str =
    "This is a built-in example, not your machine. `gputopo doctor` looks at yours.";

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    output: Formatted,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let machine = Machine::from_inputs(Inputs::from_bytes("example", EXAMPLE)?, None)?;
    let mut diagnosis = diagnose(&machine, &Options::default());
    output::print(match arguments.output.format {
        Format::Text => format!("{LABEL}\n\n{}", render::doctor::text(&machine, &diagnosis)),
        Format::Json => {
            diagnosis.assumptions = vec![LABEL.into()];
            render::json(&diagnosis)
        }
    })?;
    Ok(SUCCESS)
}
