use std::time::{Duration, Instant};

use crate::base::words;
use crate::live::probe::event_line;
use crate::live::probe::watch::Watcher;
use crate::live::probe::{Scope, Supervisor};
use crate::machine::labels;
use anyhow::{Result, ensure};

use super::output::{self, Format, Formatted};
use super::source::Live;
use super::values;

#[derive(clap::Args)]
pub struct Arguments {
    /// The time between samples
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = values::duration)]
    interval: Duration,
    /// Stop after this long [default: never]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    output: Formatted,
    #[command(flatten)]
    live: Live,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let (system, layout) = (arguments.live.system()?, arguments.live.layout()?);
    ensure!(
        !layout.hops.is_empty(),
        "there is no GPU or fast NIC to watch"
    );
    // NVML would wake a laptop's GPU, and keep it awake.
    let may_sleep = layout.is_laptop
        || layout.gpus().iter().any(|gpu| {
            layout
                .function(gpu.address)
                .is_some_and(|function| function.asleep == Some(true))
        });
    let machine = if may_sleep {
        layout
    } else {
        arguments.live.machine(Scope::default())?
    };
    let has_driver = machine.gpus().iter().any(|gpu| gpu.record.answering);
    let supervisor = has_driver
        .then(|| Supervisor::start(false, arguments.live.timeout(), false))
        .transpose()?;

    output::tell(&format!(
        "Watching {} every {:?}.",
        words::counted(machine.hops.len(), "link"),
        arguments.interval
    ));
    let blind = labels(
        machine
            .gpus()
            .iter()
            .filter(|gpu| gpu.has_cuda() && !gpu.record.answering),
    );
    if !blind.is_empty() {
        output::tell(&format!(
            "The load on {blind} is not known here, so changes of their own links are not reported."
        ));
    }
    let (mut watcher, start) = (Watcher::new(&system, &machine, supervisor), Instant::now());
    let line = if arguments.output.format == Format::Json {
        event_line::json_line
    } else {
        event_line::text
    };
    while arguments
        .duration
        .is_none_or(|duration| start.elapsed() < duration)
    {
        for event in watcher.poll() {
            if !output::print(line(&event, jiff::Timestamp::now()))? {
                return Ok(0);
            }
        }
        std::thread::sleep(arguments.interval);
    }
    Ok(0)
}
