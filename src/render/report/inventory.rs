//! The report's tables of links and hardware.

use super::{Block, table};
use crate::base::{Text, grouped, words};
use crate::machine::{Endpoint, Hop, Machine, labels};
use crate::pci::Address;
use crate::render::{link_state, or_dash};

/// One end of a link, as its own registers have it.
fn end(machine: &Machine, address: Address) -> [String; 3] {
    let function = machine.function(address);
    let raw = function.and_then(|function| function.registers.raw_link);
    let state = function
        .and_then(|function| function.readings.first())
        .map(|reading| reading.link);
    [
        address.to_string(),
        or_dash(function.and_then(|function| function.capability()))
            + &raw
                .map(|raw| format!(" ({:08x})", raw.capability))
                .unwrap_or_default(),
        or_dash(state)
            + &raw
                .map(|raw| format!(" ({:04x})", raw.status))
                .unwrap_or_default(),
    ]
}

pub fn links(machine: &Machine, blamed: &[usize]) -> Vec<Block> {
    let (mut rows, mut marked) = (Vec::new(), Vec::new());
    let mut hops: Vec<&Hop> = machine
        .hops
        .iter()
        .filter(|hop| hop.state().is_some())
        .collect();
    hops.sort_by_key(|hop| (!blamed.contains(&hop.id), hop.device));
    for hop in hops {
        let name = machine
            .owner(hop)
            .map_or("switch uplink".into(), |_| labels(machine.served(hop)));
        let verdict = link_state(hop)
            + if hop.was_read_under_load() {
                ", under load"
            } else {
                ""
            };
        for (at, address) in hop.ends().enumerate() {
            let (name, verdict) = if at == 0 {
                (name.clone(), verdict.clone())
            } else {
                Default::default()
            };
            marked.extend(blamed.contains(&hop.id).then_some(rows.len()));
            rows.push(
                [name]
                    .into_iter()
                    .chain(end(machine, address))
                    .chain([verdict])
                    .collect(),
            );
        }
    }
    let note = "Each link's port, then its device. Raw register values are in hexadecimal, as first read: a GPU may have been idle then.";
    let head = crate::render::table::row([
        "Link",
        "End",
        "Supports (LnkCap)",
        "Trained (LnkSta)",
        "Runs at",
    ]);
    if rows.is_empty() {
        Vec::new()
    } else {
        vec![
            Block::Paragraph(note.into()),
            Block::Table { head, rows, marked },
        ]
    }
}

pub fn machine(machine: &Machine) -> Vec<Block> {
    let host = &machine.evidence.host;
    let facts = [
        ("Maker", &host.maker),
        ("Product", &host.product),
        ("Board", &host.board),
        ("Serial number", &host.serial),
        ("BIOS", &host.bios),
        ("CPU", &host.cpu),
        ("Kernel", &host.kernel),
        ("Kernel parameters", &host.parameters),
        ("Driver", &host.driver),
    ];
    let known = |(term, value): (&str, &Option<Text>)| {
        Some((
            term.to_owned(),
            value
                .as_ref()
                .filter(|value| !value.is_empty())?
                .to_string(),
        ))
    };
    let facts: Vec<_> = facts.into_iter().filter_map(known).collect();

    let device = |at: &Endpoint| {
        let (place, record) = (machine.physical_place(at), &at.record);
        vec![
            at.label(),
            or_dash(at.address),
            or_dash(at.name.as_ref()),
            or_dash(at.node),
            or_dash(place),
            or_dash(record.serial.as_ref()),
            or_dash(record.vbios.as_ref()),
        ]
    };
    let nodes = host
        .nodes
        .iter()
        .filter(|(_, node)| node.cpus.is_some())
        .map(|(id, node)| {
            let distances = node
                .distances
                .as_ref()
                .map(|distances| words::joined(distances, " "));
            vec![
                id.to_string(),
                or_dash(node.cpus.as_ref()),
                or_dash(node.memory_bytes.map(words::size)),
                or_dash(distances),
            ]
        });
    let dimms = grouped(&host.firmware.dimms, |dimm| dimm.bytes)
        .into_iter()
        .map(|same| {
            let size = if same[0].bytes == 0 {
                "empty".into()
            } else {
                format!("{} x {}", same.len(), words::size(same[0].bytes))
            };
            vec![
                size,
                words::joined(same.iter().map(|dimm| &dimm.locator), ", "),
            ]
        });
    let blocks = [
        (!facts.is_empty()).then_some(Block::Facts(facts)),
        table(
            [
                "Device",
                "Address",
                "Model",
                "Node",
                "Place",
                "Serial number",
                "VBIOS",
            ],
            machine.endpoints.iter().map(device).collect(),
        ),
        table(
            ["NUMA node", "CPUs", "Memory", "Distances"],
            nodes.collect(),
        ),
        table(["DIMMs", "Sockets"], dimms.collect()),
    ];
    blocks.into_iter().flatten().collect()
}
