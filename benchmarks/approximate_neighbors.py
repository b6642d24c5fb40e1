"""Approximate same-class and other-class neighbours, beside our exact sweep."""

from collections.abc import Iterator

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks import inputs
from benchmarks.measure import Row, Usage, cpu_ratio, measure
from dimred_dask import PCA
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.kernels.neighbor_cells import search_cells
from dimred_dask.kernels.neighbor_lists import OTHER, SAME
from dimred_dask.kernels.neighbors import sweep

_LENGTH = 8


def run(tiny: bool) -> Iterator[Row]:
    counts, y = inputs.counts(*((3000, 200) if tiny else (200_000, 4000)))
    yield from _rows("counts", inputs.logged(counts), y)
    images, y, _ = inputs.faces(3000 if tiny else 200_000, 24)
    yield from _rows("images", normalize(images.reshape(len(y), -1).astype(np.float32)), y)


def _rows(name: str, data: object, y: np.ndarray) -> list[Row]:
    X = PCA(n_components=50, solver="iterative").fit_transform(data)

    def cells(n_rows: int) -> Usage:
        return measure(lambda: search_cells(as_matrix(X[:n_rows]), y[:n_rows], _LENGTH))

    cells(300), sweep(as_matrix(X[:300]), y[:300], _LENGTH)  # load the compiled loops
    tenth, ours = cells(len(X) // 10), cells(len(X))
    exact = measure(lambda: sweep(as_matrix(X), y, _LENGTH))
    found, truth = ours.result.neighbors.lists.indices, exact.result.lists.indices
    shared = (found[..., None] == truth[..., None, :]).any(axis=-1)
    recalls = shared[:, SAME].mean(), shared[:, OTHER].mean()
    assert min(recalls) > 0.85
    work = f"Neighbours among 50 axes of 200,000 {name}"
    detail = "same class {:.3f}, other classes {:.3f}".format(*recalls)
    return [
        cpu_ratio(work, "the exact sweep's", exact, ours, 5),
        Row(work, "recall over all rows", min(recalls), 0.93, None, detail),
        Row(work, "CPU time over a tenth of the rows'", ours.cpu / tenth.cpu, None, 25, str(tenth)),
    ]
