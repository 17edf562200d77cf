//! Finds an XML document in a text and hands it to the reader for its root element.

use anyhow::Result;

use super::xml::{self, Element};
use super::{Page, Reader, hwloc, nccl, nvidia_smi};
use crate::base::limits;
use crate::evidence::{Evidence, Origin, Unchecked};
use crate::input::text::lines::Line;

struct Format {
    root: &'static str,
    name: &'static str,
    read: fn(&Element, &Held, &mut Evidence),
    /// Shortens a line that has nothing of interest, so that it need not be held and parsed.
    abridge: fn(&str) -> &str,
}

const FORMATS: [Format; 3] = [
    Format {
        root: "topology",
        name: "hwloc XML",
        read: hwloc::read,
        abridge: hwloc::abridge,
    },
    Format {
        root: "system",
        name: "NCCL XML",
        read: nccl::read,
        abridge: |line| line,
    },
    Format {
        root: "nvidia_smi_log",
        name: "nvidia-smi -q -x",
        read: nvidia_smi::read_xml,
        abridge: |line| line,
    },
];

/// The lines of a document that must be parsed whole.
#[derive(Default)]
pub struct Held {
    pub text: String,
    origin: Origin,
    /// The offset in `text` and the number of each line.
    starts: Vec<(u32, u64)>,
}

impl Held {
    pub fn new(page: &Page) -> Self {
        Self {
            origin: page.origin.clone(),
            ..Self::default()
        }
    }

    pub fn push(&mut self, text: &str, number: u64) -> Result<()> {
        limits::within(
            self.text.len() + text.len(),
            limits::DOCUMENT_BYTES,
            "bytes in a document",
        )?;
        limits::within(
            self.starts.len() as u64,
            limits::ENTRIES,
            "lines in a document",
        )?;
        self.starts.push((self.text.len() as u32, number));
        self.text.extend([text, "\n"]);
        Ok(())
    }

    pub fn lines(&self) -> usize {
        self.starts.len()
    }

    pub fn origin(&self, offset: usize) -> Origin {
        let line = self
            .starts
            .partition_point(|&(start, _)| start as usize <= offset)
            .saturating_sub(1);
        self.origin
            .at(self.starts.get(line).map_or(1, |&(_, number)| number))
    }
}

#[derive(Default)]
pub struct XmlDocument {
    open: Option<(&'static Format, Held)>,
}

/// The format whose root element starts in this line, and where. A whole document may be on one line.
fn root_in(text: &str) -> Option<(&'static Format, usize)> {
    let starts = |at: usize, format: &Format| {
        text[at + 1..]
            .strip_prefix(format.root)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '>']))
    };
    let mut tags = text.match_indices('<').take(8);
    tags.find_map(|(at, _)| Some((FORMATS.iter().find(|format| starts(at, format))?, at)))
}

impl Reader for XmlDocument {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        let mut text = line.text;
        if self.open.is_none() {
            let Some((format, at)) = text.starts_with('<').then(|| root_in(text)).flatten() else {
                return Ok(false);
            };
            (self.open, text) = (Some((format, Held::new(page))), &text[at..]);
        }
        let Some((format, held)) = &mut self.open else {
            return Ok(false);
        };
        held.push((format.abridge)(text), line.number)?;
        let last_tag = memchr::memrchr(b'<', text.as_bytes()).map_or("", |at| &text[at..]);
        if last_tag
            .strip_prefix("</")
            .is_some_and(|name| name.starts_with(format.root))
        {
            self.end_block(page)?;
        }
        Ok(true)
    }

    fn end_block(&mut self, page: &mut Page) -> Result<()> {
        let Some((format, held)) = self.open.take() else {
            return Ok(());
        };
        let (root, damage) = xml::parse(&held.text)?;
        let mut found = Evidence::default();
        (format.read)(&root, &held, &mut found);
        found.check_limits()?;
        if found.functions.is_empty() && found.gpus.is_empty() && found.host.nodes.is_empty() {
            return Ok(());
        }
        page.recognise(format.name, held.origin(0).line.unwrap_or(1));
        let what = format!("The rest of the {} at {}", format.name, held.origin(0));
        found
            .unchecked
            .extend(damage.map(|why| Unchecked::new(what, why, "get the whole file")));
        page.evidence.absorb(found);
        Ok(())
    }
}
