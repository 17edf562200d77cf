"""The walker, page binding and `run` on a real two-node kernel under QEMU.

QEMU has no GPU. Two NICs play them, with their IDs covered by bind mounts, and the
stand-in driver gives a copy the near or the far rate by where the kernel says that its
pages are.
"""

import json
import re
import shutil

import pytest
from conftest import GPUTOPO, ROOT, assert_exits, run

STAND_IN = GPUTOPO.parent / "examples/libstand_in.so"
NEAR_GB_S = 3.4
FAR_GB_S = 2.9
NODE_OF_GPU = {"0000:01:00.0": 0, "0000:83:00.0": 1}

SHOW_BINDING = (
    "sh -c 'grep Cpus_allowed_list /proc/self/status; head -1 /proc/self/numa_maps'"
)
# The guest boots once and runs them all.
COMMANDS = {
    "tree": "gputopo tree",
    "doctor": "gputopo doctor --format json --timeout 2m",
    "bound": "taskset -c 0 gputopo doctor --no-probe --gpu 1 --format json",
    "run": f"gputopo run --gpu 1 -- {SHOW_BINDING}",
    "rank": f"LOCAL_RANK=0 gputopo run -- {SHOW_BINDING}",
    "confined": f"taskset -c 1,3 gputopo run --gpu 1 -- {SHOW_BINDING}",
    "unprivileged": "su nobody -c 'gputopo doctor --no-probe --format json'",
}

# GPU 0 is on a root port of node 0, and GPU 1 behind a switch on node 1.
QEMU = """
    qemu-system-x86_64 -accel tcg -M q35 -cpu max -m 1G -smp 4,sockets=2
    -nodefaults -nographic -serial stdio -no-reboot

    -object memory-backend-ram,id=m0,size=512M -numa node,nodeid=0,cpus=0-1,memdev=m0
    -object memory-backend-ram,id=m1,size=512M -numa node,nodeid=1,cpus=2-3,memdev=m1
    -device pxb-pcie,id=second,bus_nr=128,numa_node=1,bus=pcie.0

    -device pcie-root-port,id=port0,bus=pcie.0,chassis=1
    -device e1000e,bus=port0,romfile=

    -device pcie-root-port,id=port1,bus=second,chassis=2
    -device x3130-upstream,id=switch,bus=port1
    -device xio3130-downstream,id=below,bus=switch,chassis=3
    -device e1000e,bus=below,romfile=
"""

START_OF_INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
echo nobody:x:99:99::/:/bin/sh >/etc/passwd

# QEMU gives its first root bus no node.
echo 0 >/sys/bus/pci/devices/0000:01:00.0/numa_node

echo 0x10de >/vendor
echo 0x26b9 >/device
echo 0x030200 >/class
for gpu in {" ".join(NODE_OF_GPU)}; do
    for file in vendor device class; do
        mount --bind /$file /sys/bus/pci/devices/$gpu/$file
    done
done
export LD_LIBRARY_PATH=/driver STAND_IN_MACHINE=/driver/machine.json
"""


def install_programs(root):
    """Copies gputopo and BusyBox, and the libraries that they and the stand-in need."""
    busybox = shutil.which("busybox")
    shutil.copy(GPUTOPO, root / "bin")
    shutil.copy(busybox, root / "bin")
    needs = run("ldd", GPUTOPO, STAND_IN, busybox).stdout
    for library in set(re.findall(r"(/\S+) \(0x", needs)):
        copy = root / library.removeprefix("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)


def install_driver(folder):
    shutil.copy(STAND_IN, folder / "libcuda.so")
    (folder / "libnvidia-ml.so.1").symlink_to("libcuda.so")
    description = {
        # The guest's sysfs is the kernel's own, and not the stand-in's to change.
        "sysroot": "/none",
        "journal": "/journal",
        "gpus": [describe_gpu(address, node) for address, node in NODE_OF_GPU.items()],
    }
    (folder / "machine.json").write_text(json.dumps(description))


def describe_gpu(address, node):
    """A `Gpu` of tests/support/description.rs."""
    gen1_x16 = [1, 16]
    return {
        "address": address,
        "name": "L40S",
        "device_id": 0x26B9,
        "uuid": f"GPU-{node}",
        "node": node,
        "memory_bytes": 256 << 20,
        "supports": gen1_x16,
        "link": gen1_x16,
        "near_gb_s": [NEAR_GB_S, NEAR_GB_S],
        "far_gb_s": [FAR_GB_S, FAR_GB_S],
    }


def write_init(path):
    """Each command's output goes to the console between `<<name` and `>>`."""
    script = START_OF_INIT
    for name, command in COMMANDS.items():
        # Through a pipe, so that gputopo does not take the console for a terminal.
        script += f"echo '<<{name}'; {command} 2>&1 | cat; echo '>>'\n"
    path.write_text(script + "poweroff -f\n")
    path.chmod(0o755)


def build_initrd(folder):
    root = folder / "root"
    for name in ("bin", "proc", "sys", "dev", "etc", "driver"):
        (root / name).mkdir(parents=True)
    install_programs(root)
    install_driver(root / "driver")
    write_init(root / "init")
    pack = "find . | busybox cpio -o -H newc >../initrd"
    assert_exits(run("sh", "-c", pack, cwd=root), 0)
    return folder / "initrd"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """What each of `COMMANDS` printed, by its name."""
    initrd = build_initrd(tmp_path_factory.mktemp("guest"))
    kernel = max((ROOT / "target/kernel/boot").glob("vmlinuz-*"))
    parameters = "console=ttyS0 loglevel=0 panic=-1"
    boot = ["-kernel", kernel, "-initrd", initrd, "-append", parameters]

    console = run(*QEMU.split(), *boot, input="")

    outputs = dict(re.findall(r"<<(\w+)\n(.*?)>>\n", console.stdout, re.DOTALL))
    assert outputs.keys() == COMMANDS.keys(), console.stdout + console.stderr
    return outputs


def gpus_in(output):
    return json.loads(output)["gpus"]


def rules_in(output):
    return [finding["rule"] for finding in json.loads(output)["findings"]]


def d2h_gb_s_by_node(gpu):
    return {
        measurement["host_node"]: round(measurement["gb_s"], 1)
        for measurement in gpu["measurements"]
        if measurement["kind"] == "d2h"
        and measurement["memory"] == "pinned"
        and measurement["company"] == "alone"
    }


def test_the_walker_finds_the_switch_on_the_second_node(guest):
    top_down = [
        r"NUMA node 1 \(CPUs 2-3",
        "root complex 0000:80",
        "root port 0000:80:00.0",
        "switch 0000:81:00.0",
        "GPU 1",
    ]
    assert re.search(".*".join(top_down), guest["tree"], re.DOTALL), guest["tree"]


@pytest.mark.parametrize("command", ["doctor", "unprivileged"])
def test_each_gpu_is_on_its_node(guest, command):
    nodes = {gpu["address"]: gpu["numa_node"] for gpu in gpus_in(guest[command])}
    assert nodes == NODE_OF_GPU


def test_pages_really_are_on_the_node_that_a_figure_names(guest):
    first, second = gpus_in(guest["doctor"])
    assert d2h_gb_s_by_node(first) == {0: NEAR_GB_S, 1: FAR_GB_S}
    assert d2h_gb_s_by_node(second) == {0: FAR_GB_S, 1: NEAR_GB_S}


def test_a_really_bound_job_is_flagged(guest):
    assert "numa-remote" in rules_in(guest["bound"])
    assert "numa-remote" not in rules_in(guest["doctor"])


@pytest.mark.parametrize(
    ("command", "cpus", "node"),
    [("run", "2-3", 1), ("rank", "0-1", 0), ("confined", "3", 1)],
)
def test_run_binds_cpus_and_memory(guest, command, cpus, node):
    assert f"Cpus_allowed_list:\t{cpus}\n" in guest[command]
    assert f" bind:{node} " in guest[command]
