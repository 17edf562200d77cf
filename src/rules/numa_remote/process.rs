//! Running GPU processes, which `--jobs` asks for.

use super::placement::{self, RemoteBinding};
use crate::base::{IdSet, words};
use crate::checks::{Blame, Checks, Context, Finding, Fix, Gap, Severity, Subject, Wording};
use crate::evidence::{Binding, Process};
use crate::machine::{Endpoint, Machine};
use crate::thresholds::{MOSTLY_REMOTE_RATIO, REMOTE_BYTES};

/// Most of a process's memory, on nodes that are remote from all of its GPUs.
struct RemotePages {
    nodes: IdSet,
    ratio: f64,
}

/// At least one of `binding` and `pages` is set.
struct ProcessFarAway<'a> {
    pid: u32,
    gpus: Vec<&'a Endpoint>,
    binding: Option<RemoteBinding>,
    pages: Option<RemotePages>,
}

impl ProcessFarAway<'_> {
    fn placement(&self) -> String {
        match (&self.binding, &self.pages) {
            (Some(binding), _) => format!("is bound to {binding}"),
            (None, Some(pages)) => format!(
                "has {} of its memory on {}",
                words::percent(pages.ratio, 1.0),
                placement::node_names(&pages.nodes)
            ),
            (None, None) => String::new(),
        }
    }

    /// Commands that move it while it runs.
    fn move_to(&self, machine: &Machine, node: u32) -> String {
        let pid = self.pid;
        let mut commands = Vec::new();
        if let Some(cpus) = machine.numa.cpus(node) {
            commands.push(format!("taskset -a -cp {cpus} {pid}"));
        }
        if let Some(pages) = &self.pages {
            commands.push(format!("migratepages {pid} {} {node}", pages.nodes));
        }
        commands.join(" && ")
    }
}

impl<'a> Finding<'a> for ProcessFarAway<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        placement::blame(Severity::Warning, &self.gpus)
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let pid = self.pid;
        let first = self.gpus[0];
        Wording {
            message: format!(
                "{}, but process {pid} {}",
                placement::whereabouts(&self.gpus),
                self.placement()
            ),
            cost: placement::cost(context, first),
            fix: Fix::Command(format!(
                "Restart it under `gputopo run --gpu {} --`. Until then, for all but pinned pages: {}",
                first.index,
                self.move_to(context.machine, first.node.unwrap_or(0))
            )),
            confirm: format!("numastat -p {pid}; taskset -cp {pid}"),
            ..Wording::default()
        }
    }
}

pub(super) fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let Some(processes) = &context.machine.evidence.processes else {
        let gap = Gap::new(
            "Running processes",
            "the evidence has none",
            "use `gputopo capture --jobs`, with the driver loaded",
        );
        return checks.unknown(Subject::Machine, gap);
    };
    for process in processes {
        check_process(context.machine, checks, process);
    }
}

fn check_process<'a>(machine: &'a Machine, checks: &mut Checks<'a>, process: &Process) {
    let pid = process.pid;
    let gpus: Vec<&Endpoint> = process
        .gpus
        .iter()
        .filter_map(|&address| machine.gpu_at(address))
        .collect();
    if gpus.is_empty() {
        return;
    }
    let Some(binding) = &process.binding else {
        let gap = Gap::of_devices(
            "The placement of the processes on",
            "their files in /proc cannot be read from here",
            "run as root, in the host's PID namespace",
        );
        return checks.unknown(Subject::Job(gpus), gap);
    };
    let binding = remote_from_all(machine, binding, &gpus);
    let pages = remote_pages(machine, process, &gpus);
    if binding.is_some() || pages.is_some() {
        checks.found(ProcessFarAway {
            pid,
            gpus,
            binding,
            pages,
        });
    } else if let Some(gap) = placement::gap(machine, &gpus) {
        checks.unknown(Subject::Job(gpus), gap);
    } else {
        checks.verified(
            Subject::Job(gpus),
            format!("process {pid} is near its GPUs"),
        );
    }
}

fn remote_from_all(
    machine: &Machine,
    binding: &Binding,
    gpus: &[&Endpoint],
) -> Option<RemoteBinding> {
    let from_each: Option<Vec<RemoteBinding>> = gpus
        .iter()
        .map(|gpu| RemoteBinding::of(machine, binding, gpu))
        .collect();
    from_each?.into_iter().next()
}

fn remote_pages(machine: &Machine, process: &Process, gpus: &[&Endpoint]) -> Option<RemotePages> {
    let numa = &machine.numa;
    let gpu_nodes: IdSet = gpus.iter().map(|gpu| gpu.node).collect::<Option<_>>()?;
    let mut remote_nodes = Vec::new();
    let mut remote_bytes = 0.0;
    let mut all_bytes = 0.0;
    for (&node, &bytes) in &process.bytes_by_node {
        if !numa.host_nodes.contains(&node) {
            continue;
        }
        all_bytes += bytes as f64;
        if numa.all_remote(node, &gpu_nodes) {
            remote_nodes.push(node);
            remote_bytes += bytes as f64;
        }
    }
    if remote_bytes < REMOTE_BYTES as f64 || remote_bytes < MOSTLY_REMOTE_RATIO * all_bytes {
        return None;
    }
    Some(RemotePages {
        nodes: remote_nodes.into_iter().collect(),
        ratio: remote_bytes / all_bytes,
    })
}
