//! A system tree in memory.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::records;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stored {
    File(Vec<u8>),
    Link(String),
}

/// A live diagnosis reads one, and a capture is one, so the two cannot differ.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    pub entries: BTreeMap<String, Stored>,
}

impl Snapshot {
    pub(crate) fn add(&mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) {
        self.entries.insert(path.into(), Stored::File(bytes.into()));
    }

    pub(crate) fn add_link(&mut self, path: impl Into<String>, target: impl Into<String>) {
        self.entries
            .insert(path.into(), Stored::Link(target.into()));
    }

    pub(crate) fn add_record(&mut self, name: &str, record: &impl Serialize) {
        let json = serde_json::to_vec(record).expect("records have only string keys");
        self.add(records::path(name), json);
    }

    pub(crate) fn file(&self, path: &str) -> Option<&[u8]> {
        match self.entries.get(path)? {
            Stored::File(bytes) => Some(bytes),
            Stored::Link(_) => None,
        }
    }

    pub(crate) fn record<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(self.file(&records::path(name))?).ok()
    }
}
