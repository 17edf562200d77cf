//! The commands that draw, explain, bind and watch.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::harness::{Desk, assert_says, finish, items};
use crate::support::machine::*;

#[test]
fn with_no_gpu_doctor_says_so_and_tree_still_works() {
    let desk = Desk::live(&Machine::new("cpu", 2));
    desk.run("doctor --sysroot root")
        .exits(3)
        .says("INCONCLUSIVE: no GPU was found.");
    desk.run("tree --sysroot root")
        .exits(0)
        .says("NUMA node 1 (CPUs 16-31, 256 GiB)");
}

#[test]
fn a_capture_replays_to_the_live_answer() {
    let mut machine = x8_uplink();
    // Figures from GPUs that copy together depend on timing.
    machine.each_gpu(|gpu| gpu.uplink = None);
    let desk = Desk::live(&machine);
    desk.run("capture --sysroot root -o c.tar.gz")
        .exits(0)
        .says("FAIL: 1 error");
    std::fs::create_dir(desk.path("unpacked")).unwrap();
    finish(
        desk.program("tar")
            .args(["xf", "c.tar.gz", "-C", "unpacked"]),
    )
    .exits(0);
    let summary = |report: crate::harness::Report| {
        let headline = |gpu| {
            report
                .rates(gpu, json!({"company": "alone", "memory": "pinned"}))
                .iter()
                .map(|rate| rate.round())
                .collect::<Vec<_>>()
        };
        (
            report.alarms(),
            report.0["unchecked"].clone(),
            report.0["machine"]["links"].clone(),
            [0, 3].map(headline),
        )
    };
    let live = summary(desk.doctor(""));
    for input in ["c.tar.gz", "unpacked"] {
        assert_eq!(
            summary(desk.run(&format!("doctor --format json {input}")).report()),
            live
        );
    }
}

#[test]
fn tree_shows_each_link_in_every_format() {
    let desk = Desk::new();
    desk.write("c", x8_uplink().capture());
    desk.run("tree c")
        .exits(0)
        .says("[Gen4 x8 of x16] PEX880xx switch 0000:01:00.0 in slot 1")
        .says("[Gen4 x16] mlx5_0 0000:05:00.0");
    let switch = &desk.run("tree --format json c").json()["nodes"][0]["children"][0]["children"][0]
        ["children"][0];
    assert_eq!(
        (
            &switch["kind"],
            &switch["link"]["working"],
            items(&switch["children"]).len()
        ),
        (&json!("switch"), &json!("Gen4 x8"), 3)
    );
    desk.run("tree --format svg c").says("class=\"end fault\"");
    desk.run("tree --format dot c")
        .says("Gen4 x8 of x16\\nslot 1\", minlen=1, color=red");
}

#[test]
fn path_marks_the_limit_between_any_two_ends() {
    let desk = Desk::live(&x8_uplink());
    let path = |ends: &str| {
        desk.run(&format!("path {ends} --sysroot root --format json"))
            .exits(0)
            .json()
    };
    let across = path("gpu0 node1");
    let limits: Vec<_> = items(&across["steps"])
        .iter()
        .map(|step| step["limit"] == true)
        .collect();
    assert_eq!(
        (limits, &across["remote"], &across["ceiling_gb_s"]),
        (
            vec![false, true, false, false, false, false],
            &json!(true),
            &json!(15.75)
        )
    );
    assert_eq!(path("node1 gpu0")["steps"][3]["link"]["working"], "Gen4 x8");
    assert_eq!(path("gpu2 gpu0")["steps"][7]["limit"], true);

    let within = path("GPU-00000001 mlx5_0");
    assert_eq!(
        (
            &within["class"],
            &within["ceiling_gb_s"],
            items(&within["steps"]).len()
        ),
        (&json!("PIX"), &json!(31.51), 3)
    );
    desk.run("path 03:00.0 gpu9 --sysroot root")
        .exits(4)
        .says("there is no gpu9; the machine has gpu0, gpu1");
}

#[test]
fn matrix_has_nvlinks_affinity_and_expected_rates() {
    let desk = Desk::live(server("a", A100, 1, true).each_gpu(|gpu| gpu.nvlinks = Some(12)));
    desk.run("matrix --sysroot root")
        .says("GPU2 NV12 NV12 X NV12 SYS PIX 16-31 1 0000:83:00.0");
    assert_eq!(
        desk.run("matrix --bandwidth --sysroot root --format json")
            .json()["gb_s"][0],
        json!([null, 255.0, 255.0, 255.0, 26.8, 26.8])
    );
}

#[test]
fn run_picks_the_gpu_and_stays_inside_the_job() {
    let mut machine = workstation(L40S, 2, 2);
    machine
        .bind("8-23", "default")
        .driver
        .cuda_order_is_reversed = true;
    let desk = Desk::live(&machine);
    let line = |words: &str, environment: &[(&str, &str)]| {
        finish(
            desk.command(&format!("run --print --sysroot root {words}"))
                .envs(environment.iter().copied()),
        )
    };
    assert_eq!(
        line("--gpu 3 -- train a;b", &[]).stdout,
        "numactl --physcpubind=16-23 --membind=1 train 'a;b'\n"
    );
    line("--prefer", &[("LOCAL_RANK", "3"), ("SLURM_LOCALID", "0")])
        .says("--physcpubind=8-15 --preferred=0");
    line("", &[("SLURM_LOCALID", "2"), ("CUDA_VISIBLE_DEVICES", "0")]).says("--membind=1");
    line("--gpu cuda:1", &[("CUDA_VISIBLE_DEVICES", "0,3")]).says("--membind=0");
    line("--gpu 0", &[("CUDA_VISIBLE_DEVICES", "0")])
        .exits(4)
        .says("hides GPU 0 and leaves GPU 3");
    line("", &[]).exits(4).says("there is no local rank");

    Desk::live(machine.bind("0-3", "default"))
        .run("run --print --sysroot root --gpu 3")
        .exits(0)
        .says("no CPUs on the socket of GPU 3");
    finish(
        desk.command("run --sysroot root --gpu 0 -- sh -c")
            .arg("exit 7"),
    )
    .exits(7);
}

#[test]
fn watch_reports_uplinks_and_counters_and_no_idle_gpu() {
    let machine = server("a", L40S, 1, false);
    let desk = Desk::live(&machine);
    let set = |function: Id, file: &str, text: &str| {
        std::fs::rename(
            desk.write("draft", text).path("draft"),
            desk.path(&format!(
                "root/sys/bus/pci/devices/{}/{file}",
                machine.address(function)
            )),
        )
        .unwrap();
    };
    let switch = machine.switch_of(machine.gpus[0]);
    set(machine.gpus[0], "current_link_speed", "2.5 GT/s PCIe");
    set(switch, "current_link_width", "8");
    let mut watch = desk
        .command("watch --sysroot root --interval 20ms --duration 60s --format json")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut events = BufReader::new(watch.stdout.take().unwrap())
        .lines()
        .map(|line| line.unwrap());
    assert_says(
        &events.next().unwrap(),
        r#""after":"Gen4 x8","before":"Gen4 x16","device":"0000:01:00.0","event":"link""#,
    );
    set(switch, "aer_dev_correctable", "TOTAL_ERR_COR 40");
    assert_says(
        &events.next().unwrap(),
        r#""after":40,"before":2,"counter":"aer""#,
    );
    set(switch, "current_link_speed", "Unknown");
    assert_says(&events.next().unwrap(), r#""event":"gone""#);
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(!desk.read("journal").contains("context"));
}

#[test]
fn watch_reports_a_gpu_that_is_slow_under_load() {
    for (utilization, is_event) in [(0, false), (99, true)] {
        let desk = Desk::live(
            workstation(L40S, 1, 1)
                .each_gpu(|gpu| (gpu.link, gpu.utilization) = ((2, 16), utilization)),
        );
        let run = desk.run("watch --sysroot root --interval 5ms --duration 1s");
        assert_eq!(
            run.exits(0)
                .stdout
                .contains("the link of GPU 0 dropped from Gen4 x16 to Gen2 x16"),
            is_event
        );
    }
}

#[test]
fn the_report_makes_the_whole_case() {
    let desk = Desk::live(&x8_uplink());
    desk.write("good", server("good", L40S, 1, true).capture());
    let run = desk.run("report --sysroot root --gpu 0 --baseline good -o -");
    run.exits(0).says("**FAIL.** Copies on GPUs 0 and 1 are slow: GPU 0 reaches H2D 13.1 and D2H 13.2 GB/s, where a healthy machine gives 23-29.");
    run.says("Ruled out: the other links")
        .says("We ask the vendor")
        .says("Gen4 x8 (0084)")
        .says("1650000000001")
        .says("H2D baseline 26.2");
    run.says("(UTC)")
        .says("sudo lspci -vv -s 0000:00:01.0")
        .says("nvbandwidth -t");

    desk.run("report good -o case.html").exits(0);
    let page = desk
        .read("case.html")
        .replace("http://www.w3.org/2000/svg", "");
    assert!(
        page.matches("<svg").count() == 2
            && !["<script", "http:", "https:", "src=", "href="]
                .iter()
                .any(|outside| page.contains(outside))
    );
    desk.run("report good -o case.pdf")
        .exits(4)
        .says(".html or .md");
}

#[test]
fn metrics_replace_their_textfile() {
    let desk = Desk::new();
    desk.write("c", x8_uplink().capture())
        .write("g.prom", "old")
        .run("doctor c --format prometheus -o g.prom")
        .exits(2);
    for series in [
        "gputopo_verdict{verdict=\"fail\"} 1",
        "gputopo_link_width_lanes{port=\"0000:00:01.0\",device=\"0000:01:00.0\"} 8",
        "gputopo_link_aer_errors_total{port=\"0000:00:01.0\",device=\"0000:01:00.0\"} 4",
        "kind=\"d2h\",memory=\"pinned\",host_node=\"0\"} 13230000000",
        "gputopo_last_run_timestamp_seconds 1798761600",
    ] {
        assert_says(&desk.read("g.prom"), series);
    }
}

#[test]
fn explain_and_colour() {
    let desk = Desk::new();
    assert_eq!(
        items(&desk.run("explain --format json").json()["rules"]).len(),
        28
    );
    desk.run("explain link-width")
        .exits(0)
        .says("confirm: sudo lspci");
    desk.run("explain nothing")
        .exits(4)
        .says("there is no rule nothing");
    assert!(
        !desk.run("demo").stdout.contains('\x1b')
            && desk.run("demo --color always").stdout.contains("\x1b[")
    );
}

#[test]
fn generated_documents_are_current() {
    for (document, path) in [("rules", "docs/rules.md"), ("schema", "docs/schema.json")] {
        let stored =
            std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(
            Desk::new().run(&format!("generate {document}")).stdout == stored,
            "run: gputopo generate {document} > {path}"
        );
    }
    Desk::new()
        .run("generate man")
        .says("GPUTOPO DOCTOR")
        .says("expect\\-gpus");
}

#[test]
fn each_commands_help_opens_with_its_line_in_the_list() {
    let desk = Desk::new();
    let help = desk.run("--help").stdout;
    let list = help
        .lines()
        .skip_while(|&line| line != "Commands:")
        .skip(1)
        .take_while(|line| !line.contains(" help "));
    let commands: Vec<_> = list
        .filter_map(|line| {
            line[2..]
                .split_once(' ')
                .filter(|(name, _)| !name.is_empty())
        })
        .collect();
    assert!(commands.len() > 10, "{help}");
    for (name, about) in commands {
        assert!(
            desk.run(&format!("{name} --help"))
                .stdout
                .starts_with(about.trim()),
            "{name}"
        );
    }
}
