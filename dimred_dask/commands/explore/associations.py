"""What clusters are like: the features that mark them, and the sheet's columns that they follow."""

from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.samples.columns import as_numbers
from dimred_dask.data.tables.numerals import NotANumberError
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import reciprocal, row_sums
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.leakage.confounders import technical_columns

CLOSE = 0.3  # an association that is worth a word
_MOST_ROWS = 20_000
_MOST_NUMERIC_LEVELS = 12
_MOST_LEVELS = 1000
_SHOWN_LEVELS = 3


def marker_effects(matrix: Matrix, clusters: np.ndarray) -> np.ndarray:
    """By cluster and feature: its mean less the highest of the others', in standard deviations."""
    moments = column_moments(matrix, clusters)
    second, highest = np.sort(moments.means, axis=0)[-2:]
    gaps = moments.means - np.where(moments.means == highest, second, highest)
    return gaps * reciprocal(np.sqrt(moments.total / moments.count))


def column_associations(data: Dataset, clusters: np.ndarray) -> list[dict[str, Any]]:
    """For each column that describes the samples, from the closest: 0 is chance, and 1 a match."""
    rows = np.arange(len(clusters))[:: -(-len(clusters) // _MOST_ROWS)]
    found = []
    for name in (name for name in data.columns if name != data.origin.roles.get("id")):
        text = pd.Series(data.columns[name][rows], dtype=object).dropna()
        assigned = clusters[rows][text.index]
        n_levels = text.nunique()
        if n_levels < 2 or len(np.unique(assigned)) < 2:
            continue
        if (
            numbers := _numbers(text) if name != data.origin.roles.get("label") else None
        ) is not None:
            found.append({"column": name, "kind": "number", **_with_numbers(numbers, assigned)})
        elif n_levels <= min(len(text) / 2, _MOST_LEVELS):
            found.append({"column": name, "kind": "category", **_with_categories(text, assigned)})
    batches = {name for name, _ in technical_columns(data)}
    found = [association | {"is_batch": association["column"] in batches} for association in found]
    return sorted(found, key=lambda association: -association["score"])


def colouring(text: np.ndarray, kind: str) -> list[str]:
    """A column's values for a legend: numbers in quartiles, and categories as they are."""
    values = pd.Series(text, dtype=object)
    if kind == "number":
        values = pd.Series(pd.qcut(as_numbers(text), 4, duplicates="drop")).astype(object)
        values = values.map(lambda part: f"to {part.right:.4g}", na_action="ignore")
    return values.fillna("not given").tolist()


def depth_association(samples: Samples, steps: list[str], clusters: np.ndarray) -> float | None:
    """For counts. Shallow samples have more zeros, which no scaling by their totals undoes."""
    if "log_cpm" not in steps or len(np.unique(clusters)) < 2:
        return None
    depths = row_sums(samples.matrix.then(GAPS_AS_ZERO))
    return _with_numbers(depths, clusters)["score"]


def _numbers(text: pd.Series) -> np.ndarray | None:
    try:
        values = as_numbers(text.to_numpy())
    except NotANumberError:
        return None
    return values if text.nunique() > _MOST_NUMERIC_LEVELS and np.isfinite(values).all() else None


def _with_numbers(values: np.ndarray, clusters: np.ndarray) -> dict[str, Any]:
    """The adjusted share of the ranks' variance that the clusters explain; and their medians."""
    ranks = pd.Series(values).rank()
    groups = ranks.groupby(clusters)
    left = ((ranks - groups.transform("mean")) ** 2).sum() / max(len(ranks) - groups.ngroups, 1)
    medians = pd.Series(values).groupby(clusters).median()
    typical = {str(code + 1): f"median {value:.4g}" for code, value in medians.items()}
    return {"score": float(1 - left / (ranks.var() or left or 1)), "by_cluster": typical}


def _with_categories(text: pd.Series, clusters: np.ndarray) -> dict[str, Any]:
    """Adjusted mutual information (Vinh et al., 2010); and each cluster's commonest values."""
    from sklearn.metrics import adjusted_mutual_info_score

    typical = {
        str(code + 1): ", ".join(
            f"{name} ({share:.0%})"
            for name, share in levels.value_counts(normalize=True)[:_SHOWN_LEVELS].items()
        )
        for code, levels in text.groupby(clusters)
    }
    score = adjusted_mutual_info_score(pd.factorize(text)[0], clusters)
    return {"score": float(score), "by_cluster": typical}
