#!/usr/bin/env python3
"""Times `gputopo doctor` against nvbandwidth's matching tests on a real GPU, and compares their rates.

usage: bench_live.py GPUTOPO NVBANDWIDTH
"""

import json
import os
import statistics
import subprocess
import sys
import time
from typing import Any

ONE_WAY = {"h2d": "host_to_device_memcpy_ce", "d2h": "device_to_host_memcpy_ce"}
TESTS = [
    *ONE_WAY.values(),
    "host_to_device_bidirectional_memcpy_ce",
    "device_to_host_bidirectional_memcpy_ce",
    "device_local_copy",
]
DOCTOR_RUNS = 20
ROUNDS = 4


def timed(command: list[str]) -> tuple[float, Any]:
    """Whole-process seconds, and the JSON that it printed."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=False)
    return time.perf_counter() - start, json.loads(done.stdout)


def doctor_rate(report: Any, kind: str) -> float:
    figures = report["gpus"][0]["measurements"]
    return float(max(m["gb_s"] for m in figures if (m["kind"], m["memory"], m["company"]) == (kind, "pinned", "alone")))


def reference_rate(report: Any, test: str) -> float:
    return next(float(t["bandwidth_matrix"][0][0]) for t in report["nvbandwidth"]["testcases"] if t["name"] == test)


def host_mebibytes(command: list[str]) -> float:
    """The peak of the command or of its worker, whichever is larger."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def alarms_in(report: Any) -> list[str]:
    return [finding["message"] for finding in report["findings"] if finding["severity"] != "note"]


def alarms_beside_a_rival(doctor: list[str], nvbandwidth: str) -> list[str]:
    """Runs doctor again and again from the moment that nvbandwidth starts, so that some runs meet it midway."""
    alarms = []
    with subprocess.Popen([nvbandwidth, "-i", "8", "-t", *ONE_WAY.values()], stdout=subprocess.DEVNULL) as rival:
        while rival.poll() is None:
            for flags in ([], ["--include-busy"]):
                alarms += alarms_in(timed([*doctor, *flags])[1])
    return alarms


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__)
        return 2
    doctor, nvbandwidth = [sys.argv[1], "doctor", "--format", "json"], sys.argv[2]
    # In turns, so that a change in the host's state reaches all three alike.
    full, small, ours = [], [], []
    for _ in range(ROUNDS):
        full.append(timed([nvbandwidth, "-j", "-t", *TESTS]))
        small.append(timed([nvbandwidth, "-j", "-b", "64", "-t", *TESTS]))
        ours += [timed(doctor) for _ in range(DOCTOR_RUNS // ROUNDS)]
    seconds, full_seconds, small_seconds = (statistics.median(run[0] for run in runs) for runs in (ours, full, small))

    print(f"{ours[0][1]['gpus'][0]['name']}: doctor takes {seconds:.3f} s")
    others = [(report["verdict"], alarms_in(report)) for _, report in ours if report["verdict"] != "pass"]
    goals = [
        (f"{full_seconds / seconds:.1f}x faster than nvbandwidth ({full_seconds:.2f} s)", full_seconds >= 12 * seconds),
        (f"{small_seconds / seconds:.1f}x faster than -b 64 ({small_seconds:.2f} s)", small_seconds >= 2.5 * seconds),
        (f"{DOCTOR_RUNS - len(others)} of {DOCTOR_RUNS} runs pass {others or ''}", not others),
    ]
    for kind, test in ONE_WAY.items():
        rates = [doctor_rate(report, kind) for _, report in ours]
        theirs = [reference_rate(report, test) for _, report in full + small]
        rate, best = statistics.median(rates), max(theirs)
        gap, spread = rate / best - 1, (max(rates) - min(rates)) / rate
        goals.append((f"{kind} {rate:.2f} GB/s, {gap:+.1%} from nvbandwidth's {best:.2f}", abs(gap) < 0.02))
        goals.append((f"{kind} varies by {spread:.1%} (nvbandwidth by {1 - min(theirs) / best:.1%})", spread < 0.02))
    memory = host_mebibytes(doctor)
    goals.append((f"{memory:.0f} MiB of host memory", memory <= 512))
    alarms = alarms_beside_a_rival(doctor, nvbandwidth)
    goals.append((f"{len(alarms)} alarms with nvbandwidth in the background {alarms or ''}", not alarms))
    for text, is_met in goals:
        print("met   " if is_met else "MISSED", text)
    return 0 if all(is_met for _, is_met in goals) else 1


if __name__ == "__main__":
    sys.exit(main())
