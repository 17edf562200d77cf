use std::time::Duration;

use crate::checks::Verdict;
use crate::live::probe::Scope;
use crate::live::probe::plan::{PeerPairs, ProbeOptions};
use crate::machine::Selector;
use crate::render;
use anyhow::Result;

use super::output::Formatted;
use super::source::Live;
use super::values;

const LATENCY_BYTES: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only these GPUs: numbers, addresses or UUIDs
    #[arg(long = "gpu", value_name = "GPU", value_delimiter = ',')]
    gpus: Vec<Selector>,
    /// Put the host buffer on each of these NUMA nodes [default: a near and a far one]
    #[arg(long = "node", value_name = "N", value_delimiter = ',')]
    nodes: Vec<u32>,
    /// Pinned copies of these sizes, such as 4K,1M,256M, in place of the usual set
    #[arg(long = "size", value_name = "SIZE", value_delimiter = ',', value_parser = values::size)]
    sizes: Vec<usize>,
    /// Sizes from 4K to 64M, in steps of four
    #[arg(long)]
    sweep: bool,
    /// The time of an 8-byte copy, from call to completion
    #[arg(long)]
    latency: bool,
    /// Peer copies from one GPU to another, such as 0-1,2-3
    #[arg(long = "pair", value_name = "FROM-TO", value_delimiter = ',', value_parser = pair)]
    pairs: Vec<(Selector, Selector)>,
    /// Peer copies between all GPUs that support them
    #[arg(long, conflicts_with = "pairs")]
    all_pairs: bool,
    /// Copy this long for each figure [default: a few samples]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// Probe GPUs that are in use too. It slows their jobs
    #[arg(long)]
    include_busy: bool,
    #[command(flatten)]
    output: Formatted,
    #[command(flatten)]
    live: Live,
}

/// A UUID has dashes of its own.
fn pair(text: &str) -> Result<(Selector, Selector), String> {
    let at = text.rfind("-GPU-").or_else(|| {
        if text.starts_with("GPU-") {
            text.rfind('-')
        } else {
            text.find('-')
        }
    });
    let at = at.ok_or("expected two GPUs, such as 0-1")?;
    let (Ok(from), Ok(to)) = (text[..at].parse(), text[at + 1..].parse());
    Ok((from, to))
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let Arguments {
        gpus,
        nodes,
        mut sizes,
        sweep,
        latency,
        pairs,
        all_pairs,
        duration,
        include_busy,
        output,
        live,
    } = arguments;
    sizes.extend(
        (6..=13)
            .map(|power| 1 << (2 * power))
            .filter(|_| sweep)
            .chain(latency.then_some(LATENCY_BYTES)),
    );
    sizes.sort_unstable();
    sizes.dedup();
    let pairs = if all_pairs {
        PeerPairs::All
    } else {
        PeerPairs::These(pairs)
    };
    let wishes = ProbeOptions {
        include_busy,
        sizes,
        nodes,
        pairs,
        duration,
        ..ProbeOptions::default()
    };
    let machine = live.machine(Scope {
        probes: Some(wishes),
        gpus,
        ..Scope::default()
    })?;

    let result = crate::diagnosis::diagnose_probes(&machine);
    let json = serde_json::json!({ "schema": result.schema, "gpus": result.gpus, "findings": result.findings, "unchecked": result.unchecked });
    output.print(&json, || render::probe::text(&result))?;
    let verdict = match (
        result.findings.is_empty(),
        result.measured_gpus() > 0 && !machine.evidence.probes.skipped.iter().any(|skip| skip.owed),
    ) {
        (false, _) => Verdict::Fail,
        (true, false) => Verdict::Inconclusive,
        (true, true) => Verdict::Pass,
    };
    Ok(verdict.exit_code())
}
