"""Follow the original features through fitted steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimred_dask.steps.protocol import Fitted, RankedFeatures


def ranked_features(steps: Sequence[Fitted], n_features: int) -> RankedFeatures | None:
    """The last ranking of original features that the steps make, if they make one."""
    columns, ranked = np.arange(n_features), None
    for step in steps:
        if (ranking := step.ranking()) is not None:
            ranked = replace(ranking, columns=columns[ranking.columns])
        if step.mixes:
            break
        columns = _after(step, columns)
    return ranked


def needed_columns(steps: Sequence[Fitted], n_features: int) -> np.ndarray:
    """The original columns on which the output depends."""
    columns = np.arange(n_features)
    for step in steps:
        if step.mixes or step.row_wise:
            break
        columns = _after(step, columns)
    return columns


def output_columns(steps: Sequence[Fitted], n_features: int) -> np.ndarray | None:
    """The original column behind each column of the output; None if a step mixes them."""
    columns = np.arange(n_features)
    for step in steps:
        if step.mixes:
            return None
        columns = _after(step, columns)
    return columns


def _after(step: Fitted, columns: np.ndarray) -> np.ndarray:
    kept = step.kept_columns()
    return columns if kept is None else columns[kept]
