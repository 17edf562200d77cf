//! Seeded properties of generated machines, through the library's interface.

use gputopo::{Address, CheckResult, Diagnosis, Inputs, Options, Verdict, output};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::formats::samples::{BandwidthTest, tar};
use crate::harness::items;
use crate::support::machine::*;

/// What is in a slot.
#[derive(Clone, Debug)]
enum Card {
    Empty,
    Gpu,
    IdleGpu,
    Nic,
    Switch(Vec<Card>),
}

fn insert(machine: &mut Machine, port: Id, card: &Card, model: Model) {
    match card {
        Card::Empty => {}
        Card::Nic => _ = machine.nic(port),
        Card::Gpu => _ = machine.gpu(port, model),
        Card::IdleGpu => {
            let gpu = machine.gpu(port, model);
            machine.train(gpu, (1, 16));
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

/// Each socket gets its cards, and one more GPU.
fn build(sockets: &[Vec<Card>], model: Model) -> Machine {
    let mut machine = Machine::new("a", sockets.len() as u32);
    for (node, cards) in (0..).zip(sockets) {
        for card in cards.iter().chain([&Card::Gpu]) {
            let port = machine.root_port(node, model.link);
            insert(&mut machine, port, card, model);
        }
    }
    machine
}

fn healthy_machines() -> impl Strategy<Value = Machine> {
    let devices = select(vec![Card::Empty, Card::Gpu, Card::IdleGpu, Card::Nic]);
    let cards = devices.prop_recursive(3, 10, 3, |below| {
        prop::collection::vec(below, 1..4).prop_map(Card::Switch)
    });
    let sockets = prop::collection::vec(prop::collection::vec(cards, 0..3), 1..3);
    let models = select(vec![L40S, A100, H100, RTX4090]);
    (sockets, models).prop_map(|(sockets, model)| build(&sockets, model))
}

struct Judged {
    diagnosis: Diagnosis,
    text: String,
}

fn judge(bytes: &[u8]) -> anyhow::Result<Judged> {
    let mut inputs = Inputs::default();
    inputs.add("input", bytes)?;
    let machine = gputopo::Machine::from_inputs(inputs, None)?;
    let diagnosis = gputopo::diagnose(&machine, &Options::default());
    let text = output::text(&machine, &diagnosis);
    Ok(Judged { diagnosis, text })
}

/// As lspci's text and hex, and as an archive of sysfs.
fn diagnose_each_form(machine: &Machine) -> Vec<Diagnosis> {
    let forms = [
        machine.lspci().into_bytes(),
        machine.lspci_hex().into_bytes(),
        machine.sysfs().tar_gz(),
    ];
    forms
        .iter()
        .map(|bytes| judge(bytes).unwrap().diagnosis)
        .collect()
}

fn gpus_of(diagnosis: &Diagnosis) -> Vec<Value> {
    let all: Value = serde_json::from_str(&output::json(diagnosis)).unwrap();
    let gpus = items(&all["gpus"]).iter();
    gpus.map(|gpu| json!([gpu["address"], gpu["name"], gpu["ceiling_gb_s"]]))
        .collect()
}

/// All that hex, which has no NUMA nodes, can say too.
fn essence(diagnosis: &Diagnosis) -> Value {
    let mut findings = Vec::new();
    for finding in diagnosis
        .findings
        .iter()
        .filter(|finding| &*finding.rule != "nic-distant")
    {
        findings.push(json!([
            finding.rule,
            finding.severity,
            finding.devices,
            finding.affects
        ]));
    }
    json!([gpus_of(diagnosis), findings])
}

fn names(addresses: &[Address]) -> Vec<String> {
    addresses.iter().map(Address::to_string).collect()
}

/// The addresses of the GPUs, and then the NICs, that are a device or lie below it.
fn served_by(machine: &Machine, device: Id) -> Vec<String> {
    let address = machine.address(device);
    let mut served = Vec::new();
    for &endpoint in machine.gpus.iter().chain(&machine.nics) {
        if machine
            .ancestry(endpoint)
            .any(|above| above.address == address)
        {
            served.push(machine.address(endpoint));
        }
    }
    served
}

/// A link that was made to train down.
#[derive(Clone, Debug)]
struct Fault {
    machine: Machine,
    lower_end: Id,
    rule: &'static str,
}

/// With no width, it slows the link instead. A GPU's own link idles slowly, and is always narrowed.
fn plant(mut machine: Machine, place: Index, narrow_width: Option<u8>) -> Fault {
    let lower_ends: Vec<Id> = (0..machine.functions.len())
        .filter(|&id| matches!(machine.functions[id].kind, Kind::Endpoint | Kind::Upstream))
        .filter(|&id| !served_by(&machine, id).is_empty())
        .collect();
    let lower_end = *place.get(&lower_ends);
    let (generation, width) = machine.functions[lower_end].state;
    let (rule, state) = match narrow_width {
        None if !machine.gpus.contains(&lower_end) => ("link-speed", (2, width)),
        narrow => ("link-width", (generation, narrow.unwrap_or(8))),
    };
    machine.train(lower_end, state);
    Fault {
        machine,
        lower_end,
        rule,
    }
}

fn faults() -> impl Strategy<Value = Fault> {
    let widths = prop::option::of(select(vec![1, 2, 4, 8]));
    (healthy_machines(), any::<Index>(), widths)
        .prop_map(|(machine, place, width)| plant(machine, place, width))
}

/// A failing machine's evidence, as the files of a ticket.
#[derive(Clone, Debug)]
struct Ticket {
    files: Vec<(String, String)>,
    rule: &'static str,
    /// The GPUs that suffer.
    gpus: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Trouble {
    NarrowLinkInLspci,
    NarrowLinkInSysfs,
    SlowCopies,
    LostGpu,
    ErrorStorm,
}

fn sysfs_files(machine: &Machine) -> Vec<(String, String)> {
    let packed = machine.sysfs().tar_gz();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(packed.as_slice()));
    let mut files = Vec::new();
    for entry in archive.entries().unwrap() {
        let entry = entry.unwrap();
        let path = entry.path().unwrap().display().to_string();
        let is_text = entry.header().entry_type().is_file() && !path.ends_with("/config");
        if is_text {
            files.push((path, std::io::read_to_string(entry).unwrap()));
        }
    }
    files
}

fn ticket(mut machine: Machine, trouble: Trouble, place: Index) -> Ticket {
    let gpu = *place.get(&machine.gpus);
    let address = machine.address(gpu);
    let port = machine.address(machine.port_of(gpu));
    let mut gpus = vec![address.clone()];
    let (rule, second_file) = match trouble {
        Trouble::NarrowLinkInLspci | Trouble::NarrowLinkInSysfs => {
            let fault = plant(machine, place, Some(4));
            gpus = served_by(&fault.machine, fault.lower_end);
            machine = fault.machine;
            (fault.rule, None)
        }
        Trouble::SlowCopies => {
            let run = BandwidthTest::pinned("NVIDIA L40S", 3.0);
            machine = workstation(L40S, 1, 1);
            gpus = vec![machine.address(machine.gpus[0])];
            ("copy-slow", Some(run.text()))
        }
        Trouble::LostGpu => {
            machine.functions[gpu].all_ones = true;
            let line = format!("[90.1] NVRM: GPU {address}: GPU has fallen off the bus.\n");
            ("gpu-lost", Some(line))
        }
        Trouble::ErrorStorm => {
            let error = "PCIe Bus Error: severity=Corrected, type=Physical Layer";
            let lines = (0..400).map(|n| format!("[90.{n:03}] pcieport {port}: {error}\n"));
            ("link-errors", Some(lines.collect()))
        }
    };
    let mut files = match trouble {
        Trouble::NarrowLinkInSysfs => sysfs_files(&machine),
        _ => vec![("lspci.txt".into(), machine.lspci())],
    };
    files.extend(second_file.map(|text| ("more.txt".into(), text)));
    Ticket { files, rule, gpus }
}

fn tickets() -> impl Strategy<Value = Ticket> {
    let troubles = select(vec![
        Trouble::NarrowLinkInLspci,
        Trouble::NarrowLinkInSysfs,
        Trouble::SlowCopies,
        Trouble::LostGpu,
        Trouble::ErrorStorm,
    ]);
    (healthy_machines(), troubles, any::<Index>())
        .prop_map(|(machine, trouble, place)| ticket(machine, trouble, place))
}

/// A way to take evidence away.
#[derive(Clone, Debug)]
enum Loss {
    /// Each file whose path holds this, and each line that does.
    AllWith(&'static str),
    /// Every so many files, or lines or blocks of the first file.
    Files(usize),
    Lines(usize),
    Blocks(usize),
    /// The last file breaks off.
    End(Index),
}

impl Loss {
    fn apply(&self, files: &mut Vec<(String, String)>) {
        match *self {
            Self::AllWith(part) => {
                files.retain(|(path, _)| !path.contains(part));
                for (_, text) in files {
                    let lines = text.split_inclusive('\n');
                    *text = lines.filter(|line| !line.contains(part)).collect();
                }
            }
            Self::Files(step) => *files = thinned(files.drain(..), step).collect(),
            Self::Lines(step) => {
                let (_, text) = &mut files[0];
                *text = thinned(text.split_inclusive('\n'), step).collect();
            }
            Self::Blocks(step) => {
                let (_, text) = &mut files[0];
                *text = thinned(text.split_inclusive("\n\n"), step).collect();
            }
            Self::End(place) => {
                let (_, text) = files.last_mut().unwrap();
                text.truncate(place.index(text.len()));
            }
        }
    }
}

/// Without the last of each `step` items.
fn thinned<T>(all: impl Iterator<Item = T>, step: usize) -> impl Iterator<Item = T> {
    let numbered = all.zip(1..);
    numbered.filter_map(move |(item, number)| (number % step != 0).then_some(item))
}

fn losses() -> impl Strategy<Value = Vec<Loss>> {
    let parts = vec![
        "LnkSta",
        "LnkCap",
        "Lnk",
        "Bus:",
        "Express",
        "x4",
        "current_link",
        "max_link",
        "_width",
        "class",
        "more.txt",
        "lspci.txt",
        "32000000",
        "Device 0",
    ];
    let some = prop_oneof![
        (2..6usize).prop_map(Loss::Files),
        (2..6usize).prop_map(Loss::Lines),
        (2..6usize).prop_map(Loss::Blocks),
        any::<Index>().prop_map(Loss::End),
    ];
    let kinds: Vec<Loss> = parts.into_iter().map(Loss::AllWith).collect();
    (prop::sample::subsequence(kinds, 3), some).prop_map(|(mut losses, more)| {
        losses.push(more);
        losses
    })
}

fn judge_files(files: &[(String, String)]) -> Option<Judged> {
    let files: Vec<(&str, &str)> = files.iter().map(|(a, b)| (&**a, &**b)).collect();
    judge(&tar(&files)).ok()
}

/// Whether it owns that it cannot say if a suffering GPU has the ticket's fault. A GPU that the
/// evidence no longer shows is missing from the table and the count.
fn names_the_gap(judged: &Judged, ticket: &Ticket) -> bool {
    let shown = gpus_of(&judged.diagnosis);
    let checks = &judged.diagnosis.checks;
    let suffering = (0..)
        .zip(&shown)
        .filter(|(_, gpu)| ticket.gpus.iter().any(|address| gpu[0] == *address));
    let is_said = judged.text.contains("Not checked") || judged.text.contains("Not measured");
    suffering.into_iter().all(|(number, _)| {
        is_said
            && checks.iter().any(|check| {
                &*check.rule == ticket.rule
                    && check.result == CheckResult::Unknown
                    && (check.gpus.is_empty() || check.gpus.contains(&number))
            })
    })
}

fn seeded() -> Config {
    Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_healthy_machine_passes_alike_in_every_form(machine in healthy_machines()) {
        let all = diagnose_each_form(&machine);
        for diagnosis in &all {
            prop_assert_eq!(diagnosis.verdict, Verdict::Pass);
            prop_assert_eq!(gpus_of(diagnosis).len(), machine.gpus.len());
            prop_assert_eq!(essence(diagnosis), essence(&all[0]));
        }
    }

    #[test]
    fn a_planted_fault_is_located(Fault { machine, lower_end, rule } in faults()) {
        let port = machine.port_of(lower_end);
        let ends = [machine.address(port), machine.address(lower_end)];
        let all = diagnose_each_form(&machine);
        for diagnosis in &all {
            let alarms: Vec<_> = diagnosis.alarms().collect();
            prop_assert_eq!(alarms.len(), 1);
            prop_assert_eq!(&*alarms[0].rule, rule);
            prop_assert_eq!(&names(&alarms[0].devices), &ends);
            prop_assert_eq!(names(&alarms[0].affects), served_by(&machine, lower_end));
            prop_assert_eq!(essence(diagnosis), essence(&all[0]));
        }
    }

    #[test]
    fn taking_evidence_away_gives_no_pass_that_hides_the_gap(
        ticket in tickets(),
        losses in losses(),
    ) {
        let whole = judge_files(&ticket.files).unwrap();
        prop_assert!(whole.diagnosis.alarms().any(|alarm| &*alarm.rule == ticket.rule), "{}", whole.text);

        for loss in losses {
            let mut files = ticket.files.clone();
            loss.apply(&mut files);
            // A log that is cut at a line cannot be told from a quieter one.
            let is_log_cut = matches!((&loss, ticket.rule), (Loss::End(_), "link-errors"));
            if let Some(judged) = judge_files(&files)
                && judged.diagnosis.verdict == Verdict::Pass
                && !is_log_cut
            {
                prop_assert!(names_the_gap(&judged, &ticket), "{:?} {}:\n{}", loss, ticket.rule, judged.text);
            }
        }
    }

    #[test]
    fn a_cut_or_garbled_dump_gives_a_result_or_an_error(
        machine in healthy_machines(),
        cut: Index,
        changes: Vec<(Index, u8)>,
    ) {
        let mut bytes = machine.lspci().into_bytes();
        bytes.truncate(1 + cut.index(bytes.len()));
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        match judge(&bytes) {
            Ok(judged) => prop_assert!(judged.text.ends_with(".\n")),
            Err(error) => prop_assert!(error.is::<gputopo::NothingRecognised>(), "{error}"),
        }
    }
}
