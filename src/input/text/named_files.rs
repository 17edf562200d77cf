//! The system files that a command line names, as a shell would expand them.

use crate::input::tree::LINK_FILES;

/// More than any person types.
const MOST_FILES: usize = 64;
const LONGEST_COMMAND_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct NamedFiles {
    /// Where this or an earlier `cd` went.
    folder: Option<String>,
    /// What `cat` prints, in order and with no heading.
    pub printed: Vec<String>,
}

impl NamedFiles {
    pub(super) fn next(&self, command: &str) -> Self {
        let mut next = Self {
            folder: self.folder.clone(),
            printed: Vec::new(),
        };
        if command.len() > LONGEST_COMMAND_BYTES {
            return next;
        }
        for pipeline in command.split([';', '&']) {
            let mut words = pipeline
                .split_whitespace()
                .skip_while(|&word| word == "sudo");
            match words.next() {
                Some("cd") => next.folder = words.next().and_then(|path| next.whole_path(path)),
                // A filter may have dropped any of the lines.
                Some("cat") if !pipeline.contains('|') => words.for_each(|word| next.print(word)),
                _ => {}
            }
        }
        next
    }

    fn print(&mut self, word: &str) {
        for pattern in expand_braces(word) {
            if let Some(path) = self.whole_path(&pattern) {
                self.printed.extend(expand_stars(path));
            }
        }
        self.printed.truncate(MOST_FILES);
    }

    /// `None` unless it is in sysfs or procfs.
    pub(super) fn whole_path(&self, path: &str) -> Option<String> {
        let path = path.replace(['\\', '"', '\''], "");
        let path = path.trim_start_matches("./").trim_end_matches('/');
        if path.starts_with("/sys/") || path.starts_with("/proc/") {
            return Some(path.to_owned());
        }
        let folder = self.folder.as_ref()?;
        if path.starts_with(['/', '~', '.', '-']) || folder.len() > LONGEST_COMMAND_BYTES {
            return None;
        }
        Some(format!("{folder}/{path}"))
    }
}

/// `{current,max}_link_width` is two names.
fn expand_braces(word: &str) -> Vec<String> {
    let mut starts = vec![String::new()];
    let mut rest = word;
    while let Some((before, inside)) = rest.split_once('{')
        && let Some((choices, after)) = inside.split_once('}')
    {
        let mut longer = Vec::new();
        for start in &starts {
            longer.extend(
                choices
                    .split(',')
                    .map(|choice| format!("{start}{before}{choice}")),
            );
        }
        longer.truncate(MOST_FILES);
        starts = longer;
        rest = after;
    }
    starts.into_iter().map(|start| start + rest).collect()
}

/// `*_link_*` is four files. No other file of a device has "link_" or "aer_dev" in its name.
fn expand_stars(path: String) -> Vec<String> {
    const AER_FILES: [&str; 3] = ["aer_dev_correctable", "aer_dev_fatal", "aer_dev_nonfatal"];
    let (folder, pattern) = path.rsplit_once('/').unwrap_or_default();
    if !pattern.contains('*') || !(pattern.contains("link_") || pattern.contains("aer_dev")) {
        return vec![path];
    }
    let known = AER_FILES.iter().chain(&LINK_FILES);
    let names = known.filter(|name| pattern.split('*').all(|part| name.contains(part)));
    names.map(|name| format!("{folder}/{name}")).collect()
}
