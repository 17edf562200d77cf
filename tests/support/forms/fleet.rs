//! A fleet of like machines, a few of them faulty.

use crate::support::machine::Machine;

const HOST_WITH_NARROW_UPLINK: usize = 3;
const HOST_WITH_NARROW_SLOT: usize = 17;
const HOST_WITH_SLOW_D2H: usize = 42;

/// A copy of an eight-GPU machine, with measurement noise. Hosts 3, 17 and 42 have one fault each.
pub fn fleet_member(template: &Machine, number: usize) -> Machine {
    let mut machine = template.clone();
    machine.file("proc/sys/kernel/hostname", &format!("node{number:04}"));
    match number {
        HOST_WITH_NARROW_UPLINK => {
            machine.train(machine.switch_of(machine.gpus[2]), (4, 8));
        }
        HOST_WITH_NARROW_SLOT => {
            machine.limit_slot(machine.gpus[5], (4, 8));
        }
        HOST_WITH_SLOW_D2H => {
            let (_, d2h_gb_s) = &mut machine.driver.gpus[7].near_gb_s;
            *d2h_gb_s *= 0.86;
        }
        _ => {}
    }
    for (index, gpu) in machine.driver.gpus.iter_mut().enumerate() {
        // Primes, so that no two hosts, GPUs or directions move in step.
        let seed = number * 7919 + index * 104_729;
        let (h2d_gb_s, d2h_gb_s) = &mut gpu.near_gb_s;
        *h2d_gb_s *= noise(seed);
        *d2h_gb_s *= noise(seed + 131);
    }
    machine
}

/// A factor from 0.98 to 1.02.
fn noise(seed: usize) -> f64 {
    0.98 + (seed % 401) as f64 / 1e4
}
