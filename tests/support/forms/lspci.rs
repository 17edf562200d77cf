//! A built machine as lspci prints it.

use crate::support::description::{Link, gigatransfers};
use crate::support::machine::{Function, Kind, Machine};

const BYTES_IN_A_ROW: usize = 16;

impl Machine {
    /// The lines that matter of `lspci -D -nn -vv`.
    pub fn lspci(&self) -> String {
        self.functions.iter().map(verbose).collect()
    }

    /// `lspci -D -nn -xxxx`.
    pub fn lspci_hex(&self) -> String {
        self.functions.iter().map(hex).collect()
    }
}

/// A function's heading, the lines below it and an empty line.
fn paragraph(function: &Function, lines: &[String]) -> String {
    let Function { address, class, .. } = function;
    let (vendor, device) = function.ids;
    let mut heading = format!("{address} Class [{class:04x}]: Device [{vendor:04x}:{device:04x}]");
    if function.all_ones {
        heading += " (rev ff) (prog-if ff)";
    }
    format!("{heading}\n{}\n\n", lines.join("\n"))
}

fn verbose(function: &Function) -> String {
    if function.all_ones {
        return paragraph(function, &["\t!!! Unknown header type 7f".into()]);
    }
    let mut lines = vec![format!("\tNUMA node: {}", function.node)];
    if function.is_bridge() {
        let bus = function.secondary_bus;
        lines.push(format!(
            "\tBus: primary=00, secondary={bus:02x}, subordinate={bus:02x}, sec-latency=0"
        ));
    }
    lines.extend(express_capability(function));
    lines.extend(acs_capability(function));
    paragraph(function, &lines)
}

fn express_capability(function: &Function) -> Vec<String> {
    let kind = match function.kind {
        Kind::Endpoint => "Endpoint",
        Kind::Root => "Root Port (Slot+)",
        Kind::Upstream => "Upstream Port",
        Kind::Downstream => "Downstream Port (Slot-)",
        Kind::Integrated => "Root Complex Integrated Endpoint",
    };
    let payload = function.payload;
    let mut lines = vec![
        format!("\tCapabilities: [40] Express (v2) {kind}, MSI 00"),
        "\t\tDevCap:\tMaxPayload 256 bytes, PhantFunc 0".into(),
        format!("\t\t\tMaxPayload {payload} bytes, MaxReadReq 512 bytes"),
    ];
    if function.kind != Kind::Integrated {
        let target = gigatransfers(function.target_speed_generation());
        lines.extend([
            format!("\t\tLnkCap:\tPort #0, {}, ASPM L1", link(function.supports)),
            format!("\t\tLnkSta:\t{}", link(function.state)),
            format!("\t\tLnkCtl2: Target Link Speed: {target}GT/s, EnterCompliance-"),
        ]);
    }
    if let Some(slot) = function.slot {
        lines.push(format!("\t\t\tSlot #{slot}, PowerLimit 75W"));
    }
    lines
}

fn link((generation, width): Link) -> String {
    // An empty port shows 2.5GT/s at x0.
    let speed = gigatransfers(generation.max(1));
    format!("Speed {speed}GT/s, Width x{width}")
}

fn acs_capability(function: &Function) -> [String; 2] {
    let sign = if function.acs_redirect { '+' } else { '-' };
    [
        "\tCapabilities: [100 v1] Access Control Services".into(),
        format!("\t\tACSCtl:\tSrcValid+ TransBlk- ReqRedir{sign} CmpltRedir{sign}"),
    ]
}

fn hex(function: &Function) -> String {
    // Formatting is slow in a debug build, and nearly all rows are zeros.
    let zeros = hex_row(&[0; BYTES_IN_A_ROW]);
    let mut lines = Vec::new();
    for (index, row) in function.config().chunks(BYTES_IN_A_ROW).enumerate() {
        let offset = index * BYTES_IN_A_ROW;
        let digits = if row == [0; BYTES_IN_A_ROW] {
            &zeros
        } else {
            &hex_row(row)
        };
        lines.push(format!("{offset:02x}:{digits}"));
    }
    paragraph(function, &lines)
}

fn hex_row(row: &[u8]) -> String {
    row.iter().map(|byte| format!(" {byte:02x}")).collect()
}
