//! The lines that an HTML body shows.

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, Event};

const LINE_BREAKING: [&[u8]; 7] = [b"blockquote", b"br", b"div", b"li", b"p", b"pre", b"tr"];

#[derive(Default)]
struct Page {
    text: String,
    /// In `pre`, the source's line ends are the page's.
    is_preformatted: bool,
    is_hidden: bool,
}

impl Page {
    fn pass_tag(&mut self, name: &[u8]) {
        if LINE_BREAKING.contains(&name) {
            self.text.push('\n');
        } else if name == b"td" || name == b"th" {
            self.text.push(' ');
        }
    }

    fn open(&mut self, name: &[u8], tag: &[u8]) {
        self.pass_tag(name);
        self.is_hidden = matches!(name, b"script" | b"style" | b"title");
        // As in `style="white-space: pre-wrap"`.
        let style = String::from_utf8_lossy(tag).replace(' ', "");
        self.is_preformatted |= name == b"pre" || style.contains("white-space:pre");
    }

    fn close(&mut self, name: &[u8]) {
        self.pass_tag(name);
        self.is_hidden = false;
        self.is_preformatted &= !LINE_BREAKING.contains(&name);
    }

    fn add(&mut self, text: &str) {
        if self.is_hidden {
            return;
        }
        if self.is_preformatted {
            self.text.push_str(text);
        } else {
            self.text
                .push_str(&text.replace('\r', "").replace('\n', " "));
        }
    }

    fn add_reference(&mut self, reference: &BytesRef) {
        match reference.resolve_char_ref() {
            Ok(Some(character)) => self.text.push(character),
            // Of HTML's own names, a tool's output has only spaces.
            _ => self.add(resolve_xml_entity(&String::from_utf8_lossy(reference)).unwrap_or(" ")),
        }
    }
}

/// `None` if the markup breaks off.
pub(super) fn to_text(html: &str) -> Option<String> {
    // Word's `<![if ...]>` would be taken for the start of CDATA.
    let html = html.replace("<![", "<[");
    let mut reader = Reader::from_str(&html);
    let config = reader.config_mut();
    config.check_end_names = false;
    config.allow_unmatched_ends = true;
    config.allow_dangling_amp = true;

    let mut page = Page::default();
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                page.open(&tag.name().as_ref().to_ascii_lowercase(), &tag);
            }
            Ok(Event::End(tag)) => page.close(&tag.name().as_ref().to_ascii_lowercase()),
            Ok(Event::Text(text)) => page.add(&String::from_utf8_lossy(&text)),
            Ok(Event::GeneralRef(reference)) => page.add_reference(&reference),
            Ok(Event::Eof) => return Some(page.text + "\n"),
            Ok(_) => {}
            Err(_) => return None,
        }
    }
}
