//! The system files that an nvidia-bug-report log quotes, each under a `*** /path` heading.

use anyhow::Result;

use crate::evidence::Origin;
use crate::input::container::Content;
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::tree::{Place, TreeReader};

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    path_in(line)?;
    Some(Box::new(QuotedFiles {
        tree: TreeReader::new(context.file.clone()),
        file: None,
    }))
}

/// A program's path heads its output, which is no file.
fn path_in<'a>(line: &Line<'a>) -> Option<&'a str> {
    let path = line.after("*** ")?;
    if !path.starts_with('/') || path.contains("bin/") {
        return None;
    }
    Some(line.cased(path))
}

struct QuotedFiles {
    tree: TreeReader,
    /// `None` within a file that is of no use. Its lines are still taken: the installer's log, for
    /// one, quotes old kernel messages.
    file: Option<QuotedFile>,
}

struct QuotedFile {
    path: String,
    origin: Origin,
    longest_bytes: usize,
    text: String,
}

impl QuotedFile {
    fn new(path: &str, origin: Origin) -> Option<Self> {
        let path = path.replace("/./", "/");
        let longest_bytes = match Place::of(&path)? {
            Place::Record(_) => return None,
            place => place.longest_bytes(),
        };
        Some(Self {
            path,
            origin,
            longest_bytes,
            text: String::new(),
        })
    }
}

impl QuotedFiles {
    fn end_file(&mut self) -> Result<()> {
        if let Some(file) = self.file.take()
            && !file.text.is_empty()
            && let Some(place) = Place::of(&file.path)
        {
            self.tree.cite(file.origin);
            self.tree
                .read(place, Content::File(&mut file.text.as_bytes()))?;
        }
        Ok(())
    }
}

impl Reader for QuotedFiles {
    fn read(&mut self, line: &Line, context: &Context, _: &mut Facts) -> Result<Step> {
        if let Some(path) = path_in(line) {
            self.end_file()?;
            self.file = QuotedFile::new(path, context.cite(line));
        } else if let Some(file) = &mut self.file
            && file.text.len() < file.longest_bytes
            && !line.lower.starts_with("*** ls:")
        {
            file.text.push_str(line.text);
            file.text.push('\n');
        }
        Ok(Step::Taken)
    }

    fn finish(mut self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        self.end_file()?;
        *facts = self.tree.finish()?.facts;
        // Only the GPUs' files are quoted.
        facts.lists_every_function = false;
        Ok(Outcome::Aside)
    }
}
