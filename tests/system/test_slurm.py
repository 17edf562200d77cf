"""The Slurm recipes, on a one-node cluster on loopback."""

import os
import shutil
import socket

from conftest import ROOT, eventually, free_port, run, unpack


def test_the_prolog_drains_only_a_faulty_node(tmp_path, start, on_path):
    config, key, munge = tmp_path / "slurm.conf", tmp_path / "munge.key", tmp_path / "munge.socket"
    environment = {**on_path, "SLURM_CONF": str(config)}
    prolog = tmp_path / "prolog"
    prolog.write_text(f"#!/bin/sh\nPATH={on_path['PATH']} SLURM_CONF={config} exec {ROOT}/deploy/slurm-health.sh\n")
    prolog.chmod(0o755)
    config.write_text(f"""
        ClusterName=test
        SlurmctldHost={socket.gethostname().split(".")[0]}(127.0.0.1)
        SlurmctldPort={free_port()}
        SlurmdPort={free_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        AuthInfo=socket={munge}
        SlurmUser=root
        StateSaveLocation={tmp_path}/state
        SlurmdSpoolDir={tmp_path}/spool
        SlurmctldPidFile={tmp_path}/slurmctld.pid
        SlurmdPidFile={tmp_path}/slurmd.pid
        ProctrackType=proctrack/linuxproc
        MpiDefault=none
        Prolog={prolog}
        NodeName=n1 NodeAddr=127.0.0.1 NodeHostname=localhost
        PartitionName=all Nodes=n1 Default=YES
    """)
    key.write_bytes(os.urandom(128))
    key.chmod(0o600)
    files = [f"--{name}-file={tmp_path}/munge.{name}" for name in ("key", "pid", "seed")]
    start("munged", "--foreground", "--force", f"--socket={munge}", *files)
    eventually(munge.exists)
    start("slurmctld", "-D", env=environment)
    start("slurmd", "-D", "-N", "n1", env=environment)

    def state():
        return run("sinfo", "--noheader", "--format=%T %E", env=environment).stdout.strip()

    eventually(lambda: state().startswith("idle "))
    unpack("healthy-8gpu", tmp_path / "machine")
    fleet = run(ROOT / "deploy/collect-srun.sh", tmp_path / "out", "--nodes=1", env=environment)
    assert (fleet.returncode, "1 pass" in fleet.stdout) == (0, True), fleet.stdout + fleet.stderr
    eventually(lambda: state() == "idle none")

    shutil.rmtree(tmp_path / "machine")
    unpack("x8-uplink", tmp_path / "machine")
    run("srun", "true", env=environment)
    eventually(lambda: state().startswith("drain"))
    assert "gputopo: FAIL: link-width: the uplink of switch 0000:01:00.0 runs at x8" in state()
