//! What `watch` reports, and the line that it prints for each.

use jiff::Timestamp;
use serde::Serialize;

use crate::base::Text;
use crate::evidence::CounterKind;
use crate::live::utc_timestamp;
use crate::pci::{Address, Link};

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Change {
    Link {
        before: Link,
        after: Link,
        worse: bool,
    },
    Errors {
        counter: CounterKind,
        before: u64,
        after: u64,
    },
    Gone,
}

#[derive(Debug, Serialize)]
pub(crate) struct Event {
    pub device: Address,
    /// The name of the device's hop.
    pub what: Text,
    #[serde(flatten)]
    pub change: Change,
}

impl Event {
    pub(crate) fn text_line(&self, time: Timestamp) -> String {
        let news = match self.change {
            Change::Link {
                before,
                after,
                worse: true,
            } => {
                format!("dropped from {before} to {after}")
            }
            Change::Link {
                before,
                after,
                worse: false,
            } => {
                format!("rose from {before} to {after}")
            }
            Change::Errors {
                counter,
                before,
                after,
            } => {
                format!("has new {counter} on {}: {before} -> {after}", self.device)
            }
            Change::Gone => "is gone".to_owned(),
        };
        format!("{}  {} {news}\n", utc_timestamp(time), self.what)
    }

    pub(crate) fn json_line(&self, time: Timestamp) -> String {
        let mut object = serde_json::json!(self);
        object["time"] = utc_timestamp(time).into();
        format!("{object}\n")
    }
}
