use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::iter::{Either, IntoParallelIterator, ParallelIterator};

use super::output::Formatted;
use super::saved::read_diagnosis;
use super::{COULD_NOT_RUN, NEEDS_ATTENTION, SUCCESS};
use crate::base::{Text, words};
use crate::checks::Verdict;
use crate::compare::fleet::{Fleet, Member, Unreadable};
use crate::render;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// One for each machine: captures, `doctor --format json` or any other input; or folders of
    /// those
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    output: Formatted,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let mut files = Vec::new();
    for input in &arguments.inputs {
        files.extend(machine_files(input).with_context(|| input.display().to_string())?);
    }
    let (mut hosts, unreadable): (Vec<Host>, Vec<Unreadable>) = files
        .into_par_iter()
        .partition_map(|file| match read_host(file) {
            Ok(host) => Either::Left(host),
            Err(unreadable) => Either::Right(unreadable),
        });
    // Containers and cloned images share names, and files in different folders share stems.
    rename_namesakes(&mut hosts, stem);
    rename_namesakes(&mut hosts, whole_path);

    let members = hosts.into_iter().map(|host| host.member).collect();
    let fleet = Fleet::new(members, unreadable);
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

/// The file or tree that holds one machine.
struct MachineFile {
    path: PathBuf,
    was_found_in_folder: bool,
}

struct Host {
    path: PathBuf,
    member: Member,
}

fn machine_files(input: &Path) -> Result<Vec<MachineFile>> {
    if !input.is_dir() || is_system_tree(input) {
        return Ok(vec![MachineFile {
            path: input.to_owned(),
            was_found_in_folder: false,
        }]);
    }
    let mut files = Vec::new();
    for entry in input.read_dir()? {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden {
            files.push(MachineFile {
                path: entry.path(),
                was_found_in_folder: true,
            });
        }
    }
    ensure!(!files.is_empty(), "the folder is empty");
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

/// An unpacked capture, a copy of sysfs or an sosreport.
fn is_system_tree(folder: &Path) -> bool {
    const MARKERS: [&str; 3] = ["sys", "bus/pci", "sos_commands"];
    MARKERS.iter().any(|marker| folder.join(marker).is_dir())
}

fn read_host(file: MachineFile) -> Result<Host, Unreadable> {
    let path = file.path;
    // A pipe that the user names is read. One that lies in a folder would block.
    if file.was_found_in_folder && !path.is_file() && !path.is_dir() {
        return Err(unreadable(&path, "not a regular file"));
    }
    let diagnosis = read_diagnosis(&path).map_err(|error| unreadable(&path, &cause(&error)))?;

    // A name in pasted text can be the login node's. Only gputopo's own look has a time.
    let machine = &diagnosis.machine;
    let name = match &machine.host {
        Some(name) if machine.time.is_some() => name.clone(),
        _ => stem(&path),
    };
    let member = Member::new(name, diagnosis);
    Ok(Host { path, member })
}

fn unreadable(path: &Path, why: &str) -> Unreadable {
    Unreadable {
        file: whole_path(path),
        why: why.into(),
    }
}

/// Without the path, which has a field of its own.
fn cause(error: &anyhow::Error) -> String {
    let cause = words::joined(error.chain().skip(1), ": ");
    match cause.split_once(". gputopo reads") {
        Some((without_formats, _)) => without_formats.into(),
        None => cause,
    }
}

fn rename_namesakes(hosts: &mut [Host], name_by_path: fn(&Path) -> Text) {
    let mut uses: BTreeMap<Text, usize> = BTreeMap::new();
    for host in hosts.iter() {
        *uses.entry(host.member.name.clone()).or_default() += 1;
    }
    for host in hosts {
        if uses[&host.member.name] > 1 {
            host.member.name = name_by_path(&host.path);
        }
    }
}

/// A file's name without its known endings. A host's name has dots of its own.
fn stem(path: &Path) -> Text {
    const ENDINGS: [&str; 12] = [
        "gz", "tgz", "bz2", "xz", "zst", "tar", "txt", "log", "json", "xml", "out", "md",
    ];
    let name = path
        .file_name()
        .unwrap_or(path.as_os_str())
        .to_string_lossy();
    let mut stem = &*name;
    while let Some((shorter, ending)) = stem.rsplit_once('.')
        && ENDINGS.contains(&ending)
    {
        stem = shorter;
    }
    stem.into()
}

fn whole_path(path: &Path) -> Text {
    Text::new(&path.to_string_lossy())
}
