"""The limits that only an optimised binary reaches in good time. `cargo test` has the others."""

import gzip
import tarfile

from conftest import GPUTOPO, run


def test_an_archive_of_over_a_million_entries_is_refused(tmp_path):
    folder = tarfile.TarInfo("d/")
    folder.type = tarfile.DIRTYPE
    archive = tmp_path / "many.tar.gz"
    archive.write_bytes(gzip.compress(folder.tobuf() * 10_000) * 101)

    refused = run("prlimit", f"--as={1 << 30}", GPUTOPO, "doctor", archive)

    assert refused.returncode == 4
    assert "past the limit of 1000000 entries" in refused.stderr
