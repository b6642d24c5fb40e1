import pickle
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from zarr.codecs import BytesCodec

from dimred_dask.blocks import execution
from dimred_dask.blocks import matrix as matrix_module
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.execution import add_jobs, spans
from dimred_dask.blocks.layout import COLUMNS, ROWS, block_bytes, block_edges
from dimred_dask.blocks.matrix import Entrywise
from dimred_dask.blocks.sources import ZarrSource
from tests.samples import small_blocks, stored

X = np.arange(101.0 * 7).reshape(101, 7)


@given(st.sets(st.integers(0, 199), min_size=1), st.integers(1, 300), st.integers(8, 400))
def test_blocks_cover_any_rows_once_and_stay_bounded(rows, chunk, block_bytes):
    with dask.config.set({"dimred.block-bytes": block_bytes}):
        edges = block_edges(np.array(sorted(rows)), np.arange(0, 200, chunk), width=1)
    assert (edges[0], edges[-1]) == (0, len(rows))
    assert 0 < np.diff(edges).min() <= np.diff(edges).max() <= block_bytes


@given(st.integers(1, 2000), st.integers(1, 200))
def test_a_pass_has_tasks_for_every_worker_and_the_same_bits_on_any_number(n_blocks, n_workers):
    def total(jobs):
        return add_jobs(jobs, here=True)

    values = np.random.default_rng(0).lognormal(sigma=10, size=n_blocks)
    blocks = [partial(float, value) for value in values]
    with patch.object(execution, "CPU_COUNT", n_workers):
        tasks = spans(n_blocks, here=False)
    assert [block for span in tasks for block in span] == list(range(n_blocks))
    assert len(tasks) >= min(n_blocks, 3 * n_workers)
    assert total([partial(total, blocks[t.start : t.stop]) for t in tasks]) == total(blocks)


def test_the_blocks_of_a_fold_start_where_chunks_do(tmp_path):
    rows = np.flatnonzero(np.arange(101) % 3)
    with dask.config.set(small_blocks(X)):
        edges = as_matrix(stored(X, tmp_path)).take(rows).edges(ROWS)
    assert len(edges) > 5
    assert all(rows[edge] // 10 != rows[edge - 1] // 10 for edge in edges[1:-1])


@pytest.mark.parametrize("axis", [ROWS, COLUMNS])
@pytest.mark.parametrize("where", ["memory", "zarr", "dask"])
def test_a_view_with_steps_reads_alike_in_any_pass(axis, where, tmp_path):
    source = {"memory": X, "zarr": stored(X, tmp_path), "dask": da.from_array(X, (8, 3))}[where]
    rows, columns, factors = np.arange(3, 90, 2), np.arange(9) * 5 % 7, np.linspace(1, 2, 101)
    with dask.config.set({"dimred.block-bytes": 32}):
        view = as_matrix(source).then(Entrywise(np.multiply, by_row=(factors,))).minus(X[0])
        view = view.take(rows, columns)
        blocks, copy = view.reduce(axis, lambda block: [block]), materialize(view)
        expected = (X * factors[:, None] - X[0])[np.ix_(rows, columns)]
        assert len(blocks) > 1
        assert_array_equal(np.concatenate(blocks, axis), expected)
        assert_array_equal(copy.take(np.array([40, 2]), slice(1, 3)).read(), expected[[40, 2], 1:3])


def test_results_merge_in_block_order_on_a_cluster(tmp_path, client):
    with dask.config.set(small_blocks(X, 1)):
        firsts = as_matrix(stored(X, tmp_path, 1)).reduce_rows(lambda block: block[:, 0].tolist())
    assert firsts == X[:, 0].tolist()


def test_small_tasks_fill_shared_storage_chunks_exactly(client):
    values = np.random.default_rng(0).normal(size=(100, 100))
    with dask.config.set({"dimred.block-bytes": 2000}):
        matrix = as_matrix(da.from_array(values, chunks=(2, 100)))
    assert matrix.source.array.chunks == (20, 100)
    assert_array_equal(matrix.read(), values)


def test_a_badly_chunked_store_is_copied_once_and_the_copy_removed(tmp_path):
    columns = zarr.create_array(tmp_path / "X", data=X, chunks=(101, 1))
    with dask.config.set({"temporary-directory": tmp_path / "tmp", **small_blocks(X)}):
        matrix = as_matrix(columns)
        assert_array_equal(matrix.collect(), X)
    assert len(list((tmp_path / "tmp").iterdir())) == 1
    del matrix
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_block_is_stepped_through_in_tiles_to_the_same_bits(dtype):
    rng = np.random.default_rng(0)
    pixels, factors = rng.integers(256, size=(700, 2000), dtype=np.uint8), rng.random(700)
    view = as_matrix(pixels).then(Entrywise(np.multiply, by_row=(factors,))).minus(pixels[0] / 3)
    expected = (pixels * factors[:, None] - pixels[0] / 3).astype(dtype)
    assert_array_equal(replace(view, dtype=dtype).take(slice(50, None)).read(), expected[50:])


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<i2", "u1", "?"])
@pytest.mark.parametrize("endian", ["little", "big"])
def test_an_uncompressed_array_reads_as_zarr_reads_it(dtype, endian, tmp_path):
    values = np.random.default_rng(0).integers(0, 99, (23, 9)).astype(dtype)
    values[10:20] = 0  # Zarr writes no file for these chunks.
    layout = {"chunks": (10, 6), "compressors": None, "serializer": BytesCodec(endian=endian)}
    source = ZarrSource(zarr.create_array(tmp_path, name="a/X", data=values, **layout))
    for rows in (
        range(10),
        range(3, 7),
        range(8, 12),
        range(10, 20),
        range(20, 23),
        np.array([22, 20]),
    ):
        for columns in range(6), range(6, 9), range(9), np.array([4, 0, 4]):
            assert_array_equal(source.read(rows, columns), values[np.ix_(rows, columns)])


def test_a_pass_sends_a_large_argument_once_and_not_with_every_task(tmp_path):
    X, right, graphs = np.ones((40, 3)), np.ones((3, 100_000)), []

    def scheduler(graph, keys, **options):
        graphs.append(sum(len(pickle.dumps(task)) for task in graph.__dask_graph__().values()))
        return dask.get(graph, keys)

    with dask.config.set(small_blocks(X, 4), scheduler=scheduler):
        total = as_matrix(stored(X, tmp_path, 4)).reduce_rows(partial(_product_sum, right))
    assert total == 40 * 3 * 100_000
    assert right.nbytes < graphs[0] < 1.5 * right.nbytes


def _product_sum(right, block):
    return (block @ right).sum()


def test_row_blocks_of_a_store_in_column_chunks_stay_within_eight_usual_blocks():
    edges = block_edges(range(10_000), np.zeros(1, int), 5000)
    assert 8 * 5000 * np.diff(edges).max() <= 8 * block_bytes()


def test_a_few_rows_from_all_over_a_store_are_gathered_by_several_tasks(tmp_path, monkeypatch):
    monkeypatch.setattr(matrix_module, "_VALUES_A_GATHER", 20 * X.shape[1])
    rows = np.arange(0, 101, 9)
    view = as_matrix(stored(X, tmp_path)).take(rows)
    with patch.object(ZarrSource, "read", autospec=True, side_effect=ZarrSource.read) as read:
        assert_array_equal(view.collect(), X[rows])
        assert read.call_count == 5
        assert_array_equal(view.take(slice(None, None, -1)).collect(), X[rows[::-1]])
