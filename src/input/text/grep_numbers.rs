//! The line numbers that `grep -n` puts before lspci's lines.

use crate::pci::Address;

#[derive(Default)]
pub(super) struct GrepNumbers {
    last: Option<u32>,
}

impl GrepNumbers {
    /// The line without its number. The label of `srun -l` has a space after it, and so stays.
    pub(super) fn strip<'a>(&mut self, text: &'a str) -> &'a str {
        let previous = self.last.take();
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let (Ok(number), Some(rest)) = (
            text[..digits].parse::<u32>(),
            text[digits..].strip_prefix([':', '-']),
        ) else {
            if text == "--" {
                self.last = previous;
            }
            return text;
        };
        // A number of four digits could also be a PCI domain, but no domain follows a numbered line.
        let is_no_domain = previous.is_some() || !starts_with_address(text);
        let is_device = is_no_domain && starts_with_address(rest);
        // A terminal turns the tabs into spaces.
        let is_field =
            rest.starts_with("\t\t") || (previous.is_some() && rest.starts_with(['\t', ' ']));
        if text.starts_with('0') || !(is_device || is_field) {
            return text;
        }
        self.last = Some(number);
        rest
    }
}

fn starts_with_address(text: &str) -> bool {
    text.split(' ').next().and_then(Address::parse).is_some()
}
