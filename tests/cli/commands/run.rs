//! `run`.

use crate::harness::{Desk, Run, finish};
use crate::support::machine::*;

/// A job that has these CPUs, of 0-15 on node 0 and 16-31 on node 1.
///
/// GPUs 0 and 1 are on node 0 and GPUs 2 and 3 on node 1, and CUDA numbers them in reverse.
fn job_on_cpus(cpus: &str) -> Desk {
    let mut machine = workstation(L40S, 2, 2);
    machine.bind(cpus, "default");
    machine.driver.cuda_order_is_reversed = true;
    Desk::live(&machine)
}

fn print_binding(desk: &Desk, words: &str, environment: &[(&str, &str)]) -> Run {
    let mut command = desk.command(&format!("run --print --sysroot root {words}"));
    finish(command.envs(environment.iter().copied()))
}

#[test]
fn the_binding_stays_inside_the_job_and_its_command_is_quoted() {
    let run = print_binding(&job_on_cpus("8-23"), "--gpu 3 -- train a;b", &[]);

    assert_eq!(
        run.stdout,
        "numactl --physcpubind=16-23 --membind=1 train 'a;b'\n"
    );
}

#[test]
fn the_local_rank_picks_the_gpu_in_cudas_order() {
    let desk = job_on_cpus("8-23");

    print_binding(
        &desk,
        "--prefer",
        &[("LOCAL_RANK", "3"), ("SLURM_LOCALID", "0")],
    )
    .says("--physcpubind=8-15 --preferred=0");
    print_binding(&desk, "", &[])
        .exits(4)
        .says("there is no local rank");
}

#[test]
fn only_the_gpus_that_the_job_can_see_count() {
    let desk = job_on_cpus("8-23");

    print_binding(
        &desk,
        "",
        &[("SLURM_LOCALID", "2"), ("CUDA_VISIBLE_DEVICES", "0")],
    )
    .says("--membind=1");
    print_binding(&desk, "--gpu cuda:1", &[("CUDA_VISIBLE_DEVICES", "0,3")]).says("--membind=0");
    print_binding(&desk, "--gpu 0", &[("CUDA_VISIBLE_DEVICES", "0")])
        .exits(4)
        .says("hides GPU 0 and leaves GPU 3");
}

#[test]
fn a_job_with_no_cpus_near_the_gpu_is_told_so() {
    print_binding(&job_on_cpus("0-3"), "--gpu 3", &[])
        .exits(0)
        .says("no CPUs on the socket of GPU 3");
}

#[test]
fn the_exit_code_is_the_commands() {
    let desk = job_on_cpus("8-23");

    finish(
        desk.command("run --sysroot root --gpu 0 -- sh -c")
            .arg("exit 7"),
    )
    .exits(7);
}
