//! Which GPUs copy when, given what their figures turn out to be.

use std::time::Duration;

use super::*;
use crate::live::probe::ProbeOptions;
use crate::live::probe::test_machines::{
    plan_for, two_sockets_with_root_ports, two_sockets_with_switches,
};

const FULL_GB_S: f64 = 26.0;

/// A GPU's H2D rate, from its number and the numbers of all GPUs in its wave.
type Rate = fn(u32, &[u32]) -> f64;

fn always_full(_: u32, _: &[u32]) -> f64 {
    FULL_GB_S
}

struct Played {
    /// The numbers of the GPUs in each wave.
    waves: Vec<Vec<u32>>,
    /// The rates that stand, in the order of the GPUs.
    rates: Vec<f64>,
}

fn numbers(machine: &Machine, gpus: &[Address]) -> Vec<u32> {
    let mut numbers: Vec<u32> = gpus
        .iter()
        .map(|&gpu| machine.gpu_at(gpu).unwrap().index)
        .collect();
    numbers.sort_unstable();
    numbers
}

fn play(machine: &Machine, plan: &Plan, distance: Distance, rate: Rate) -> Played {
    let targets: Vec<&Target> = plan.targets.iter().collect();
    let mut schedule = Schedule::new(machine, plan, &targets, distance);
    let mut waves = Vec::new();
    let mut standing = Vec::new();
    while let Some(addresses) = schedule.next_wave() {
        let wave = numbers(machine, &addresses);
        let figures: Vec<CopyRecord> = addresses
            .iter()
            .map(|&gpu| CopyRecord {
                gpu: GpuKey::Address(gpu),
                kind: CopyKind::H2d,
                gb_s: rate(machine.gpu_at(gpu).unwrap().index, &wave),
                ..CopyRecord::default()
            })
            .collect();
        standing.extend(schedule.finish_wave(&figures));
        waves.push(wave);
    }
    standing.sort_by_key(|figure| figure.gpu);
    Played {
        waves,
        rates: standing.iter().map(|figure| figure.gb_s).collect(),
    }
}

fn play_doctor(machine: &Machine, distance: Distance, rate: Rate) -> Played {
    play(
        machine,
        &plan_for(machine, &ProbeOptions::default(), None),
        distance,
        rate,
    )
}

#[test]
fn gpus_that_share_only_memory_copy_together_after_one_of_each_node() {
    let played = play_doctor(&two_sockets_with_root_ports(), Distance::Near, always_full);
    assert_eq!(played.waves, [vec![0, 4], vec![1, 2, 3, 5, 6, 7]]);
    assert_eq!(played.rates, [FULL_GB_S; 8]);
}

#[test]
fn gpus_that_share_a_link_take_turns() {
    let played = play_doctor(&two_sockets_with_switches(), Distance::Near, always_full);
    assert_eq!(played.waves, [vec![0, 4], vec![1, 2, 5, 6], vec![3, 7]]);
}

/// The uplinks' waves when the GPUs before `first` have dropped out.
fn uplink_waves_from(first: usize) -> Vec<Vec<u32>> {
    let machine = two_sockets_with_switches();
    let plan = plan_for(&machine, &ProbeOptions::default(), None);
    let gpus: Vec<Address> = plan.targets[first..]
        .iter()
        .map(|target| target.address)
        .collect();
    uplink_waves(&machine, &plan, &gpus)
        .iter()
        .map(|wave| numbers(&machine, wave))
        .collect()
}

#[test]
fn one_uplink_of_each_socket_is_loaded_at_a_time() {
    assert_eq!(uplink_waves_from(0), [[0, 1, 4, 5], [2, 3, 6, 7]]);
}

#[test]
fn an_uplink_with_one_gpu_left_is_not_loaded() {
    assert_eq!(uplink_waves_from(1), [vec![2, 3, 4, 5], vec![6, 7]]);
}

#[test]
fn far_copies_pair_up_only_in_opposite_directions() {
    let played = play_doctor(&two_sockets_with_root_ports(), Distance::Far, always_full);
    assert_eq!(
        played.waves,
        [vec![0], vec![4], vec![1, 5], vec![2, 6], vec![3, 7]]
    );
}

#[test]
fn a_figure_that_a_crowd_lowered_is_taken_again_alone() {
    let played = play_doctor(&two_sockets_with_root_ports(), Distance::Near, |_, wave| {
        if wave.len() > 2 { 25.5 } else { FULL_GB_S }
    });
    assert_eq!(played.waves[2..], [[1, 5], [2, 6], [3, 7]]);
    assert_eq!(played.rates, [FULL_GB_S; 8]);
}

#[test]
fn a_host_that_cannot_feed_a_crowd_is_given_no_second_one() {
    let played = play_doctor(&two_sockets_with_root_ports(), Distance::Far, |_, wave| {
        FULL_GB_S / wave.len() as f64
    });
    let crowds: Vec<_> = played
        .waves
        .into_iter()
        .filter(|wave| wave.len() > 1)
        .collect();
    assert_eq!(crowds, [[1, 5]]);
    assert_eq!(played.rates, [FULL_GB_S; 8]);
}

#[test]
fn a_slow_gpu_does_not_let_its_siblings_crowded_figures_stand() {
    let played = play_doctor(
        &two_sockets_with_root_ports(),
        Distance::Near,
        |gpu, wave| match gpu {
            0 => 13.0,
            _ if wave.len() > 2 => 20.0,
            _ => FULL_GB_S,
        },
    );
    assert_eq!(played.rates[0], 13.0);
    assert_eq!(played.rates[1..], [FULL_GB_S; 7]);
}

#[test]
fn a_chosen_duration_is_never_spent_in_a_crowd() {
    let machine = two_sockets_with_root_ports();
    let options = ProbeOptions {
        duration: Some(Duration::from_secs(1)),
        ..ProbeOptions::default()
    };
    let played = play(
        &machine,
        &plan_for(&machine, &options, None),
        Distance::Near,
        always_full,
    );
    assert_eq!(played.waves, [[0, 4], [1, 5], [2, 6], [3, 7]]);
}

#[test]
fn gpus_that_a_cpuset_confines_to_one_node_all_share_its_memory() {
    let machine = two_sockets_with_switches();
    let plan = plan_for(&machine, &ProbeOptions::default(), Some("0"));
    assert!(
        play(&machine, &plan, Distance::Far, always_full)
            .waves
            .is_empty()
    );
    assert_eq!(
        play(&machine, &plan, Distance::Near, always_full).waves[..2],
        [[0], [4]]
    );
}
