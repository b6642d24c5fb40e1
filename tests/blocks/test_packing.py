"""Sparse views that are held compactly, and passes that gather little."""

import tracemalloc

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from dimred_dask.blocks import matrix, packing
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.layout import ROWS, most_small_bytes
from dimred_dask.blocks.matrix import Entrywise
from tests.samples import counts, stored

COUNTS = counts(300, 80)[0]


@pytest.fixture(autouse=True)
def small_blocks():
    with dask.config.set({"dimred.block-bytes": 1000}):
        yield


@pytest.mark.parametrize("densest", [False, True])
def test_a_packed_view_has_the_same_values(densest):
    """The densest columns hold far more entries than was foreseen."""
    columns = np.sort(np.argsort((COUNTS > 0).sum(axis=0))[-30:]) if densest else np.arange(30)
    rows = np.random.default_rng(0).permutation(300)[:200]
    view = as_matrix(COUNTS).take(rows, columns).then(Entrywise(np.log1p, keeps_zeros=True))
    view = view.minus(np.ones(30), np.arange(30.0))
    held = packing.packed(view)
    assert held.source.indices.dtype == np.uint16
    assert_allclose(held.read(), view.read(), atol=1e-5)


def test_a_few_columns_are_read_with_no_copy_of_all_the_others():
    X = sparse.random_array((60_000, 100), density=0.25, format="csr", rng=0)
    source = packing.PackedSource(X.data, X.indices.astype(np.uint16), X.indptr, X.shape)
    tracemalloc.start()
    try:
        block = source.read(range(5, 60_000), np.array([7, 3]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(block.toarray(), X[5:, [7, 3]].toarray())
    assert peak < X.indices.nbytes / 2


def test_without_room_it_stays_a_view(monkeypatch):
    monkeypatch.setattr(packing, "task_memory", lambda: 1000)
    view = as_matrix(COUNTS).take(np.arange(200))
    assert packing.packed(view) is view


def test_sparse_blocks_hold_about_as_many_entries_at_any_density():
    def entries(density):
        X = sparse.random_array((20_000, 50), density=density, format="csr", rng=0)
        return X.nnz / (len(as_matrix(X).edges(ROWS, keep_sparse=True)) - 1)

    assert entries(0.02) == pytest.approx(entries(0.2), rel=0.2)


def test_no_pass_gathers_more_than_a_small_matrix(tmp_path, monkeypatch):
    gathered, add_jobs = [], matrix.add_jobs

    def watched(*args, **options):
        blocks = add_jobs(*args, **options)
        gathered.append(sum(block.nbytes for block in blocks))
        return blocks

    monkeypatch.setattr(matrix, "add_jobs", watched)
    dense = COUNTS.toarray()
    assert_array_equal(as_matrix(stored(dense, tmp_path, 4)).collect(), dense)
    assert max(gathered) <= most_small_bytes() < dense.nbytes
