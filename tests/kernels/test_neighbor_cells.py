"""Approximate neighbours and affinities, against the exact ones."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dimred_dask import LFDA, METHODS, SFLFDA, DimredWarning, InputError, nearest_neighbors
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.kernels import cells, neighbor_cells
from dimred_dask.kernels.neighbor_cells import search_cells
from dimred_dask.kernels.neighbors import sweep
from dimred_dask.methods.core.base import defaults
from dimred_dask.methods.core.stages import neighbors
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.fisher import local_fisher
from dimred_dask.targets.classes import Classes
from tests.samples import blobs, small_blocks, stored

X, Y = blobs(900, 12, spread=0.5)


@pytest.fixture
def small_cells(monkeypatch):
    monkeypatch.setattr(cells, "_CELL_ROWS", 10)
    for name, value in {"_LEAST_VISITS": 1, "_BAND_ROWS": 250}.items():
        monkeypatch.setattr(neighbor_cells, name, value)


@pytest.mark.parametrize("scale", [1, 2.0**-90, 2.0**90])
def test_visiting_all_cells_gives_the_exact_lists_with_their_ties(scale):
    tied, y = scale * (np.round(X[:, :3]) + 2**20), Y.copy()
    y[:2], y[2], y[3:9] = 3, 4, -1
    exact, found = sweep(as_matrix(tied), y, 5), search_cells(as_matrix(tied), y, 5)
    assert_array_equal(found.neighbors.lists.indices, exact.lists.indices)
    assert_array_equal(found.neighbors.lists.distances, exact.lists.distances)


@pytest.mark.usefixtures("small_cells")
def test_the_stated_recall_is_the_true_one_and_only_as_many_cells_are_visited_as_it_needs():
    exact, found = sweep(as_matrix(X), Y, 8), search_cells(as_matrix(X), Y, 8)
    for kind in ("same", "other"):
        true, own = (getattr(lists, kind).indices for lists in (exact, found.neighbors))
        recall = np.mean([np.isin(a, b).mean() for a, b in zip(true, own, strict=True)])
        assert 0.93 <= recall < 0.99
        assert found.figures[f"recall_{kind}_class"] == pytest.approx(recall)
    assert 2 < found.figures["visits"] < found.figures["n_cells"] / 2


@pytest.mark.usefixtures("small_cells")
@pytest.mark.parametrize("counts", [(1, 1), (4, 9), (500, 500)])
def test_the_chosen_cells_are_the_nearest_of_each_kind(counts):
    cut, rows = cells.cells_of(X, Y), np.arange(0, len(X), 7)
    for row, chosen in zip(rows, cut.nearest(X, rows, np.array(counts)), strict=True):
        order = np.argsort(np.linalg.norm(cut.centres - X[row], axis=1))
        same = cut.owners[order] == Y[row]
        own, others = order[same][: counts[0]], order[~same][: counts[1]]
        assert chosen[:2].tolist() == [own[0], others[0]]
        assert sorted(chosen[2:][chosen[2:] >= 0]) == sorted([*own, *others])


@pytest.mark.usefixtures("small_cells")
def test_a_cluster_finds_the_same_lists(tmp_path, client):
    with dask.config.set(small_blocks(X, 100)):
        shared = search_cells(as_matrix(stored(X, tmp_path, 100)), Y, 4)
    assert np.mean(shared.neighbors.lists.indices == sweep(as_matrix(X), Y, 4).lists.indices) > 0.8


def test_nearest_neighbors_says_when_it_approximates():
    with pytest.warns(DimredWarning, match="found 100% of the true ones"):
        found = nearest_neighbors(X, 3, neighbors="approximate")
    assert_array_equal(found[0], nearest_neighbors(X, 3)[0])
    with pytest.raises(InputError, match="auto, exact or approximate"):
        nearest_neighbors(X, 3, neighbors="fast")


@pytest.mark.filterwarnings("ignore::dimred_dask.DimredWarning")
@pytest.mark.parametrize("name", [n for n, m in METHODS.items() if "neighbors" in defaults(m)])
def test_every_graph_method_says_so(name):
    fit = METHODS[name](neighbors="approximate").fit(X[::6], Y[::6])
    assert fit.approximation_["neighbors"]["recall_same_class"] == 1
    assert METHODS[name]().fit(X[::6], Y[::6]).approximation_ is None


def test_a_remembered_stage_still_says_that_it_approximated():
    data = TrainingSet(as_matrix(X), Classes.numbered(Y), approximate=True)
    for _ in range(2):
        assert list(data.cache.noting(lambda: neighbors(data, 3))[1]) == ["neighbors"]
    assert data.cache.noting(lambda: None)[1] == {}


@pytest.mark.parametrize("fuzzy", [False, True])
def test_sampled_affinities_estimate_the_exact_sums_and_their_own_error(fuzzy, monkeypatch):
    monkeypatch.setattr(local_fisher, "_HAND", 60)
    shares, scales = (0.7 * np.eye(3)[Y] + 0.1 if fuzzy else None), np.full(len(X), 4.0)
    rough = TrainingSet(as_matrix(X), Classes.numbered(Y, shares), approximate=True)
    (within, _), noted = rough.cache.noting(
        lambda: local_fisher.local_fisher_scatters(rough, scales)
    )
    exact = local_fisher.local_fisher_scatters(
        TrainingSet(as_matrix(X), Classes.numbered(Y, shares)), scales
    )[0]
    error = np.linalg.norm(within - exact) / np.linalg.norm(exact)
    assert 0 < error < 0.03
    assert 0.5 < noted["affinities"]["error"] / error < 2
    for method in (SFLFDA, LFDA):
        assert "affinities" in method(neighbors="approximate").fit(X, Y).approximation_
