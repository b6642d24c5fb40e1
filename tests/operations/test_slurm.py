"""deploy/slurm.py on a real Slurm of one node, which listens on loopback only."""

import os
import socket
import tempfile
from pathlib import Path

import pytest

from tests.needs import missing, program
from tests.operations.harness import (
    DEPLOY,
    compose_services,
    finish,
    free_port,
    listening,
    printed_until,
    until,
)
from tests.operations.victims import Grid

SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
MailProg=/bin/true
KillWait=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=all Nodes={host} Default=YES
"""


@pytest.fixture
def slurm(processes):
    """The variables under which Slurm's commands reach it."""
    host = socket.gethostname().partition(".")[0]
    if os.geteuid() != 0 or not socket.gethostbyname(host).startswith("127."):
        missing("Slurm needs root, and to stay on loopback a host name that resolves to it.")
    with tempfile.TemporaryDirectory() as name:  # The path of a socket must be short.
        folder, ports = Path(name), (free_port(), free_port())
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "slurm.conf").write_text(SETTINGS.format(host=host, ports=ports, folder=folder))
        files = {"socket": "munge.socket", "key-file": "key", "pid-file": "p", "seed-file": "s"}
        flags = [f"--{flag}={folder / file}" for flag, file in files.items()]
        started = [processes.start(program("munged"), "--foreground", "--force", *flags)]
        until((folder / "munge.socket").exists, "munge")
        settings = {"SLURM_CONF": str(folder / "slurm.conf")}
        started += [
            processes.start(program(d), "-D", env=settings) for d in ("slurmctld", "slurmd")
        ]
        until(lambda: "idle" in processes.run("sinfo", env=settings), "the node", every=1)
        assert all(ip.startswith("127.") for daemon in started for ip in listening(daemon))
        yield settings
        processes.run("scancel", "--user=root", env=settings)
        until(lambda: not processes.run("squeue", "-h", env=settings), "the jobs' end", every=1)
        for daemon in reversed(started):
            daemon.terminate()
            daemon.wait()


def test_a_search_outlives_the_wall_time_of_its_jobs(slurm, processes, tmp_path):
    command = ("python", DEPLOY / "slurm.py", "--host", "127.0.0.1", "--port", free_port())
    assert "TLS" in processes.run(*command, status=1)
    processes.run(DEPLOY / "make-certificates.sh", "certificates")
    assert len(list((processes.folder / "certificates").iterdir())) == 3
    settings = compose_services(processes.folder)["dask-scheduler"]["environment"] | slurm
    size = ("--jobs=1", "--cores=2", "--memory=4GiB", "--walltime=00:01:00", "--interface=lo")
    scheduler = processes.start(*command, *size, env=settings)
    address = printed_until(scheduler, "# Scheduler: tls://").split()[-1]

    job, flags = Grid(processes), ("--scheduler", address, "--no-tracking")
    with job.midway(tmp_path / "run", *flags, env=settings) as driver:
        finish(job.start(tmp_path / "calm", "--no-tracking"))
        state = ("scontrol", "show", "job", "1")
        until(lambda: "=TIMEOUT" in processes.run(*state, env=slurm), "the wall time", every=2)
    finish(driver)
    assert job.result(tmp_path / "run") == job.result(tmp_path / "calm")
    assert listening(scheduler) == {"127.0.0.1"}
    scheduler.terminate()
    finish(scheduler)
