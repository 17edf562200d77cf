//! The part of a text that is about one machine: a bug report, or a paste up to a change of host.

use super::lines::Line;
use super::reader::Era;
use super::tools::bug_report::{self, BugReport};
use crate::base::Text;
use crate::base::limits::Exceeded;
use crate::evidence::Origin;
use crate::input::section::{
    Extent, Facts, Run, RunCounter, RunKind, Section, Sections, is_same_host,
};

pub(super) struct Transcript {
    run: Run,
    prompt_host: Option<Text>,
    report: Option<BugReport>,
    sections: Sections,
    /// The last line that was read.
    pub last_line: u64,
    /// A prompt or a program's name in it says so.
    pub is_on_windows: bool,
}

impl Transcript {
    pub(super) fn pasted(prompt_host: Option<Text>, runs: &mut RunCounter) -> Self {
        Self::new(runs.start(RunKind::Pasted), prompt_host, None)
    }

    pub(super) fn bug_report(
        prompt_host: Option<Text>,
        start: &Line,
        runs: &mut RunCounter,
    ) -> Self {
        let report = BugReport::new(start);
        Self::new(runs.start(RunKind::Collected), prompt_host, Some(report))
    }

    fn new(run: Run, prompt_host: Option<Text>, report: Option<BugReport>) -> Self {
        Self {
            run,
            prompt_host,
            report,
            sections: Sections::default(),
            last_line: 0,
            is_on_windows: false,
        }
    }

    pub(super) fn prompt_host(&self) -> Option<Text> {
        self.prompt_host.clone()
    }

    pub(super) fn name_host(&mut self, host: Text) {
        self.prompt_host = Some(host);
    }

    pub(super) fn is_bug_report(&self) -> bool {
        self.report.is_some()
    }

    /// A bug report names its own host, whatever machine it was shown on.
    fn host(&self) -> Option<&Text> {
        let own = self.report.as_ref().and_then(BugReport::host_name);
        own.or(self.prompt_host.as_ref())
    }

    pub(super) fn is_on(&self, host: &str) -> bool {
        self.host().is_some_and(|own| is_same_host(own, host))
    }

    /// Returns whether the line is a bug report's own.
    pub(super) fn read_heading(&mut self, line: &Line, era: &mut Era) -> bool {
        match &mut self.report {
            Some(report) => report.read(line, era),
            None => false,
        }
    }

    pub(super) fn reach_end(&mut self, line: &Line) {
        self.last_line = line.number;
        if let Some(report) = &mut self.report {
            report.is_whole = true;
        }
    }

    pub(super) fn add(
        &mut self,
        format: Option<&'static str>,
        extent: Extent,
        facts: Facts,
    ) -> Result<(), Exceeded> {
        self.sections.push(Section {
            host: facts.host.name.clone(),
            run: self.run,
            extent,
            format,
            facts,
        })
    }

    /// Its sections, each with its host. Asides alone count for nothing.
    pub(super) fn take_sections(&mut self, file: &Origin) -> Vec<Section> {
        let known_host = self.host().cloned();
        let mut sections = self.sections.take();
        if let Some(report) = self.report.take() {
            let frame = Section {
                host: None,
                run: self.run,
                extent: Extent::lines(file, report.first_line, self.last_line),
                format: Some(bug_report::NAME),
                facts: report.into_facts(),
            };
            sections.insert(0, frame);
        }
        if sections.iter().all(|section| section.format.is_none()) {
            return Vec::new();
        }

        if self.is_on_windows {
            sections[0].facts.host.windows = Some(true);
        }
        let host = known_host.or_else(|| sections.iter().find_map(|section| section.host.clone()));
        for section in sections.iter_mut().filter(|section| section.host.is_none()) {
            section.host = host.clone();
        }
        sections
    }
}
