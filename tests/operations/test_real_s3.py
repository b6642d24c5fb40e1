"""A real S3 server, SeaweedFS, on loopback and with its telemetry off."""

import json
import os
import time
from itertools import groupby

import pytest
from s3fs import S3FileSystem

from tests.needs import program
from tests.operations.harness import failure, finish, free_port, listening, until
from tests.operations.victims import Grid

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}
# Each notes when it holds the lock, by the clock that they share.
CONTEND = """
import random, sys, time
from dimred_dask.storage.lock import InUseError, locked
from dimred_dask.storage.paths import locate

held = 0
while held < 20:
    try:
        with locked(locate("s3://lab/contested")):
            start = time.monotonic()
            time.sleep(0.05)
            print(start, time.monotonic(), sys.argv[1], flush=True)
            held += 1
    except InUseError:
        pass
    time.sleep(0.1 * random.random())
"""


class Store:
    def __init__(self, processes):
        self.processes, self.ports = processes, {}
        for part in ("master", "volume", "filer", "s3"):
            self.ports |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}
        url = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.settings = KEYS | {
            "AWS_ENDPOINT_URL": url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        self.files = S3FileSystem(
            key=KEYS["AWS_ACCESS_KEY_ID"],
            secret=KEYS["AWS_SECRET_ACCESS_KEY"],
            endpoint_url=url,
            client_kwargs={"region_name": "us-east-1"},
            config_kwargs={"proxies": {}},
            use_listings_cache=False,
        )
        (processes.folder / "weed").mkdir()
        flags = ("-dir=weed", "-master.telemetry=false", "-master.volumeSizeLimitMB=64")
        self.core = self._start(
            "server", "-filer", "-ip=127.0.0.1", *flags, parts="master volume filer"
        )
        self.open()
        self.files.mkdir("lab")

    def open(self):
        """Start the part that speaks S3, which an outage takes away."""
        filer = "127.0.0.1:{}.{}".format(self.ports["filer.port"], self.ports["filer.port.grpc"])
        ports = (f"-port={self.ports['s3.port']}", f"-port.grpc={self.ports['s3.port.grpc']}")
        self.gateway = self._start("s3", f"-filer={filer}", *ports, "-port.iceberg=0")
        until(lambda: "Start Seaweed S3 API" in self.gateway.log.read_text(), "the S3 server")
        until(lambda: listening(self.gateway), "its port")
        assert listening(self.gateway) | listening(self.core) == {"127.0.0.1"}

    def _start(self, *command, parts=""):
        ports = [f"-{k}={n}" for k, n in self.ports.items() if k.split(".")[0] in parts.split()]
        return self.processes.start(
            program("weed"), *command, "-ip.bind=127.0.0.1", *ports, env=KEYS
        )


@pytest.fixture(scope="module")
def store(processes):
    return Store(processes)


def test_two_writers_never_both_hold_the_lock(store, processes):
    writers = [processes.start("python", "-c", CONTEND, name, env=store.settings) for name in "ab"]
    holds = [line.split() for writer in writers for line in finish(writer).splitlines()]
    starts, ends, names = zip(*sorted(holds, key=lambda hold: float(hold[0])), strict=True)
    assert all(float(end) < float(start) for end, start in zip(ends, starts[1:], strict=False))
    assert len(list(groupby(names))) > 2  # They took turns, and so really contended.


def test_a_search_survives_a_minutes_outage(store, processes, tmp_path):
    job = Grid(processes)
    job.is_midway = lambda out: bool(store.files.glob("lab/run/work/fits/*/inner/*/*.npz"))
    with job.midway("s3://lab/run", env=store.settings) as driver:
        store.gateway.kill()
        back = time.monotonic() + 61
    finish(job.start(tmp_path / "calm", "--no-tracking"))
    refused = processes.run("dimred", "info", "s3://lab/data.csv", env=store.settings, status=1)
    assert "The object store does not answer" in failure(refused)
    time.sleep(max(0, back - time.monotonic()))
    store.open()
    assert "Trying to tune on the inner folds again" in finish(driver)
    store.files.get("lab/run/", f"{tmp_path}/run/", recursive=True)
    assert job.result(tmp_path / "run") == job.result(tmp_path / "calm")
    assert json.loads((tmp_path / "run/dimred.json").read_text())["complete"]
