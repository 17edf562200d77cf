//! The NUMA affinity in `nvidia-smi topo -m`.

use serde_json::{Value, json};

use crate::harness::{items, pasted};

fn nodes(first: &str, second: &str) -> Value {
    let report = pasted(&format!(
        "GPU0 GPU1 CPU Affinity NUMA Affinity\nGPU0 X PHB 0-95 {first}\nGPU1 PHB X 0-95 {second}\n"
    ));
    let gpus = items(&report.json["gpus"]).iter();
    gpus.map(|gpu| gpu["numa_node"].clone()).collect()
}

#[test]
fn an_affinity_of_several_nodes_leaves_the_node_unknown() {
    assert_eq!(nodes("0", "1"), json!([0, 1]));
    assert_eq!(nodes("0-3", "0-3"), json!([null, null]));
    assert_eq!(nodes("0", "0-3"), json!([0, null]));
}
