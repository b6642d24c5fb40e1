import os
from contextlib import ExitStack
from contextvars import copy_context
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
    # An entered client stays current in its context even when closed, so it gets its own.
    context, stack = copy_context(), ExitStack()
    first = context.run(stack.enter_context, connect(workers=2, memory_limit="2GiB"))
    cluster = first.cluster
    first.close()
    yield cluster.scheduler_address
    context.run(stack.close)


@pytest.fixture
def client(scheduler_address):
    with connect(scheduler_address) as client:
        yield client
