import sys

import pytest

from tests.needs import missing
from tests.operations.harness import DaskCluster, Processes


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    if sys.platform != "linux":
        missing("These tests signal and limit processes as Linux does.")
    with Processes(tmp_path_factory.mktemp("operations")) as processes:
        yield processes


@pytest.fixture(scope="module")
def dask_cluster(processes):
    return DaskCluster(processes)
