//! `gputopo run`: becomes a command, bound to the CPUs and memory next to a GPU.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::output;
use super::system_args::SystemArgs;
use crate::base::words;
use crate::live::capture::System;
use crate::live::driver::binding::{self, MemoryPolicy};
use crate::live::job::{self, Affinity};
use crate::machine::{Endpoint, Machine, Selector, labels};
use crate::vendor::Vendor;

/// Where launchers put a process's rank on its host. The innermost launcher comes first.
const LOCAL_RANK_VARIABLES: [&str; 6] = [
    "LOCAL_RANK",                 // torchrun and DeepSpeed
    "OMPI_COMM_WORLD_LOCAL_RANK", // Open MPI
    "MV2_COMM_WORLD_LOCAL_RANK",  // MVAPICH
    "MPI_LOCALRANKID",            // MPICH and Intel MPI
    "PALS_LOCAL_RANKID",          // Cray PALS
    "SLURM_LOCALID",              // Slurm
];

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A number in PCI order, an address or a UUID; cuda:N for the job's Nth GPU; or local, for the
    /// one of this local rank
    #[arg(long, value_name = "GPU", default_value = "local")]
    gpu: String,
    /// Prefer the node's memory, and use other nodes' when it is full
    #[arg(long)]
    prefer: bool,
    /// Print the equivalent numactl line, and run nothing
    #[arg(long)]
    print: bool,
    /// The command, which gputopo becomes
    #[arg(
        value_name = "COMMAND",
        trailing_var_arg = true,
        required_unless_present = "print"
    )]
    command: Vec<OsString>,
    #[command(flatten)]
    system: SystemArgs,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let system = arguments.system.system()?;
    let machine = arguments.system.layout()?;
    let chooser = Chooser {
        system: &system,
        machine: &machine,
        deadline: arguments.system.timeout(),
    };
    let gpu = chooser.choose(&arguments.gpu)?;

    let allowed_cpus = system.own_binding().cpus;
    let allowed_nodes = system.allowed_nodes();
    let affinity = Affinity::next_to(&machine, gpu, allowed_cpus.as_ref(), allowed_nodes.as_ref());
    for caveat in &affinity.caveats {
        output::tell(&format!("gputopo: {caveat}"));
    }

    let policy = if arguments.prefer {
        MemoryPolicy::Preferred
    } else {
        MemoryPolicy::Bind
    };
    if arguments.print {
        output::print(numactl_line(&affinity, policy, &arguments.command))?;
        return Ok(0);
    }
    bind(&affinity, policy)?;
    let (program, program_arguments) = arguments
        .command
        .split_first()
        .context("there is no command to run")?;
    // This returns only if it fails.
    let error = Command::new(program).args(program_arguments).exec();
    Err(error).with_context(|| program.display().to_string())
}

/// Finds the GPU that `--gpu` means.
struct Chooser<'a> {
    system: &'a System,
    machine: &'a Machine,
    deadline: Duration,
}

impl<'a> Chooser<'a> {
    fn choose(&self, choice: &str) -> Result<&'a Endpoint> {
        if choice == "local" {
            self.by_local_rank()
        } else if let Some(number) = choice.strip_prefix("cuda:") {
            self.by_jobs_number(number)
        } else {
            let Ok(selector) = choice.parse::<Selector>();
            let gpu = self.machine.find(self.machine.gpus(), &selector)?;
            self.ensure_visible(gpu)?;
            Ok(gpu)
        }
    }

    fn visible(&self, vendor: Option<Vendor>) -> Result<Vec<&'a Endpoint>> {
        job::visible_gpus(self.system, self.machine, vendor, self.deadline)
    }

    fn by_local_rank(&self) -> Result<&'a Endpoint> {
        let rank = LOCAL_RANK_VARIABLES
            .iter()
            .find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
        let Some(rank) = rank else {
            bail!(
                "give --gpu: there is no local rank in {}",
                LOCAL_RANK_VARIABLES.join(", ")
            );
        };
        let visible = self.visible(None)?;
        ensure!(!visible.is_empty(), "this job can see no GPU");
        // A launcher that shows each rank one GPU has made the choice already.
        Ok(visible[rank % visible.len()])
    }

    fn by_jobs_number(&self, number: &str) -> Result<&'a Endpoint> {
        let visible = self.visible(None)?;
        if let Ok(index) = number.parse::<usize>()
            && let Some(gpu) = visible.get(index)
        {
            return Ok(gpu);
        }
        bail!(
            "there is no cuda:{number}: this job can see {}",
            words::counted(visible.len(), "GPU")
        )
    }

    /// Binding a job next to a GPU that it cannot use is surely a mistake.
    fn ensure_visible(&self, gpu: &Endpoint) -> Result<()> {
        let Some(variable) = job::limiting_variable(gpu) else {
            return Ok(());
        };
        let visible = self.visible(gpu.vendor)?;
        if visible.iter().any(|other| other.id == gpu.id) {
            return Ok(());
        }
        let left = if visible.is_empty() {
            "no GPU".to_owned()
        } else {
            labels(visible)
        };
        bail!(
            "{variable} hides {} and leaves {left}; --gpu cuda:0 is the job's first",
            gpu.label()
        )
    }
}

fn bind(affinity: &Affinity, policy: MemoryPolicy) -> Result<()> {
    if let Some(cpus) = &affinity.cpus {
        binding::bind_cpus(cpus).context("cannot bind the CPUs")?;
    }
    // Containers often forbid this, and the job is still better off than unbound.
    if let Some(node) = affinity.memory_node
        && let Err(error) = binding::bind_memory(policy, node)
    {
        output::tell(&format!(
            "gputopo: memory is not bound ({error}), and will follow the CPUs"
        ));
    }
    Ok(())
}

/// With nothing to bind, this is the bare command.
fn numactl_line(affinity: &Affinity, policy: MemoryPolicy, command: &[OsString]) -> String {
    let mut line = Vec::new();
    if let Some(cpus) = &affinity.cpus {
        line.push(format!("--physcpubind={cpus}"));
    }
    if let Some(node) = affinity.memory_node {
        line.push(match policy {
            MemoryPolicy::Preferred => format!("--preferred={node}"),
            MemoryPolicy::Bind => format!("--membind={node}"),
        });
    }
    if !line.is_empty() {
        line.insert(0, "numactl".to_owned());
    }
    line.extend(command.iter().map(|word| quote(word)));
    line.join(" ") + "\n"
}

/// Quotes a word for a shell, in a form that a terminal will not act on either.
fn quote(word: &OsStr) -> String {
    if let Some(text) = word.to_str() {
        // shlex would quote every `--option=value`.
        if !text.is_empty() && text.chars().all(is_plain) {
            return text.to_owned();
        }
        // It would also leave control characters as they are.
        if !text.contains(char::is_control)
            && let Ok(quoted) = shlex::try_quote(text)
        {
            return quoted.into_owned();
        }
    }
    format!("$'{}'", word.as_encoded_bytes().escape_ascii())
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_./=,:+@%".contains(character)
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn words_are_quoted_for_a_shell_and_harmless_to_a_terminal() {
        for (word, quoted) in [
            (&b"--rate=0.1,2%"[..], "--rate=0.1,2%"),
            (b"", "''"),
            (b"a b;$(c)", "'a b;$(c)'"),
            (b"it's", r#""it's""#),
            (b"a\x1b[2J'\n", r"$'a\x1b[2J\'\n'"),
            (b"\xff", r"$'\xff'"),
        ] {
            assert_eq!(quote(OsStr::from_bytes(word)), quoted);
        }
    }
}
