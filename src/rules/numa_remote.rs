use super::{Case, Outcome, Rule};
use crate::assessment::{Assessment, Cause};
use crate::base::{IdSet, grouped, words};
use crate::diagnosis::{Finding, Scope, Severity};
use crate::evidence::{Binding, Process};
use crate::machine::{Endpoint, Machine, labels};

pub const RULE: Rule = Rule {
    name: "numa-remote",
    severity: "warning",
    summary: "A job is bound to, or has its memory on, another socket than the GPUs that it uses.",
    meaning: "Copies then cross the link between sockets, which can cost one direction only. It judges the job that \
        gputopo runs in, the numactl or taskset line above a pasted benchmark and, with --jobs, running GPU processes. \
        An unbound shell is fine, and so is another node of the same socket. A job that can see every GPU is flagged \
        only if none of them is near.",
    fix: "Start the job with `gputopo run --gpu N -- COMMAND`, or with numactl on the GPU's node. Under Slurm, use --gres-flags=enforce-binding.",
    confirm: "numactl --show; nvidia-smi topo -m",
    check,
};

/// What of a binding is on other sockets than a GPU: "CPUs on node 1", "memory on node 1".
fn remote_parts(machine: &Machine, binding: &Binding, gpu: &Endpoint) -> Option<String> {
    let is_remote = |nodes: &IdSet| {
        gpu.node
            .is_some_and(|own| machine.numa.all_remote(own, nodes))
    };
    let on = |nodes: IdSet| words::numbered("node", nodes.iter().copied());
    match (
        machine.numa.cpu_nodes_of(binding).filter(is_remote),
        binding.memory_nodes.clone().filter(is_remote),
    ) {
        (Some(cpus), Some(memory)) if cpus == memory => Some(on(cpus)),
        (_, Some(memory)) => Some(format!("memory on {}", on(memory))),
        (cpus, None) => cpus.map(|cpus| format!("CPUs on {}", on(cpus))),
    }
}

/// The measured price of far memory, where both sides were measured.
fn cost(case: &Case, gpu: &Endpoint) -> String {
    let own = &case.assessments[gpu.id];
    let Some(far) = own.far.values().next() else {
        return "Copies cross the link between sockets, which can cost 40% in one direction."
            .into();
    };
    let is_near = |other: &&Assessment| {
        other.near.slowest().is_some() && (other.gpu.id == gpu.id || other.gpu.is_like(gpu))
    };
    match [own].into_iter().chain(&case.assessments).find(is_near) {
        Some(near) if near.gpu.id == gpu.id => {
            format!(
                "From far memory {} measured {far}, against {} from near.",
                gpu.label(),
                near.near
            )
        }
        Some(near) => format!(
            "{} measured {far}, where {}, of the same model, reached {}.",
            gpu.label(),
            near.gpu.label(),
            near.near
        ),
        None => format!("{} measured {far} that way.", gpu.label()),
    }
}

fn finding<'a>(case: &Case<'a>, gpus: &[&'a Endpoint], who: &str, placement: &str) -> Finding {
    let (nodes, verb) = (
        words::numbered("node", gpus.iter().filter_map(|gpu| gpu.node)),
        words::by_count(gpus.len(), "is", "are"),
    );
    let message = format!(
        "{} {verb} on {nodes}, but {who} {placement}",
        labels(gpus.iter().copied())
    );
    case.finding(Severity::Warning, Scope::Job, gpus.iter().copied(), message)
        .costing(cost(case, gpus[0]))
        .confirmed_by(RULE.confirm)
}

fn numactl(case: &Case, gpu: &Endpoint) -> String {
    let (numa, node) = (&case.machine.numa, gpu.node.unwrap_or(0));
    let memory = numa
        .by_distance(node, &numa.memory_nodes())
        .first()
        .copied()
        .unwrap_or(node);
    format!("numactl --cpunodebind={node} --membind={memory}")
}

fn check_benchmarks(case: &Case, outcome: &mut Outcome) {
    for at in case
        .assessed()
        .filter(|at| at.far.values().any(|far| far.is_pasted()))
    {
        let Some(figure) = at.far.values().find_map(|far| far.slowest()) else {
            continue;
        };
        let Some((launch, origin)) = figure.launch.as_ref().zip(figure.pasted.as_ref()) else {
            continue;
        };
        let Some(parts) = remote_parts(case.machine, &launch.binding, at.gpu) else {
            continue;
        };
        // Beside a run from near memory, a far one is somebody's experiment.
        let severity = if at.cause == Cause::RemoteMemory {
            Severity::Warning
        } else {
            Severity::Note
        };
        let finding = finding(
            case,
            &[at.gpu],
            "the benchmark",
            &format!("was bound to {parts}"),
        );
        outcome.find(
            Finding {
                severity,
                ..finding
            }
            .fixed_by(format!("{} {}", numactl(case, at.gpu), launch.command))
            .citing([format!(
                "{} of {:.1} GB/s ({origin})",
                figure.kind, figure.gb_s
            )]),
        );
    }
}

fn check_own_job(case: &Case, outcome: &mut Outcome) {
    let Some(job) = &case.machine.evidence.job else {
        return;
    };
    let is_visible = |gpu: &&Endpoint| {
        let is_lent = case
            .machine
            .function(gpu.address)
            .is_some_and(|function| function.is_held_by_vfio());
        gpu.record.trouble.is_none()
            && !is_lent
            && job
                .visible
                .as_ref()
                .is_none_or(|visible| gpu.address.is_some_and(|at| visible.contains(&at)))
    };
    let used: Vec<_> = case.gpus().filter(is_visible).collect();
    let remote: Vec<_> = used
        .iter()
        .filter_map(|&gpu| Some((gpu, remote_parts(case.machine, &job.binding, gpu)?)))
        .collect();
    if used.len() == case.machine.gpus().len() && remote.len() < used.len() {
        return;
    }
    for group in grouped(remote, |(_, parts)| parts.clone()) {
        let (gpus, first): (Vec<_>, _) = (group.iter().map(|entry| entry.0).collect(), group[0].0);
        let fix = format!(
            "{} COMMAND, or ask the scheduler for CPUs there (Slurm: --gres-flags=enforce-binding).",
            numactl(case, first)
        );
        outcome.find(
            finding(
                case,
                &gpus,
                "this job",
                &format!("is bound to {}", group[0].1),
            )
            .fixed_by(fix),
        );
    }
}

/// The nodes that hold most of a process's memory, if they are all remote from all of its GPUs.
fn remote_pages(
    machine: &Machine,
    process: &Process,
    gpus: &[&Endpoint],
) -> Option<(IdSet, String)> {
    const ENOUGH_BYTES: u64 = 64 << 20;
    let is_remote = |node: u32| {
        gpus.iter().all(|gpu| {
            gpu.node
                .is_some_and(|own| !machine.numa.same_socket(own, node))
        })
    };
    let pages = || {
        process
            .bytes_by_node
            .iter()
            .filter(|(node, _)| machine.numa.host_nodes.contains(node))
    };
    let remote = || pages().filter(|(node, _)| is_remote(**node));
    let (away, all) = (
        remote().map(|entry| *entry.1 as f64).sum::<f64>(),
        pages().map(|entry| *entry.1 as f64).sum::<f64>(),
    );
    (away >= ENOUGH_BYTES as f64 && away >= 0.75 * all).then(|| {
        (
            remote().map(|entry| *entry.0).collect(),
            words::percent(away, all),
        )
    })
}

fn check_process(case: &Case, process: &Process, outcome: &mut Outcome) {
    let (machine, pid) = (case.machine, process.pid);
    let gpus: Vec<_> = process
        .gpus
        .iter()
        .filter_map(|&address| machine.gpu_at(address))
        .collect();
    let Some(binding) = &process.binding else {
        let what = format!("The placement of the processes on {}", labels(gpus));
        return outcome.cannot_check(
            what,
            "their files in /proc cannot be read from here",
            "run as root, in the host's PID namespace",
        );
    };
    let bound: Option<Vec<String>> = gpus
        .iter()
        .map(|gpu| remote_parts(machine, binding, gpu))
        .collect();
    let pages = remote_pages(machine, process, &gpus);
    let Some((first, node)) = gpus.first().and_then(|gpu| Some((gpu, gpu.node?))) else {
        return;
    };
    let placement = match (&bound, &pages) {
        (Some(parts), _) => format!("is bound to {}", parts[0]),
        (None, Some((nodes, share))) => {
            format!(
                "has {share} of its memory on {}",
                words::numbered("node", nodes.iter().copied())
            )
        }
        (None, None) => return,
    };
    let move_cpus = machine
        .numa
        .cpus(node)
        .map(|cpus| format!("taskset -a -cp {cpus} {pid}"));
    let move_pages = pages.map(|(from, _)| format!("migratepages {pid} {from} {node}"));
    let now = words::joined(move_cpus.into_iter().chain(move_pages), " && ");
    let fix = format!(
        "Restart it under `gputopo run --gpu {} --`. Until then, for all but pinned pages: {now}",
        first.index
    );
    outcome.find(
        finding(case, &gpus, &format!("process {pid}"), &placement)
            .fixed_by(fix)
            .confirmed_by(format!("numastat -p {pid}; taskset -cp {pid}")),
    );
}

fn check(case: &Case, outcome: &mut Outcome) {
    check_benchmarks(case, outcome);
    check_own_job(case, outcome);
    match &case.machine.evidence.processes {
        _ if !case.options.jobs => {}
        Some(processes) => processes
            .iter()
            .for_each(|process| check_process(case, process, outcome)),
        None => outcome.cannot_check(
            "Running processes",
            "the evidence has none",
            "use `gputopo capture --jobs`, with the driver loaded",
        ),
    }
}
