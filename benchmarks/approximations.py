"""Held-out accuracy of each iterative projection, at a size where the exact one runs too."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from benchmarks import inputs
from benchmarks.measure import Row
from dimred_dask import METHODS

_SETTINGS: dict[str, dict[str, Any]] = {
    "pca": {"n_components": 50},
    "lda": {},
    "ridge": {},
    "sflfda": {},
    "dagda": {},
    "rssdaie": {"max_iter": 20},
}


def run(tiny: bool) -> Iterator[Row]:
    counts, types = inputs.counts(*((600, 150) if tiny else (9000, 1500)))
    yield from _rows("counts", inputs.logged(counts), types, np.arange(len(types)) % 3 == 0)
    if not tiny:
        images, people, photographs = inputs.faces(9000, 32)
        X = normalize(images.reshape(len(images), -1))
        yield from _rows("faces", X, people, photographs % 3 == 0)


def _rows(data: str, X: Any, y: np.ndarray, test: np.ndarray) -> Iterator[Row]:
    for name, settings in _SETTINGS.items():
        right = {}
        for solver in ("exact", "iterative"):
            Z = METHODS[name](**settings, solver=solver).fit(X[~test], y[~test]).transform(X)
            right[solver] = (
                KNeighborsClassifier().fit(Z[~test], y[~test]).predict(Z[test]) == y[test]
            )
        exact, found = (100 * own.mean() for own in right.values())
        assert found > 0.7 * exact
        error = 100 * np.std(1.0 * right["exact"] - right["iterative"]) / np.sqrt(test.sum())
        detail = f"exact {exact:.1f}, iterative {found:.1f}; paired standard error {error:.1f}"
        yield Row(f"{name} on {data}", "points above exact", found - exact, -0.5, None, detail)
