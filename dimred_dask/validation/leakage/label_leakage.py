"""A feature that alone tells the classes apart is a true marker, or the label in disguise."""

import shlex
import warnings
from dataclasses import replace
from math import lgamma, log

import numpy as np
import pandas as pd

from dimred_dask.data.dataset import Dataset, feature_names
from dimred_dask.data.samples.headings import words_of
from dimred_dask.errors import listing
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import evenly_spaced, stratified_sample
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.refusals import Guard
from dimred_dask.steps.preprocessing.automatic import MANY_FEATURES
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.survival import Survival

_BY_LUCK = 0.01  # the most features that chance alone may be expected to give
_MAX_ROWS = 2000
_MAX_VALUES = 2**24
_SUSPECTS = 50
_MOST_SLIPS = 0.05  # of a class's samples, in a column that was typed by hand
_FEW_VALUES = 12
_LEAST_RANKED = 15
_SAME_RANKS = 0.999
_LABEL_WORDS = {"label", "class", "target", "outcome", "diagnosis", "dx"}


def check_label_leakage(samples: Samples, data: Dataset, guard: Guard) -> list[str]:
    """Refuse a code of the label among the features, and return a note of any perfect markers.

    This is judged on up to 2,000 samples.
    """
    n_rows = min(_MAX_ROWS, max(50, _MAX_VALUES // samples.shape[1]))
    rows = stratified_sample(samples.y, n_rows, 0)
    y = np.unique(samples.y[rows], return_inverse=True)[1]
    if data.image_shape is not None or not _is_beyond_luck(np.bincount(y), samples.shape[1]):
        return []
    matrix = samples.matrix.take(rows)
    moments = column_moments(matrix.then(GAPS_AS_ZERO), y)
    explained = moments.between * reciprocal(moments.total)
    suspects = np.sort(np.argsort(-explained)[:_SUSPECTS])
    table = pd.DataFrame(matrix.take(columns=suspects).collect(), columns=suspects)
    table = table[suspects[np.argsort(-explained[suspects], kind="stable")]]
    some = matrix.take(columns=evenly_spaced(np.arange(samples.shape[1]), _SUSPECTS)).collect()
    # Among genotypes or answers of yes and no, a real feature may well be one value in a class.
    among_measurements = pd.DataFrame(some).nunique().median() > _FEW_VALUES
    own_words = set(words_of(data.origin.roles.get("label", "label")).split())
    copies = []
    markers = []
    for column, name in zip(table, feature_names(data, table.columns.to_numpy()), strict=True):
        words = set(words_of(str(name)).split())
        repeats_the_heading = bool(own_words) and own_words <= words
        is_named_so = repeats_the_heading or not _LABEL_WORDS.isdisjoint(words)
        parts_all = _parts_all_classes(table[column], y)
        is_exact = parts_all and table[column].nunique() == y.max() + 1
        if _is_a_code(table[column], y):
            is_copy = is_named_so or among_measurements
            is_copy |= is_exact and samples.shape[1] < MANY_FEATURES
        else:
            is_a_finer_code = repeats_the_heading and table[column].nunique() <= _FEW_VALUES
            is_narrow = samples.shape[1] < MANY_FEATURES
            is_copy = parts_all and (is_a_finer_code or (is_named_so and is_narrow))
        if is_copy:
            copies.append(str(name))
        elif parts_all:
            markers.append(name)
    _refuse_copies(copies, guard)
    if not markers:
        return []
    return [f"Each of these features alone tells all classes apart: {listing(markers, 5)}."]


def check_outcome_leakage(samples: Samples, data: Dataset, guard: Guard) -> None:
    """Refuse a feature that ranks the samples as a measure or a time does, or codes the event."""
    target = samples.target
    if isinstance(target, Survival) and 0 < target.events[target.known].mean() < 1:
        events = Classes.numbered(np.where(target.known, target.events, -1))
        check_label_leakage(replace(samples, target=events), data, guard)
    rows = stratified_sample(target.strata, max(50, _MAX_VALUES // 16 // samples.shape[1]), 0)
    truth = pd.Series(target.times[rows] if isinstance(target, Survival) else samples.values[rows])
    if len(rows) < _LEAST_RANKED or data.image_shape is not None:
        return
    X = samples.matrix.take(rows).then(GAPS_AS_ZERO).collect()
    pulls = np.abs((truth.rank() - truth.rank().mean()).to_numpy() @ X) * reciprocal(X.std(axis=0))
    suspects = np.sort(np.argsort(-pulls)[:_SUSPECTS])
    table = pd.DataFrame(samples.matrix.take(rows, suspects).collect(), columns=suspects)
    table = table.loc[:, table.count() >= _LEAST_RANKED]
    with warnings.catch_warnings(action="ignore"):  # of constant columns
        agreement = table.corrwith(truth, method="spearman").abs()
    copies = feature_names(data, agreement.index[agreement > _SAME_RANKS].to_numpy())
    _refuse_copies(list(map(str, copies)), guard)


def _refuse_copies(copies: list[str], guard: Guard) -> None:
    if copies:
        guard.refuse(
            "confounding",
            f"The feature(s) {listing(copies, 5)} look like a copy of the label, from which a "
            "model would read the answer (label leakage).",
            f"Leave them out with --drop-columns {shlex.quote(','.join(copies))}.",
        )


def _is_beyond_luck(counts: np.ndarray, n_features: int) -> bool:
    """Whether no feature of noise would be expected to put these classes in order."""
    orderings = lgamma(len(counts) + 1) + sum(map(lgamma, counts + 1)) - lgamma(counts.sum() + 1)
    return log(n_features) + orderings <= log(_BY_LUCK)


def _parts_all_classes(values: pd.Series, y: np.ndarray) -> bool:
    by_class = values.groupby(y)
    lows = np.sort(by_class.min())
    highs = np.sort(by_class.max())
    return bool((highs[:-1] < lows[1:]).all())


def _is_a_code(values: pd.Series, y: np.ndarray) -> bool:
    """Whether each class has one value, but for gaps and a few slips, and not all the same one."""
    if values.nunique() > y.max() + 1:
        return False
    counts = pd.crosstab(y, values)
    is_steady = counts.max(axis=1) >= (1 - _MOST_SLIPS) * counts.sum(axis=1) - 0.5
    return len(counts) > y.max() and bool(is_steady.all()) and counts.idxmax(axis=1).nunique() > 1
