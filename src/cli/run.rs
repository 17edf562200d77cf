use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use crate::base::words;
use crate::live::driver::placement::{self, Policy};
use crate::live::probe::job::{self, Seating};
use crate::machine::{Endpoint, Machine, Selector, labels};
use anyhow::{Context, Result, bail};

use super::output;
use super::source::Live;

/// torchrun and DeepSpeed, Open MPI, MVAPICH, MPICH and Intel MPI, Cray PALS, Slurm. The innermost launcher comes first.
const LOCAL_RANKS: [&str; 6] = [
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// A number in PCI order, an address or a UUID; cuda:N for the job's Nth GPU; or local, for the one of this local rank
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
    live: Live,
}

fn local_rank() -> Result<usize> {
    let rank = LOCAL_RANKS
        .iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok());
    rank.with_context(|| {
        format!(
            "give --gpu: there is no local rank in {}",
            LOCAL_RANKS.join(", ")
        )
    })
}

fn choose<'a>(arguments: &Arguments, machine: &'a Machine) -> Result<&'a Endpoint> {
    let visible = || job::visible_gpus(machine, arguments.live.timeout());
    if arguments.gpu == "local" {
        // A launcher that gives each rank one GPU has made the choice already.
        let (rank, visible) = (local_rank()?, visible()?);
        return rank
            .checked_rem(visible.len())
            .map(|at| visible[at])
            .context("this job can see no GPU");
    } else if let Some(number) = arguments.gpu.strip_prefix("cuda:") {
        let visible = visible()?;
        let gpu = number
            .parse()
            .ok()
            .and_then(|number: usize| visible.get(number).copied());
        return gpu.with_context(|| {
            format!(
                "there is no {}: this job can see {}",
                arguments.gpu,
                words::counted(visible.len(), "GPU")
            )
        });
    }
    let Ok(selector) = arguments.gpu.parse::<Selector>();
    let gpu = machine.find(machine.gpus(), &selector)?;
    if gpu.has_cuda() && std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() {
        let visible = visible()?;
        if !visible.iter().any(|other| other.id == gpu.id) {
            let shown = if visible.is_empty() {
                "no GPU".into()
            } else {
                labels(visible)
            };
            bail!(
                "CUDA_VISIBLE_DEVICES hides {} and leaves {shown}; --gpu cuda:0 is the job's first",
                gpu.label()
            );
        }
    }
    Ok(gpu)
}

/// Quotes a word for a POSIX shell, in a form that a terminal will not act on either.
fn quoted(word: &OsString) -> String {
    let bytes = word.as_encoded_bytes();
    if !bytes.is_empty()
        && bytes
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./=,:+@%".contains(byte))
    {
        return word.to_string_lossy().into_owned();
    }
    match word
        .to_str()
        .filter(|text| !text.contains(char::is_control))
    {
        Some(text) => format!("'{}'", text.replace('\'', "'\\''")),
        None => format!("$'{}'", bytes.escape_ascii()),
    }
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let (system, machine) = (arguments.live.system()?, arguments.live.layout()?);
    let gpu = choose(&arguments, &machine)?;
    let seating = Seating::beside(
        &machine,
        gpu,
        system.own_binding().cpus.as_ref(),
        system.allowed_nodes().as_ref(),
    );
    seating
        .caveats
        .iter()
        .for_each(|caveat| output::tell(&format!("gputopo: {caveat}")));
    if arguments.print {
        let cpus = seating.cpus.map(|cpus| format!("--physcpubind={cpus}"));
        let memory = seating.memory.map(|node| {
            format!(
                "--{}={node}",
                if arguments.prefer {
                    "preferred"
                } else {
                    "membind"
                }
            )
        });
        let options: Vec<String> = cpus.into_iter().chain(memory).collect();
        let numactl = (!options.is_empty()).then(|| format!("numactl {}", options.join(" ")));
        output::print(
            words::joined(
                numactl
                    .into_iter()
                    .chain(arguments.command.iter().map(quoted)),
                " ",
            ) + "\n",
        )?;
        return Ok(0);
    }
    seating
        .cpus
        .map(|cpus| placement::bind_cpus(&cpus))
        .transpose()
        .context("cannot bind the CPUs")?;
    if let Some(Err(error)) = seating.memory.map(|node| {
        placement::bind_memory(
            if arguments.prefer {
                Policy::Preferred
            } else {
                Policy::Bind
            },
            node,
        )
    }) {
        output::tell(&format!(
            "gputopo: memory is not bound ({error}), and will follow the CPUs"
        ));
    }
    let error = std::process::Command::new(&arguments.command[0])
        .args(&arguments.command[1..])
        .exec();
    Err(error).with_context(|| arguments.command[0].to_string_lossy().into_owned())
}
