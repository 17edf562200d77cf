//! Runs the real binary on a built machine, with the stand-in driver.
//!
//! A [`Workdir`] is a folder to run in. It gives a [`Run`], which gives `doctor`'s [`Report`].

mod report;
mod run;
mod workdir;

use serde_json::Value;

use crate::support::machine::Machine;
pub use report::Report;
pub use run::{Run, finish};
pub use workdir::Workdir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_gputopo");

/// What `doctor` finds on the machine itself.
#[track_caller]
pub fn probed(machine: &Machine) -> Report {
    Workdir::live(machine).doctor("")
}

/// The same without any copies.
#[track_caller]
pub fn unprobed(machine: &Machine) -> Report {
    Workdir::live(machine).doctor("--no-probe")
}

/// What `doctor` finds in a file with this text.
#[track_caller]
pub fn pasted(text: &str) -> Report {
    Workdir::new().write("paste.txt", text).doctor("paste.txt")
}

/// Asserts that some text holds a phrase, however it is wrapped.
#[track_caller]
pub fn assert_says(text: &str, phrase: &str) {
    let words: Vec<&str> = text.split_whitespace().collect();
    assert!(
        words.join(" ").contains(phrase),
        "{phrase:?} is not in:\n{text}"
    );
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    let Some(items) = list.as_array() else {
        panic!("not a list: {list:#}");
    };
    items
}
