"""Workers that cannot take part are named before any work, and none is waited for without end."""

import os
import pickle
import shutil
import time

import dask
import numpy as np
import pytest
from distributed import Status

from dimred_dask import InputError
from dimred_dask.blocks.cluster import connect
from dimred_dask.blocks.execution import run_jobs
from dimred_dask.blocks.faults import ClusterError
from dimred_dask.blocks.sources import ZarrSource
from dimred_dask.blocks.workers import check_workers
from tests.operations.harness import failure, kill
from tests.samples import stored

# One path that is another folder in each process, as on machines without a shared disk.
UNSHARED = "/proc/self/cwd"


@pytest.fixture
def with_worker(dask_cluster):
    """A sound worker, beside one called odd that is started with the given options."""
    dask_cluster.repair(n_workers=1)
    added = []

    def add(**options):
        added.append(dask_cluster.add_worker("--name", "odd", **options))
        dask_cluster.wait_for_workers()
        return dask_cluster.address

    yield add
    kill(*added)


def test_another_version(with_worker, processes, tmp_path):
    (record := tmp_path / "dimred_dask-0.0.1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: dimred-dask\nVersion: 0.0.1\n")
    address = with_worker(env={"PYTHONPATH": str(tmp_path)})
    command = ("dimred", "search", "sample:iris", "--out", tmp_path / "run", "--no-tracking")
    message = failure(processes.run(*command, env={"DASK_SCHEDULER_ADDRESS": address}, status=2))
    assert message.count("Worker") == 1
    assert "Worker odd at tcp://127.0.0.1" in message
    assert "has dimred-dask 0.0.1" in message
    assert not (tmp_path / "run").exists()


def test_unshared_data_and_output(with_worker, processes, tmp_path, monkeypatch):
    monkeypatch.chdir(processes.folder)
    (data := processes.folder / "data.csv").write_text("a\n1\n")
    with connect(with_worker(cwd=tmp_path)):
        with pytest.raises(InputError, match=r"^Worker odd at \S+ cannot see the data, \S+ Mount"):
            check_workers(f"{UNSHARED}/data.csv", tmp_path)
        with pytest.raises(InputError, match=r"^Worker odd at \S+ cannot see the output folder"):
            check_workers(data, f"{UNSHARED}/run")
        check_workers(data, tmp_path / "run")
    assert not os.listdir(tmp_path)


def test_a_late_worker_without_the_data_fails_and_does_not_read_zeros(tmp_path):
    X = np.repeat([[0.0], [1.0]], 10, axis=0)
    source = pickle.loads(pickle.dumps(ZarrSource(stored(X, tmp_path))))
    assert not source.read(range(10), range(1)).any()
    shutil.rmtree(tmp_path / "X.zarr")
    with pytest.raises(OSError, match="cannot see"):
        source.read(range(10, 20), range(1))


def test_a_cluster_without_workers_is_given_up(dask_cluster, tmp_path):
    address = dask_cluster.repair(n_workers=0).address
    with (
        dask.config.set({"dimred.worker-timeout": "1s"}),
        pytest.raises(ClusterError, match="no worker for 1 seconds"),
        connect(address),
    ):
        check_workers("sample:iris", tmp_path)


def test_a_cluster_without_workers_is_kept_while_no_task_waits(dask_cluster):
    address = dask_cluster.repair(n_workers=0).address
    with dask.config.set({"dimred.worker-timeout": "1s"}), connect(address) as client:
        time.sleep(3)
        dask_cluster.repair(n_workers=1)
        assert client.submit(int, "7").result() == 7


def test_a_late_worker_of_another_version_does_no_task(dask_cluster):
    with connect(dask_cluster.repair(n_workers=1).address) as client:
        client.run(exec, "import dimred_dask.blocks.execution as e; e.__version__ = '0.0'")
        with pytest.raises(ClusterError, match=r"has dimred-dask 0\.0, and this run uses"):
            run_jobs([int], here=False)
    dask_cluster.repair(n_workers=0)


def test_a_cluster_whose_workers_are_all_paused_is_given_up():
    def pause_and_work(client):
        client.run(lambda dask_worker: setattr(dask_worker, "status", Status.paused))
        while client.submit(int, pure=False).result(timeout=60) == 0:
            pass  # The scheduler may not have heard of the pause yet.

    with (
        connect(workers=1) as owner,
        dask.config.set({"dimred.worker-timeout": "2s"}),
        pytest.raises(ClusterError, match="paused for lack of memory"),
        connect(owner.scheduler.address) as client,
    ):
        pause_and_work(client)
