//! The lines that `nvidia-smi nvlink -s`, `-R` and `-e`, and `nvidia-smi c2c -s`, put below each GPU.

use crate::evidence::{GpuRecord, LinkState, NvLinkCounter, NvLinkErrors, NvLinks};
use crate::input::text::lines::Line;
use crate::input::text::values::rate;
use crate::pci::Address;

const MOST_LINKS: u32 = 64;
const NO_LINKS: [&str; 2] = [
    "as all links are inactive",
    "does not have or support nvlink",
];
/// The starts of the lines of `-e` that count traffic, or errors that are no fault of the link.
const OTHER_COUNTERS: [&str; 11] = [
    "tx ",
    "rx ",
    "malformed packet ",
    "buffer overrun ",
    "link recovery successful ",
    "effective ber",
    "symbol ber",
    "raw ",
    "fec ",
    "plr ",
    "vl15 ",
];

pub(super) fn read_line(line: &Line, gpu: &mut GpuRecord) -> Option<()> {
    if NO_LINKS.iter().any(|phrase| line.lower.contains(phrase)) {
        list_of(gpu);
        return Some(());
    }
    if let Some(rest) = line.after("c2c link ") {
        let (number, value) = numbered(rest)?;
        add_in_order(&mut gpu.c2c_links, state(number, value)?)?;
        gpu.c2c = Some(true);
        return Some(());
    }
    let (number, value) = numbered(line.after("link ")?)?;
    if let Some(state) = state(number, value) {
        add_link(list_of(gpu), state, None)
    } else if let Some(far_end) = value.strip_prefix("remote device ") {
        let state = LinkState {
            number,
            is_up: true,
            gb_s: None,
        };
        let (address, _) = far_end.split_once(": link ")?;
        add_link(list_of(gpu), state, Address::parse(address))
    } else {
        read_counter(line, number, value, gpu)
    }
}

/// Splits `3: 25 gb/s`.
fn numbered(text: &str) -> Option<(u32, &str)> {
    let (number, value) = text.split_once(": ")?;
    let number = number.parse().ok().filter(|&number| number < MOST_LINKS)?;
    Some((number, value))
}

fn state(number: u32, value: &str) -> Option<LinkState> {
    let (is_up, gb_s) = match value.trim_matches(['<', '>']) {
        "inactive" => (false, None),
        // The oldest drivers give no speed.
        "active" | "sleep" => (true, None),
        speed => (true, Some(rate(speed.strip_suffix(" gb/s")?)?)),
    };
    Some(LinkState {
        number,
        is_up,
        gb_s,
    })
}

fn list_of(gpu: &mut GpuRecord) -> &mut NvLinks {
    gpu.nvlinks.get_or_insert_with(|| NvLinks {
        pasted: Some(gpu.origin.clone()),
        ..NvLinks::default()
    })
}

fn add_link(links: &mut NvLinks, state: LinkState, far_end: Option<Address>) -> Option<()> {
    add_in_order(&mut links.states, state)?;
    if state.is_up {
        links.active.push(far_end);
    }
    Some(())
}

/// Where the numbers start again, the next GPU's own line is missing.
fn add_in_order(states: &mut Vec<LinkState>, state: LinkState) -> Option<()> {
    if states
        .last()
        .is_some_and(|last| last.number >= state.number)
    {
        return None;
    }
    states.push(state);
    Some(())
}

/// Reads `replay errors: 0`.
fn read_counter(line: &Line, link: u32, text: &str, gpu: &mut GpuRecord) -> Option<()> {
    let (name, value) = text.split_once(": ")?;
    let counter = match name {
        "replay errors" => NvLinkCounter::Replays,
        "crc errors" => NvLinkCounter::CrcErrors,
        "recovery errors" | "total link recovery events" => NvLinkCounter::Recoveries,
        "link recovery failed events" => NvLinkCounter::FailedRecoveries,
        "rx errors" => NvLinkCounter::ReceiveErrors,
        "local link integrity errors" => NvLinkCounter::IntegrityErrors,
        "effective errors" => NvLinkCounter::EffectiveErrors,
        "symbol errors" => NvLinkCounter::SymbolErrors,
        _ if OTHER_COUNTERS.iter().any(|start| name.starts_with(start)) => return Some(()),
        _ => return None,
    };
    // A counter that the GPU lacks reads N/A.
    if let Ok(total) = value.parse()
        && !line.may_be_cut
    {
        let errors = gpu.nvlink_errors.get_or_insert_with(|| NvLinkErrors {
            origin: gpu.origin.clone(),
            ..NvLinkErrors::default()
        });
        errors.set(link, counter, total);
    }
    Some(())
}
