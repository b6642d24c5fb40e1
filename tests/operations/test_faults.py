"""Whatever breaks in the middle of a job, its result is the undisturbed one, to the last bit."""

import resource
import subprocess

import pytest

from dimred_dask import InputError, load_model
from tests.operations.harness import failure, finish, kill, limit_file_size
from tests.operations.victims import Admm, Grid


@pytest.fixture(scope="module", params=[Grid, Admm])
def job(request, processes):
    return request.param(processes)


@pytest.fixture(scope="module")
def undisturbed(job, dask_cluster, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    finish(job.start(out, *flags(dask_cluster.repair())))
    return job.result(out)


@pytest.fixture
def check_rerun(job, dask_cluster, undisturbed):
    def check(out):
        with pytest.raises(InputError, match="unfinished"):
            load_model(out)
        printed = finish(job.start(out, *flags(dask_cluster.repair())))
        assert job.resumed(out, printed)
        assert job.result(out) == undisturbed

    return check


def flags(cluster):
    return "--scheduler", cluster.address, "--no-tracking"


def test_a_killed_worker(job, dask_cluster, undisturbed, tmp_path):
    with job.midway(tmp_path, *flags(dask_cluster.repair())) as driver:
        kill(dask_cluster.workers[0])
    finish(driver)
    assert job.result(tmp_path) == undisturbed


def test_a_worker_that_joins_late(job, dask_cluster, undisturbed, tmp_path):
    with job.midway(tmp_path, *flags(dask_cluster.repair(n_workers=1))) as driver:
        # Or it would finish the queue while the newcomer starts.
        dask_cluster.workers[0].suspend()
        dask_cluster.repair(n_workers=2)
        dask_cluster.workers[0].resume()
    finish(driver)
    assert job.result(tmp_path) == undisturbed
    with dask_cluster.client() as client:
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_killed_driver(job, dask_cluster, check_rerun, tmp_path):
    with job.midway(tmp_path, *flags(dask_cluster.repair())) as driver:
        kill(driver)
    check_rerun(tmp_path)


@pytest.mark.parametrize("emptied", ["*.npz", "[0-9]"])
def test_a_power_cut_that_empties_the_saved_work(emptied, job, dask_cluster, undisturbed, tmp_path):
    with job.midway(tmp_path, *flags(dask_cluster.repair())) as driver:
        kill(driver)
    for file in tmp_path.glob(f"work/**/{emptied}"):
        if file.is_file():
            file.write_bytes(b"")
    finish(job.start(tmp_path, *flags(dask_cluster)))
    assert job.result(tmp_path) == undisturbed


def test_a_failing_write(job, dask_cluster, check_rerun, tmp_path):
    with job.midway(tmp_path, *flags(dask_cluster.repair()), stdout=subprocess.PIPE) as driver:
        # Workers write a solver's state, and the driver a grid's scores.
        writers = dask_cluster.workers if isinstance(job, Admm) else [driver]
        limit_file_size(writers, 100)
    try:
        assert "File too large" in failure(finish(driver, status=1))
    finally:
        limit_file_size(writers, resource.RLIM_INFINITY)
    check_rerun(tmp_path)


def test_a_killed_scheduler(job, dask_cluster, check_rerun, tmp_path):
    impatient = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
    with job.midway(tmp_path, *flags(dask_cluster.repair()), env=impatient) as driver:
        kill(dask_cluster.scheduler)
    assert "Lost the Dask cluster" in failure(finish(driver, status=1))
    check_rerun(tmp_path)
