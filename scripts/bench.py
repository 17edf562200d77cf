#!/usr/bin/env python3
"""Times every command on small, usual and ten-times inputs, and beside its peers. It needs no GPU.

usage: bench.py [FILE...]

Each FILE is one more lspci hex dump to time against lspci, or hwloc XML file or sysfs folder to time against lstopo.
Needs hyperfine, GNU time, lspci, gzip, and lstopo-no-graphics with the plugins that Debian recommends.
"""

import gzip
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target/release"
SIZES = ["small", "usual", "large"]
COMMANDS = [
    "doctor {}.txt",
    "doctor {}.hex",
    "doctor {}.tar.gz",
    "doctor --format json {}.tar.gz",
    "doctor --format prometheus {}.tar.gz",
    "doctor --no-probe --sysroot {}",
    "doctor --health --sysroot {}",
    "doctor {}",
    "tree {}.xml",
    "tree --format svg {}.tar.gz",
    "tree --sysroot {}",
    "matrix {}.tar.gz",
    "path gpu0 node0 {}.tar.gz",
    "report -o - --format html {}.tar.gz",
    "diff {}.txt {}.tar.gz",
    "policy {}.tar.gz",
    "capture --no-probe -o - --sysroot {}",
    "run --gpu 0 --print --sysroot {}",
]


def milliseconds(command: str) -> float:
    """The median of whole-process times."""
    options = ["--shell=none", "--ignore-failure", "--warmup=1", "--min-runs=3", "--max-runs=60"]
    subprocess.run(["hyperfine", *options, "--export-json=times.json", command], capture_output=True, check=True)
    result = json.loads(Path("times.json").read_text())["results"][0]
    if max(result["exit_codes"]) > 3:
        sys.exit(f"it could not run: {command}")
    return float(result["median"]) * 1e3


def measure(command: str, figures: str) -> list[float]:
    done = subprocess.run(["time", "-f", figures, *shlex.split(command)], capture_output=True, check=False)
    return [float(figure) for figure in done.stderr.splitlines()[-1].split()]


def megabytes(command: str) -> float:
    return measure(command, "%M")[0] / 1e3


def race(ours: str, peer: str, goal: float, label: str = "") -> bool:
    our_time, their_time = milliseconds(f"gputopo {ours}"), milliseconds(peer)
    ratio, memory = their_time / our_time, megabytes(f"gputopo {ours}")
    figures = f"{our_time:9.1f} ms {memory:5.0f} MB  {peer.split()[0]:19}{their_time:9.1f} ms {ratio:6.1f}x"
    print(f"{label or ours:48}{figures}  goal {goal}x {'' if ratio >= goal else 'MISSED'}", flush=True)
    return ratio >= goal


def race_on_file(path: Path) -> bool:
    name = shlex.quote(str(path))
    is_for_lstopo = path.suffix == ".xml" or path.is_dir()
    ours, peer, goal = (
        ("tree", f"lstopo-no-graphics -i {name}", 2) if is_for_lstopo else ("doctor", f"lspci -F {name} -vv", 4)
    )
    trial = subprocess.run(shlex.split(peer), capture_output=True, check=False)
    if trial.returncode != 0:
        reason = trial.stderr.decode(errors="replace").partition("\n")[0]
        print(f"{path.name}: no race, since the peer refuses it: {reason}")
        return True
    return race(f"{ours} {name}", peer, goal, f"{ours} {path.name}")


def scale_on_stand_in(folder: Path) -> None:
    """Eight GPUs against one of the same machine. Copies take their real time, and CUDA's start-up takes none."""
    driver = f"LD_LIBRARY_PATH={folder}/lib LD_PRELOAD={folder}/lib/stand-in.so STAND_IN_MACHINE={folder}/machine.json"
    one, eight = (milliseconds(f"env {driver} gputopo doctor --sysroot {folder}/root {gpu}") for gpu in ("--gpu 0", ""))
    figures = f"{one:9.1f} ms for one GPU, {eight:.1f} ms for eight: {eight / one:.1f}x"
    print(f"doctor on the stand-in, {folder.name:24}{figures}", flush=True)


def write_log(path: Path, size: int) -> None:
    """A kernel log with one PCI line in eight, after a whole machine's dump."""
    messages = [
        "audit: type=1400 apparmor=STATUS operation=profile_load pid={0} comm=apparmor_parser",
        "EXT4-fs (nvme0n1p{1}): mounted filesystem {0:x} with ordered data mode. Quota mode: none.",
        "docker0: port {1}(veth{0:x}) entered forwarding state",
        "[UFW BLOCK] IN=eth0 OUT= LEN={1} TOS=0x00 TTL=54 ID={0} PROTO=TCP WINDOW=1024 SYN URGP=0",
    ] * 2
    messages[-1] = "pcieport 0000:00:1c.{1}: PCIe Bus Error: severity=Corrected, type=Physical Layer, id={0:x}"
    with gzip.open(path, "wt", compresslevel=6) as log:
        written, number = log.write(Path("usual.txt").read_text()), 0
        while written < size:
            message = messages[number % 8].format(number * 2654435761 % 2**32, number % 7)
            written += log.write(f"[{number / 97:12.6f}] {message}\n")
            number += 1


def main() -> int:
    files = [Path(name).resolve() for name in sys.argv[1:]]
    build = ["cargo", "build", "--quiet", "--release", "--bins", "--examples"]
    subprocess.run(build, cwd=ROOT, check=True)
    os.environ["PATH"] = f"{RELEASE}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run([RELEASE / "examples/bench_inputs", "."], check=True)
        print(f"{'':40}{'small':>10}{'usual':>10}{'ten times':>11}  growth  memory")
        for command in COMMANDS:
            lines = [f"gputopo {command.replace('{}', size)}" for size in SIZES]
            small, usual, large = map(milliseconds, lines)
            figures = (
                f"{small:7.1f} ms{usual:7.1f} ms{large:8.1f} ms{large / usual:7.1f}x{megabytes(lines[-1]):5.0f} MB"
            )
            print(f"{command.replace('{}', 'M'):40}{figures}", flush=True)

        print()
        for machine in sorted(Path("live").resolve().iterdir()):
            scale_on_stand_in(machine)

        print()
        goals = [race_on_file(Path(f"{size}.{form}")) for form in ("hex", "xml") for size in SIZES]
        goals += [race_on_file(path) for path in files]
        goals.append(race("tree", "lstopo-no-graphics", 2, "tree, live"))
        write_log(Path("100MB.log.gz"), 100_000_000)
        goals.append(race("doctor 100MB.log.gz", "gzip -dc 100MB.log.gz", 0.5))
        captures = sorted(Path("fleet").iterdir())
        goals.append(race("fleet fleet", f"gzip -dc {' '.join(map(str, captures))}", 1, "fleet of 1,000"))

        Path("more").mkdir()
        for number in range(10_000):
            os.link(captures[number % 1000], f"more/node{number:05}.tar.gz")
        seconds, kilobytes = measure("gputopo fleet more", "%e %M")
        print(f"\nfleet of 10,000: {seconds:.1f} s, {kilobytes / 1e3:.0f} MB")
        result = subprocess.run(["gputopo", "fleet", "--format=json", "fleet"], capture_output=True, check=False)
        outliers = [outlier["host"] for outlier in json.loads(result.stdout)["outliers"]]
        print(f"outliers among 1,000, with three planted: {' '.join(outliers)}")
        user, system = measure("gputopo watch --sysroot usual --duration 20s", "%U %S")
        print(f"watch: {(user + system) / 20:.2%} of a core, its start included")
        return 0 if all(goals) and kilobytes < 500_000 and len(outliers) == 3 else 1


if __name__ == "__main__":
    sys.exit(main())
