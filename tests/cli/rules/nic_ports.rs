//! `nic-port`, from sysfs and from the RDMA tools.

use crate::harness::{Workdir, pasted, unprobed};
use crate::support::machine::*;

#[derive(Clone, Copy)]
pub(super) struct Port {
    /// Devices with one number here share a card.
    card: u64,
    state: &'static str,
    physical: &'static str,
    pub rate: u32,
    layer: &'static str,
}

pub(super) fn up(card: u64) -> Port {
    Port {
        card,
        state: "Active",
        physical: "LinkUp",
        rate: 200,
        layer: "InfiniBand",
    }
}

fn down(card: u64, physical: &'static str) -> Port {
    Port {
        state: "Down",
        physical,
        rate: 10,
        ..up(card)
    }
}

fn ethernet(port: Port) -> Port {
    Port {
        layer: "Ethernet",
        ..port
    }
}

pub(super) fn ibstat(ports: &[Port]) -> String {
    let mut text = String::new();
    for (number, port) in ports.iter().enumerate() {
        let Port {
            card,
            state,
            physical,
            rate,
            layer,
        } = port;
        text += &format!(
            "CA 'mlx5_{number}'\n\tCA type: MT4123\n\tNumber of ports: 1\n\
            \tSystem image GUID: 0x0002c903feed{card:02x}00\n\tPort 1:\n\t\tState: {state}\n\
            \t\tPhysical state: {physical}\n\t\tRate: {rate}\n\t\tBase lid: 7\n\
            \t\tLink layer: {layer}\n"
        );
    }
    text
}

fn with_file(mut machine: Machine, nic: usize, file: &str, text: &str) -> Machine {
    let path = format!("infiniband/mlx5_{nic}/ports/1/{file}");
    let files = &mut machine.functions[machine.nics[nic]].files;
    files.insert(path, text.into());
    machine
}

fn with_drops(drops: [u32; 4]) -> Machine {
    let mut machine = eight_gpus("a");
    for (nic, count) in drops.iter().enumerate() {
        machine = with_file(machine, nic, "counters/link_downed", &count.to_string());
    }
    machine
}

#[test]
fn the_odd_port_among_like_ones_warns() {
    let slow = Port { rate: 100, ..up(3) };
    let unmanaged = Port {
        state: "Initializing",
        ..up(3)
    };
    for (odd, message) in [
        (down(3, "Polling"), "mlx5_2 is down"),
        (slow, "mlx5_2 runs at 100 Gb/s, and like ports at 200"),
        (unmanaged, "mlx5_2 has a link, and no subnet manager"),
    ] {
        let report = pasted(&ibstat(&[up(1), up(2), odd]));
        report.raises(&["warning nic-port"]);
        assert_eq!(report.finding("nic-port")["message"], message);
        assert!(!report.json.to_string().contains("feed"));
    }
    // Ethernet calls every port without a link disabled.
    let roce = [up(1), up(2), up(3), down(4, "Disabled")].map(ethernet);
    pasted(&ibstat(&roce))
        .finding_says("nic-port", "mlx5_3 is down")
        .is("warn");
}

#[test]
fn plainly_unused_ports_raise_no_alarm() {
    let eight: Vec<Port> = (1..=8).map(up).collect();
    let management = [Port { rate: 100, ..up(9) }; 4];
    let storage = [Port { rate: 100, ..up(9) }];
    for ports in [
        &[up(1), down(1, "Polling"), up(2), down(2, "Polling")][..],
        &[up(1), down(1, "Polling"), down(2, "Polling"), up(2)],
        &[up(1), up(2), down(3, "Disabled")],
        &[up(1), up(2), ethernet(down(3, "Disabled"))],
        &[down(1, "Polling"), down(1, "Polling")],
        &[&eight[..], &management].concat(),
        &[&eight[..], &storage].concat(),
    ] {
        pasted(&ibstat(ports)).raises(&[]);
    }
}

#[test]
fn several_cards_with_no_port_up_do_not_pass() {
    let dead = [1, 2, 3].map(|card| down(card, "Disabled"));
    let with_management = [&dead[..], &[ethernet(up(4))]].concat();

    for ports in [&dead[..], &with_management] {
        pasted(&ibstat(ports))
            .raises(&["warning nic-port"])
            .finding_says("nic-port", "mlx5_0, mlx5_1 and mlx5_2 are down");
    }
}

#[test]
fn each_tool_shows_a_port_that_is_down() {
    let forms: [fn(usize, bool) -> String; 4] = [
        |number, is_up| {
            let state = if is_up { "4: ACTIVE" } else { "1: DOWN" };
            format!(
                "Infiniband device 'mlx5_{number}' port 1 status:\n\tbase lid:\t 0x4\n\
                \tstate:\t\t {state}\n\trate:\t\t 200 Gb/sec (4X HDR)\n\tlink_layer:\t InfiniBand\n\n"
            )
        },
        |number, is_up| {
            let state = if is_up {
                "PORT_ACTIVE (4)"
            } else {
                "PORT_DOWN (1)"
            };
            format!(
                "hca_id:\tmlx5_{number}\n\tvendor_part_id:\t\t\t4123\n\t\tport:\t1\n\
                \t\t\tstate:\t\t\t{state}\n\t\t\tmax_mtu:\t\t4096 (5)\n\t\t\tlink_layer:\t\tInfiniBand\n\n"
            )
        },
        |number, is_up| {
            let state = if is_up {
                "ACTIVE physical_state LINK_UP"
            } else {
                "DOWN physical_state POLLING"
            };
            format!("link mlx5_{number}/1 lid 4 sm_lid 1 lmc 0 state {state}\n")
        },
        |number, is_up| {
            let state = if is_up { "Up" } else { "Down" };
            format!("mlx5_{number} port 1 ==> ens{number}np0 ({state})\n")
        },
    ];
    for form in forms {
        let healthy: String = (0..4).map(|number| form(number, true)).collect();
        let broken: String = (0..4).map(|number| form(number, number != 2)).collect();

        assert_eq!(
            pasted(&healthy).raises(&[]).json["unread"],
            serde_json::json!([])
        );
        pasted(&broken)
            .is("warn")
            .finding_says("nic-port", "mlx5_2 is down");
    }
}

#[test]
fn an_infiniband_interface_that_is_down_says_nothing_of_its_port() {
    let text =
        "mlx5_0 port 1 ==> ib0 (Up)\nmlx5_1 port 1 ==> ib1 (Up)\nmlx5_2 port 1 ==> ib2 (Down)\n";

    assert!(!pasted(text).has("nic-port"));
}

#[test]
fn names_join_the_nics_of_lspci_only_if_each_has_one() {
    let machine = eight_gpus("a");
    let ports = [up(1), up(2), down(3, "Polling"), up(4)];
    let workdir = Workdir::new();
    workdir.write("all.txt", machine.lspci() + &ibstat(&ports));
    workdir.write("some.txt", machine.lspci() + &ibstat(&ports[..3]));

    let joined = workdir.doctor("all.txt --expect-nics 4");
    let apart = workdir.doctor("some.txt --expect-nics 4");

    let devices = &joined.raises(&["warning nic-port"]).finding("nic-port")["devices"];
    assert_eq!(devices[0], machine.address(machine.nics[2]));
    let devices = &apart.raises(&["warning nic-port"]).finding("nic-port")["devices"];
    assert_eq!(*devices, serde_json::json!([]));
}

#[test]
fn only_drops_that_siblings_lack_are_flapping() {
    unprobed(&with_drops([1, 1, 40, 2]))
        .raises(&["warning nic-port"])
        .finding_says("nic-port", "mlx5_2 has lost its link 40 times since boot");
    unprobed(&with_drops([1, 1, 4, 2])).is("pass");
    unprobed(&with_drops([40, 41, 40, 42])).is("pass");

    let errors = with_file(eight_gpus("a"), 1, "counters/symbol_error", "65535");
    unprobed(&errors)
        .is("pass")
        .finding_says("nic-port", "65535 errors");
}

#[test]
fn roce_flaps_are_counted_by_the_interface() {
    let mut machine = eight_gpus("a");
    for (nic, count) in ["2", "30", "2", "2"].into_iter().enumerate() {
        machine = with_file(machine, nic, "link_layer", "Ethernet");
        let files = &mut machine.functions[machine.nics[nic]].files;
        files.insert(format!("net/eth{nic}/carrier_down_count"), count.into());
    }

    unprobed(&machine)
        .raises(&["warning nic-port"])
        .finding_says("nic-port", "mlx5_1 has lost its link 30 times");
}

#[test]
fn a_capture_keeps_the_ports_for_every_command() {
    let broken = with_file(eight_gpus("a"), 2, "state", "1: DOWN");
    let workdir = Workdir::live(&broken);
    workdir
        .run("capture --sysroot root --no-probe -o bad.tar.gz")
        .exits(0);
    let healthy = Workdir::live(&eight_gpus("a"));
    let before = healthy.doctor("--no-probe");
    workdir.write("good.json", before.json.to_string());

    healthy
        .run("doctor --sysroot root --no-probe")
        .says("PASS: links, NIC ports");
    workdir.run("doctor bad.tar.gz").says("mlx5_2 is down");
    workdir
        .run("tree bad.tar.gz")
        .says("(200 Gb/s)")
        .says("(down)");
    workdir
        .run("diff good.json bad.tar.gz")
        .says("mlx5_2 is down");
    workdir
        .run("fleet good.json bad.tar.gz")
        .says("mlx5_2 is down");
}

#[test]
fn nics_are_counted_in_functions_and_told_in_cards() {
    let workdir = Workdir::new();
    workdir.write("ibstat.txt", ibstat(&[up(1), up(2), up(3), up(3)]));
    workdir.write("three.toml", "[[nics]]\ncards = 3\n");
    workdir.write("two.toml", "[[nics]]\nmodel = \"ConnectX-6\"\ncards = 2\n");

    workdir.doctor("ibstat.txt --expect-nics 3").finding_says(
        "expectation",
        "found 4 functions on 3 cards: 2 ConnectX-6 and 1 ConnectX-6 of 2 functions",
    );
    workdir.doctor("ibstat.txt --policy three.toml").raises(&[]);
    workdir
        .doctor("ibstat.txt --policy two.toml")
        .finding_says("expectation", "expected 2 ConnectX-6 cards, found 3");
}

#[test]
fn the_names_of_interfaces_show_spare_second_ports() {
    fn listing(first_port: &str) -> String {
        let mut text = String::new();
        for number in 0..4 {
            text += &format!("mlx5_{number} port 1 ==> ens{number}np0 (Up)\n");
        }
        text + &format!(
            "mlx5_4 port 1 ==> enp9s0f0np0 (Up)\nmlx5_5 port 1 ==> enp9s0f1np1 (Down)\n\
            mlx5_6 port 1 ==> ens7np0 ({first_port})\n"
        )
    }
    pasted(&listing("Up")).raises(&[]);
    pasted(&listing("Down")).finding_says("nic-port", "mlx5_6 is down");
}

#[test]
fn ports_beside_a_whole_fabric_may_be_spare_if_no_card_is_shown() {
    let mut text = String::new();
    for number in 0..12 {
        let state = if number < 10 { "Up" } else { "Down" };
        text += &format!("mlx5_{number} port 1 ==> eth{number} ({state})\n");
    }
    pasted(&text)
        .raises(&[])
        .finding_says("nic-port", "may be unused");
}

#[test]
fn a_slower_ethernet_port_warns_only_if_its_model_is_shown() {
    let slow = Port { rate: 25, ..up(4) };
    let text = ibstat(&[up(1), up(2), up(3), slow].map(ethernet));

    pasted(&text).raises(&["warning nic-port"]);
    pasted(&text.replace("\tCA type: MT4123\n", "")).raises(&[]);
}

#[test]
fn two_idle_ethernet_cards_beside_a_fabric_are_spare() {
    let [second, third, fourth] = [2, 3, 4].map(|card| ethernet(down(card, "Disabled")));

    pasted(&ibstat(&[up(1), second, third])).raises(&[]);
    pasted(&ibstat(&[up(1), second, third, fourth])).raises(&["warning nic-port"]);
}

#[test]
fn one_disabled_rail_of_eight_warns() {
    let mut ports: Vec<Port> = (1..=7).map(up).collect();
    ports.push(down(8, "Disabled"));
    pasted(&ibstat(&ports)).raises(&["warning nic-port"]);

    ports.push(up(9));
    pasted(&ibstat(&ports)).raises(&[]);
}

#[test]
fn ibstat_is_read_through_grep() {
    let text = ibstat(&[up(1), up(2), up(3), down(4, "Polling")]);

    pasted(&text.replace("\tPort 1:\n", "")).finding_says("nic-port", "mlx5_3 is down");
}

#[test]
fn ibstat_that_gave_up_is_no_pass() {
    let start = eight_gpus("a").lspci() + &ibstat(&[up(1), up(2)]);
    let panic =
        "ibpanic: [77] main: stat of IB device 'mlx5_2' failed: No such file or directory\n";

    pasted(&start).is("pass");
    pasted(&(start + panic)).is("inconclusive");
}
