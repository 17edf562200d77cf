"""Prometheus, ClusterShell, systemd, lspci, Graphviz and a JSON Schema validator."""

import json
import urllib.request

import jsonschema
from conftest import FIXTURES, GPUTOPO, ROOT, eventually, free_port, run, unpack


def test_node_exporter_serves_the_textfile(tmp_path, start):
    textfile = tmp_path / "gputopo.prom"
    assert run(GPUTOPO, "doctor", FIXTURES / "x8-uplink.tar.gz", "--format=prometheus", "-o", textfile).returncode == 2
    checked = run("promtool", "check", "metrics", input=textfile.read_text())
    assert checked.returncode == 0, checked.stderr

    address = f"127.0.0.1:{free_port()}"
    collector = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={tmp_path}"]
    start("prometheus-node-exporter", f"--web.listen-address={address}", *collector)

    def scrape():
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/metrics").read()
        except OSError:
            return None

    page = eventually(scrape).decode()
    assert "node_textfile_scrape_error 0" in page
    assert 'gputopo_link_width_lanes{device="0000:01:00.0",port="0000:00:01.0"} 8' in page


def test_the_alerts_fire_when_they_should():
    tested = run("promtool", "test", "rules", ROOT / "tests/system/alerts_test.yml")
    assert tested.returncode == 0, tested.stdout + tested.stderr


def test_clush_collects_a_fleet(tmp_path, on_path):
    for node in ("n1", "n2", "n3"):
        machine = unpack("healthy-8gpu", tmp_path / node)
        (machine / "proc/sys/kernel/hostname").write_text(node)
    (tmp_path / "n2/sys/class/dmi/id/bios_version").write_text("0.9")
    on_node = tmp_path / "on-node"
    on_node.write_text(f'#!/bin/sh\nnode=$1; shift; exec {GPUTOPO} "$@" --sysroot {tmp_path}/$node\n')
    on_node.chmod(0o755)

    environment = {**on_path, "GPUTOPO": f"{on_node} %h"}
    fleet = run(ROOT / "deploy/collect-clush.sh", tmp_path / "out", "n[1-4]", "-R", "exec", env=environment)
    assert "n2: differs: BIOS: 0.9, where peers have 1.4" in fleet.stdout, fleet.stdout + fleet.stderr
    assert "n4: unreadable" in fleet.stdout
    assert fleet.returncode == 1


def test_the_services_command_writes_its_textfile(tmp_path, on_path):
    unpack("x8-uplink", tmp_path / "machine")
    unit = dict(line.split("=", 1) for line in (ROOT / "deploy/gputopo-metrics.service").open() if "=" in line)
    command = unit["ExecStart"].replace("/usr/bin/", "").replace("/var/lib/prometheus/node-exporter", str(tmp_path))
    assert str(run(*command.split(), env=on_path).returncode) in unit["SuccessExitStatus"].split()
    assert 'gputopo_verdict{verdict="fail"} 1' in (tmp_path / "gputopo.prom").read_text()


def test_lspci_reads_an_unpacked_capture(tmp_path):
    for fixture, line in [("x8-uplink", "Width x8 (downgraded)"), ("format-1/h200-guest", "Speed 32GT/s, Width x16")]:
        folder = unpack(fixture, tmp_path / fixture)
        listing = run("lspci", "-A", "linux-sysfs", "-O", "sysfs.path=sys/bus/pci", "-vv", cwd=folder)
        assert (listing.returncode, line in listing.stdout) == (0, True), listing.stderr
        assert json.loads(run(GPUTOPO, "diff", "--format=json", folder, "-", input=listing.stdout).stdout) == {
            "changes": []
        }


def test_graphviz_draws_the_tree():
    drawn = run("dot", "-Tsvg", input=run(GPUTOPO, "tree", "--format=dot", FIXTURES / "healthy-8gpu.tar.gz").stdout)
    assert (drawn.stderr, drawn.stdout.count("A100")) == ("", 8)


def test_diagnoses_follow_the_published_schema():
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/schema.json").read_text()))
    inputs = [*FIXTURES.rglob("*.tar.gz"), *(ROOT.parent / "shared/corpus").glob("*/*")]
    assert len(inputs) >= 5
    for path in inputs:
        validator.validate(json.loads(run(GPUTOPO, "doctor", "--format=json", path).stdout))
