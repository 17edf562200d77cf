//! The headings that `clush -b`, dshbak, pssh and Ansible put above each host's output.

use super::lines::Line;

/// Follows the three lines of a dshbak heading: dashes, the hosts, dashes.
#[derive(Default)]
pub(super) enum Banner {
    #[default]
    Outside,
    AfterDashes,
    AfterHosts(String),
}

impl Banner {
    /// The host, or set of hosts, whose heading ends with this line.
    pub(super) fn read(&mut self, line: &Line) -> Option<String> {
        match (std::mem::take(self), is_dashes(line.text)) {
            (Self::AfterHosts(hosts), true) => return Some(hosts),
            (_, true) => *self = Self::AfterDashes,
            (Self::AfterDashes, false) => {
                if let Some(hosts) = hosts_in(line.text) {
                    *self = Self::AfterHosts(hosts.into());
                }
            }
            (_, false) => {}
        }
        host_of_one_line(line.text).map(String::from)
    }
}

/// clush prints 15, and dshbak 16.
fn is_dashes(text: &str) -> bool {
    matches!(text.len(), 15 | 16) && text.bytes().all(|byte| byte == b'-')
}

/// Reads `node7` and `node[1-3,8] (4)`. A word with no digit is a title.
fn hosts_in(text: &str) -> Option<&str> {
    let hosts = text.split(" (").next()?;
    let is_list = hosts.contains(|c: char| c.is_ascii_digit())
        && hosts
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b".,-[]".contains(&byte));
    is_list.then_some(hosts)
}

/// Reads Ansible's `node7 | CHANGED | rc=0 >>` and pssh's `[1] 09:12:40 [SUCCESS] node7`.
fn host_of_one_line(text: &str) -> Option<&str> {
    if text.ends_with(" >>") && text.contains(" | rc=") {
        return text.split(' ').next();
    }
    let after_number = text
        .strip_prefix('[')?
        .trim_start_matches(|c: char| c.is_ascii_digit());
    let mut words = after_number.strip_prefix("] ")?.split(' ').skip(1);
    match words.next()? {
        "[SUCCESS]" | "[FAILURE]" => words.next()?.rsplit('@').next(),
        _ => None,
    }
}
