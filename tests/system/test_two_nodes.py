"""The walker, page binding and `run` on a real two-node kernel under QEMU.

QEMU has no GPU. Two NICs play them, with their IDs covered by bind mounts, and the stand-in driver gives a copy the
near or the far rate by where the kernel says that its pages are.
"""

import json
import re
import shutil
from pathlib import Path

import pytest
from conftest import GPUTOPO, ROOT, run

NEAR, FAR = 3.4, 2.9
GPUS = {"0000:01:00.0": 0, "0000:83:00.0": 1}
STATUS = "sh -c 'grep Cpus_allowed_list /proc/self/status; head -1 /proc/self/numa_maps'"
COMMANDS = {
    "tree": "gputopo tree",
    "doctor": "gputopo doctor --format json --timeout 2m",
    "bound": "taskset -c 0 gputopo doctor --no-probe --gpu 1 --format json",
    "run": f"gputopo run --gpu 1 -- {STATUS}",
    "rank": f"LOCAL_RANK=0 gputopo run -- {STATUS}",
    "confined": f"taskset -c 1,3 gputopo run --gpu 1 -- {STATUS}",
    "unprivileged": "su nobody -c 'gputopo doctor --no-probe --format json'",
}
MACHINE = """
    -accel tcg -M q35 -cpu max -m 1G -smp 4,sockets=2 -nodefaults -nographic -serial stdio -no-reboot
    -object memory-backend-ram,id=m0,size=512M -numa node,nodeid=0,cpus=0-1,memdev=m0
    -object memory-backend-ram,id=m1,size=512M -numa node,nodeid=1,cpus=2-3,memdev=m1
    -device pxb-pcie,id=second,bus_nr=128,numa_node=1,bus=pcie.0
    -device pcie-root-port,id=port0,bus=pcie.0,chassis=1 -device e1000e,bus=port0,romfile=
    -device pcie-root-port,id=port1,bus=second,chassis=2 -device x3130-upstream,id=switch,bus=port1
    -device xio3130-downstream,id=below,bus=switch,chassis=3 -device e1000e,bus=below,romfile=
"""
INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
echo 0x10de >/vendor; echo 0x26b9 >/device; echo 0x030200 >/class; echo nobody:x:99:99::/:/bin/sh >/etc/passwd
echo 0 >/sys/bus/pci/devices/0000:01:00.0/numa_node
for gpu in {" ".join(GPUS)}; do
    for file in vendor device class; do mount --bind /$file /sys/bus/pci/devices/$gpu/$file; done
done
export LD_LIBRARY_PATH=/driver STAND_IN_MACHINE=/driver/machine.json
"""


def describe(address, node):
    link, rates = [1, 16], {"near_gb_s": [NEAR, NEAR], "far_gb_s": [FAR, FAR]}
    identity = {"address": address, "name": "L40S", "device_id": 0x26B9, "uuid": f"GPU-{node}", "node": node}
    return {**identity, **rates, "memory_bytes": 256 << 20, "supports": link, "link": link}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """What each command printed."""
    root = tmp_path_factory.mktemp("guest") / "root"
    for folder in ("bin", "proc", "sys", "dev", "etc", "driver"):
        (root / folder).mkdir(parents=True)
    stand_in = GPUTOPO.parent / "examples/libstand_in.so"
    for program in (GPUTOPO, shutil.which("busybox")):
        shutil.copy(program, root / "bin")
    for library in set(re.findall(r"(/\S+) \(0x", run("ldd", GPUTOPO, stand_in, shutil.which("busybox")).stdout)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    shutil.copy(stand_in, root / "driver/libcuda.so")
    (root / "driver/libnvidia-ml.so.1").symlink_to("libcuda.so")
    driver = {"sysroot": "/none", "journal": "/journal", "gpus": [describe(*gpu) for gpu in GPUS.items()]}
    (root / "driver/machine.json").write_text(json.dumps(driver))
    steps = "".join(f"echo '<<{name}'; {command} 2>&1 | cat; echo '>>'\n" for name, command in COMMANDS.items())
    (root / "init").write_text(f"{INIT}{steps}poweroff -f\n")
    (root / "init").chmod(0o755)
    assert run("sh", "-c", "find . | busybox cpio -o -H newc >../initrd", cwd=root).returncode == 0

    kernel = max(Path(ROOT / "target/kernel/boot").glob("vmlinuz-*"))
    boot = ["-kernel", kernel, "-initrd", root.parent / "initrd", "-append", "console=ttyS0 loglevel=0 panic=-1"]
    console = run("qemu-system-x86_64", *MACHINE.split(), *boot, input="")
    outputs = dict(re.findall(r"<<(\w+)\n(.*?)>>\n", console.stdout, re.DOTALL))
    assert set(outputs) == set(COMMANDS), console.stdout + console.stderr
    return outputs


def test_the_walker_finds_both_nodes_and_the_switch(guest):
    second = guest["tree"].split("NUMA node 1 (CPUs 2-3")[1]
    assert re.search(r"root complex 0000:80.*root port 0000:80:00.0.*switch 0000:81:00.0.*GPU 1", second, re.DOTALL)
    for command in ("doctor", "unprivileged"):
        assert {gpu["address"]: gpu["numa_node"] for gpu in json.loads(guest[command])["gpus"]} == GPUS


def test_pages_really_are_on_the_node_that_a_figure_names(guest):
    for gpu in json.loads(guest["doctor"])["gpus"]:
        figures = [
            m for m in gpu["measurements"] if (m["kind"], m["memory"], m["company"]) == ("d2h", "pinned", "alone")
        ]
        rates = {figure["host_node"]: round(figure["gb_s"], 1) for figure in figures}
        assert rates == {gpu["numa_node"]: NEAR, 1 - gpu["numa_node"]: FAR}


def test_a_really_bound_job_is_flagged(guest):
    assert "numa-remote" in [finding["rule"] for finding in json.loads(guest["bound"])["findings"]]
    assert "numa-remote" not in [finding["rule"] for finding in json.loads(guest["doctor"])["findings"]]


@pytest.mark.parametrize(("command", "cpus", "node"), [("run", "2-3", 1), ("rank", "0-1", 0), ("confined", "3", 1)])
def test_run_binds_cpus_and_memory(guest, command, cpus, node):
    assert f"Cpus_allowed_list:\t{cpus}\n" in guest[command]
    assert f" bind:{node} " in guest[command]
