"""Which other columns of the sheet predict the label, and so could be what a model has learnt."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dimred_dask.data.columns import as_numbers
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.names import names_ids
from dimred_dask.data.tables.numerals import NotANumberError
from dimred_dask.engine.folds import Fold
from dimred_dask.steps.protocol import Predictions
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.intervals import effective_count
from dimred_dask.validation.metrics import METRICS

_LEAST_GAIN = 0.2  # of the way from guessing to a perfect score
_LEVEL = 0.05  # for all columns together
_MAX_ROWS, _MAX_NUMERIC_LEVELS = 20_000, 12
_TECHNICAL = re.compile(
    r"batch|process|scan|sequencer|instrument|platform|flowcell|operator|technician|hospital|cohort"
    r"|(?<![a-z])(plate|run|lane|chip|array|slide|pool|lot|kit|cage|site|cent(er|re)|lab|study|date"
    r"|day|week|month|year|order)s?(?![a-z])"
)
_DATE = re.compile(r"\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}([ T].*)?|\d{4}-\d\d")


def confounders(
    samples: Samples, data: Dataset, folds: Sequence[Fold]
) -> list[dict[str, str | float]]:
    """The columns that predict clearly better than guessing, by their balanced accuracy.

    A column predicts by the class that its value most often had in a fold's training rows. So one
    whose values never reach a test fold, such as the groups, cannot flatter the search, nor count.
    """
    roles = {name: role for role, name in data.origin.roles.items()}
    names = [name for name in data.columns if roles.get(name) not in ("label", "id")]
    names += [name for name in [data.origin.roles.get("batch")] if name and name not in names]
    rows = np.flatnonzero((samples.y >= 0) & np.any([fold.roles for fold in folds], axis=0))
    rows = rows[:: -(-len(rows) // _MAX_ROWS)]
    y, found = np.unique(samples.y[rows], return_inverse=True)[1], {}
    independent = effective_count(samples, rows, False) / len(rows)
    for name in names:
        text = pd.Series(data.columns[name][rows], dtype=object)
        dated = text.dropna().iloc[:20].map(_DATE.fullmatch)
        is_dates = len(dated) > 0 and bool(dated.notna().all())
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
        technical = is_dates or roles.get(name) == "batch" or bool(_TECHNICAL.search(spaced))
        codes = _levels(text, int(y.max()) + 1, is_dates=is_dates)
        counts = _counts(codes, y, codes.max() + 1, int(y.max()) + 1)
        if not technical and (_renames(counts[1:]) or _is_serial(name, text)):
            continue
        score, chance = _looked_up(codes, y, [fold.roles[rows] for fold in folds])
        clear = _association(counts, independent) < _LEVEL / len(names)
        if clear and score >= chance + _LEAST_GAIN * (1 - chance):
            found[name] = score
    return [{"column": name, "score": found[name]} for name in sorted(found, key=found.get)[::-1]]  # type: ignore[arg-type]


def _levels(text: pd.Series, n_classes: int, *, is_dates: bool) -> np.ndarray:
    """Codes from 1, and 0 where missing. Many numbers or dates are cut into equal ranges."""
    codes, names = pd.factorize(text)
    if len(names) <= max(_MAX_NUMERIC_LEVELS, 2 * n_classes):
        return codes + 1
    if is_dates:
        values = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    else:
        try:
            values = pd.Series(as_numbers(text.to_numpy()))
        except NotANumberError:
            return codes + 1
    n_ranges = max(n_classes, min(_MAX_NUMERIC_LEVELS, len(text) // 8))
    return np.ceil(values.rank(pct=True).fillna(0).to_numpy() * n_ranges).astype(int)


def _is_serial(name: str, text: pd.Series) -> bool:
    """Whether it only numbers or names the samples, which often stand in order of class."""
    if not text.is_unique:
        return False
    numbers = pd.to_numeric(text, errors="coerce")
    return names_ids(name) or bool((numbers.diff().dropna() > 0).all() and (numbers % 1 == 0).all())


def _counts(codes: np.ndarray, y: np.ndarray, n_levels: int, n_classes: int) -> np.ndarray:
    return np.bincount(codes * n_classes + y, minlength=n_levels * n_classes).reshape(n_levels, -1)


def _renames(counts: np.ndarray) -> bool:
    return all(np.count_nonzero(counts, axis=axis).max(initial=0) <= 1 for axis in (0, 1))


def _looked_up(codes: np.ndarray, y: np.ndarray, folds: list[np.ndarray]) -> tuple[float, float]:
    """The balanced accuracy of looking each test row's level up, and that of guessing."""
    truths, guesses = [], []
    for roles in folds:
        train, test = Fold(roles).train, Fold(roles).test
        counts = _counts(codes[train], y[train], codes.max() + 1, y.max() + 1)
        guesses.append((counts / np.maximum(counts.sum(axis=0), 1)).argmax(axis=1)[codes[test]])
        truths.append(y[test])
    truth, metric = np.concatenate(truths), METRICS["balanced_accuracy"]
    return metric(truth, Predictions(np.concatenate(guesses))), 1 / max(len(np.unique(truth)), 1)


def _association(counts: np.ndarray, independent: float) -> float:
    """The p-value of Pearson's test, with the rows counted at this share of their number."""
    counts = counts[counts.any(axis=1)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (len(counts) - 1) * (counts.shape[1] - 1)
    statistic = independent * ((counts - expected) ** 2 / expected).sum()
    return float(chdtrc(freedom, statistic)) if freedom else 1.0
