//! Whole machines that many tests start from.

use super::{A100, GEN4, Id, L40S, Machine, Model, class};

/// GPUs on root ports of their own.
pub fn workstation(model: Model, sockets: u32, gpus_per_socket: usize) -> Machine {
    let mut machine = Machine::new("workdir", sockets);
    for node in 0..sockets {
        for _ in 0..gpus_per_socket {
            let port = machine.root_port(node, model.link);
            machine.gpu(port, model);
        }
    }
    machine
}

/// Two sockets. Under every switch are two GPUs and, if wanted, a NIC.
pub fn server(name: &str, model: Model, switches_per_socket: usize, with_nics: bool) -> Machine {
    let mut machine = Machine::new(name, 2);
    for node in 0..2 {
        for _ in 0..switches_per_socket {
            let switch = add_switch_with_two_gpus(&mut machine, node, model);
            if with_nics {
                let port = machine.switch_port(switch, model.link);
                machine.nic(port);
            }
        }
    }
    machine
}

pub fn eight_gpus(name: &str) -> Machine {
    server(name, A100, 2, true)
}

/// Four L40S, the first two behind a switch whose uplink has trained at x8.
pub fn x8_uplink() -> Machine {
    let mut machine = server("node3", L40S, 1, true);
    machine.train(machine.switch_of(machine.gpus[0]), (4, 8));
    machine
}

/// Each root complex has a switch with two GPUs and a NIC, and 120 functions of the processor.
pub fn large(root_complexes: u32) -> Machine {
    let mut machine = Machine::new("bench", 2);
    for index in 0..root_complexes {
        let node = if 2 * index < root_complexes { 0 } else { 1 };
        machine.new_root_complex(node);
        let switch = add_switch_with_two_gpus(&mut machine, node, A100);
        let port = machine.switch_port(switch, GEN4);
        machine.nic(port);
        for devfn in (64..).take(120) {
            machine.onboard(node, devfn, class::SYSTEM_PERIPHERAL);
        }
    }
    machine
}

fn add_switch_with_two_gpus(machine: &mut Machine, node: u32, model: Model) -> Id {
    let root_port = machine.root_port(node, model.link);
    let switch = machine.switch(root_port, model.link);
    for _ in 0..2 {
        let port = machine.switch_port(switch, model.link);
        machine.gpu(port, model);
    }
    switch
}
