import logging

import dask
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dimred_dask import InputError, nearest_neighbors, read
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.kernels import cost, neighbor_tiles
from dimred_dask.kernels.graphs import Graph, edge_scatter
from dimred_dask.kernels.neighbors import nearest_in_gallery, sweep
from tests.dense.graph import lists
from tests.samples import blobs, small_blocks, stored

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(1300, 6))
HARD = {
    "noise": NOISE,
    "offset": NOISE + 1e8,
    "tiny": NOISE * 1e-30,
    "huge": NOISE * 1e30,
    "lattice": RNG.integers(0, 3, NOISE.shape).astype(float),
    "distant clusters": NOISE + 1e6 * (np.arange(1300) % 2)[:, None],
    "outlier": np.vstack([NOISE, np.full((1, 6), 1e12)]),
    "all equal": np.ones((1100, 2)),
}


def assert_equals_brute_force(found, X, y, k):
    same = y[:, None] == y
    for ours, allowed in [(found.same, same), (found.other, ~same), (found.plain, None)]:
        indices, distances = lists(X, k, allowed)
        assert_array_equal(ours.indices, indices)
        assert_allclose(ours.distances, distances, rtol=1e-12)


@pytest.mark.parametrize("tile", [100, 1024])  # With small tiles, the screen turns to float64.
@pytest.mark.parametrize("name", HARD)
def test_three_lists_equal_brute_force(name, tile, monkeypatch):
    monkeypatch.setattr(neighbor_tiles, "_TILE", tile)
    X = HARD[name]
    y = np.append(np.arange(len(X) - 1) % 7, 7)  # the last class has one row
    assert_equals_brute_force(sweep(as_matrix(X), y, 3), X, y, 3)


@pytest.mark.parametrize("offset", [0, 1e8])
def test_tied_real_data_equals_brute_force_on_a_cluster(offset, shared_data, client, tmp_path):
    data = read(shared_data / "wbc.csv")
    X, y = data.X + offset, (data.labels == "2").astype(int)
    with dask.config.set(small_blocks(X, 47)):
        assert_equals_brute_force(sweep(as_matrix(stored(X, tmp_path, 47)), y, 5), X, y, 5)


@given(st.integers(1, 30), st.integers(1, 60), st.integers(1, 9), st.integers(1, 20))
def test_any_shape_and_blocking_equals_brute_force(n_rows, n_columns, k, length):
    X = np.random.default_rng(n_rows).integers(0, 2, (n_rows, n_columns)) + 1e8
    with dask.config.set(small_blocks(X, length)):
        assert_array_equal(nearest_neighbors(X, k), lists(X, k))


def test_a_case_worked_by_hand():
    matrix, y = as_matrix(np.array([[0], [1], [-1], [0], [5]])), np.array([0, 0, 0, 1, 1])
    found = sweep(matrix, y, 2)
    assert found.plain.indices.tolist() == [[3, 1], [0, 3], [0, 3], [0, 1], [1, 0]]
    assert found.same.indices.tolist() == [[1, 2], [0, 2], [0, 1], [4, -1], [3, -1]]
    graphs = [Graph.of(side.first(1)) for side in (found.same, found.other)]
    assert [edge_scatter(matrix, g, g.heat(np.inf)).item() for g in graphs] == [27, 18]


@pytest.mark.parametrize("name", ["offset", "lattice", "distant clusters"])
@pytest.mark.parametrize("copies", [1, 12], ids=["small", "screened"])
def test_gallery_search_equals_brute_force(name, copies):
    queries, gallery = np.split(np.tile(HARD[name], copies), [200])
    distances = ((queries[:, None] - gallery) ** 2).sum(axis=2)
    expected = np.argsort(distances, axis=1, kind="stable")[:, :4]
    assert_array_equal(nearest_in_gallery(queries, gallery, 4).indices, expected)


def test_a_long_sweep_states_its_cost(caplog, monkeypatch):
    monkeypatch.setattr(cost, "_LONG_SECONDS", 0)
    with caplog.at_level(logging.WARNING):
        nearest_neighbors(blobs(1200, 3)[0], 1)
    assert "compares all pairs of 1,200 rows: about" in caplog.text


def test_a_count_below_one_is_refused():
    with pytest.raises(InputError, match="n_neighbors=0"):
        nearest_neighbors(NOISE, 0)
