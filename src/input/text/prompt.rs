//! Shell prompts, which end one tool's output and may name its host.

use super::lines::Line;

/// Programs that run the command after them.
const WRAPPERS: [&str; 5] = ["sudo", "time", "env", "watch", "nohup"];
/// Programs that are often run with no option.
const PROGRAMS: &[&str] = &[
    "bandwidthtest",
    "cat",
    "cd",
    "dmesg",
    "dmidecode",
    "echo",
    "export",
    "grep",
    "ibstat",
    "ibstatus",
    "journalctl",
    "ls",
    "lscpu",
    "lsmod",
    "lspci",
    "lstopo",
    "modprobe",
    "numactl",
    "nvbandwidth",
    "nvidia-smi",
    "p2pbandwidthlatencytest",
    "python",
    "rocm-smi",
    "taskset",
    "unset",
    "zcat",
];

pub(super) struct Prompt<'a> {
    pub host: Option<&'a str>,
    pub command: Line<'a>,
    /// Its folder is on a Windows drive.
    pub is_on_windows: bool,
}

impl<'a> Prompt<'a> {
    pub(super) fn of(line: &Line<'a>) -> Option<Self> {
        // Every prompt ends in one of these, and few other lines have any.
        let bytes = line.text.as_bytes();
        memchr::memchr3(b'$', b'#', b'%', bytes).or_else(|| memchr::memchr(b'>', bytes))?;
        let has_sign = line.text.starts_with("$ ") || line.text.starts_with("# ");
        let rest = if has_sign { line.tail(2) } else { *line };
        if let Some(prompt) = Self::with_user(&rest).or_else(|| Self::without_user(line)) {
            return Some(prompt);
        }
        if let Some(prompt) = Self::with_drive(line) {
            return Some(prompt);
        }
        // "#" also starts comments, Markdown's headings and the lines of nccl-tests' tables.
        if !has_sign || (line.text.starts_with('#') && !is_command(rest.text)) {
            return None;
        }
        Some(Self {
            host: None,
            command: rest,
            is_on_windows: false,
        })
    }

    /// Reads `user@host:dir$ command` and `[user@host dir]# command`, perhaps after `(venv)`.
    fn with_user(line: &Line<'a>) -> Option<Self> {
        let (mut user, rest) = line.text.split_once('@')?;
        if user.starts_with('(') {
            let (_, after_environment) = user.split_once(')')?;
            user = after_environment.trim_start();
        }
        if !is_name(user.trim_start_matches('[')) {
            return None;
        }
        let (host, rest) = rest.split_at(rest.find([':', ' ', '$', '#', ']'])?);
        let (folder, command) = rest.split_once(['$', '#', '%'])?;
        if !is_name(host) || folder.trim().matches(' ').count() > 1 {
            return None;
        }
        Some(Self {
            is_on_windows: is_drive_in_wsl(folder),
            ..Self::on(host, command, line)
        })
    }

    /// Reads `C:\dir>command` and `PS C:\dir> command`, perhaps after `(venv)`.
    fn with_drive(line: &Line<'a>) -> Option<Self> {
        let mut text = line.text;
        if text.starts_with('(') {
            (_, text) = text.split_once(") ")?;
        }
        let text = text.strip_prefix("PS ").unwrap_or(text);
        if !matches!(
            text.as_bytes(),
            [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\', ..]
        ) {
            return None;
        }
        let (_, command) = text.split_once('>')?;
        Some(Self {
            host: None,
            command: line.tail(line.text.len() - command.trim_start().len()),
            is_on_windows: true,
        })
    }

    /// Reads `host:dir # command`, which is root's prompt on SUSE.
    fn without_user(line: &Line<'a>) -> Option<Self> {
        let (first_word, rest) = line.text.split_once(' ')?;
        let command = rest.strip_prefix("# ")?;
        let (host, folder) = first_word.split_once(':')?;
        if !is_name(host) || !folder.starts_with(['~', '/']) {
            return None;
        }
        Some(Self::on(host, command, line))
    }

    /// `command` is the end of the line.
    fn on(host: &'a str, command: &str, line: &Line<'a>) -> Self {
        Self {
            // A container runs on whichever machine the rest is from.
            host: if is_container_id(host) {
                None
            } else {
                Some(host)
            },
            command: line.tail(line.text.len() - command.trim_start().len()),
            is_on_windows: false,
        }
    }
}

/// WSL mounts `C:` there.
fn is_drive_in_wsl(folder: &str) -> bool {
    folder == ":/mnt/c" || folder.starts_with(":/mnt/c/")
}

/// Docker names a container's host with the first twelve digits of its ID.
fn is_container_id(host: &str) -> bool {
    host.len() == 12 && host.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_command(text: &str) -> bool {
    let mut words = text.split(' ').skip_while(|word| WRAPPERS.contains(word));
    let Some(program) = words.next() else {
        return false;
    };
    let is_path = ["./", "../", "~/", "/"]
        .iter()
        .any(|start| program.starts_with(start));
    if is_path || is_assignment(program) {
        return true;
    }
    let is_known = PROGRAMS
        .iter()
        .any(|known| known.eq_ignore_ascii_case(program));
    match words.next() {
        // A heading above the tool's output.
        Some("output" | "Output" | "results" | "Results") => false,
        Some(word) if is_option(word) => is_known || program.starts_with(char::is_lowercase),
        _ => is_known,
    }
}

/// As in `CUDA_VISIBLE_DEVICES=1`.
fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| is_name(name) && !name.contains(char::is_lowercase))
}

fn is_option(word: &str) -> bool {
    word.starts_with('-')
        && word
            .trim_start_matches('-')
            .starts_with(char::is_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::text::lines::Tidier;

    fn is_prompt(text: &str) -> bool {
        Prompt::of(&Tidier::default().line(text, 1)).is_some()
    }

    #[test]
    fn a_prompt_gives_its_host_and_command() {
        for text in [
            "[root@node3 ~]# lspci",
            "(base) me@node3:~/x$ lspci",
            "me@node3 ~ % lspci",
            "node3:~ # lspci",
        ] {
            let mut tidier = Tidier::default();
            let prompt = Prompt::of(&tidier.line(text, 1)).unwrap();
            assert_eq!(prompt.host, Some("node3"), "{text}");
            assert_eq!(prompt.command.text, "lspci", "{text}");
        }
    }

    #[test]
    fn a_drive_in_a_prompt_shows_windows() {
        for (text, is_on_windows) in [
            (r"C:\Users\Jo Doe>nvidia-smi", true),
            (r"(base) PS C:\> nvidia-smi", true),
            ("me@desk:/mnt/c/Users/me$ nvidia-smi", true),
            ("me@desk:/mnt/cache$ nvidia-smi", false),
        ] {
            let mut tidier = Tidier::default();
            let prompt = Prompt::of(&tidier.line(text, 1)).unwrap();
            assert_eq!(prompt.command.text, "nvidia-smi", "{text}");
            assert_eq!(prompt.is_on_windows, is_on_windows, "{text}");
        }
        assert!(!is_prompt(r"C:\Windows\explorer.exe"));
    }

    #[test]
    fn a_mail_address_is_no_prompt() {
        assert!(!is_prompt("me@example.com wrote on this and that: #3"));
        assert!(!is_prompt("write to me@example.com #1"));
    }

    #[test]
    fn a_hash_is_a_prompt_only_before_a_command() {
        for text in [
            "# lspci -vv",
            "# numactl -m 1 ./bandwidthTest",
            "# ./bandwidthTest",
            "# sudo dmesg",
            "# CUDA_VISIBLE_DEVICES=1 nvbandwidth",
            "# ib_write_bw -d mlx5_0",
        ] {
            assert!(is_prompt(text), "{text}");
        }
        for text in [
            "# nThread 1 nGpus 8 minBytes 8",
            "#  Rank  0 Group  0 Pid 4410 on node3 device 0 [0x1a] NVIDIA A100",
            "#       size         count      type",
            "# time algbw busbw",
            "# What I tried - and why",
            "# lspci output",
        ] {
            assert!(!is_prompt(text), "{text}");
        }
    }
}
