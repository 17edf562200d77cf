use std::path::PathBuf;

use crate::checks::Severity;
use crate::policy::Policy;
use anyhow::{Result, ensure};

use super::output::{self, Output};
use super::source::{Probing, Source};

const HEADER: &str = "# The machine that this site expects. Any key may be left out.\n\n";
const FOOTER: &str = "\n# An accepted finding stays visible, and no longer changes the verdict.\n\
    # [[accept]]\n# rule = \"slot-limit\"\n# device = \"gpu2\"\n# reason = \"an x8 riser, by design\"\n";

#[derive(clap::Args)]
pub struct Arguments {
    /// The TOML file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace FILE if it exists
    #[arg(long, requires = "output")]
    force: bool,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    probing: Probing,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let output = Output::new(arguments.output.as_deref(), arguments.force)?;
    let machine = arguments.source.machine(arguments.probing.scope(), false)?;
    ensure!(
        !machine.gpus().is_empty(),
        "no GPU was found, so there is nothing to expect"
    );
    if crate::diagnosis::diagnose(&machine, &crate::checks::Options::default())
        .count(Severity::Error)
        > 0
    {
        output::tell(
            "gputopo: this machine fails `gputopo doctor`, and the policy describes it with its faults",
        );
    }
    output.write(format!(
        "{HEADER}{}{FOOTER}",
        toml::to_string(&Policy::describing(&machine))?
    ))?;
    Ok(0)
}
