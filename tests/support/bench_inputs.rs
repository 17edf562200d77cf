//! Writes the machines that scripts/bench.py times: `bench_inputs FOLDER`.

#[allow(dead_code)]
#[path = "mod.rs"]
mod support;

use std::path::PathBuf;

use rayon::prelude::*;
use support::forms::fleet_member;
use support::machine::{A100, Machine, eight_gpus, large, workstation};

/// As hwloc 2 would export it, with one CPU.
fn hwloc(machine: &Machine) -> String {
    fn below(machine: &Machine, parent: Option<usize>) -> String {
        let children = machine
            .functions
            .iter()
            .enumerate()
            .filter(|(_, function)| function.parent == parent);
        let object = |(id, function): (usize, &support::machine::Function)| {
            let (address, (vendor, device), class) =
                (&function.address, function.ids, function.class);
            let identity = format!(
                "pci_busid=\"{address}\" pci_type=\"{class:04x} [{vendor:04x}:{device:04x}] [0000:0000] 00\" pci_link_speed=\"31.5\""
            );
            match function.secondary_bus {
                0 => format!("<object type=\"PCIDev\" {identity}/>\n"),
                bus => {
                    let buses = format!(
                        "bridge_type=\"1-1\" depth=\"1\" bridge_pci=\"{}:[{bus:02x}-{bus:02x}]\"",
                        &address[..4]
                    );
                    format!(
                        "<object type=\"Bridge\" {buses} {identity}>\n{}</object>\n",
                        below(machine, Some(id))
                    )
                }
            }
        };
        children.map(object).collect()
    }
    let sets =
        r#"os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1""#;
    format!(
        "<?xml version=\"1.0\"?>\n<topology version=\"2.0\">\n<object type=\"Machine\" {sets}>\n<object type=\"NUMANode\" {sets}/>\n\
         <object type=\"PU\" {sets}/>\n<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" bridge_pci=\"0000:[00-ff]\">\n{}</object>\n</object>\n</topology>\n",
        below(machine, None)
    )
}

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .expect("usage: bench_inputs FOLDER"),
    );
    std::fs::create_dir_all(folder.join("fleet"))?;
    for (size, machine) in [
        ("small", workstation(A100, 1, 1)),
        ("usual", large(4)),
        ("large", large(40)),
    ] {
        std::fs::write(folder.join(format!("{size}.txt")), machine.lspci())?;
        std::fs::write(folder.join(format!("{size}.hex")), machine.lspci_hex())?;
        std::fs::write(folder.join(format!("{size}.xml")), hwloc(&machine))?;
        std::fs::write(folder.join(format!("{size}.tar.gz")), machine.capture())?;
        machine.write_sysfs(&folder.join(size));
    }
    let stand_in = std::env::current_exe()?.with_file_name("libstand_in.so");
    let mut starved = workstation(A100, 2, 4);
    (starved.driver.memory_gb_s, starved.driver.socket_link_gb_s) = (Some(40.0), Some(30.0));
    for (name, mut machine) in [
        ("root-ports", workstation(A100, 2, 4)),
        ("switches", eight_gpus("node")),
        ("starved", starved),
    ] {
        machine
            .each_gpu(|gpu| gpu.memory_bytes = 40 << 30)
            .write_live(&folder.join("live").join(name), &stand_in);
    }
    // As many functions as a real eight-GPU server has.
    let mut template = eight_gpus("node");
    (0..2).for_each(|node| (32..255).for_each(|place| _ = template.onboard(node, place, 0x0880)));
    let write = |number| {
        std::fs::write(
            folder.join(format!("fleet/node{number:04}.tar.gz")),
            fleet_member(&template, number).capture(),
        )
    };
    (0..1000).into_par_iter().try_for_each(write)
}
