//! Reads other tools' output from a text that may hold several of them between prose, prompts and fences.
//!
//! Each format is a [`Reader`] that is offered lines and takes those that it knows.

mod bandwidth_test;
mod bug_report;
mod dmidecode;
mod document;
mod hwloc;
mod json;
pub mod kernel_log;
mod launch;
pub mod lines;
mod lspci;
mod lspci_tree;
mod nccl;
mod numactl;
mod nvbandwidth;
mod nvidia_smi;
mod p2p_test;
mod prompt;
mod topo_matrix;
mod xml;

use std::io::Read;

use anyhow::{Context as _, Result};

use crate::base::{Text, limits};
use crate::evidence::{Evidence, Launch, Origin, Source, Unchecked};
use crate::input::text::lines::Line;
use prompt::Prompt;

pub const FORMATS: &str = "lspci (plain, -t, -vv, -xxxx), nvidia-smi (-q, -q -x, topo -m), nvidia-bug-report.sh, \
    numactl -H, dmidecode, dmesg, journalctl, bandwidthTest, p2pBandwidthLatencyTest, nvbandwidth, lstopo (XML) and \
    NCCL (topology XML)";

/// The reader that took the last line is asked first, and then these in order.
fn readers() -> Vec<Box<dyn Reader>> {
    vec![
        Box::<lspci::Lspci>::default(),
        Box::<lspci_tree::LspciTree>::default(),
        Box::<bug_report::BugReport>::default(),
        Box::<document::XmlDocument>::default(),
        Box::<json::JsonDocument>::default(),
        Box::<nvidia_smi::NvidiaSmi>::default(),
        Box::<topo_matrix::TopoMatrix>::default(),
        Box::<numactl::Numactl>::default(),
        Box::<dmidecode::Dmidecode>::default(),
        Box::<nvbandwidth::Nvbandwidth>::default(),
        Box::<p2p_test::P2pTest>::default(),
        Box::<bandwidth_test::BandwidthTest>::default(),
        Box::<kernel_log::KernelLog>::default(),
        Box::new(launch::LaunchLine),
    ]
}

trait Reader {
    /// Returns whether the line was this reader's.
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool>;

    /// Another tool's output, a prompt or a fence follows.
    fn end_block(&mut self, _: &mut Page) -> Result<()> {
        Ok(())
    }

    /// The text ends, or goes on about another host.
    fn end(&mut self, page: &mut Page) -> Result<()> {
        self.end_block(page)
    }

    /// A command at a prompt, whose output follows.
    fn command(&mut self, _: &Line, _: &mut Page) {}
}

/// What readers write to, and the little that one tells another.
#[derive(Default)]
struct Page {
    origin: Origin,
    evidence: Evidence,
    /// The command for the next benchmark run.
    launch: Option<launch::Launched>,
    /// Log lines here are from before the current boot.
    in_old_log: bool,
    saved_diagnosis: Option<String>,
}

impl Page {
    fn at(&self, line: &Line) -> Origin {
        self.origin.at(line.number)
    }

    fn recognise(&mut self, format: &str, line: u64) {
        if !self
            .evidence
            .sources
            .iter()
            .any(|source| *source.format == *format)
        {
            self.evidence
                .sources
                .push(Source::new(&self.origin.at(line), format));
        }
    }

    fn take_launch(&mut self) -> (Option<Launch>, Option<Vec<u32>>) {
        self.launch.take().map_or((None, None), |launched| {
            (Some(launched.launch), launched.visible)
        })
    }
}

pub struct Found {
    /// One for each host that has something to show.
    pub parts: Vec<Evidence>,
    pub saved_diagnosis: Option<String>,
}

/// Files under /var/log span boots, and nothing in them says which boot the rest of the evidence is from.
pub fn is_old_log(name: &str) -> bool {
    name.contains("var/log/")
}

pub fn read(reader: impl Read, origin: &Origin, is_old_log: bool) -> Result<Found> {
    let page = Page {
        origin: origin.clone(),
        in_old_log: is_old_log,
        ..Page::default()
    };
    let mut text = TextReader {
        readers: readers(),
        current: 0,
        page,
        parts: Vec::new(),
        is_old_log,
    };
    let is_whole = lines::each(reader, |line| {
        text.read(&line)
            .with_context(|| format!("line {}", line.number))
    })?;
    text.end_part()?;
    if !is_whole {
        let last = text.parts.last_mut().context("the file is cut short")?;
        last.unchecked.push(Unchecked::new(
            format!("The rest of {origin}"),
            "the file is cut short",
            "get the whole file",
        ));
    }
    Ok(Found {
        parts: text.parts,
        saved_diagnosis: text.page.saved_diagnosis,
    })
}

struct TextReader {
    readers: Vec<Box<dyn Reader>>,
    current: usize,
    page: Page,
    parts: Vec<Evidence>,
    is_old_log: bool,
}

impl TextReader {
    fn read(&mut self, line: &Line) -> Result<()> {
        if ["____", "```", "~~~"]
            .iter()
            .any(|rule| line.lower.starts_with(rule))
        {
            self.page.in_old_log = self.is_old_log;
            return self.readers[self.current].end_block(&mut self.page);
        }
        if let Some(prompt) = Prompt::of(line) {
            return self.read_prompt(prompt);
        }
        if !self.readers[self.current].read(line, &mut self.page)? {
            for at in (0..self.readers.len()).filter(|&at| at != self.current) {
                if self.readers[at].read(line, &mut self.page)? {
                    self.readers[self.current].end_block(&mut self.page)?;
                    self.current = at;
                    break;
                }
            }
        }
        Ok(self.page.evidence.check_limits()?)
    }

    fn read_prompt(&mut self, prompt: Prompt) -> Result<()> {
        self.readers
            .iter_mut()
            .try_for_each(|reader| reader.end_block(&mut self.page))?;
        self.page.in_old_log = self.is_old_log;
        if let Some(host) = prompt.host.map(Text::new)
            && self.page.evidence.host.name.as_ref() != Some(&host)
        {
            self.end_part()?;
            self.page.evidence.host.name = Some(host);
        }
        self.readers
            .iter_mut()
            .for_each(|reader| reader.command(&prompt.command, &mut self.page));
        Ok(())
    }

    fn end_part(&mut self) -> Result<()> {
        self.readers
            .iter_mut()
            .try_for_each(|reader| reader.end(&mut self.page))?;
        self.readers = readers();
        let part = std::mem::take(&mut self.page.evidence);
        if !part.sources.is_empty() {
            self.parts.push(part);
        }
        Ok(limits::within(
            self.parts.len(),
            limits::HOSTS_IN_A_TEXT,
            "changes of host in one text",
        )?)
    }
}

/// A rate as a benchmark prints it.
fn rate(text: &str) -> Option<f64> {
    text.parse()
        .ok()
        .filter(|rate: &f64| (1e-9..1e9).contains(rate))
}

/// The number at the start of a text.
fn leading<T: std::str::FromStr>(text: &str) -> Option<T> {
    text[..text
        .find(|c: char| !c.is_ascii_digit())
        .unwrap_or(text.len())]
        .parse()
        .ok()
}

/// What follows the first `mark` in a text.
fn past<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    // Lines are short, and a general search takes longer to set up than this takes to run.
    let mut starts = memchr::memchr_iter(*mark.as_bytes().first()?, text.as_bytes());
    starts
        .find_map(|at| text[at..].strip_prefix(mark))
        .map(str::trim_start)
}

/// A size such as `16G`, `256MB` or `32 GB`, in binary units.
fn size(text: &str) -> Option<u64> {
    let unit = text
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ')
        .chars()
        .next();
    let power = unit
        .and_then(|unit| "kmgt".find(unit))
        .map_or(0, |at| at + 1);
    leading::<u64>(text)?.checked_mul(1 << (10 * power))
}
