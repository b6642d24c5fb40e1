"""Batch effects: technical columns that predict the label, and so could be what a model learns."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dimred_dask.data.dataset import Dataset
from dimred_dask.data.names import folded
from dimred_dask.data.samples.columns import as_numbers
from dimred_dask.data.samples.headings import are_dates, describe_the_samples, is_technical
from dimred_dask.data.tables.numerals import NotANumberError
from dimred_dask.engine.folds import Fold
from dimred_dask.kernels.sampling import rows_by_class
from dimred_dask.metrics.accuracy import BALANCED_ACCURACY
from dimred_dask.settings.reading import COVARIATE
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes, ClassPrediction
from dimred_dask.validation.class_sizes import class_sizes
from dimred_dask.validation.estimates import effective_count
from dimred_dask.validation.leakage.grouping import with_groups
from dimred_dask.validation.leakage.quick_model import N_FOLDS, QuickModel
from dimred_dask.validation.leakage.subjects import Subjects

_LEAST_GAIN = 0.1  # of the way from chance to a perfect score
_LEVEL = 0.05  # for all columns together
_MAX_ROWS = 20_000
_MAX_NUMERIC_LEVELS = 12
_SOME_FALL = 0.05


@dataclass(frozen=True, eq=False)
class Confounder:
    column: str
    score: float  # the balanced accuracy that it gives alone
    text: np.ndarray  # its value for each sample


@dataclass(frozen=True)
class AcrossBatches:
    """What a quick model scores in ordinary folds, and with whole batches held out."""

    within: float
    across: float
    falls: bool


def confounders(
    samples: Samples,
    data: Dataset,
    folds: Sequence[Fold],
    shared: Subjects | None,
    dropped: Sequence[str | int] = (),
) -> list[Confounder]:
    """The technical columns that predict clearly better than chance, the strongest first.

    A column predicts by the class that its value most often had in a fold's training rows. So one
    whose values never reach a test fold, such as the groups, cannot flatter the search, nor count.
    Subjects that are `shared` between the folds count as batches.
    """
    spared = {folded(str(name)) for name in dropped}
    columns = {name: text for name, text in technical_columns(data) if folded(name) not in spared}
    if shared is not None:
        columns[shared.column] = shared.names
    if not columns:
        return []
    rows = np.flatnonzero(samples.target.known & np.any([fold.roles for fold in folds], axis=0))
    rows = rows[:: -(-len(rows) // _MAX_ROWS)]
    classes, y = np.unique(samples.y[rows], return_inverse=True)
    independent = effective_count(samples, rows, False) / len(rows)
    found = []
    for name, text in columns.items():
        codes = _levels(text[rows], len(classes))
        counts = _counts(codes, y, codes.max() + 1, len(classes))
        score, chance = _looked_up(codes, y, [fold.roles[rows] for fold in folds])
        # However few the samples, a perfect match is a fault of the design.
        clear = score == 1 or _association(counts, independent) < _LEVEL / len(columns)
        if clear and score > chance + _LEAST_GAIN * (1 - chance):
            found.append(Confounder(name, score, text))
    return sorted(found, key=lambda confounder: -confounder.score)


def across_batches(
    quick_model: QuickModel, confounder: Confounder, steps: list[str]
) -> AcrossBatches:
    """Holding a large batch out leaves little to train on, so random parts as big are a foil."""
    samples = quick_model.samples
    levels = _levels(confounder.text[quick_model.rows], len(np.unique(samples.y)))
    sides = pd.factorize(levels)[0] % N_FOLDS
    units = np.arange(len(sides)) if samples.groups is None else pd.factorize(samples.groups)[0]
    firsts = np.unique(units, return_index=True)[1]
    at_random = np.random.default_rng(0).permutation(sides[firsts])[units]
    within = quick_model.score(steps)
    across = quick_model.score(steps, _parts(sides))
    foil = quick_model.score(steps, _parts(at_random))
    margin = max(_SOME_FALL, min((foil - quick_model.chance) / 3, 2 * quick_model.error))
    is_lost = within > quick_model.chance + quick_model.error and not quick_model.beats_chance(
        across
    )
    is_hopeless = confounder.score == 1 and not quick_model.beats_chance(across)
    falls = is_lost or is_hopeless or min(foil, within) - across > margin
    return AcrossBatches(within, across, falls)


def working_design(samples: Samples, confounder: Confounder) -> str:
    """Advice that holds the batches out, and that these samples are enough for."""
    name = confounder.column
    labelled = samples.target.known
    codes, levels = pd.factorize(confounder.text)
    present = class_sizes(samples, labelled) > 0
    is_coarse = codes.min() >= 0 and 2 * len(levels) <= len(codes)
    if is_coarse and class_sizes(with_groups(samples, codes), labelled)[present].min() >= 3:
        return f"Hold whole batches out, with --group-column {shlex.quote(name)}."
    for code in np.argsort(np.bincount(codes), kind="stable") if is_coarse else ():
        tested = codes == code
        trains_all = class_sizes(samples, ~tested)[present].min() >= 2
        tests_several = np.count_nonzero(class_sizes(samples, tested)) >= 2
        splits_groups = samples.groups is not None and bool(
            np.isin(samples.groups[tested], samples.groups[~tested]).any()
        )
        if trains_all and tests_several and not splits_groups:
            condition = shlex.quote(f"{name}={levels[code]}")
            return f"Test on a batch that training has not seen, with --test-where {condition}."
    return (
        "No split of these samples can tell the class from the batch. That takes batches that each "
        "hold several classes, or three batches of each class."
    )


def technical_columns(data: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    """A covariate is a predictor by the user's own choice, and so is not among them."""
    roles = data.origin.roles
    spared = {name for role, name in roles.items() if role.startswith(("label", "id", COVARIATE))}
    for name in data.columns:
        if name not in spared:
            text = data.columns[name]
            is_named_so = is_technical(name, holds_dates=_holds_dates(text))
            if name == roles.get("batch") or (is_named_so and not _is_clinical(name, text, data)):
                yield name, text


def _is_clinical(name: str, text: np.ndarray, data: Dataset) -> bool:
    """A `cohort` of cases and controls, or a `site` in the body, only restates the label."""
    if "batch" in name.lower():
        return False
    values = pd.Series(text).dropna().unique()
    if describe_the_samples(values):
        return True
    labels = () if data.labels is None else pd.Series(data.labels).dropna().unique()
    is_worded = not any(str(label).lstrip("-").isdigit() for label in labels)
    return is_worded and set(map(folded, values)) == set(map(folded, labels))


def _holds_dates(text: np.ndarray) -> bool:
    return are_dates([value for value in text[:20] if value is not None])


def _parts(sides: np.ndarray) -> list[np.ndarray]:
    return [rows for rows in rows_by_class(sides) if len(rows)]


def _levels(cells: np.ndarray, n_classes: int) -> np.ndarray:
    """Codes from 1, and 0 where missing. Many numbers or dates are cut into equal ranges."""
    text = pd.Series(cells, dtype=object)
    codes, names = pd.factorize(text)
    if len(names) <= max(_MAX_NUMERIC_LEVELS, 2 * n_classes, len(text) // 8):
        return codes + 1
    if _holds_dates(cells):
        values = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    else:
        try:
            values = pd.Series(as_numbers(text.to_numpy()))
        except NotANumberError:
            return codes + 1
    n_ranges = max(n_classes, min(_MAX_NUMERIC_LEVELS, len(text) // 8))
    return np.ceil(values.rank(pct=True).fillna(0).to_numpy() * n_ranges).astype(int)


def _counts(codes: np.ndarray, y: np.ndarray, n_levels: int, n_classes: int) -> np.ndarray:
    return np.bincount(codes * n_classes + y, minlength=n_levels * n_classes).reshape(n_levels, -1)


def _looked_up(codes: np.ndarray, y: np.ndarray, folds: list[np.ndarray]) -> tuple[float, float]:
    """The balanced accuracy of looking each test row's level up, and the chance level."""
    tested = []
    guesses = []
    for roles in folds:
        train = Fold(roles).train
        test = Fold(roles).predicted
        counts = _counts(codes[train], y[train], codes.max() + 1, y.max() + 1)
        guesses.append((counts / np.maximum(counts.sum(axis=0), 1)).argmax(axis=1)[codes[test]])
        tested.append(test)
    truth = Classes.numbered(y).take(np.concatenate(tested))
    score = BALANCED_ACCURACY(truth, ClassPrediction(np.concatenate(guesses)))
    return score, 1 / max(len(truth.present_strata), 1)


def _association(counts: np.ndarray, independent: float) -> float:
    """The p-value of Pearson's test, with the rows counted at this share of their number."""
    counts = counts[counts.any(axis=1)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (len(counts) - 1) * (counts.shape[1] - 1)
    statistic = independent * ((counts - expected) ** 2 / expected).sum()
    return float(chdtrc(freedom, statistic)) if freedom else 1.0
