"""The limits that only an optimised binary reaches in good time.

`cargo test` has the others.
"""

import gzip
import tarfile

from conftest import ERROR, GPUTOPO, assert_exits, run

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
