//! Shell prompts, which end one tool's output and may name its host.

use crate::input::text::lines::Line;

pub struct Prompt<'a> {
    pub host: Option<&'a str>,
    pub command: Line<'a>,
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// Reads `user@host:dir$ command` and `[user@host dir]# command`, each perhaps after `(environment)`.
fn host_and_command(text: &str) -> Option<(&str, &str)> {
    const LONGEST_USER: usize = 64;
    let at = memchr::memchr(b'@', &text.as_bytes()[..text.len().min(LONGEST_USER)])?;
    let (user, rest) = (&text[..at], &text[at + 1..]);
    let user = user
        .strip_prefix('(')
        .and_then(|user| user.split_once(')'))
        .map_or(user, |(_, user)| user.trim_start());
    let (host, rest) = rest.split_at(rest.find([':', ' ', '$', '#', ']'])?);
    let (folder, command) = rest.split_once(['$', '#', '%'])?;
    let is_prompt = is_name(user.trim_start_matches('['))
        && is_name(host)
        && folder.trim().matches(' ').count() <= 1;
    is_prompt.then_some((host, command.trim_start()))
}

impl<'a> Prompt<'a> {
    pub fn of(line: &Line<'a>) -> Option<Self> {
        let bare = line
            .lower
            .strip_prefix("$ ")
            .or_else(|| line.lower.strip_prefix("# "));
        match host_and_command(bare.unwrap_or(line.lower)) {
            Some((host, command)) => Some(Self {
                host: Some(line.cased(host)),
                command: line.part(command),
            }),
            None => bare.map(|command| Self {
                host: None,
                command: line.part(command),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn prompts_are_told_from_mail_addresses() {
        for prompt in [
            "[root@node3 ~]# lspci",
            "(base) me@node3:~/x$ lspci",
            "me@node3 ~ % lspci",
        ] {
            assert_eq!(
                super::host_and_command(prompt),
                Some(("node3", "lspci")),
                "{prompt}"
            );
        }
        for prose in [
            "me@example.com wrote on this and that: #3",
            "write to me@example.com #1",
        ] {
            assert_eq!(super::host_and_command(prose), None, "{prose}");
        }
    }
}
