//! Why an input gave nothing, as far as its start shows.

use std::fmt;

use super::errors::WHOLE_LSPCI;
use super::text::{is_prose, lines::Tidier};
use crate::vendor::nvidia;

/// How much of an input is looked at.
pub(super) const START_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Refusal {
    Image,
    Pdf,
    Office,
    Blank,
    LspciWithoutRoot,
    /// A filter left nothing of lspci's output.
    LspciShowsNothing,
    LspciNotFound,
    OtherNotFound,
    /// Any text in which Windows shows.
    OnWindows,
    Prose,
    #[default]
    Unknown,
}

impl Refusal {
    pub(super) fn of(start: &[u8]) -> Self {
        match start {
            [0x89, b'P', b'N', b'G', ..] | [0xff, 0xd8, 0xff, ..] => Self::Image,
            [b'G', b'I', b'F', b'8', ..] | [b'B', b'M', _, _, _, _, 0, 0, ..] => Self::Image,
            _ if is_image_container(start) => Self::Image,
            [b'%', b'P', b'D', b'F', ..] => Self::Pdf,
            [0xd0, 0xcf, 0x11, 0xe0, ..] | [b'{', b'\\', b'r', b't', b'f', ..] => Self::Office,
            [b'P', b'K', 3, 4, ..] if is_zipped_document(start) => Self::Office,
            _ if start.contains(&0) => Self::Unknown,
            _ => Self::of_text(&String::from_utf8_lossy(start)),
        }
    }

    fn of_text(text: &str) -> Self {
        let lower = text.to_ascii_lowercase();
        let not_found = lower
            .lines()
            .find(|line| line.contains("not found") && line.contains(':'));
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        if text.trim().is_empty() {
            Self::Blank
        } else if lower.contains("c:\\") || lower.contains("is not recognized as") {
            Self::OnWindows
        } else if not_found.is_some_and(|line| line.contains("lspci")) {
            Self::LspciNotFound
        } else if not_found.is_some_and(|line| line.contains("command")) {
            Self::OtherNotFound
        } else if lower.contains("<access denied>") {
            Self::LspciWithoutRoot
        } else if lower.lines().any(is_filter_of_lspci_without_links) {
            Self::LspciShowsNothing
        } else if lines.all(|line| is_prose(Tidier::default().line(line, 0).text)) {
            Self::Prose
        } else {
            Self::Unknown
        }
    }

    fn cause(self) -> &'static str {
        match self {
            Self::Image => "it is an image, and gputopo reads only text",
            Self::Pdf => "it is a PDF, and gputopo reads only plain text",
            Self::Office => "it is an office document, and gputopo reads only plain text",
            Self::Blank => "the file is empty",
            Self::LspciWithoutRoot => "lspci was run without root",
            Self::LspciShowsNothing => "lspci shows links only as root and with -vv",
            Self::LspciNotFound => "lspci was not found; it is in the package pciutils",
            Self::OtherNotFound => "the command was not found on that machine",
            Self::Prose => "it has only prose, and no tool's output",
            Self::OnWindows | Self::Unknown => "it is no output that gputopo reads",
        }
    }
}

/// The cause, and the one command to ask for.
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = match self {
            Self::OnWindows => nvidia::commands::QUERY,
            _ => WHOLE_LSPCI,
        };
        write!(f, "{}. Ask for the output of `{command}`", self.cause())
    }
}

/// WebP, and what phones save their photos as.
fn is_image_container(start: &[u8]) -> bool {
    matches!(start.get(8..12), Some(b"WEBP" | b"heic" | b"avif"))
}

/// Microsoft's and OpenDocument's formats are zip files with these members near their start.
fn is_zipped_document(start: &[u8]) -> bool {
    const MARKS: [&str; 5] = [
        "[Content_Types].xml",
        "_rels/",
        "docProps/",
        "word/",
        "vnd.oasis.opendocument",
    ];
    MARKS
        .iter()
        .any(|mark| memchr::memmem::find(start, mark.as_bytes()).is_some())
}

fn is_filter_of_lspci_without_links(line: &str) -> bool {
    let Some((command, _)) = line.split_once("| grep") else {
        return false;
    };
    let is_root = command.contains("sudo ") || command.contains("# ");
    command.contains("lspci") && !(is_root && command.contains("vv"))
}
