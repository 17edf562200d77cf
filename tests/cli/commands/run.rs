//! `run`.

use crate::harness::{Run, Workdir, finish};
use crate::support::machine::*;

/// A job that has these CPUs, of 0-15 on node 0 and 16-31 on node 1.
///
/// GPUs 0 and 1 are on node 0 and GPUs 2 and 3 on node 1, and CUDA numbers them in reverse.
fn job_on_cpus(cpus: &str) -> Workdir {
    let mut machine = workstation(L40S, 2, 2);
    machine.bind(cpus, "default");
    machine.driver.cuda_order_is_reversed = true;
    Workdir::live(&machine)
}

fn print_binding(workdir: &Workdir, words: &str, environment: &[(&str, &str)]) -> Run {
    let mut command = workdir.command(&format!("run --print --sysroot root {words}"));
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
    let workdir = job_on_cpus("8-23");

    print_binding(
        &workdir,
        "--prefer",
        &[("LOCAL_RANK", "3"), ("SLURM_LOCALID", "0")],
    )
    .says("--physcpubind=8-15 --preferred=0");
    print_binding(&workdir, "", &[])
        .exits(4)
        .says("there is no local rank");
}

#[test]
fn only_the_gpus_that_the_job_can_see_count() {
    let workdir = job_on_cpus("8-23");

    print_binding(
        &workdir,
        "",
        &[("SLURM_LOCALID", "2"), ("CUDA_VISIBLE_DEVICES", "0")],
    )
    .says("--membind=1");
    print_binding(&workdir, "--gpu cuda:1", &[("CUDA_VISIBLE_DEVICES", "0,3")]).says("--membind=0");
    print_binding(&workdir, "--gpu 0", &[("CUDA_VISIBLE_DEVICES", "0")])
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
    let workdir = job_on_cpus("8-23");

    finish(
        workdir
            .command("run --sysroot root --gpu 0 -- sh -c")
            .arg("exit 7"),
    )
    .exits(7);
}

/// Radeons 0 and 1 are on node 0, and 2 and 3 on node 1.
fn radeons() -> Machine {
    let mut machine = workstation(RX6600, 2, 2);
    machine.bind("0-31", "default");
    machine
}

#[test]
fn hip_picks_among_what_rocr_leaves() {
    const ROCR: &str = "ROCR_VISIBLE_DEVICES";
    const HIP: &str = "HIP_VISIBLE_DEVICES";
    const CUDA: &str = "CUDA_VISIBLE_DEVICES";
    let workdir = Workdir::live(&radeons());
    for (environment, node) in [
        (&[][..], 0),
        (&[(HIP, "2")], 1),
        (&[(ROCR, "3,0")], 1),
        (&[(ROCR, "0,3"), (HIP, "1")], 1),
        (&[(ROCR, "3,2,0"), (HIP, "2")], 0),
        (&[(HIP, "0"), (CUDA, "2")], 0),
        (&[(HIP, ""), (CUDA, "2")], 1),
    ] {
        print_binding(&workdir, "--gpu cuda:0", environment).says(&format!("--membind={node}"));
    }
    print_binding(&workdir, "--gpu 0", &[(HIP, "2,9,0")])
        .exits(4)
        .says("HIP_VISIBLE_DEVICES hides GPU 0 and leaves GPU 2");
    print_binding(&workdir, "--gpu cuda:0", &[(ROCR, "GPU-00ab")])
        .exits(4)
        .says("does not say which GPU has the UUID");
}

#[test]
fn rocm_follows_the_kernels_order_and_its_uuids() {
    const NODES: &str = "sys/devices/virtual/kfd/kfd/topology/nodes";
    let mut machine = radeons();
    machine.file(
        &format!("{NODES}/0/properties"),
        "simd_count 0\nlocation_id 0",
    );
    for (node, gpu, unique_id) in [(2, 3, 0xab01_u64 << 48), (10, 0, 0xcd02 << 48)] {
        let address = machine.address(machine.gpus[gpu]);
        let location = u32::from_str_radix(&address[5..7], 16).unwrap() << 8;
        let properties =
            format!("simd_count 56\nlocation_id {location}\ndomain 0\nunique_id {unique_id}");
        machine.file(&format!("{NODES}/{node}/properties"), &properties);
    }
    let workdir = Workdir::live(&machine);
    for (list, node) in [
        ("0", 1),
        ("1", 0),
        ("GPU-ab01000000000000", 1),
        ("GPU-CD02,0", 0),
    ] {
        print_binding(&workdir, "--gpu cuda:0", &[("ROCR_VISIBLE_DEVICES", list)])
            .says(&format!("--membind={node}"));
    }
}

/// A Radeon on node 0, and a slow NVIDIA GPU on node 1.
fn radeon_first() -> Machine {
    let mut machine = Machine::new("mixed", 2);
    for (node, model) in [(0, RX6600), (1, L40S)] {
        let port = machine.root_port(node, GEN4);
        machine.gpu(port, model);
    }
    machine.bind("0-31", "default");
    machine.driver.gpus.remove(0);
    machine.each_gpu(|gpu| {
        gpu.near_gb_s = (9.0, 9.0);
        gpu.far_gb_s = (9.0, 9.0);
    });
    machine
}

#[test]
fn a_radeon_does_not_shift_cudas_numbers() {
    let workdir = Workdir::live(&radeon_first());
    workdir
        .doctor("")
        .finding_says("copy-slow", "CUDA_VISIBLE_DEVICES=0 ");
    print_binding(&workdir, "--gpu cuda:0", &[("HIP_VISIBLE_DEVICES", "0")]).says("--membind=0");

    let without_cuda = workdir.without_symbols(&["cuInit"]);
    print_binding(
        &without_cuda,
        "--gpu cuda:0",
        &[("CUDA_VISIBLE_DEVICES", "0")],
    )
    .says("--membind=1");
}
