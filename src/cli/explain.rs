use crate::{render, rules};
use anyhow::{Context, Result};

use super::output::{self, Format, Formatted};

#[derive(clap::Args)]
pub struct Arguments {
    /// A rule's name, such as link-width [default: list them all]
    rule: Option<String>,
    #[command(flatten)]
    output: Formatted,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let find = |name: String| {
        rules::named(&name)
            .with_context(|| format!("there is no rule {name}; `gputopo explain` lists them"))
    };
    output::print(
        match (
            arguments.rule.map(find).transpose()?,
            arguments.output.format,
        ) {
            (Some(rule), Format::Text) => render::explain::text(rule),
            (None, Format::Text) => render::explain::list(),
            (rule, Format::Json) => render::explain::json(
                &rule.map_or(rules::RULES.iter().collect(), |rule| vec![rule]),
            ),
        },
    )?;
    Ok(0)
}
