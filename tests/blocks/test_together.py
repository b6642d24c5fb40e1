"""Jobs that share their passes get what each would get alone, from one reading."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dimred_dask import InputError
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Entrywise
from dimred_dask.blocks.sources import ZarrSource
from dimred_dask.blocks.together import together
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import row_sums
from tests.samples import small_blocks, stored

X = np.random.default_rng(0).uniform(1, 2, (101, 7))
FOLDS = [np.flatnonzero(np.arange(101) % 3 != k) for k in range(3)] + [np.arange(95, 101)]


@pytest.fixture
def matrix(tmp_path):
    with dask.config.set(small_blocks(X)):
        yield as_matrix(stored(X, tmp_path))


def job(view, power=1):
    sums = row_sums(view) ** power
    yield sums
    shares = view.then(Entrywise(np.divide, by_row=(sums,), keeps_zeros=True))
    yield column_moments(shares).mean
    yield shares.minus(X[0, : view.shape[1]]).map(ROWS, np.asarray)


def results(matrix, jobs):
    found = [[] for _ in jobs]
    for number, item in together(matrix.source, jobs):
        found[number].append(item)
    return found


@pytest.mark.parametrize("differ_in", ["rows", "columns", "steps"])
def test_company_changes_no_bit(differ_in, matrix):
    widths = [7 - k * (differ_in == "columns") for k in range(4)]
    powers = [1 + k * (differ_in == "steps") for k in range(4)]
    cases = list(zip(FOLDS, widths, powers, strict=True))
    shared = results(matrix, [job(matrix.take(r, np.arange(w)), p) for r, w, p in cases])
    for own, (rows, width, power) in zip(shared, cases, strict=True):
        (alone,) = results(matrix, [job(matrix.take(rows, np.arange(width)), power)])
        shares = X[rows, :width] / X[rows, :width].sum(axis=1, keepdims=True) ** power
        assert_allclose(own[1], shares.mean(axis=0))
        assert_allclose(own[2], shares - X[0, :width])
        for a, b in zip(own, alone, strict=True):
            assert_array_equal(a, b)


def test_each_block_is_read_once_a_pass(matrix, monkeypatch):
    reads, read = [], ZarrSource.read
    monkeypatch.setattr(ZarrSource, "read", lambda *args: reads.append(1) or read(*args))
    results(matrix, [job(matrix.take(rows)) for rows in FOLDS])
    assert len(reads) == 3 * 11


def test_rows_out_of_order_come_back_in_their_order(matrix):
    (own,) = results(matrix, [job(matrix.take(FOLDS[0][::-1]))])
    assert_allclose(own[0], X[FOLDS[0][::-1]].sum(axis=1))


def test_one_jobs_error_reaches_it_alone(matrix):
    def refuse(block):
        raise InputError("no")

    def failing():
        with pytest.raises(InputError):
            matrix.reduce_rows(refuse)
        yield "caught"

    failed, other = results(matrix, [failing(), job(matrix)])
    assert (failed, len(other)) == (["caught"], 3)


def test_stopping_unwinds_the_jobs_that_wait(matrix):
    ended = []

    def waiting():
        try:
            yield from job(matrix)
        finally:
            ended.append(1)

    def stopped():
        yield row_sums(matrix)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        results(matrix, [waiting(), stopped(), waiting()])
    assert ended == [1, 1]
