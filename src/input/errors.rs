//! The errors that a caller may want to tell apart, with `anyhow::Error::downcast_ref`.

use thiserror::Error;

use super::text;
use crate::base::{Text, words};

/// An input holds nothing that gputopo reads.
#[derive(Debug, Error)]
#[error(
    "{}. gputopo reads its own captures, sysfs trees, archives and folders, and the output of {}",
    Self::SHORT,
    text::formats_in_words()
)]
pub struct NothingRecognised;

impl NothingRecognised {
    /// The message without the list of formats.
    pub const SHORT: &str = "nothing recognisable";
}

/// The host that was asked for is not in the input.
#[derive(Debug, Error)]
#[error("nothing in the input is from host {wanted}; it names {}", hosts_in_words(.named))]
pub(super) struct UnknownHost {
    pub wanted: Text,
    pub named: Vec<Text>,
}

fn hosts_in_words(hosts: &[Text]) -> String {
    if hosts.is_empty() {
        "no host".into()
    } else {
        words::listed(hosts)
    }
}

/// The input is a saved diagnosis, which has findings and no evidence.
#[derive(Debug, Error)]
#[error("that is doctor's own JSON, which only diff and fleet read; use a capture")]
pub(super) struct OnlyDiagnosis;
