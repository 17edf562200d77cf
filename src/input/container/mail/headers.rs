//! Tells a saved mail from other text, by its first lines.

use crate::input::container::stream::HEAD_BYTES;

/// Starts the line above each message of an mbox.
pub(super) const MBOX_MARK: &[u8] = b"From ";

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "accept-language", "authentication-results", "bcc", "cc", "date", "delivered-to",
    "dkim-signature", "envelope-to", "from", "importance", "in-reply-to", "message-id",
    "mime-version", "received", "received-spf", "references", "reply-to", "return-path", "sender",
    "status", "subject", "to", "user-agent",
];
const FAMILIES: [&str; 5] = ["arc-", "content-", "list-", "thread-", "x-"];

pub(super) fn without_mbox_line(message: &[u8]) -> &[u8] {
    if !message.starts_with(MBOX_MARK) {
        return message;
    }
    memchr::memchr(b'\n', message).map_or(&[], |end| &message[end + 1..])
}

/// Whether all lines up to the first blank one are headers, and most of them a mail's.
pub(in crate::input::container) fn starts_mail(bytes: &[u8]) -> bool {
    let head = without_mbox_line(&bytes[..bytes.len().min(HEAD_BYTES)]);
    let head = String::from_utf8_lossy(head).to_ascii_lowercase();
    let mut known = 0;
    let mut others = 0;
    for line in head.split_inclusive('\n') {
        if line == "\n" || line == "\r\n" {
            return known >= 2 && known > others;
        }
        if known > 0 && line.starts_with([' ', '\t']) {
            continue;
        }
        match name_in(line) {
            Some(name) if is_known(name) => known += 1,
            Some(_) => others += 1,
            // The head can end within a name.
            None if !line.ends_with('\n') => {}
            None => return false,
        }
    }
    bytes.len() >= HEAD_BYTES && known > others
}

fn name_in(line: &str) -> Option<&str> {
    let (name, _) = line.split_once(':')?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_name.then_some(name)
}

fn is_known(name: &str) -> bool {
    NAMES.contains(&name) || FAMILIES.iter().any(|family| name.starts_with(family))
}
