use crate::diagnosis::Diagnosis;
use crate::render;
use anyhow::Result;
use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;

use super::output;

#[derive(Clone, Copy, ValueEnum)]
enum Document {
    Man,
    Bash,
    Zsh,
    Fish,
    Schema,
    Rules,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// What to print
    document: Document,
}

/// One page, with a section for each command.
fn man_page(command: clap::Command, page: &mut Vec<u8>) -> Result<()> {
    let top = clap_mangen::Man::new(command.clone().disable_help_subcommand(true));
    top.render_title(page)?;
    top.render_name_section(page)?;
    top.render_synopsis_section(page)?;
    top.render_extra_section(page)?;
    let mut text = String::from_utf8(std::mem::take(page))?.replace(".SH EXTRA", ".SH DESCRIPTION");
    for subcommand in command.get_subcommands() {
        let (man, mut section) = (
            clap_mangen::Man::new(
                subcommand
                    .clone()
                    .bin_name(format!("gputopo {}", subcommand.get_name())),
            ),
            Vec::new(),
        );
        man.render_description_section(&mut section)?;
        man.render_synopsis_section(&mut section)?;
        man.render_options_section(&mut section)?;
        let heading = format!(".SH \"GPUTOPO {}\"", subcommand.get_name().to_uppercase());
        text += &String::from_utf8(section)?
            .replace(".SH ", ".SS ")
            .replace(".SS DESCRIPTION", &heading);
    }
    *page = text.into();
    Ok(())
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let (mut command, mut bytes) = (super::Arguments::command(), Vec::new());
    match arguments.document {
        Document::Man => man_page(command, &mut bytes)?,
        Document::Bash => clap_complete::generate(Shell::Bash, &mut command, "gputopo", &mut bytes),
        Document::Zsh => clap_complete::generate(Shell::Zsh, &mut command, "gputopo", &mut bytes),
        Document::Fish => clap_complete::generate(Shell::Fish, &mut command, "gputopo", &mut bytes),
        Document::Schema => {
            let generator = schemars::generate::SchemaSettings::draft2020_12()
                .for_serialize()
                .into_generator();
            bytes = render::json(&generator.into_root_schema_for::<Diagnosis>()).into();
        }
        Document::Rules => bytes = render::explain::markdown().into(),
    }
    output::print(bytes)?;
    Ok(0)
}
