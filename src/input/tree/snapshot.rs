//! A system tree in memory.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::records;

#[derive(Clone, Debug, PartialEq)]
pub enum Stored {
    File(Vec<u8>),
    Link(String),
}

/// A live diagnosis reads one, and a capture is one, so the two cannot differ.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub entries: BTreeMap<String, Stored>,
}

impl Snapshot {
    pub fn add(&mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) {
        self.entries.insert(path.into(), Stored::File(bytes.into()));
    }

    pub fn add_link(&mut self, path: impl Into<String>, target: impl Into<String>) {
        self.entries
            .insert(path.into(), Stored::Link(target.into()));
    }

    pub fn add_record(&mut self, name: &str, record: &impl Serialize) {
        let json = serde_json::to_vec(record).expect("records have only string keys");
        self.add(records::path(name), json);
    }

    pub fn file(&self, path: &str) -> Option<&[u8]> {
        match self.entries.get(path)? {
            Stored::File(bytes) => Some(bytes),
            Stored::Link(_) => None,
        }
    }

    pub fn record<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(self.file(&records::path(name))?).ok()
    }
}
