//! Small tools that each show one thing about the host or a job.

use anyhow::Result;

use crate::base::{IdSet, Text};
use crate::input::section::{Facts, Omission};
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::tree::relevant_modules;

const NO_GPU_OF_PROCESS: Omission = Omission::unused(
    "it shows where a process runs, but not which GPU it uses; use `gputopo doctor --jobs`",
);

/// A reader that needs no memory of earlier lines.
struct ByLine(fn(&Line, &mut Facts) -> Option<()>);

impl Reader for ByLine {
    fn read(&mut self, line: &Line, _: &Context, facts: &mut Facts) -> Result<Step> {
        Ok(Step::taken_if(self.0(line, facts)))
    }

    fn finish(self: Box<Self>, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
        Ok(Outcome::Recognised)
    }
}

pub(crate) fn start_detect_virt(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    if !context.command.detects_virtualization {
        return None;
    }
    read_virtualization(line, &mut Facts::default())?;
    Some(Box::new(ByLine(read_virtualization)))
}

fn read_virtualization(line: &Line, facts: &mut Facts) -> Option<()> {
    let host = &mut facts.host;
    match line.lower {
        "none" => host.hypervisor = Some(false),
        "wsl" => host.windows = Some(true),
        "docker" | "podman" | "lxc" | "lxc-libvirt" | "openvz" | "systemd-nspawn"
        | "container-other" => host.container = Some(true),
        "kvm" | "qemu" | "amazon" | "google" | "microsoft" | "oracle" | "vmware" | "xen"
        | "bhyve" | "parallels" | "vm-other" => host.hypervisor = Some(true),
        _ => return None,
    }
    Some(())
}

/// A filtered list counts only from a module for GPUDirect, since it may have dropped any other.
pub(crate) fn start_lsmod(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    const STARTS: [&str; 3] = ["module size used by", "nvidia_peermem ", "nv_peer_mem "];
    if !STARTS.iter().any(|start| line.lower.starts_with(start)) {
        return None;
    }
    read_module(line, &mut Facts::default())?;
    Some(Box::new(ByLine(read_module)))
}

/// Reads `nvidia_peermem 16384 0`.
fn read_module(line: &Line, facts: &mut Facts) -> Option<()> {
    if line.lower == "module size used by" {
        return Some(());
    }
    let mut words = line.lower.split(' ').skip(1);
    words.next()?.parse::<u64>().ok()?;
    words.next()?.parse::<i32>().ok()?;
    let modules = facts.host.modules.get_or_insert_default();
    modules.extend(relevant_modules(line.lower).map(Text::new));
    Some(())
}

pub(crate) fn start_numactl_show(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    const POLICIES: [&str; 5] = ["default", "bind", "preferred", "interleave", "local"];
    if !POLICIES.contains(&line.after("policy: ")?) {
        return None;
    }
    Some(Box::new(ByLine(read_binding)))
}

fn read_binding(line: &Line, facts: &mut Facts) -> Option<()> {
    let (key, value) = line.key_and_value()?;
    let ids: Option<IdSet> = value.parse().ok();
    match key {
        "physcpubind" => facts.job.get_or_insert_default().binding.cpus = ids,
        "membind" => facts.job.get_or_insert_default().binding.memory_nodes = ids,
        "policy" | "preferred node" | "preferred" | "cpubind" | "nodebind" | "interleavemask"
        | "interleavenode" => {}
        _ => return None,
    }
    Some(())
}

/// `numastat -p` and `taskset -cp`.
pub(crate) fn start_process(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    let is_first = line.lower.starts_with("per-node process memory usage") || is_affinity(line);
    if !is_first {
        return None;
    }
    Some(Box::new(ByLine(read_process)))
}

fn is_affinity(line: &Line) -> bool {
    line.lower.starts_with("pid ") && line.lower.contains("'s current affinity")
}

fn read_process(line: &Line, facts: &mut Facts) -> Option<()> {
    const STARTS: [&str; 7] = [
        "per-node ",
        "---",
        "huge ",
        "heap ",
        "stack ",
        "private ",
        "total ",
    ];
    let is_head = line.lower.starts_with("node ") && line.lower.ends_with(" total");
    let is_row = STARTS.iter().any(|start| line.lower.starts_with(start));
    facts.omission = Some(NO_GPU_OF_PROCESS);
    (is_head || is_row || is_affinity(line)).then_some(())
}
