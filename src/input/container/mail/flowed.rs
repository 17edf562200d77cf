//! Joins the lines of `format=flowed` (RFC 3676), where a space at a line's end means that it goes on.

/// Whose the space before a soft break is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SoftSpace {
    Original,
    /// By the mailer, which says `delsp=yes`.
    Added,
}

pub(super) fn joined(body: &str, soft_space: SoftSpace) -> String {
    let mut text = String::with_capacity(body.len());
    // The quote marks of the line that goes on.
    let mut open_quotes = None;
    for line in body.lines() {
        let (quotes, rest) = line.split_at(line.len() - line.trim_start_matches('>').len());
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        if open_quotes != Some(quotes) {
            if open_quotes.is_some() {
                text.push('\n');
            }
            if !quotes.is_empty() {
                text.push_str(quotes);
                text.push(' ');
            }
        }
        text.push_str(rest);
        if rest.ends_with(' ') && rest != "-- " {
            open_quotes = Some(quotes);
            if soft_space == SoftSpace::Added {
                text.pop();
            }
        } else {
            open_quotes = None;
            text.push('\n');
        }
    }
    text
}
