use anyhow::Result;
use clap::ValueEnum;

use super::input_args::InputArgs;
use super::{SUCCESS, output};
use crate::render;
use crate::render::tree::Tree;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Svg,
    Dot,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let machine = arguments.input.layout()?;
    output::print(match arguments.format {
        Format::Text => Tree::new(&machine).coloured_text(&machine),
        Format::Json => render::json(&Tree::new(&machine)),
        Format::Svg => render::svg::topology(&machine),
        Format::Dot => render::dot::topology(&machine),
    })?;
    Ok(SUCCESS)
}
