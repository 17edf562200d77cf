//! A small tree over quick-xml's events, with a bound on depth. A document that is cut short keeps what it has.

use std::borrow::Cow;

use anyhow::Result;
use quick_xml::escape::unescape;
use quick_xml::events::{Event, attributes::Attributes};

use crate::base::limits;

#[derive(Default)]
pub struct Element<'a> {
    pub name: &'a str,
    /// All of the start tag between its brackets. Attributes are parsed when asked for, and few are.
    tag: &'a str,
    pub text: &'a str,
    pub children: Vec<Element<'a>>,
    /// In bytes from the start of the document.
    pub offset: usize,
}

impl<'a> Element<'a> {
    /// The values of several attributes, found in one pass.
    pub fn attributes<const N: usize>(&self, names: [&str; N]) -> [Option<Cow<'a, str>>; N] {
        let mut all = Attributes::new(self.tag, self.name.len());
        all.with_checks(false);
        let wanted = all.map_while(Result::ok).filter_map(|attribute| {
            let at = names
                .iter()
                .position(|name| name.as_bytes() == attribute.key.0)?;
            // The value is a part of the tag, which is known to be text.
            let start = attribute
                .value
                .as_ptr()
                .addr()
                .checked_sub(self.tag.as_ptr().addr())?;
            let value = self
                .tag
                .get(start..start + attribute.value.len())?
                .trim_ascii();
            Some((
                at,
                if value.as_bytes().contains(&b'&') {
                    unescape(value).ok()?
                } else {
                    value.into()
                },
            ))
        });
        let mut values = [const { None }; N];
        wanted
            .take(N)
            .for_each(|(at, value)| values[at] = Some(value));
        values
    }

    pub fn attribute(&self, name: &str) -> Option<Cow<'a, str>> {
        let [value] = self.attributes([name]);
        value
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.attribute(name)?.parse().ok()
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Element<'a>> {
        self.children.iter().filter(move |child| child.name == name)
    }
}

/// The root element, and what went wrong if the document is not whole.
pub fn parse(text: &str) -> Result<(Element<'_>, Option<String>)> {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut open = vec![Element::default()];
    let close = |open: &mut Vec<Element<'_>>| {
        if open.len() > 1 {
            let element = open.pop();
            open.last_mut()
                .into_iter()
                .zip(element)
                .for_each(|(parent, element)| parent.children.push(element));
        }
    };
    let mut elements = 0;
    let damage = loop {
        let offset = reader.buffer_position() as usize;
        let event = reader.read_event();
        let source = text
            .get(offset..reader.buffer_position() as usize)
            .unwrap_or_default();
        match event {
            Ok(Event::Start(ref start) | Event::Empty(ref start)) => {
                let tag = source.get(1..=start.len()).unwrap_or_default();
                let name = tag.get(..start.name().0.len()).unwrap_or_default();
                open.push(Element {
                    name,
                    tag,
                    offset,
                    ..Element::default()
                });
                elements += 1;
                limits::within(open.len(), limits::DEPTH, "nested XML elements")?;
                limits::within(elements, limits::ENTRIES, "XML elements")?;
                if matches!(event, Ok(Event::Empty(_))) {
                    close(&mut open);
                }
            }
            Ok(Event::End(_)) => close(&mut open),
            Ok(Event::Text(_)) => open
                .last_mut()
                .filter(|at| at.text.is_empty())
                .into_iter()
                .for_each(|at| at.text = source.trim()),
            Ok(Event::Eof) => break (open.len() > 1).then(|| "it is cut short".to_owned()),
            Ok(_) => {}
            Err(error) => break Some(error.to_string()),
        }
    };
    while open.len() > 1 {
        close(&mut open);
    }
    Ok((
        open.pop()
            .and_then(|top| top.children.into_iter().next())
            .unwrap_or_default(),
        damage,
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn attributes_come_in_the_order_asked_trimmed_and_unescaped() {
        let (root, _) = super::parse("<a x='é' empty=\"\" y=\" R&amp;D \"/>").unwrap();
        let values = root.attributes(["y", "absent", "empty", "x"]);
        assert_eq!(
            values.each_ref().map(Option::as_deref),
            [Some("R&D"), None, Some(""), Some("é")]
        );
    }
}
