"""Tests of the release binary with the real programs that sites run. `.ci/run` installs those."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GPUTOPO = ROOT / "target/release/gputopo"
FIXTURES = ROOT / "fixtures"


def run(*command, **options):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=300, check=False, **options)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(probe):
    for _ in range(600):
        if result := probe():
            return result
        time.sleep(0.1)
    pytest.fail("it never happened")


def unpack(fixture, folder):
    folder.mkdir(parents=True)
    assert run("tar", "xf", FIXTURES / f"{fixture}.tar.gz", "-C", folder).returncode == 0
    return folder


@pytest.fixture
def start(tmp_path):
    """Starts servers, which end with the test."""
    servers = []

    def start_server(*command, **options):
        with (tmp_path / f"{Path(command[0]).name}.log").open("w") as log:
            servers.append(subprocess.Popen([*map(str, command)], stdout=log, stderr=log, **options))

    yield start_server
    for server in reversed(servers):
        server.kill()
        server.wait()


@pytest.fixture
def on_path(tmp_path):
    """An environment whose `gputopo` takes the machine in the folder `machine` for the one that it runs on."""
    wrapper = tmp_path / "bin/gputopo"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\n[ "$1" = fleet ] && exec {GPUTOPO} "$@"\nexec {GPUTOPO} "$@" --sysroot {tmp_path}/machine\n'
    )
    wrapper.chmod(0o755)
    return {**os.environ, "PATH": f"{wrapper.parent}:{os.environ['PATH']}"}
