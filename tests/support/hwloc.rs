//! A built machine as hwloc 2 would export it, with one CPU. Only the benchmarks use this form.

use crate::support::machine::{Function, Id, Machine};

const CPU_AND_NODE_0: &str =
    r#"os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1""#;

pub fn xml(machine: &Machine) -> String {
    let functions = objects_below(machine, None);
    format!(
        r#"<?xml version="1.0"?>
<topology version="2.0">
<object type="Machine" {CPU_AND_NODE_0}>
<object type="NUMANode" {CPU_AND_NODE_0}/>
<object type="PU" {CPU_AND_NODE_0}/>
<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[00-ff]">
{functions}</object>
</object>
</topology>
"#
    )
}

fn objects_below(machine: &Machine, parent: Option<Id>) -> String {
    let mut xml = String::new();
    for (id, function) in machine.functions.iter().enumerate() {
        if function.parent != parent {
            continue;
        }
        let pci = pci_attributes(function);
        if function.is_bridge() {
            let bridge = bridge_attributes(function);
            xml += &format!("<object type=\"Bridge\" {bridge} {pci}>\n");
            xml += &objects_below(machine, Some(id));
            xml += "</object>\n";
        } else {
            xml += &format!("<object type=\"PCIDev\" {pci}/>\n");
        }
    }
    xml
}

fn pci_attributes(function: &Function) -> String {
    let Function { address, class, .. } = function;
    let (vendor, device) = function.ids;
    let pci_type = format!("{class:04x} [{vendor:04x}:{device:04x}] [0000:0000] 00");
    format!(r#"pci_busid="{address}" pci_type="{pci_type}" pci_link_speed="31.5""#)
}

fn bridge_attributes(bridge: &Function) -> String {
    let (domain, _) = bridge.address.split_once(':').unwrap();
    let bus = bridge.secondary_bus;
    format!(r#"bridge_type="1-1" depth="1" bridge_pci="{domain}:[{bus:02x}-{bus:02x}]""#)
}
