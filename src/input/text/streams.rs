//! Sorts a text's lines by the host, task and program that their prefixes name, so that output
//! that was interleaved is read apart.

use std::collections::BTreeMap;

use anyhow::Result;

use super::found::Found;
use super::journal::{Entry, JsonEntry};
use super::lines::{Line, Tidier};
use super::prefix::{self, Label, Labelled, Likelihood};
use super::raw_lines::RawLine;
use super::reader::Era;
use super::scanner::Scanner;
use crate::base::{Text, limits};
use crate::evidence::Origin;
use crate::input::section::RunCounter;

/// Whose lines a stream has. A part that no prefix names is empty.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Speaker {
    host: String,
    task: String,
    program: String,
}

impl Speaker {
    fn clear(&mut self) {
        self.host.clear();
        self.task.clear();
        self.program.clear();
    }

    fn set(&mut self, label: Label) {
        match label {
            Label::Host(host) => self.host.push_str(host),
            Label::Task(task) => self.task.push_str(task),
        }
    }
}

struct Stream {
    speaker: Speaker,
    scanner: Scanner,
}

/// A line whose first word is a host's name only if the next line starts with it too.
struct Undecided {
    text: String,
    number: u64,
}

pub(super) struct Streams<'a> {
    file: Origin,
    era: Era,
    runs: &'a mut RunCounter,
    /// The first has the lines with no prefix.
    streams: Vec<Stream>,
    index_of: BTreeMap<Speaker, usize>,
    /// The stream that had the line before.
    current: usize,
    last_kernel_log: Option<usize>,
    /// Of the line at hand. It is kept only for its memory.
    speaker: Speaker,
    undecided: Option<Undecided>,
}

impl<'a> Streams<'a> {
    pub(super) fn new(file: &Origin, era: Era, runs: &'a mut RunCounter) -> Self {
        let unprefixed = Stream {
            speaker: Speaker::default(),
            scanner: Scanner::new(file, era, None, runs),
        };
        Self {
            file: file.clone(),
            era,
            runs,
            streams: vec![unprefixed],
            index_of: BTreeMap::from([(Speaker::default(), 0)]),
            current: 0,
            last_kernel_log: None,
            speaker: Speaker::default(),
            undecided: None,
        }
    }

    pub(super) fn read(&mut self, raw: &RawLine, line: &Line) -> Result<()> {
        let line = &prefix::without_container_time(line);
        // Its logs and tables are full of prefixes, and are all one machine's.
        if self.streams[0].scanner.is_in_bug_report() {
            return self.deliver(0, line);
        }
        // A label may be padded with spaces, but a tab indents a tool's own field.
        let labelled = if raw.text.starts_with('\t') {
            None
        } else {
            Labelled::of(line)
        };
        self.decide_earlier_line(labelled.as_ref())?;
        match labelled {
            Some(labelled) if self.is_label(&labelled) => {
                self.read_labelled(Some(labelled.label), &labelled.rest)
            }
            Some(labelled) if labelled.likelihood == Likelihood::IfRepeated => {
                self.undecided = Some(Undecided {
                    text: line.text.into(),
                    number: line.number,
                });
                Ok(())
            }
            _ if self.goes_on_with_entry(raw, line) => self.deliver(self.current, line),
            _ => self.read_labelled(None, line),
        }
    }

    /// Returns whether the line simply goes on with the section that is open.
    pub(super) fn offer_unprefixed(&mut self, line: &Line) -> Result<bool> {
        if self.current != 0 || self.undecided.is_some() {
            return Ok(false);
        }
        self.streams[0].scanner.offer_to_open_section(line)
    }

    fn is_label(&self, labelled: &Labelled) -> bool {
        if labelled.likelihood == Likelihood::Sure {
            return true;
        }
        let before = &self.streams[self.current].speaker;
        match labelled.label {
            Label::Task(_) => !before.task.is_empty(),
            Label::Host(_) if self.streams[0].scanner.follows_parallel_shell() => true,
            Label::Host(host) if before.host.is_empty() => {
                labelled.likelihood == Likelihood::IfRepeated && self.has_host(host)
            }
            Label::Host(host) => self.has_host(host),
        }
    }

    fn has_host(&self, host: &str) -> bool {
        let first = Speaker {
            host: host.into(),
            ..Speaker::default()
        };
        let mut later = self.index_of.range(first..);
        later
            .next()
            .is_some_and(|(speaker, _)| speaker.host == host)
    }

    fn decide_earlier_line(&mut self, next: Option<&Labelled>) -> Result<()> {
        let Some(Undecided { text, number }) = self.undecided.take() else {
            return Ok(());
        };
        let mut tidier = Tidier::default();
        let line = tidier.line(&text, number);
        match (Labelled::of(&line), next) {
            (Some(earlier), Some(next)) if earlier.label == next.label => {
                self.read_labelled(Some(earlier.label), &earlier.rest)
            }
            _ => self.read_labelled(None, &line),
        }
    }

    /// journalctl puts no prefix before a message's further lines, nor before its own remarks.
    fn goes_on_with_entry(&self, raw: &RawLine, line: &Line) -> bool {
        let is_in_journal = !self.streams[self.current].speaker.program.is_empty();
        is_in_journal
            && (raw.is_indented() || line.text.starts_with("-- ") || line.text.starts_with("NVRM:"))
    }

    /// Reads what is left of a line after its label, if it had one.
    fn read_labelled(&mut self, label: Option<Label>, line: &Line) -> Result<()> {
        let line = &prefix::without_container_time(line);
        if let Some(entry) = JsonEntry::of(line) {
            let mut tidier = Tidier::default();
            for text in entry.lines() {
                self.read_labelled(label, &tidier.line(&text, line.number))?;
            }
            return Ok(());
        }

        self.speaker.clear();
        if let Some(label) = label {
            self.speaker.set(label);
            let index = self.stream()?;
            if self.streams[index].scanner.is_in_bug_report() {
                return self.deliver(index, line);
            }
        }
        match Entry::of(line) {
            Some(entry) => self.read_entry(&entry, line),
            None => {
                let index = self.stream()?;
                self.deliver(index, line)
            }
        }
    }

    fn read_entry(&mut self, entry: &Entry, line: &Line) -> Result<()> {
        // What a program printed in some past boot says nothing of the machine now.
        if !entry.is_kernels() && self.era == Era::Past {
            return Ok(());
        }
        if self.speaker.host.is_empty() {
            self.speaker.host.push_str(entry.host.unwrap_or_default());
        }
        self.speaker.program.push_str(entry.program);
        if !entry.is_kernels() {
            let index = self.stream()?;
            return self.deliver(index, &entry.message);
        }
        let index = self.kernel_log()?;
        self.last_kernel_log = Some(index);
        // Its reader needs the time.
        self.deliver(index, line)
    }

    /// A machine has no name early in each boot, and its log must stay in one piece.
    fn kernel_log(&mut self) -> Result<usize> {
        let Some(last) = self.last_kernel_log else {
            return self.stream();
        };
        let stream = &mut self.streams[last];
        if stream.speaker.task != self.speaker.task {
            return self.stream();
        }
        if self.speaker.host.is_empty() {
            return Ok(last);
        }
        if stream.speaker.host.is_empty() {
            stream.speaker = self.speaker.clone();
            stream.scanner.name_host(self.speaker.host.as_str().into());
            self.index_of.insert(self.speaker.clone(), last);
        }
        self.stream()
    }

    /// The stream of the speaker at hand, which is added if it is new.
    fn stream(&mut self) -> Result<usize> {
        if self.streams[self.current].speaker == self.speaker {
            return Ok(self.current);
        }
        if let Some(&index) = self.index_of.get(&self.speaker) {
            return Ok(index);
        }
        let index = self.streams.len();
        limits::within(index, limits::PREFIXES, "different prefixes in one text")?;
        let host = Text::known(&self.speaker.host);
        self.streams.push(Stream {
            speaker: self.speaker.clone(),
            scanner: Scanner::new(&self.file, self.era, host, self.runs),
        });
        self.index_of.insert(self.speaker.clone(), index);
        Ok(index)
    }

    fn deliver(&mut self, index: usize, line: &Line) -> Result<()> {
        self.current = index;
        if line.text.is_empty() {
            return Ok(());
        }
        if let Ok([unprefixed, stream]) = self.streams.get_disjoint_mut([0, index]) {
            stream.scanner.follow(&unprefixed.scanner)?;
        }
        self.streams[index].scanner.read(line, self.runs)
    }

    pub(super) fn finish(mut self) -> Result<Found> {
        self.decide_earlier_line(None)?;
        let mut each = Vec::new();
        for Stream { speaker, scanner } in self.streams {
            let found = scanner.finish()?;
            // A journal is full of other programs' messages.
            if speaker.program.is_empty() || found.has_sections() {
                each.push((speaker.task, found));
            }
        }

        let tasks = each
            .iter()
            .filter(|(task, found)| !task.is_empty() && found.has_sections());
        let has_several_tasks = tasks.count() > 1;
        let mut all = Found::default();
        for (task, mut found) in each {
            // Their hosts are not named, and may well differ.
            if has_several_tasks && !task.is_empty() {
                found.sections.name_hosts(&format!("task-{task}").into());
            }
            all.append(found)?;
        }
        Ok(all)
    }
}
