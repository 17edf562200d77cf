//! Seeded properties of generated machines.

use gputopo::checks::Verdict;
use gputopo::diagnosis::Diagnosis;
use gputopo::input::Inputs;
use gputopo::render;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::support::machine::*;

/// What is in a slot.
#[derive(Clone, Debug)]
enum Card {
    Empty,
    Gpu { is_idle: bool },
    Nic,
    Switch(Vec<Card>),
}

fn insert(machine: &mut Machine, port: Id, card: &Card, model: Model) {
    match card {
        Card::Empty => {}
        Card::Nic => _ = machine.nic(port),
        Card::Gpu { is_idle } => {
            let gpu = machine.gpu(port, model);
            if *is_idle {
                (
                    machine.functions[gpu].state.0,
                    machine.functions[port].state.0,
                ) = (1, 1);
            }
        }
        Card::Switch(cards) => {
            let switch = machine.switch(port, model.link);
            for card in cards {
                let port = machine.switch_port(switch, model.link);
                insert(machine, port, card, model);
            }
        }
    }
}

fn healthy_machines() -> impl Strategy<Value = Machine> {
    let leaf = prop_oneof![
        Just(Card::Empty),
        Just(Card::Nic),
        any::<bool>().prop_map(|is_idle| Card::Gpu { is_idle })
    ];
    let card = leaf.prop_recursive(3, 10, 3, |inner| {
        prop::collection::vec(inner, 1..4).prop_map(Card::Switch)
    });
    (
        prop::collection::vec(prop::collection::vec(card, 0..3), 1..3),
        select(&[L40S, A100, H100, RTX4090][..]),
    )
        .prop_map(|(sockets, model)| {
            let mut machine = Machine::new("a", sockets.len() as u32);
            for (node, cards) in (0..).zip(&sockets) {
                for card in cards.iter().chain([&Card::Gpu { is_idle: false }]) {
                    let port = machine.root_port(node, model.link);
                    insert(&mut machine, port, card, model);
                }
            }
            machine
        })
}

fn read(bytes: &[u8]) -> anyhow::Result<(gputopo::machine::Machine, Diagnosis)> {
    let machine =
        gputopo::machine::Machine::new(Inputs::from_bytes("input", bytes)?.into_evidence(None)?);
    let diagnosis = gputopo::diagnosis::diagnose(&machine, &gputopo::checks::Options::default());
    Ok((machine, diagnosis))
}

/// As lspci's text and hex, and as an archive of sysfs.
fn diagnoses(machine: &Machine) -> Vec<Diagnosis> {
    let forms = [
        machine.lspci().into(),
        machine.lspci_hex().into(),
        machine.sysfs().tar_gz(),
    ];
    forms
        .iter()
        .map(|bytes: &Vec<u8>| read(bytes).unwrap().1)
        .collect()
}

/// All that hex, which has no NUMA nodes, can say too.
fn essence(diagnosis: &Diagnosis) -> String {
    let gpus: Vec<_> = diagnosis
        .gpus
        .iter()
        .map(|gpu| (gpu.address, &gpu.name, gpu.ceiling_gb_s))
        .collect();
    let findings = diagnosis
        .findings
        .iter()
        .filter(|finding| &*finding.rule != "nic-distant");
    format!(
        "{gpus:?} {:?}",
        findings
            .map(|at| (&at.rule, at.severity, &at.devices, &at.affects))
            .collect::<Vec<_>>()
    )
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_healthy_machine_passes_alike_in_every_form(machine in healthy_machines()) {
        let all = diagnoses(&machine);
        for diagnosis in &all {
            prop_assert_eq!(diagnosis.verdict, Verdict::Pass);
            prop_assert_eq!(diagnosis.gpus.len(), machine.gpus.len());
            prop_assert_eq!(essence(diagnosis), essence(&all[0]));
        }
    }

    #[test]
    fn a_planted_fault_is_located(mut machine in healthy_machines(), place: Index, width in select(&[1u8, 2, 4, 8][..]), is_slow: bool) {
        let endpoints = [machine.gpus.clone(), machine.nics.clone()].concat();
        let below = |machine: &Machine, device: Id| -> Vec<String> {
            let crossing = endpoints.iter().filter(|&&endpoint| machine.ancestry(endpoint).any(|above| above.address == machine.address(device)));
            crossing.map(|&endpoint| machine.address(endpoint)).collect()
        };
        let is_lower_end = |&id: &Id| matches!(machine.functions[id].kind, Kind::Endpoint | Kind::Upstream) && !below(&machine, id).is_empty();
        let device = *place.get(&(0..machine.functions.len()).filter(is_lower_end).collect::<Vec<_>>());
        let (state, is_slow) = (machine.functions[device].state, is_slow && !machine.gpus.contains(&device));
        machine.train(device, if is_slow { (2, state.1) } else { (state.0, width) });

        let all = diagnoses(&machine);
        for diagnosis in &all {
            let alarms: Vec<_> = diagnosis.findings.iter().filter(|finding| finding.counts()).collect();
            let names = |addresses: &[gputopo::pci::Address]| addresses.iter().map(ToString::to_string).collect::<Vec<_>>();
            prop_assert_eq!(alarms.len(), 1);
            prop_assert_eq!(&*alarms[0].rule, if is_slow { "link-speed" } else { "link-width" });
            prop_assert_eq!(names(&alarms[0].devices), [machine.address(machine.port_of(device)), machine.address(device)]);
            prop_assert_eq!(names(&alarms[0].affects), below(&machine, device));
            prop_assert_eq!(essence(diagnosis), essence(&all[0]));
        }
    }

    #[test]
    fn a_cut_or_garbled_dump_gives_a_result_or_an_error(machine in healthy_machines(), cut: Index, changes: Vec<(Index, u8)>) {
        let mut bytes = machine.lspci().into_bytes();
        bytes.truncate(1 + cut.index(bytes.len()));
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        match read(&bytes) {
            Ok((machine, diagnosis)) => prop_assert!(render::doctor::text(&machine, &diagnosis).ends_with(".\n")),
            Err(error) => prop_assert!(error.to_string().contains("nothing recognisable")),
        }
    }
}
