//! `watch`'s events, one to a line.

use crate::live::probe::watch::{Change, Event};

fn stamp(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub fn text(event: &Event, time: jiff::Timestamp) -> String {
    let what = match event.change {
        Change::Link {
            before,
            after,
            worse,
        } => {
            format!(
                "{} from {before} to {after}",
                if worse { "dropped" } else { "rose" }
            )
        }
        Change::Errors {
            counter,
            before,
            after,
        } => {
            format!("has new {counter} on {}: {before} -> {after}", event.device)
        }
        Change::Gone => "is gone".into(),
    };
    format!("{}  {} {what}\n", stamp(time), event.what)
}

pub fn json_line(event: &Event, time: jiff::Timestamp) -> String {
    let mut line = serde_json::json!(event);
    line["time"] = stamp(time).into();
    format!("{line}\n")
}
