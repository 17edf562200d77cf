use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::Text;
use crate::compare::fleet::{Fleet, Member, Unreadable};
use crate::render;
use anyhow::{Context, Result, ensure};
use rayon::iter::{Either, IntoParallelIterator, ParallelIterator};

use super::COULD_NOT_RUN;
use super::output::Formatted;
use super::source::diagnosis_at;

#[derive(clap::Args)]
pub struct Arguments {
    /// One for each machine: captures, `doctor --format json` or any other input; or folders of those
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    output: Formatted,
}

/// Each machine's path, with whether it was found in a folder.
fn machines_in(input: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let is_one_machine = ["sys", "bus/pci", "sos_commands"]
        .iter()
        .any(|marker| input.join(marker).is_dir());
    if !input.is_dir() || is_one_machine {
        return Ok(vec![(input.to_owned(), false)]);
    }
    let entries = input
        .read_dir()
        .and_then(|entries| entries.collect::<Result<Vec<_>, _>>())
        .with_context(|| input.display().to_string())?;
    let mut paths: Vec<_> = entries
        .iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| (entry.path(), true))
        .collect();
    ensure!(
        !paths.is_empty(),
        "{}: the folder is empty",
        input.display()
    );
    paths.sort();
    Ok(paths)
}

/// A file's name without its endings. A host's name has dots of its own.
fn stem(path: &Path) -> Text {
    const ENDINGS: [&str; 12] = [
        "gz", "tgz", "bz2", "xz", "zst", "tar", "txt", "log", "json", "xml", "out", "md",
    ];
    let name = path
        .file_name()
        .unwrap_or(path.as_os_str())
        .to_string_lossy();
    let shorter = |name: &&str| {
        name.rsplit_once('.')
            .filter(|(_, ending)| ENDINGS.contains(ending))
            .map(|(stem, _)| stem.len())
    };
    let mut stem = &*name;
    while let Some(length) = shorter(&stem) {
        stem = &stem[..length];
    }
    stem.into()
}

fn member(path: &Path, is_in_folder: bool) -> Result<Member> {
    // A pipe that the user names is read. One that lies in a folder would block.
    ensure!(
        !is_in_folder || path.is_file() || path.is_dir(),
        "not a regular file"
    );
    let diagnosis = diagnosis_at(path)?;
    let captured_name = diagnosis
        .machine
        .host
        .clone()
        .filter(|_| diagnosis.machine.time.is_some());
    Ok(Member::new(
        captured_name.unwrap_or_else(|| stem(path)),
        diagnosis,
    ))
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let paths: Vec<_> = arguments
        .inputs
        .iter()
        .map(|input| machines_in(input))
        .collect::<Result<Vec<_>>>()?
        .concat();
    let (mut members, unreadable): (Vec<_>, Vec<_>) =
        paths.into_par_iter().partition_map(|(path, is_in_folder)| {
            match member(&path, is_in_folder) {
                Ok(member) => Either::Left((path, member)),
                Err(error) => {
                    let (file, why) = (path.to_string_lossy(), format!("{error:#}"));
                    let why = why
                        .trim_start_matches(&format!("{file}: "))
                        .split(". gputopo reads")
                        .next()
                        .unwrap_or_default()
                        .into();
                    Either::Right(Unreadable {
                        file: Text::new(&file),
                        why,
                    })
                }
            }
        });
    // Containers and cloned images share names, and files in different folders share stems.
    for fallback in [stem, |path: &Path| Text::new(&path.to_string_lossy())] {
        let mut uses: BTreeMap<Text, usize> = BTreeMap::new();
        members
            .iter()
            .for_each(|(_, member)| *uses.entry(member.name.clone()).or_default() += 1);
        members
            .iter_mut()
            .filter(|(_, member)| uses[&member.name] > 1)
            .for_each(|(path, member)| member.name = fallback(path));
    }
    let fleet = Fleet::new(
        members.into_iter().map(|(_, member)| member).collect(),
        unreadable,
    );
    arguments
        .output
        .print(&fleet, || render::fleet::text(&fleet))?;
    Ok(
        match (fleet.causes.is_empty(), fleet.unreadable.is_empty()) {
            (false, _) => 1,
            (true, false) => COULD_NOT_RUN,
            (true, true) => 0,
        },
    )
}
