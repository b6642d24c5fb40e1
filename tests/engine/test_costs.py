"""How a fold's candidates are packed into tasks."""

from itertools import product

from dimred_dask import PCA, RSSDAIE, FisherScore
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.costs import batches_of, total_seconds, units_of
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.linear import Linear
from dimred_dask.steps.reducers import Reducer

LINEAR = Linear(ClassifierOptions())


def candidate(name, method, **params):
    return Candidate(name, params, (Reducer(method, params),), LINEAR)


def packed(candidates, size, n_slots):
    units = units_of(candidates, size)
    batches = batches_of(units, 0.01, total_seconds(units) / n_slots)
    return [[c for unit in batch for c in unit.candidates] for batch in batches]


def test_settings_that_may_coincide_share_a_task_unless_workers_would_idle():
    grid = [
        candidate("rssdaie", RSSDAIE, max_subclasses=count, lambda1=penalty)
        for count, penalty in product([2, 3, 4], [0.1, 1.0, 10.0])
    ]
    batches = packed(grid, Size(100, 1000, 10), 1)
    assert [{c.params["lambda1"] for c in batch} for batch in batches] == [{0.1}, {1.0}, {10.0}]
    assert len(packed(grid, Size(100, 1000, 10), 9)) == 9


def test_methods_that_need_one_slow_gram_matrix_share_a_task():
    grid = [
        candidate("pca", PCA, n_components=5),
        candidate("fisher", FisherScore, n_features_to_select=5),
        Candidate("none", {}, (), LINEAR),
    ]
    first = packed(grid, Size(2000, 20_000, 10), 1)[0]
    assert [c.name for c in first] == ["pca", "none"]
