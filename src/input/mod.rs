//! Recognises inputs by their content and reads them into evidence.

pub mod container;
pub mod text;
pub mod tree;

use std::cell::Cell;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use crate::base::limits::{self, Exceeded};
use crate::base::{Text, words};
use crate::evidence::{Evidence, GpuRecord, Origin, Unchecked};
use crate::input::container::stream::{Metered, Sniffed, Wrapping};
use crate::input::container::{Content, Visit, archive};
use tree::{Place, Snapshot, TreeReader};

/// Everything read so far, in parts that each speak of one host.
#[derive(Default)]
pub struct Inputs {
    parts: Vec<Evidence>,
    /// The output of `doctor --format json`, which `diff` and `fleet` take in place of evidence.
    pub saved_diagnosis: Option<String>,
    unreadable: Vec<Unchecked>,
    entries: u64,
    /// Keeps no name of a file or host, and no serial number.
    anonymous: bool,
}

fn is_past_a_limit(error: &anyhow::Error) -> bool {
    let inner =
        |error: &std::io::Error| error.get_ref().is_some_and(|inner| inner.is::<Exceeded>());
    error
        .chain()
        .any(|cause| cause.is::<Exceeded>() || cause.downcast_ref().is_some_and(inner))
}

fn short_host(name: &str) -> String {
    name.split('.')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase()
}

impl Inputs {
    pub fn new(anonymous: bool) -> Self {
        Self {
            anonymous,
            ..Self::default()
        }
    }

    pub fn from_bytes(name: &str, mut bytes: &[u8]) -> Result<Self> {
        let mut inputs = Self::default();
        let allowance = Cell::new(limits::EXPANDED_BYTES);
        inputs.expecting_something(|inputs| inputs.stream(name, &mut bytes, &allowance, 0))?;
        Ok(inputs)
    }

    pub fn from_snapshot(snapshot: &Snapshot) -> Result<Evidence> {
        let mut reader = TreeReader::new(Origin::named("sysfs"));
        for (path, stored) in &snapshot.entries {
            if let Some(place) = Place::of(path) {
                reader.read_stored(place, stored)?;
            }
        }
        let mut evidence = reader.finish()?;
        evidence.settle();
        Ok(evidence)
    }

    fn origin(&self, name: &str) -> Origin {
        if self.anonymous {
            Origin::named(&format!("input-{}", self.parts.len() + 1))
        } else {
            Origin::named(name)
        }
    }

    pub(crate) fn expecting_something(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let before = (self.parts.len(), self.saved_diagnosis.is_some());
        read(self)?;
        if before == (self.parts.len(), self.saved_diagnosis.is_some()) {
            if let Some(member) = self.unreadable.last() {
                bail!("{}: {}", member.what, member.why);
            }
            bail!(
                "nothing recognisable. gputopo reads its own captures, sysfs trees, archives and folders, and the \
                 output of {}",
                text::FORMATS
            );
        }
        Ok(())
    }

    pub(crate) fn stream(
        &mut self,
        name: &str,
        reader: &mut dyn Read,
        allowance: &Cell<u64>,
        depth: usize,
    ) -> Result<()> {
        limits::within(
            depth,
            limits::WRAPPINGS,
            "archives and compressions inside each other",
        )?;
        let sniffed = Sniffed::new(reader)?;
        let (wrapping, is_binary) = (sniffed.wrapping(), sniffed.is_binary());
        let limit = || Exceeded(format!("{} bytes after expansion", limits::EXPANDED_BYTES));
        let mut reader = sniffed.expanded();
        if depth == 0 || !matches!(wrapping, Wrapping::Tar | Wrapping::None) {
            reader = Box::new(Metered {
                reader,
                allowance,
                limit,
            });
        }
        match wrapping {
            Wrapping::Tar => {
                self.members(name, allowance, depth, |visit| archive::each(reader, visit))
            }
            Wrapping::None if is_binary => Ok(()),
            Wrapping::None => {
                let found = text::read(reader, &self.origin(name), text::is_old_log(name))?;
                self.parts.extend(found.parts);
                self.saved_diagnosis = self.saved_diagnosis.take().or(found.saved_diagnosis);
                Ok(())
            }
            _ => self.stream(name, &mut reader, allowance, depth + 1),
        }
    }

    /// Reads a folder or an archive: system files by their paths, and any other file by its content.
    pub(crate) fn members(
        &mut self,
        name: &str,
        allowance: &Cell<u64>,
        depth: usize,
        each: impl FnOnce(Visit) -> Result<()>,
    ) -> Result<()> {
        let mut reader = TreeReader::new(self.origin(name));
        let first_part = self.parts.len();
        each(&mut |path, content| {
            self.entries += 1;
            limits::within(
                self.entries,
                limits::ENTRIES,
                "entries in folders and archives",
            )?;
            match (Place::of(path), content) {
                (Some(place), content) => reader
                    .read(place, content)
                    .with_context(|| Text::new(path).to_string()),
                (None, Content::File(file)) if !tree::is_system_file(path) => {
                    let path = tree::without_private_folders(path);
                    match self.stream(path, file, allowance, depth + 1) {
                        Err(error) if !is_past_a_limit(&error) => {
                            let how = "get an undamaged, readable copy";
                            self.unreadable.push(Unchecked::new(
                                self.origin(path).file(),
                                format!("{error:#}"),
                                how,
                            ));
                            Ok(())
                        }
                        other => other.with_context(|| Text::new(path).to_string()),
                    }
                }
                _ => Ok(()),
            }
        })?;
        let evidence = reader.finish()?;
        if !evidence.sources.is_empty() {
            self.parts.insert(first_part, evidence);
        }
        Ok(())
    }

    /// Merges the parts that speak of one host: `wanted`, or else the first that has a name.
    pub fn into_evidence(self, wanted: Option<&str>) -> Result<Evidence> {
        ensure!(
            !self.parts.is_empty(),
            "that is doctor's own JSON, which only diff and fleet read; use a capture"
        );
        let mut hosts = self
            .parts
            .iter()
            .filter_map(|part| part.host.name.as_deref());
        let chosen = wanted.or(hosts.clone().next()).map(short_host);
        if let Some(wanted) =
            wanted.filter(|_| !hosts.clone().any(|host| Some(short_host(host)) == chosen))
        {
            let named = hosts.next().map_or("no host".into(), |first| {
                words::listed(hosts.chain([first]))
            });
            bail!("nothing in the input is from host {wanted}; it names {named}");
        }
        let mut evidence = Evidence {
            unchecked: self.unreadable,
            ..Evidence::default()
        };
        for part in self.parts {
            match (&part.host.name, &chosen) {
                (Some(host), Some(chosen)) if short_host(host) != *chosen => {
                    let start = part
                        .sources
                        .first()
                        .map(ToString::to_string)
                        .unwrap_or_default();
                    let host = if self.anonymous {
                        Text::ANONYMIZED
                    } else {
                        host
                    };
                    evidence.unchecked.push(Unchecked::new(
                        format!("Output from host {host}"),
                        format!("{start} is from another machine than the rest, so it was left out"),
                        "choose the machine with --host, or compare files with `gputopo diff` or `gputopo fleet`",
                    ));
                }
                _ => evidence.absorb(part),
            }
            evidence.check_limits()?;
        }
        if self.anonymous {
            (evidence.host.name, evidence.host.serial) = (None, None);
            evidence.gpus.iter_mut().for_each(GpuRecord::anonymize);
        }
        evidence.settle();
        Ok(evidence)
    }
}
