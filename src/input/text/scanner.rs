//! Cuts a text into runs and sections, and offers each line to the reader that it is for.

use std::io::Read;

use anyhow::{Context as _, Result, ensure};

use super::command::Command;
use super::formats::{FORMATS, Format, Syntax};
use super::leftovers::{Leftovers, UNKNOWN_OUTPUT};
use super::lines::{self, Ending, Line};
use super::prompt::Prompt;
use super::reader::{Context, Era, Outcome, Reader, Step};
use super::run::TextRun;
use super::tools::bug_report;
use crate::base::limits;
use crate::evidence::Origin;
use crate::input::section::{Extent, Facts, Omission, RunCounter, Sections};
use crate::input::unread::UnreadList;

const CUT_SHORT: Omission = Omission::broken("the file is cut short; get the whole file");

/// What a text held.
#[derive(Default)]
pub(crate) struct Found {
    pub sections: Sections,
    pub unread: UnreadList,
    pub saved_diagnoses: Vec<String>,
}

pub(crate) fn read(
    stream: impl Read,
    file: &Origin,
    era: Era,
    runs: &mut RunCounter,
) -> Result<Found> {
    let mut scanner = Scanner::new(file, era, runs);
    let ending = lines::each(stream, |line| {
        scanner
            .read(&line)
            .with_context(|| format!("line {}", line.number))
    })?;
    let mut found = scanner.finish()?;
    if ending == Ending::CutShort {
        ensure!(
            !found.sections.as_slice().is_empty(),
            "the file is cut short"
        );
        found.unread.add(file.file(), CUT_SHORT);
    }
    Ok(found)
}

/// A section that is still being read.
struct Draft {
    format: &'static Format,
    reader: Box<dyn Reader>,
    facts: Facts,
    first_line: u64,
    last_line: u64,
}

impl Draft {
    fn read(&mut self, line: &Line, context: &Context) -> Result<Step> {
        let step = self.reader.read(line, context, &mut self.facts)?;
        if step != Step::Declined {
            self.last_line = line.number;
            self.facts.check_limits()?;
        }
        Ok(step)
    }

    fn is_of(&self, format: &Format) -> bool {
        std::ptr::eq(self.format, format)
    }
}

struct Scanner<'a> {
    context: Context,
    file_era: Era,
    runs: &'a mut RunCounter,
    run: TextRun,
    runs_with_sections: usize,
    /// The section that is offered each line first.
    open: Option<Box<Draft>>,
    /// Sections of scattered formats, which go on where their next line comes.
    paused: Vec<Draft>,
    leftovers: Leftovers,
    in_fence: bool,
    found: Found,
}

impl<'a> Scanner<'a> {
    fn new(file: &Origin, era: Era, runs: &'a mut RunCounter) -> Self {
        Self {
            context: Context {
                file: file.clone(),
                command: Command::default(),
                era,
                lone_brace: None,
            },
            file_era: era,
            run: TextRun::pasted(None, runs),
            runs,
            runs_with_sections: 0,
            open: None,
            paused: Vec::new(),
            leftovers: Leftovers::default(),
            in_fence: false,
            found: Found::default(),
        }
    }

    fn read(&mut self, line: &Line) -> Result<()> {
        if line.lower.starts_with("```") || line.lower.starts_with("~~~") {
            self.end_block()?;
            self.in_fence = !self.in_fence;
            if self.in_fence {
                self.leftovers.expect_output();
            }
        } else if line.lower.starts_with("____") {
            self.end_block()?;
        } else if bug_report::is_start(line) {
            let report = TextRun::bug_report(self.run.prompt_host(), line, self.runs);
            self.start_run(report)?;
        } else if self.run.is_bug_report() && bug_report::is_end(line) {
            self.run.reach_end(line);
            let rest = TextRun::pasted(self.run.prompt_host(), self.runs);
            self.start_run(rest)?;
        } else if let Some(prompt) = Prompt::of(line) {
            self.read_prompt(&prompt)?;
        } else {
            self.read_output(line)?;
        }
        self.run.last_line = line.number;
        self.context.lone_brace = (line.text == "{").then_some(line.number);
        Ok(())
    }

    fn read_prompt(&mut self, prompt: &Prompt) -> Result<()> {
        self.end_block()?;
        if let Some(host) = prompt.host
            && !self.run.is_on(host)
        {
            let run = TextRun::pasted(Some(host.into()), self.runs);
            self.start_run(run)?;
            self.context.command = Command::default();
        }
        self.context.command = self.context.command.next(&prompt.command);
        if self.context.command.shows_past_boot {
            self.context.era = Era::Past;
        }
        if !prompt.command.text.is_empty() {
            self.leftovers.expect_output();
        }
        Ok(())
    }

    fn read_output(&mut self, line: &Line) -> Result<()> {
        if let Some(open) = &mut self.open {
            let step = open.read(line, &self.context)?;
            if step != Step::Declined {
                // What it declined before this line lay within its own output.
                self.leftovers.forget();
                return self.close_if_last(step);
            }
        }
        if self.run.read_heading(line, &mut self.context.era) || self.start_section(line)? {
            return Ok(());
        }
        if let Some(command) = self.context.command.next_without_prompt(line) {
            self.end_block()?;
            self.context.command = command;
            return Ok(());
        }
        let is_open_tools = self
            .open
            .as_ref()
            .is_some_and(|open| open.reader.could_print(line));
        if !is_open_tools && !self.run.is_bug_report() {
            self.leftovers.add(line);
        }
        Ok(())
    }

    /// Returns whether any format starts at this line.
    fn start_section(&mut self, line: &Line) -> Result<bool> {
        for format in FORMATS {
            // A scattered format has no second run, and has just declined the line.
            if format.is_scattered() && self.open.as_ref().is_some_and(|open| open.is_of(format)) {
                continue;
            }
            let Some(reader) = format.start(line, &mut self.context) else {
                continue;
            };
            self.close_section()?;
            if format.is_scattered() {
                // A log starts before its first line that is of use.
                self.leftovers.forget();
            }
            self.leftovers.output_starts();
            self.report_leftovers();

            let mut draft = self.resume_or_begin(format, reader, line);
            let step = draft.read(line, &self.context)?;
            self.open = Some(Box::new(draft));
            self.close_if_last(step)?;
            return Ok(true);
        }
        Ok(false)
    }

    fn resume_or_begin(
        &mut self,
        format: &'static Format,
        reader: Box<dyn Reader>,
        line: &Line,
    ) -> Draft {
        if let Some(index) = self.paused.iter().position(|draft| draft.is_of(format)) {
            return self.paused.remove(index);
        }
        let first_line = match format.syntax {
            Syntax::Json { .. } => self.context.lone_brace.unwrap_or(line.number),
            _ => line.number,
        };
        Draft {
            format,
            reader,
            facts: Facts::default(),
            first_line,
            last_line: line.number,
        }
    }

    fn close_if_last(&mut self, step: Step) -> Result<()> {
        if step == Step::Last {
            self.close_section()?;
        }
        Ok(())
    }

    fn close_section(&mut self) -> Result<()> {
        match self.open.take() {
            Some(draft) if draft.format.is_scattered() => self.paused.push(*draft),
            Some(draft) => self.finish_section(*draft)?,
            None => {}
        }
        Ok(())
    }

    fn finish_section(&mut self, mut draft: Draft) -> Result<()> {
        let outcome = draft.reader.finish(&mut self.context, &mut draft.facts)?;
        let extent = Extent::lines(&self.context.file, draft.first_line, draft.last_line);
        match outcome {
            Outcome::Recognised => self.run.add(Some(draft.format.name), extent, draft.facts)?,
            Outcome::Aside => self.run.add(None, extent, draft.facts)?,
            Outcome::Diagnosis(json) => {
                self.found.saved_diagnoses.push(json);
                let count = self.found.saved_diagnoses.len();
                limits::within(count, limits::MACHINES, "machines")?;
            }
            // One line alone is most likely prose that starts like output.
            Outcome::Nothing if draft.first_line == draft.last_line => {}
            Outcome::Nothing if self.run.is_bug_report() => {}
            Outcome::Nothing => self.found.unread.add(extent.cited(), UNKNOWN_OUTPUT),
        }
        Ok(())
    }

    /// At a prompt, a fence or a rule.
    fn end_block(&mut self) -> Result<()> {
        self.close_section()?;
        self.report_leftovers();
        self.context.era = self.file_era;
        Ok(())
    }

    fn report_leftovers(&mut self) {
        if let Some(extent) = self.leftovers.take(&self.context.file) {
            self.found.unread.add(extent.cited(), UNKNOWN_OUTPUT);
        }
    }

    fn start_run(&mut self, next: TextRun) -> Result<()> {
        self.end_block()?;
        for draft in std::mem::take(&mut self.paused) {
            self.finish_section(draft)?;
        }
        let sections = std::mem::replace(&mut self.run, next).finish(&self.context.file);
        self.runs_with_sections += usize::from(!sections.is_empty());
        for section in sections {
            self.found.sections.push(section)?;
        }
        let unit = "changes of host in one text";
        Ok(limits::within(
            self.runs_with_sections,
            limits::HOSTS_IN_A_TEXT,
            unit,
        )?)
    }

    fn finish(mut self) -> Result<Found> {
        let empty = TextRun::pasted(None, self.runs);
        self.start_run(empty)?;
        Ok(self.found)
    }
}
