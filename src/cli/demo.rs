use crate::input::Inputs;
use crate::machine::Machine;
use crate::render;
use anyhow::Result;

use super::output::Formatted;

const EXAMPLE: &[u8] = include_bytes!("../../fixtures/x8-uplink.tar.gz");
const LABEL: &str =
    "This is a built-in example, not your machine. `gputopo doctor` looks at yours.";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    output: Formatted,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let machine = Machine::new(Inputs::from_bytes("example", EXAMPLE)?.into_evidence(None)?);
    let diagnosis = crate::diagnosis::diagnose(&machine, &crate::checks::Options::default());
    let labelled = crate::diagnosis::Diagnosis {
        assumptions: vec![LABEL.into()],
        ..diagnosis.clone()
    };
    arguments.output.print(&labelled, || {
        format!("{LABEL}\n\n{}", render::doctor::text(&machine, &diagnosis))
    })?;
    Ok(0)
}
