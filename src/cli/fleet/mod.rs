mod members;

use std::path::PathBuf;

use anyhow::Result;

use super::output::Formatted;
use super::{COULD_NOT_RUN, NEEDS_ATTENTION, SUCCESS};
use crate::checks::Verdict;
use crate::compare::fleet::Fleet;
use crate::render;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Captures, `doctor --format json` or any other input; or folders and archives of those
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    output: Formatted,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let fleet = members::read(&arguments.inputs);
    arguments
        .output
        .print(&fleet, || render::fleet::text(&fleet))?;
    Ok(exit_code(&fleet))
}

fn exit_code(fleet: &Fleet) -> u8 {
    if !fleet.causes.is_empty() {
        NEEDS_ATTENTION
    } else if !fleet.unreadable.is_empty() {
        COULD_NOT_RUN
    } else if fleet.count(Verdict::Inconclusive) > 0 {
        Verdict::Inconclusive.exit_code()
    } else {
        SUCCESS
    }
}
