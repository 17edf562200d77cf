//! `tree`, `path` and `matrix`.

use serde_json::{Value, json};

use crate::harness::{Workdir, items};
use crate::support::machine::*;

#[test]
fn tree_shows_each_link_in_every_format() {
    let workdir = Workdir::new();
    workdir.write("c", x8_uplink().capture());

    workdir
        .run("tree c")
        .exits(0)
        .says("[Gen4 x8 of x16] PEX880xx switch 0000:01:00.0 in slot 1")
        .says("[Gen4 x16] mlx5_0 0000:05:00.0");
    workdir
        .run("tree --format svg c")
        .says(r#"class="end fault""#);
    workdir
        .run("tree --format dot c")
        .says(r#"Gen4 x8 of x16\nslot 1", minlen=1, color=red"#);

    let tree = workdir.run("tree --format json c").json();
    let switch = &tree["nodes"][0]["children"][0]["children"][0]["children"][0];
    assert_eq!(switch["kind"], "switch");
    assert_eq!(switch["link"]["working"], "Gen4 x8");
    assert_eq!(items(&switch["children"]).len(), 3);
}

fn path(workdir: &Workdir, ends: &str) -> Value {
    workdir
        .run(&format!("path {ends} --sysroot root --format json"))
        .exits(0)
        .json()
}

fn limiting_steps(path: &Value) -> Vec<usize> {
    let steps = items(&path["steps"]);
    (0..steps.len())
        .filter(|&step| steps[step]["limit"] == true)
        .collect()
}

#[test]
fn path_marks_the_limit_in_either_direction() {
    let workdir = Workdir::live(&x8_uplink());

    let to_far_node = path(&workdir, "gpu0 node1");
    assert_eq!(limiting_steps(&to_far_node), [1]);
    assert_eq!(to_far_node["remote"], true);
    assert_eq!(to_far_node["ceiling_gb_s"], 15.75);

    assert_eq!(
        path(&workdir, "node1 gpu0")["steps"][3]["link"]["working"],
        "Gen4 x8"
    );
    assert_eq!(limiting_steps(&path(&workdir, "gpu2 gpu0")), [7]);
}

#[test]
fn a_path_within_a_switch_avoids_its_narrow_uplink() {
    let within = path(&Workdir::live(&x8_uplink()), "GPU-00000001 mlx5_0");

    assert_eq!(within["class"], "PIX");
    assert_eq!(within["ceiling_gb_s"], 31.51);
    assert_eq!(items(&within["steps"]).len(), 3);
}

#[test]
fn path_says_what_is_wrong_with_an_end() {
    let workdir = Workdir::new();
    workdir.write("c", x8_uplink().capture());

    for (ends, why) in [
        (
            "03:00.0 gpu9",
            "there is no gpu9; the machine has gpu0, gpu1",
        ),
        (
            "gpu0 node7",
            "there is no node7; the machine has nodes 0 and 1",
        ),
        ("gpu0 03:00.0", "are the same"),
    ] {
        workdir.run(&format!("path {ends} c")).exits(4).says(why);
    }
}

#[test]
fn matrix_has_nvlinks_affinity_and_expected_rates() {
    let workdir = Workdir::live(server("a", A100, 1, true).each_gpu(|gpu| gpu.nvlinks = Some(12)));

    workdir
        .run("matrix --sysroot root")
        .says("GPU2 NV12 NV12 X NV12 SYS PIX 16-31 1 0000:83:00.0");
    let matrix = workdir
        .run("matrix --bandwidth --sysroot root --format json")
        .json();
    assert_eq!(
        matrix["gb_s"][0],
        json!([null, 255.0, 255.0, 255.0, 26.8, 18.9])
    );
}
