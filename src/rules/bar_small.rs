use super::draft::lspci;
use super::{Case, Outcome, Rule};
use crate::base::{grouped, words};
use crate::diagnosis::{Scope, Severity};
use crate::machine::{Endpoint, labels};

pub const RULE: Rule = Rule {
    name: "bar-small",
    severity: "note",
    summary: "A GPU's memory window (BAR1) is smaller than it could be.",
    meaning: "Pinned copies do not use the window. GPUDirect RDMA and peer access over PCIe do, and can map only as much \
        memory as it shows. It fires when the Resizable BAR capability offers a larger size than the one in use.",
    fix: "Enable Resizable BAR and Above 4G Decoding in the BIOS, if you need GPUDirect or peer access.",
    confirm: "sudo lspci -vv -s ADDRESS | grep 'BAR [0-9]:'",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let sizes = |gpu: &Endpoint| {
        let bars = &case.machine.function(gpu.address)?.registers.bars;
        let (largest, current) = bars
            .iter()
            .filter_map(|bar| bar.largest_bytes.zip(bar.bytes))
            .max()?;
        (current < largest
            && gpu
                .record
                .memory_bytes
                .is_none_or(|memory| current < memory))
        .then_some((current, largest))
    };
    for group in grouped(
        case.gpus().filter_map(|gpu| Some((gpu, sizes(gpu)?))),
        |entry| entry.1,
    ) {
        let (gpus, (current, largest)) = (|| group.iter().map(|entry| entry.0), group[0].1);
        let message = format!(
            "the memory window of {} is {}, and could be {}",
            labels(gpus()),
            words::size(current),
            words::size(largest)
        );
        outcome.find(
            case.finding(Severity::Note, Scope::Config, gpus(), message)
                .costing("Only GPUDirect and peer access are limited by it.")
                .fixed_by(RULE.fix)
                .confirmed_by(lspci(group[0].0.address, "BAR [0-9]:")),
        );
    }
}
