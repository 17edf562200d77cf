//! Writes the machines that scripts/bench.py times: `bench_inputs FOLDER`.

#[allow(dead_code)]
#[path = "mod.rs"]
mod support;

use std::path::PathBuf;

use rayon::prelude::*;
use support::forms::fleet_member;
use support::machine::{A100, eight_gpus, large};

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("usage: bench_inputs FOLDER"));
    std::fs::create_dir_all(folder.join("fleet"))?;
    for (size, machine) in
        [("small", support::machine::workstation(A100, 1, 1)), ("usual", large(4)), ("large", large(40))]
    {
        std::fs::write(folder.join(format!("{size}.txt")), machine.lspci())?;
        std::fs::write(folder.join(format!("{size}.hex")), machine.lspci_hex())?;
        std::fs::write(folder.join(format!("{size}.tar.gz")), machine.capture())?;
        machine.write_sysfs(&folder.join(size));
    }
    // As many functions as a real eight-GPU server has.
    let mut template = eight_gpus("node");
    (0..2).for_each(|node| (32..255).for_each(|place| _ = template.onboard(node, place, 0x0880)));
    let write = |number| {
        std::fs::write(folder.join(format!("fleet/node{number:04}.tar.gz")), fleet_member(&template, number).capture())
    };
    (0..1000).into_par_iter().try_for_each(write)
}
