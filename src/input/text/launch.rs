//! The numactl or taskset line above a benchmark.

use anyhow::Result;

use super::{Page, Reader};
use crate::base::words;
use crate::evidence::{Binding, Launch};
use crate::input::text::lines::Line;

pub struct Launched {
    pub launch: Launch,
    /// `CUDA_VISIBLE_DEVICES`, which renumbers the GPUs.
    pub visible: Option<Vec<u32>>,
}

const BENCHMARKS: [&str; 3] = ["bandwidthTest", "nvbandwidth", "p2pBandwidthLatencyTest"];

fn is_plain(word: &&str) -> bool {
    word.len() <= 64
        && word
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_=,".contains(&byte))
}

/// Reads options written as `-m 1`, `-m1`, `--membind 1` or `--membind=1`.
fn binding(words: &[&str]) -> Binding {
    let mut binding = Binding::default();
    let (mut words, mut in_taskset) = (words.iter().copied().peekable(), false);
    while let Some(word) = words.next() {
        in_taskset = word.ends_with("taskset") || (in_taskset && !word.ends_with("numactl"));
        if word.ends_with("taskset") {
            binding.cpus = words
                .next_if(|next| !next.starts_with('-'))
                .map(crate::base::IdSet::from_hex_mask);
        }
        let (option, attached) = match word.split_once('=') {
            Some(pair) => pair,
            None if word.starts_with("--") => (word, ""),
            None => word.split_at_checked(2).unwrap_or_default(),
        };
        let place = match option {
            "-c" if in_taskset => &mut binding.cpus,
            "--cpu-list" | "-C" | "--physcpubind" => &mut binding.cpus,
            "-N" | "-c" | "--cpunodebind" | "--cpubind" => &mut binding.cpu_nodes,
            "-m" | "--membind" | "-p" | "--preferred" | "-i" | "--interleave" => {
                &mut binding.memory_nodes
            }
            _ => continue,
        };
        *place = Some(attached)
            .filter(|value| !value.is_empty())
            .or_else(|| words.next())
            .and_then(|list| list.parse().ok());
    }
    binding
}

fn launched(line: &Line) -> Option<Launched> {
    let words: Vec<&str> = line.text.split(' ').collect();
    let named = |word: &str| {
        BENCHMARKS.into_iter().find(|name| {
            word.rsplit('/')
                .next()
                .is_some_and(|last| last.eq_ignore_ascii_case(name))
        })
    };
    let (at, name) = words
        .iter()
        .enumerate()
        .find_map(|(at, word)| Some((at, named(word)?)))?;
    let visible = words[..at]
        .iter()
        .find_map(|word| word.strip_prefix("CUDA_VISIBLE_DEVICES="));
    let visible: Option<Vec<u32>> =
        visible.and_then(|list| list.split(',').map(|id| id.parse().ok()).collect());
    let program = format!("./{name}");
    let command = words::joined(
        [&*program].into_iter().chain(
            words[at + 1..]
                .iter()
                .copied()
                .take(32)
                .take_while(is_plain),
        ),
        " ",
    );
    let environment = visible
        .as_ref()
        .map(|ids| format!("env CUDA_VISIBLE_DEVICES={} ", words::joined(ids, ",")));
    Some(Launched {
        launch: Launch {
            binding: binding(&words[..at]),
            command: environment.unwrap_or_default() + &command,
        },
        visible,
    })
}

pub struct LaunchLine;

impl Reader for LaunchLine {
    /// People leave the prompt off, so a line counts as a command if it starts like one.
    fn read(&mut self, line: &Line, page: &mut Page) -> Result<bool> {
        const STARTS: [&str; 7] = [
            "numactl ",
            "taskset ",
            "sudo ",
            "time ",
            "cuda_visible_devices=",
            "./",
            "env ",
        ];
        let launched = STARTS
            .iter()
            .any(|start| line.lower.starts_with(start))
            .then(|| launched(line))
            .flatten();
        let is_command = launched.is_some();
        if is_command {
            page.launch = launched;
        }
        Ok(is_command)
    }

    fn command(&mut self, line: &Line, page: &mut Page) {
        page.launch = launched(line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::text::lines::Tidier;

    fn launch(text: &str) -> Launch {
        launched(&Tidier::default().line(text, 1)).unwrap().launch
    }

    #[test]
    fn each_spelling_of_a_binding() {
        for spelling in [
            "-m 1",
            "-m1",
            "--membind=1",
            "--membind 1",
            "-N 0 --preferred=1",
        ] {
            let binding = launch(&format!("time -p numactl {spelling} ./bandwidthTest")).binding;
            assert_eq!(binding.memory_nodes, "1".parse().ok(), "{spelling}");
        }
        assert_eq!(
            launch("time -p ./bandwidthTest").binding,
            Binding::default()
        );
        assert_eq!(
            launch("taskset -c 4-7 nvbandwidth").binding.cpus,
            "4-7".parse().ok()
        );
        assert_eq!(
            launch("taskset 0xf0 nvbandwidth").binding.cpus,
            "4-7".parse().ok()
        );
    }

    #[test]
    fn the_command_keeps_nothing_that_a_shell_would_act_on() {
        assert_eq!(
            launch("/home/me/bandwidthTest --device=0 $(reboot) --dtoh").command,
            "./bandwidthTest --device=0"
        );
    }
}
