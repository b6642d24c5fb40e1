"""Reaching a scheduler and its workers."""

import os
import socket
from functools import partial

import dask
import distributed  # noqa: F401  Its defaults must be there before a test sets one.
import numpy as np
import pytest

from dimred_dask import InputError
from dimred_dask.blocks.cluster import connect, current_client
from dimred_dask.blocks.execution import add_jobs


def test_a_scheduler_that_never_answers_is_an_error_and_not_a_wait():
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "0.2s"})
    with socket.create_server(("127.0.0.1", 0)) as silent, impatient:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="does not answer"), connect(address):
            pass
    assert current_client() is None


@pytest.mark.slow
def test_a_pass_with_a_large_operand_is_dealt_to_every_worker(client):
    operand = partial(np.sum, np.ones(10**6))
    places = add_jobs([lambda _: [os.getpid()]] * 4, here=False, funcs=[operand])
    assert set(places) == set(client.run(os.getpid).values())
