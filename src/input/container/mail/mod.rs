//! Reads a saved mail or an mbox as an archive of bodies and attachments. Of its headers, only an
//! attachment's name is passed on.

mod flowed;
mod headers;
mod html;

use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use mailparse::{DispositionType, MailParseError, ParsedMail};
use memchr::memmem;

use super::content::{Content, Visit};
use super::meter;
use crate::base::limits;
pub(super) use headers::starts_mail;
use headers::{MBOX_MARK, without_mbox_line};

const DAMAGED: &str = "the mail is damaged or cut short";

pub(crate) fn walk_mail(stream: impl Read, visit: Visit) -> Result<()> {
    let bytes = meter::hold(stream, "bytes in a mail")?;
    let mut walk = Walk { visit, unnamed: 0 };
    let mut rest = bytes.as_slice();
    let is_mbox = rest.starts_with(MBOX_MARK);
    while !rest.is_empty() {
        let end = if is_mbox {
            first_message_bytes(rest)
        } else {
            rest.len()
        };
        let (message, later) = rest.split_at(end);
        walk.read_message(without_mbox_line(message), 0)?;
        rest = later;
    }
    Ok(())
}

fn first_message_bytes(mbox: &[u8]) -> usize {
    let mut starts = memmem::find_iter(mbox, b"\nFrom ").map(|newline| newline + 1);
    starts
        .find(|&start| starts_mail(&mbox[start..]))
        .unwrap_or(mbox.len())
}

/// The library's own words can quote a header.
fn damaged(_: MailParseError) -> anyhow::Error {
    anyhow!(DAMAGED)
}

/// Whether an HTML body is the only one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Html {
    Wanted,
    RepeatsPlainText,
}

struct Walk<'a> {
    visit: Visit<'a>,
    /// How many parts have been given a number for want of a name.
    unnamed: usize,
}

impl Walk<'_> {
    /// `depth` is how many mails are around it.
    fn read_message(&mut self, bytes: &[u8], depth: usize) -> Result<()> {
        limits::within(depth, limits::WRAPPINGS, "mails inside each other")?;
        // The library holds several hundred bytes for each part.
        let boundaries = memmem::find_iter(bytes, b"\n--").count() as u64;
        limits::within(boundaries, limits::ENTRIES, "parts of a mail")?;
        let message = mailparse::parse_mail(bytes).map_err(damaged)?;
        self.read_part(&message, Html::Wanted, depth)
    }

    fn read_part(&mut self, part: &ParsedMail, html: Html, depth: usize) -> Result<()> {
        let media_type = part.ctype.mimetype.as_str();
        if media_type.starts_with("multipart/") {
            return self.read_subparts(part, html, depth);
        }
        if media_type == "message/rfc822" {
            let message = part.get_body_raw().map_err(damaged)?;
            return self.read_message(without_mbox_line(&message), depth + 1);
        }
        let name = file_name(part);
        if media_type == "text/html" && name.is_none() && html == Html::RepeatsPlainText {
            return Ok(());
        }
        let content = decoded(part)?;
        let name = match name {
            Some(name) => name,
            None if content.trim_ascii().is_empty() => return Ok(()),
            None => self.next_name(),
        };
        (self.visit)(&name, Content::File(&mut content.as_slice()))
    }

    fn read_subparts(&mut self, part: &ParsedMail, mut html: Html, depth: usize) -> Result<()> {
        ensure!(has_last_boundary(part), DAMAGED);
        if part.ctype.mimetype == "multipart/alternative" && part.subparts.iter().any(is_plain_body)
        {
            // The other alternative is still walked: Apple Mail puts attachments in it.
            html = Html::RepeatsPlainText;
        }
        for subpart in &part.subparts {
            self.read_part(subpart, html, depth)?;
        }
        Ok(())
    }

    fn next_name(&mut self) -> String {
        self.unnamed += 1;
        format!("mail-part-{}", self.unnamed)
    }
}

fn has_last_boundary(part: &ParsedMail) -> bool {
    let Some(boundary) = part.ctype.params.get("boundary") else {
        return false;
    };
    memmem::rfind(part.raw_bytes, format!("--{boundary}--").as_bytes()).is_some()
}

fn is_plain_body(part: &ParsedMail) -> bool {
    part.ctype.mimetype == "text/plain"
        && part.get_content_disposition().disposition != DispositionType::Attachment
        && part
            .get_body_raw()
            .is_ok_and(|body| !body.trim_ascii().is_empty())
}

fn file_name(part: &ParsedMail) -> Option<String> {
    let name = part
        .get_content_disposition()
        .params
        .remove("filename")
        .or_else(|| part.ctype.params.get("name").cloned())?;
    // A forwarded mail is named after its subject.
    (!name.to_ascii_lowercase().ends_with(".eml")).then_some(name)
}

fn has_parameter(part: &ParsedMail, name: &str, value: &str) -> bool {
    let stated = part.ctype.params.get(name);
    stated.is_some_and(|stated| stated.eq_ignore_ascii_case(value))
}

/// A part's content as it was before it was mailed.
fn decoded(part: &ParsedMail) -> Result<Vec<u8>> {
    let media_type = part.ctype.mimetype.as_str();
    // Mailers call any attachment text, so bytes are left alone unless a charset asks for more.
    let is_utf8 = !part.ctype.params.contains_key("charset")
        || has_parameter(part, "charset", "utf-8")
        || has_parameter(part, "charset", "us-ascii");
    let bytes = if is_utf8 || !media_type.starts_with("text/") {
        part.get_body_raw().map_err(damaged)?
    } else {
        part.get_body().map_err(damaged)?.into_bytes()
    };
    if media_type == "text/html" {
        let text = html::to_text(&String::from_utf8_lossy(&bytes)).context(DAMAGED)?;
        return Ok(text.into_bytes());
    }
    if has_parameter(part, "format", "flowed") {
        let soft_space = if has_parameter(part, "delsp", "yes") {
            flowed::SoftSpace::Added
        } else {
            flowed::SoftSpace::Original
        };
        return Ok(flowed::joined(&String::from_utf8_lossy(&bytes), soft_space).into_bytes());
    }
    Ok(bytes)
}
