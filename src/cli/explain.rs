use anyhow::{Context, Result};

use super::SUCCESS;
use super::output::{self, Format, Formatted};
use crate::render::explain;
use crate::rules::{self, RULES};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A rule's name, such as link-width [default: list them all]
    rule: Option<String>,
    #[command(flatten)]
    output: Formatted,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let format = arguments.output.format;
    output::print(match &arguments.rule {
        Some(name) => one_rule(name, format)?,
        None => all_rules(format),
    })?;
    Ok(SUCCESS)
}

fn one_rule(name: &str, format: Format) -> Result<String> {
    let rule = rules::named(name)
        .with_context(|| format!("there is no rule {name}; `gputopo explain` lists them"))?;
    Ok(match format {
        Format::Text => explain::text(rule),
        Format::Json => explain::json(&[rule]),
    })
}

fn all_rules(format: Format) -> String {
    match format {
        Format::Text => explain::list(),
        Format::Json => explain::json(&Vec::from_iter(RULES)),
    }
}
