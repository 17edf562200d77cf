//! The probe plan alone: which GPUs copy when, given what their figures turn out to be.

use gputopo::evidence::{CopyKind, CopyRecord, GpuKey};
use gputopo::live::probe::plan::{Plan, ProbeOptions};
use gputopo::live::probe::turns::{Turns, uplink_waves};
use gputopo::pci::Address;

use crate::support::machine::*;

fn planned(
    machine: &Machine,
    wishes: &ProbeOptions,
    allowed: Option<&str>,
) -> (gputopo::machine::Machine, Plan) {
    let inputs = gputopo::input::Inputs::from_bytes("sysfs", &machine.sysfs().tar_gz()).unwrap();
    let machine = gputopo::machine::Machine::new(inputs.into_evidence(None).unwrap());
    let (gpus, allowed) = (
        machine.gpus().iter().collect::<Vec<_>>(),
        allowed.map(|nodes| nodes.parse().unwrap()),
    );
    let plan = Plan::new(&machine, &gpus, wishes, allowed.as_ref()).unwrap();
    (machine, plan)
}

fn numbers(machine: &gputopo::machine::Machine, gpus: &[Address]) -> Vec<u32> {
    let mut numbers: Vec<u32> = gpus
        .iter()
        .map(|&gpu| machine.gpu_at(gpu).unwrap().index)
        .collect();
    numbers.sort();
    numbers
}

/// The waves, and each GPU's standing rate, when `rate` gives a GPU's figure in a wave.
fn play(
    (machine, plan): &(gputopo::machine::Machine, Plan),
    away: bool,
    rate: fn(u32, &[u32]) -> f64,
) -> (Vec<Vec<u32>>, Vec<f64>) {
    let mut turns = Turns::new(machine, plan, &plan.seats.iter().collect::<Vec<_>>(), away);
    let (mut waves, mut standing) = (Vec::new(), Vec::new());
    while let Some(wave) = turns.next_wave() {
        let company = numbers(machine, &wave);
        let figure = |&gpu: &Address| CopyRecord {
            gpu: GpuKey::Address(gpu),
            kind: CopyKind::H2d,
            gb_s: rate(machine.gpu_at(gpu).unwrap().index, &company),
            ..CopyRecord::default()
        };
        standing.extend(turns.settle(&wave.iter().map(figure).collect::<Vec<_>>()));
        waves.push(company);
    }
    standing.sort_by_key(|figure| figure.gpu);
    (waves, standing.iter().map(|figure| figure.gb_s).collect())
}

fn on_root_ports() -> (gputopo::machine::Machine, Plan) {
    planned(&workstation(A100, 2, 4), &ProbeOptions::default(), None)
}

#[test]
fn gpus_that_share_only_memory_copy_together_after_one_of_each_node() {
    let (waves, rates) = play(&on_root_ports(), false, |_, _| 26.0);
    assert_eq!(
        (waves, rates),
        (vec![vec![0, 4], vec![1, 2, 3, 5, 6, 7]], vec![26.0; 8])
    );
}

#[test]
fn gpus_that_share_a_link_never_copy_together_unless_that_is_the_probe() {
    let server = planned(&eight_gpus("a"), &ProbeOptions::default(), None);
    assert_eq!(
        play(&server, false, |_, _| 26.0).0,
        [vec![0, 4], vec![1, 2, 5, 6], vec![3, 7]]
    );
    let (machine, plan) = &server;
    let uplinks = |first: usize| -> Vec<_> {
        let gpus: Vec<_> = plan.seats[first..]
            .iter()
            .map(|seat| seat.address)
            .collect();
        uplink_waves(machine, plan, &gpus)
            .iter()
            .map(|wave| numbers(machine, wave))
            .collect()
    };
    assert_eq!(uplinks(0), [[0, 1, 4, 5], [2, 3, 6, 7]]);
    assert_eq!(uplinks(1), [vec![2, 3, 4, 5], vec![6, 7]]);
}

#[test]
fn far_copies_pair_up_only_in_opposite_directions() {
    let server = on_root_ports();
    assert_eq!(
        (server.1.seats[4].near.node, server.1.seats[4].away[0].node),
        (Some(1), Some(0))
    );
    assert_eq!(
        play(&server, true, |_, _| 20.0).0,
        [vec![0], vec![4], vec![1, 5], vec![2, 6], vec![3, 7]]
    );
}

#[test]
fn a_figure_that_company_lowered_is_taken_again_alone() {
    let (waves, rates) = play(&on_root_ports(), false, |_, company| {
        if company.len() > 2 { 25.5 } else { 26.0 }
    });
    assert_eq!(
        (&waves[2..], rates),
        (&[vec![1, 5], vec![2, 6], vec![3, 7]][..], vec![26.0; 8])
    );

    let (waves, rates) = play(&on_root_ports(), true, |_, company| {
        20.0 / company.len() as f64
    });
    assert_eq!(
        (waves.iter().filter(|wave| wave.len() > 1).count(), rates),
        (1, vec![20.0; 8])
    );
}

#[test]
fn a_slow_gpu_sets_no_mark_for_its_siblings() {
    let rate = |gpu, company: &[u32]| match gpu {
        0 => 13.0,
        _ if company.len() > 2 => 20.0,
        _ => 26.0,
    };
    assert_eq!(
        play(&on_root_ports(), false, rate).1,
        [13.0, 26.0, 26.0, 26.0, 26.0, 26.0, 26.0, 26.0]
    );
}

#[test]
fn a_chosen_duration_is_never_spent_in_a_crowd() {
    let wishes = ProbeOptions {
        duration: Some(std::time::Duration::from_secs(1)),
        ..ProbeOptions::default()
    };
    let (waves, _) = play(
        &planned(&workstation(A100, 2, 4), &wishes, None),
        false,
        |_, _| 26.0,
    );
    assert_eq!(waves, [[0, 4], [1, 5], [2, 6], [3, 7]]);
}

#[test]
fn a_job_confined_to_one_node_makes_no_far_copy() {
    let confined = planned(&eight_gpus("a"), &ProbeOptions::default(), Some("0"));
    assert_eq!(confined.1.skipped.len(), 8);
    assert!(play(&confined, true, |_, _| 26.0).0.is_empty());
    assert_eq!(play(&confined, false, |_, _| 26.0).0[..2], [[0], [4]]);
}
