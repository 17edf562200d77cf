"""The limits that only an optimised binary reaches in good time.

`cargo test` has the others.
"""

import gzip
import tarfile

import pytest
from conftest import ERROR, FAIL, GPUTOPO, assert_exits, run

GIBIBYTE = 1 << 30


def test_an_archive_of_over_a_million_entries_is_refused(tmp_path):
    folder = tarfile.TarInfo("d/")
    folder.type = tarfile.DIRTYPE
    ten_thousand_entries = gzip.compress(folder.tobuf() * 10_000)
    archive = tmp_path / "many.tar.gz"
    archive.write_bytes(ten_thousand_entries * 101)

    doctor = run("prlimit", f"--as={GIBIBYTE}", GPUTOPO, "doctor", archive)

    assert_exits(doctor, ERROR)
    assert "past the limit of 1000000 entries" in doctor.stderr


def write_tiny_logs(archive, thousands):
    line = b"[9.1] NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.\n"
    log = tarfile.TarInfo("dmesg.txt")
    log.size = len(line)
    entry = log.tobuf() + line.ljust(tarfile.BLOCKSIZE, b"\0")
    end = gzip.compress(bytes(2 * tarfile.BLOCKSIZE))
    archive.write_bytes(gzip.compress(entry * 1000) * thousands + end)


@pytest.mark.parametrize(("thousands", "code"), [(99, FAIL), (900, ERROR)])
def test_many_tiny_logs_are_judged_or_refused_in_a_gibibyte(tmp_path, thousands, code):
    archive = tmp_path / "logs.tar.gz"
    write_tiny_logs(archive, thousands)

    doctor = run("prlimit", f"--as={GIBIBYTE}", GPUTOPO, "doctor", archive)

    assert_exits(doctor, code)
