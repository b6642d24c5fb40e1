"""Follow the original features through fitted steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimred_dask.steps.protocol import Fitted, RankedFeatures
from dimred_dask.steps.reductions import Select

_SHORT_LIST = 100


def ranked_features(steps: Sequence[Fitted], n_features: int) -> RankedFeatures | None:
    """The last ranking of original features that the steps make, if they make one."""
    columns = np.arange(n_features)
    ranked = None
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


def n_unmixed(steps: Sequence[Fitted]) -> int:
    """How many steps lead before one mixes the features."""
    return next((number for number, step in enumerate(steps) if step.mixes), len(steps))


def used_columns(steps: Sequence[Fitted], n_features: int) -> np.ndarray:
    """The original column behind each that reaches the first step that mixes, or else the end."""
    columns = np.arange(n_features)
    for step in steps[: n_unmixed(steps)]:
        columns = _after(step, columns)
    return columns


def _after(step: Fitted, columns: np.ndarray) -> np.ndarray:
    kept = step.kept_columns()
    return columns if kept is None else columns[kept]


def short_list(steps: Sequence[Fitted], ranked: RankedFeatures, n_features: int) -> np.ndarray:
    """The features that were selected; or, of a model that weighs them all, its heaviest few."""
    count = len(used_columns(steps, n_features))
    if any(isinstance(step, Select) for step in steps):
        return ranked.columns[:count]
    if any(step.runs_foreign_code for step in steps):
        return ranked.columns[: ranked.n_chosen]
    return ranked.columns[: min(ranked.n_chosen, _SHORT_LIST, max(1, count // 4))]
