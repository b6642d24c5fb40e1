"""Follow the original features through fitted steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dimred_dask.data.preprocess import KeepColumns
from dimred_dask.methods.results import Projection, Ranking
from dimred_dask.study.chains import Fitted

_USED_SHARE = 1e-3  # a row of a sparse W counts as chosen above this share of the largest


@dataclass(frozen=True, eq=False)
class RankedFeatures:
    """Original columns, best first, of which the first `n_chosen` were used."""

    columns: np.ndarray
    scores: np.ndarray
    n_chosen: int


def ranked_features(steps: Sequence[Fitted], n_features: int) -> RankedFeatures | None:
    """The last ranking of original features that the steps make, if they make one."""
    columns, found = np.arange(n_features), None
    for step in steps:
        if isinstance(step, Projection):
            if (scores := step.details.get("scores")) is None:
                return found
            order = np.argsort(-scores, kind="stable")
            n_chosen = int(np.count_nonzero(scores > _USED_SHARE * scores.max()))
            return RankedFeatures(columns[order], scores[order], n_chosen)
        if isinstance(step, Ranking):
            found = RankedFeatures(columns[step.order], step.scores[step.order], step.width)
        if isinstance(step, Ranking | KeepColumns):
            columns = columns[step.kept]
    return found


def surviving_columns(steps: Sequence[Fitted], n_features: int) -> np.ndarray:
    """The original columns that are left when the first step that mixes features is reached."""
    columns = np.arange(n_features)
    for step in steps:
        if isinstance(step, Ranking | KeepColumns):
            columns = columns[step.kept]
        elif isinstance(step, Projection) or step.row_wise:
            break
    return columns
