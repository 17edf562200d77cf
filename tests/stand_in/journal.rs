//! A file in which tests can see what every process asked of the driver.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::process;

use crate::DRIVER;

/// Adds a line that starts with the process's ID.
pub fn note(event: &str) {
    let line = format!("{} {event}\n", process::id());
    let mut journal = OpenOptions::new()
        .create(true)
        .append(true)
        .open(&DRIVER.journal)
        .unwrap();
    // In one write, so that the lines of several threads do not mix.
    journal.write_all(line.as_bytes()).unwrap();
}

pub fn has(event: &str) -> bool {
    fs::read_to_string(&DRIVER.journal).is_ok_and(|journal| journal.contains(event))
}
