use anyhow::Result;
use gputopo::input::Inputs;
use gputopo::topology::Topology;
use gputopo::{render, rules};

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
    let machine = Topology::new(Inputs::from_bytes("example", EXAMPLE)?.into_evidence(None)?);
    let diagnosis = rules::diagnose(&machine, &rules::Options::default());
    let labelled = gputopo::diagnosis::Diagnosis {
        assumptions: vec![LABEL.into()],
        ..diagnosis.clone()
    };
    arguments.output.print(&labelled, || {
        format!("{LABEL}\n\n{}", render::doctor::text(&machine, &diagnosis))
    })?;
    Ok(0)
}
