"""A feature that alone tells all classes apart is a true marker, or the label in disguise."""

from math import lgamma, log

import numpy as np

from dimred_dask.data.dataset import Dataset
from dimred_dask.errors import listing
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.steps.samples import Samples

_BY_LUCK = 0.01  # the most features that chance alone may be expected to give
_MAX_ROWS, _MAX_VALUES, _SUSPECTS = 2000, 2**24, 50


def giveaway_notes(samples: Samples, data: Dataset) -> list[str]:
    """Name the features on which no two classes overlap, judged on up to 2,000 samples."""
    n_rows = min(_MAX_ROWS, max(50, _MAX_VALUES // samples.shape[1]))
    rows = stratified_sample(samples.y, n_rows, 0)
    y = np.unique(samples.y[rows], return_inverse=True)[1]
    counts = np.bincount(y)
    orderings = lgamma(len(counts) + 1) + sum(map(lgamma, counts + 1)) - lgamma(len(y) + 1)
    if log(samples.shape[1]) + orderings > log(_BY_LUCK):
        return []
    matrix = samples.matrix.take(rows)
    moments = column_moments(matrix.then(GAPS_AS_ZERO), y)
    explained = moments.between * reciprocal(moments.total)
    suspects = np.sort(np.argsort(-explained)[:_SUSPECTS])
    X = matrix.take(columns=suspects).collect()
    low, high = (
        np.array([end(X[y == k], axis=0) for k in range(len(counts))]) for end in (np.min, np.max)
    )
    found = suspects[(np.sort(high, axis=0)[:-1] < np.sort(low, axis=0)[1:]).all(axis=0)]
    found = found[np.argsort(-explained[found], kind="stable")]
    if not len(found):
        return []
    names = found if data.feature_names is None else data.feature_names[found]
    return [
        f"Each of these features alone tells all classes apart: {listing(names, 5)}. If one is a "
        "copy of the label, a date or a running number, leave it out with --drop-columns."
    ]
