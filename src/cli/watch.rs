//! `gputopo watch`: prints link changes and growing error counters as they happen.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::output::{self, Format, Formatted};
use super::system_args::SystemArgs;
use super::values;
use crate::base::words;
use crate::live::probe::{Scope, has_sleeping_gpu};
use crate::live::watch::Watcher;
use crate::machine::{Machine, labels};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The time between samples
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = values::duration)]
    interval: Duration,
    /// Stop after this long [default: never]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    output: Formatted,
    #[command(flatten)]
    system: SystemArgs,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let system = arguments.system.system()?;
    let machine = machine_to_watch(&arguments.system)?;
    let mut watcher = Watcher::start(&system, &machine, arguments.system.timeout())?;
    announce(&machine, arguments.interval);

    let start = Instant::now();
    while arguments
        .duration
        .is_none_or(|duration| start.elapsed() < duration)
    {
        for event in watcher.poll() {
            let line = match arguments.output.format {
                Format::Text => event.text_line(Timestamp::now()),
                Format::Json => event.json_line(Timestamp::now()),
            };
            let is_still_read = output::print(line)?;
            if !is_still_read {
                return Ok(0);
            }
        }
        std::thread::sleep(arguments.interval);
    }
    Ok(0)
}

fn machine_to_watch(live: &SystemArgs) -> Result<Machine> {
    let layout = live.layout()?;
    ensure!(
        !layout.hops.is_empty(),
        "there is no GPU or fast NIC to watch"
    );
    // NVML would wake a GPU that sleeps when idle, and keep it awake.
    if layout.is_laptop || has_sleeping_gpu(&layout) {
        return Ok(layout);
    }
    live.machine(Scope::default())
}

fn announce(machine: &Machine, interval: Duration) {
    let links = words::counted(machine.hops.len(), "link");
    output::tell(&format!("Watching {links} every {interval:?}."));

    let unanswered: Vec<_> = machine
        .gpus()
        .iter()
        .filter(|gpu| gpu.has_cuda() && !gpu.record.answering)
        .collect();
    if !unanswered.is_empty() {
        output::tell(&format!(
            "The load on {} is not known here, so changes of their own links are not reported.",
            labels(unanswered)
        ));
    }
}
