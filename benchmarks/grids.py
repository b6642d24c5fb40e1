"""Grids with shared stages, beside searches that fit every point afresh."""

import tempfile
from collections.abc import Iterator
from typing import Any

import dask_ml.model_selection
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import normalize, scale

from benchmarks import inputs
from benchmarks.measure import Row, Usage, cpu_ratio, measure, warm_up
from dimred_dask import DAGDA, ISPCA, LDA, PCA, RSSDAIE, GridSearch, Study, search
from dimred_dask.blocks.cluster import connect
from dimred_dask.methods.core.sizes import Size

_NEAREST = ("nearest", KNeighborsClassifier(1))
_SCORING = "balanced_accuracy"


def run(tiny: bool) -> Iterator[Row]:
    orl, yale = inputs.public("ORL.mat"), inputs.public("Yale.mat")
    yield from _pca_then_lda(*orl, tiny)
    dimensions, widths = {"n_components": list(range(5, 55, 5))}, [0.25, 0.5, 1.0, 2.0, 4.0]
    grid = dimensions | {"n_neighbors": [1, 3, 5], "t": widths[::2], "sigma": widths[::2]}
    yield _beside_single_fits("270-point DAG-DA grid on Yale", DAGDA(), grid, yale, 25, tiny)
    grid = dimensions | {"t": widths, "sigma": widths, "reg": [0.01, 0.1, 1.0, np.inf]}
    yield _beside_single_fits("1,000-point DAG-DA grid on ORL", DAGDA(), grid, orl, 20, tiny)
    yield _orchestration(tiny)


def rssdaie(tiny: bool) -> Iterator[Row]:
    X, y = inputs.public("Yale.mat")
    grid = RSSDAIE._paper_grid(Size(*X.shape, 15)) | {"n_components": [10, 50]}
    work = "RSSDAIE's paper grid on Yale, d = 10 and 50"
    yield _beside_single_fits(work, RSSDAIE(), grid, (normalize(X), y), 1.3, tiny)


def ispca(tiny: bool) -> Iterator[Row]:
    X, y = inputs.public("colon.mat")
    grid = ISPCA._paper_grid(Size(*X.shape))
    yield _beside_single_fits("ISPCA's paper grid on colon", ISPCA(), grid, (scale(X), y), 6, tiny)


def _pca_then_lda(X: np.ndarray, y: np.ndarray, tiny: bool) -> list[Row]:
    grid = {"pca__n_components": [40, 60, 80, 120], "lda__n_components": [5, 10, 20, 30, 39]}
    grid = _thinned(grid, tiny)
    own = Pipeline([("pca", PCA()), ("lda", LDA(reg=0))])
    steps = [("pca", decomposition.PCA(svd_solver="full")), ("lda", LinearDiscriminantAnalysis())]
    peer = Pipeline([*steps, _NEAREST])
    outer = list(StratifiedKFold(2 if tiny else 5, shuffle=True, random_state=0).split(X, y))

    def nested(searcher: Any) -> Usage:
        def scores() -> list:
            return [
                searcher.fit(X[rows], y[rows]).cv_results_["mean_test_score"] for rows, _ in outer
            ]

        return measure(scores, repeats=1 if tiny else 2)

    ours = nested(GridSearch(own, grid, cv=3))
    plain = nested(GridSearchCV(peer, grid, cv=3, scoring=_SCORING))
    shared = nested(
        dask_ml.model_selection.GridSearchCV(
            peer, grid, cv=3, scoring=_SCORING, scheduler="synchronous"
        )
    )
    assert_allclose(ours.result, plain.result)
    assert_allclose(
        np.sort(ours.result), np.sort(shared.result), atol=0.01
    )  # It weighs folds by size.
    work = "Nested PCA-then-LDA search on ORL, 4 sizes by 5 dimensions"
    return [
        cpu_ratio(work, "GridSearchCV's", plain, ours, 30),
        cpu_ratio(work, "dask-ml's", shared, ours, 12),
    ]


def _beside_single_fits(
    work: str, estimator: Any, grid: dict, data: tuple, target: float, tiny: bool
) -> Row:
    """Both sides run one split, since folds share nothing on either."""
    grid, split = (
        _thinned(grid, tiny),
        [next(StratifiedKFold(3, shuffle=True, random_state=0).split(*data))],
    )
    pipeline, prefixed = (
        Pipeline([("m", estimator), _NEAREST]),
        {f"m__{k}": v for k, v in grid.items()},
    )
    measure(lambda: GridSearch(estimator, _thinned(grid, True), cv=split).fit(*data))  # compiles
    ours = measure(lambda: GridSearch(estimator, grid, cv=split).fit(*data))
    plain = measure(lambda: GridSearchCV(pipeline, prefixed, cv=split, scoring=_SCORING).fit(*data))
    scores = [usage.result.cv_results_["mean_test_score"] for usage in (ours, plain)]
    # Discretised genes give equal distances, which scikit-learn settles in its own way.
    assert np.mean(np.isclose(*scores)) > (0.9 if isinstance(estimator, ISPCA) else 0.999)
    return cpu_ratio(work, "GridSearchCV's over our estimator,", plain, ours, target)


def _orchestration(tiny: bool) -> Row:
    """The share of a whole search, report and all, during which the workers are not fitting."""
    widths = np.geomspace(0.1, 10, 10).tolist()
    grid = {"n_components": list(range(2, 22, 2)), "t": widths, "sigma": widths, "reg": widths}
    with tempfile.TemporaryDirectory() as out, connect(workers=2) as client:
        warm_up(client)
        settings = {"methods": {"dagda": _thinned(grid, tiny)}, "classifiers": ["1nn"]}
        study = Study(data=inputs.DATA / "ORL.mat", out=out, **settings)
        usage = measure(lambda: search(study))
        fits = pd.read_csv(f"{out}/results.csv")["seconds"].sum()
    # Two workers fit side by side, so the wall time would be half that sum with no overhead.
    share = 1 - fits / 2 / usage.wall
    return Row(
        "10,000-point search on ORL",
        "share of wall time outside fits",
        share,
        None,
        0.1,
        str(usage),
    )


def _thinned(grid: dict, tiny: bool) -> dict:
    first = next(iter(grid))
    return {k: v[: 2 if k == first else 1] for k, v in grid.items()} if tiny else grid
