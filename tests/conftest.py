import os
from pathlib import Path

import pytest
from hypothesis import settings

from dimred_dask.blocks.cluster import connect

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The public data sets are not in ../shared/data.")
    return folder


@pytest.fixture(scope="session")
def scheduler_address():
    """A real cluster of two worker processes, which no test uses unless it asks for `client`."""
    with connect(workers=2, memory_limit="2GiB") as first:
        cluster = first.cluster
        first.close()
        yield cluster.scheduler_address


@pytest.fixture
def client(scheduler_address):
    with connect(scheduler_address) as client:
        yield client
