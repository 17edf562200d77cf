//! `gputopo run`: becomes a command, bound to the CPUs and memory next to a GPU.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::output;
use super::system_args::SystemArgs;
use crate::base::words;
use crate::live::driver::binding::{self, MemoryPolicy};
use crate::live::job::{self, Affinity};
use crate::machine::{Endpoint, Machine, Selector, labels};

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
    let gpu = choose_gpu(&machine, &arguments.gpu, arguments.system.timeout())?;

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

fn choose_gpu<'a>(machine: &'a Machine, choice: &str, deadline: Duration) -> Result<&'a Endpoint> {
    if choice == "local" {
        gpu_of_local_rank(machine, deadline)
    } else if let Some(number) = choice.strip_prefix("cuda:") {
        gpu_by_cuda_number(machine, number, deadline)
    } else {
        let Ok(selector) = choice.parse::<Selector>();
        let gpu = machine.find(machine.gpus(), &selector)?;
        ensure_visible(machine, gpu, deadline)?;
        Ok(gpu)
    }
}

fn gpu_of_local_rank(machine: &Machine, deadline: Duration) -> Result<&Endpoint> {
    let rank = LOCAL_RANK_VARIABLES
        .iter()
        .find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
    let Some(rank) = rank else {
        bail!(
            "give --gpu: there is no local rank in {}",
            LOCAL_RANK_VARIABLES.join(", ")
        );
    };
    let visible = job::visible_gpus(machine, deadline)?;
    ensure!(!visible.is_empty(), "this job can see no GPU");
    // A launcher that shows each rank one GPU has made the choice already.
    Ok(visible[rank % visible.len()])
}

fn gpu_by_cuda_number<'a>(
    machine: &'a Machine,
    number: &str,
    deadline: Duration,
) -> Result<&'a Endpoint> {
    let visible = job::visible_gpus(machine, deadline)?;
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
fn ensure_visible(machine: &Machine, gpu: &Endpoint, deadline: Duration) -> Result<()> {
    if !gpu.has_cuda() || std::env::var_os("CUDA_VISIBLE_DEVICES").is_none() {
        return Ok(());
    }
    let visible = job::visible_gpus(machine, deadline)?;
    if visible.iter().any(|other| other.id == gpu.id) {
        return Ok(());
    }
    let left = if visible.is_empty() {
        "no GPU".to_owned()
    } else {
        labels(visible)
    };
    bail!(
        "CUDA_VISIBLE_DEVICES hides {} and leaves {left}; --gpu cuda:0 is the job's first",
        gpu.label()
    )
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
