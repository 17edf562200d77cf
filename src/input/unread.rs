//! The list of what was given and not used. It stays short however much that is.

use super::section::Omission;
use crate::base::{Text, words};
use crate::evidence::Unread;

/// Past this many, entries with one reason fold into one.
pub(super) const MOST_ALIKE: usize = 5;

#[derive(Clone, Default)]
pub(super) struct UnreadList {
    groups: Vec<Group>,
}

/// All that was left out for one reason.
#[derive(Clone)]
struct Group {
    omission: Omission,
    first_sources: Vec<Text>,
    count: usize,
}

impl UnreadList {
    pub(super) fn add(&mut self, source: Text, omission: Omission) {
        self.add_group(Group {
            omission,
            first_sources: vec![source],
            count: 1,
        });
    }

    pub(super) fn append(&mut self, other: Self) {
        for group in other.groups {
            self.add_group(group);
        }
    }

    fn add_group(&mut self, group: Group) {
        let mut groups = self.groups.iter_mut();
        let Some(known) = groups.find(|known| known.omission == group.omission) else {
            self.groups.push(group);
            return;
        };
        known.count += group.count;
        known.first_sources.extend(group.first_sources);
        known.first_sources.truncate(MOST_ALIKE);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub(super) fn omissions(&self) -> impl Iterator<Item = Omission> {
        self.groups.iter().map(|group| group.omission)
    }

    /// Puts one entry in place of all that is merely unused. What is broken stays.
    pub(super) fn fold_unused(&mut self, source: Text, bulk: Omission) {
        let before = self.groups.len();
        self.groups.retain(|group| group.omission.broken);
        if self.groups.len() < before {
            self.add(source, bulk);
        }
    }

    pub(super) fn into_entries(self) -> Vec<Unread> {
        let mut entries = Vec::new();
        for group in self.groups {
            let mut sources = group.first_sources;
            if group.count > MOST_ALIKE {
                sources = vec![folded(&sources, group.count)];
            }
            entries.extend(sources.into_iter().map(|source| Unread {
                source,
                why: group.omission.why.into(),
                blocks_pass: group.omission.broken,
            }));
        }
        entries
    }
}

/// "a, b, c and 20 more", for `count` sources that start with these.
pub(super) fn folded(sources: &[Text], count: usize) -> Text {
    const NAMED: usize = 3;
    let named = words::joined(sources.iter().take(NAMED), ", ");
    format!("{named} and {} more", count - NAMED).into()
}
