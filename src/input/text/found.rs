//! What a text held.

use crate::base::limits::{self, Exceeded};
use crate::input::section::Sections;
use crate::input::unread::UnreadList;

#[derive(Default)]
pub(crate) struct Found {
    pub sections: Sections,
    pub unread: UnreadList,
    pub saved_diagnoses: Vec<String>,
}

impl Found {
    pub(super) fn has_sections(&self) -> bool {
        !self.sections.as_slice().is_empty()
    }

    pub(super) fn add_diagnosis(&mut self, json: String) -> Result<(), Exceeded> {
        self.saved_diagnoses.push(json);
        limits::within(self.saved_diagnoses.len(), limits::MACHINES, "machines")
    }

    pub(super) fn append(&mut self, other: Self) -> Result<(), Exceeded> {
        for section in other.sections.into_vec() {
            self.sections.push(section)?;
        }
        for json in other.saved_diagnoses {
            self.add_diagnosis(json)?;
        }
        self.unread.append(other.unread);
        Ok(())
    }
}
