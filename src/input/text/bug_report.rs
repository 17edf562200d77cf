//! What is particular to nvidia-bug-report logs: the header, quoted system files and logs of past boots.
//!
//! The output of the tools that the script runs is left to their own readers.

use anyhow::Result;

use super::{Page, Reader};
use crate::base::Text;
use crate::input::container::Content;
use crate::input::text::lines::Line;
use crate::input::tree::{Place, TreeReader};

#[derive(Default)]
pub struct BugReport {
    in_report: bool,
    quoted: Option<Quoted>,
    files: Option<TreeReader>,
}

/// A file under a `*** /path` heading.
struct Quoted {
    path: String,
    line: u64,
    room: usize,
    text: String,
}

impl Reader for BugReport {
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        if let Some(path) = line
            .after("*** ")
            .filter(|path| path.starts_with('/') && !path.contains("bin/"))
        {
            self.end_block(page)?;
            let path = line.cased(path).replace("/./", "/");
            let room = Place::of(&path).map_or(0, Place::longest);
            self.quoted = Some(Quoted {
                path,
                line: line.number,
                room,
                text: String::new(),
            });
        } else if let Some(quoted) = &mut self.quoted {
            // Other files, such as the installer's log, quote old kernel messages and are dropped whole.
            if quoted.text.len() < quoted.room && !line.lower.starts_with("*** ls:") {
                quoted.text.extend([line.text, "\n"]);
            }
        } else if line.lower.starts_with("start of nvidia bug report") {
            self.in_report = true;
            page.recognise("nvidia-bug-report", line.number);
        } else if !self.in_report {
            return Ok(false);
        } else if let Some(uname) = line.after("uname: linux") {
            let (mut words, host) = (line.cased(uname).split(' '), &mut page.evidence.host);
            let name = words.next().and_then(Text::known);
            (host.name, host.kernel) = (
                host.name.take().or(name),
                words.next().and_then(Text::known),
            );
            host.architecture = ["x86_64", "aarch64", "ppc64le"]
                .into_iter()
                .find(|name| uname.contains(name))
                .map(Text::new);
        } else if line.lower.starts_with("scanning kernel log files") {
            page.in_old_log = true;
        } else if let Some(boot) = line.after("journalctl -b") {
            page.in_old_log = boot != "-0:";
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn end_block(&mut self, page: &mut Page) -> Result<()> {
        let Some(quoted) = self.quoted.take().filter(|quoted| !quoted.text.is_empty()) else {
            return Ok(());
        };
        let Some(place) =
            Place::of(&quoted.path).filter(|place| !matches!(place, Place::Record(_)))
        else {
            return Ok(());
        };
        let files = self
            .files
            .get_or_insert_with(|| TreeReader::new(page.origin.clone()));
        files.cite(page.origin.at(quoted.line));
        files.read(place, Content::File(&mut quoted.text.as_bytes()))
    }

    fn end(&mut self, page: &mut Page) -> Result<()> {
        self.end_block(page)?;
        if let Some(files) = self.files.take() {
            let mut quoted = files.finish()?;
            quoted.sources.clear();
            quoted.complete = false;
            page.evidence.absorb(quoted);
        }
        Ok(())
    }
}
