use crate::live::probe::Scope;
use crate::render::{self, tree::Tree};
use anyhow::Result;
use clap::ValueEnum;

use super::output;
use super::source::Source;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Svg,
    Dot,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    source: Source,
}

pub fn run(Arguments { format, source }: Arguments) -> Result<u8> {
    let machine = if source.is_live() {
        source.live.layout()
    } else {
        source.machine(Scope::default(), false)
    }?;
    output::print(match format {
        Format::Text => Tree::new(&machine).text(&machine, true),
        Format::Json => render::json(&Tree::new(&machine)),
        Format::Svg => render::svg::topology(&machine, &[]),
        Format::Dot => render::dot::topology(&machine),
    })?;
    Ok(0)
}
