"""The Dask half of deploy/compose.yaml, on hosts of its own, with TLS and with data on S3.

Every address here exists only inside the network namespaces that the test makes.
"""

import os
import subprocess
import uuid
from contextlib import ExitStack

import pandas as pd
import pytest

from dimred_dask import Study, load_model, read, search
from tests.needs import missing, program
from tests.operations.harness import (
    DEPLOY,
    PATIENCE,
    compose_services,
    failure,
    kill,
    summary_of,
    until,
    verdict_of,
)
from tests.samples import blobs, write_table

HOSTS = {"driver": "10.77.0.1", "scheduler": "10.77.0.2", "one": "10.77.0.3", "two": "10.77.0.4"}
SCHEDULER = f"tls://{HOSTS['scheduler']}:8786"
SETTINGS = {"methods": ["pca", "lda"], "validation": {"outer": 3, "inner": 2}}

UPLOAD = f"""
import distributed, s3fs
s3 = s3fs.S3FileSystem()
s3.mkdir("lab", region_name="eu-west-1")
s3.put_file("data.csv", "lab/inbox/data.csv")
distributed.Client(timeout={PATIENCE}).wait_for_workers(2)
"""
DOWNLOAD = "import s3fs; s3fs.S3FileSystem().get('lab/', 'bucket/', recursive=True)"
SCHEDULED = """
from dimred_dask import Study
from dimred_dask.storage.paths import locate
from dimred_tasks.inbox import Inbox, arrivals
from dimred_tasks.series import next_run

with next_run(Study(data="s3://lab/inbox/data.csv", out="s3://lab/nightly")) as study:
    (locate(study.out) / "report.html").write_text("")  # S3 has no empty folders.
inbox = Inbox(
    data="s3://lab/inbox", model="s3://lab/nightly/latest", out="s3://lab/out", settle_seconds=0
)
assert [job.model for job in arrivals(inbox)] == [study.out]
"""


def ip(*arguments):
    subprocess.run([program("ip"), *arguments], check=True, timeout=PATIENCE)


@pytest.fixture(scope="module")
def namespaces():
    """A namespace for each host, joined by a bridge inside the driver's."""
    if os.geteuid() != 0:
        missing("Making network namespaces needs root.")
    names = {host: f"dimred-{uuid.uuid4().hex[:8]}-{host}" for host in HOSTS}
    hub = ("-n", names["driver"])
    with ExitStack() as stack:
        for host, name in names.items():
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
            if host == "driver":
                ip(*hub, "link", "add", "eth0", "type", "bridge")
            else:
                ip(*hub, "link", "add", host, "type", "veth", "peer", "eth0", "netns", name)
                ip(*hub, "link", "set", host, "master", "eth0", "up")
            ip("-n", name, "address", "add", f"{HOSTS[host]}/24", "dev", "eth0")
            ip("-n", name, "link", "set", "eth0", "up")
            ip("-n", name, "link", "set", "lo", "up")
        yield {host: (program("ip"), "netns", "exec", name) for host, name in names.items()}


@pytest.fixture(scope="module")
def network(processes, namespaces):
    """Start the services, and yield a function that runs a command on the driver's host."""
    processes.run(DEPLOY / "make-certificates.sh", "certificates")
    write_table(processes.folder / "data.csv", *blobs(120, 12, spread=0.5))
    services = compose_services(processes.folder)
    shared = {
        "DASK_SCHEDULER_ADDRESS": SCHEDULER,
        "AWS_ENDPOINT_URL": f"http://{HOSTS['driver']}:5000",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }

    def start(host, name):
        # No name server here knows the services.
        command = [
            p.replace("dask-scheduler", HOSTS["scheduler"]) for p in services[name]["command"]
        ]
        return processes.start(
            *namespaces[host], *command, env=services[name]["environment"] | shared
        )

    def drive(*command, without=(), status=0):
        settings = services["prefect-worker"]["environment"] | shared
        kept = {k: v for k, v in settings.items() if not any(part in k for part in without)}
        return processes.run(*namespaces["driver"], *command, env=kept, status=status)

    moto = processes.start(*namespaces["driver"], "moto_server", "-H", HOSTS["driver"], "-p", 5000)
    started = [moto, start("scheduler", "dask-scheduler")]
    started += [start(host, "dask-worker") for host in ("one", "two")]
    until(lambda: "Running on" in moto.log.read_text(), "the S3 server")
    drive("python", "-c", UPLOAD)
    yield drive
    for process in started:
        kill(process)


def test_search_and_apply_equal_those_of_one_process(network, processes, tmp_path):
    data, folder = "s3://lab/inbox/data.csv", processes.folder
    flags = ("--methods", "pca,lda", "--outer", 3, "--inner", 2, "--scheduler", SCHEDULER)
    network("dimred", "search", data, *flags, "--out", "s3://lab/run", "--no-tracking")
    network("dimred", "apply", "s3://lab/run", data, "--out", "s3://lab/new.csv", "--no-tracking")
    network("python", "-c", DOWNLOAD)

    alone = search(Study(data=folder / "data.csv", out=tmp_path, **SETTINGS))
    there = folder / "bucket" / "run"
    assert verdict_of(summary_of(there)) == verdict_of(alone)
    assert (there / "predictions.csv").read_text() == (tmp_path / "predictions.csv").read_text()
    assert not (there / ".lock").exists()
    labelled = pd.read_csv(there.parent / "new.csv", dtype=str)
    expected = load_model(tmp_path).predict(read(folder / "data.csv"))
    assert list(labelled["predicted"]) == list(expected)


def test_a_schedule_finds_its_latest_run_and_new_files_on_s3(network):
    network("python", "-c", SCHEDULED)


@pytest.mark.parametrize(
    ("address", "without"),
    [(SCHEDULER, ["TLS__CLIENT"]), (SCHEDULER.replace("tls", "tcp"), ["DASK_DISTRIBUTED"])],
    ids=["no certificate", "no TLS"],
)
def test_the_scheduler_refuses_strangers(network, address, without):
    impatient = ("env", "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT=2s")
    command = ("dimred", "ingest", "sample:iris", "--out", "store", "--scheduler", address)
    printed = network(*impatient, *command, "--no-tracking", without=without, status=2)
    assert "Cannot reach a Dask scheduler" in failure(printed)
