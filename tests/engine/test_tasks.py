"""Work in the driver that gives way while it waits for the cluster."""

import pytest

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.engine.tasks import Tasks
from dimred_dask.steps.samples import Samples
from tests.samples import blobs

pytestmark = pytest.mark.slow


@pytest.fixture
def tasks(client):
    return Tasks(Samples(as_matrix(blobs(20, 3)[0])))


def test_work_alongside_gives_way_until_its_jobs_have_ended(tasks):
    seen = []

    def work():
        for axis in (0, 1):
            seen.append(tasks.later(lambda samples, at=axis: samples.shape[at]).result())

    tasks.alongside(work)
    assert seen == []
    tasks.finish_alongside()
    assert seen == [20, 3]


def test_a_fault_in_it_reaches_the_caller(tasks):
    tasks.alongside(lambda: 1 / tasks.later(lambda _: 0).result())
    with pytest.raises(ZeroDivisionError):
        tasks.finish_alongside()


def test_a_fault_elsewhere_ends_it_so_that_a_retry_does_not_wait_for_it(tasks):
    tasks.alongside(lambda: tasks.wait_until(lambda: False))
    with pytest.raises(ZeroDivisionError):
        tasks.later(lambda _: 1 / 0).result()
    tasks.finish_alongside()
    assert tasks.later(lambda samples: samples.shape).result() == (20, 3)
