"""Preprocessing steps. Each is fitted on training rows, and applied to any rows as a lazy view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.errors import InputError, unknown
from dimred_dask.kernels.finite import IS_GAP, gaps_as
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import reciprocal, row_norms, row_sums, unit_rows
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import class_spread, column_spread, labelled
from dimred_dask.steps.preprocessing.automatic import AUTO, LEAST_READS, sampled_values
from dimred_dask.steps.preprocessing.batches import CORRECT_BATCHES, CorrectBatches
from dimred_dask.steps.preprocessing.pictures import (
    AUGMENT,
    FOR_PICTURES,
    ILLUMINATION,
    N_COPIES,
    Augment,
    Illumination,
)
from dimred_dask.steps.preprocessing.scopes import (
    BALANCE,
    ONLY,
    OnAssay,
    of_one_assay,
    steps_on,
    unscoped,
)
from dimred_dask.steps.preprocessing.thinning import THIN, Thin
from dimred_dask.steps.protocol import Fitted, Step
from dimred_dask.steps.responses import taught
from dimred_dask.steps.samples import Assays, Samples

LOGS = ("log1p", "log_cpm")
_ON_RAW_VALUES = (*LOGS, "drop_rare", THIN)


class Preprocessor(Fitted):
    @classmethod
    def learn(cls, train: Samples, *numbers: int) -> Self:
        return cls()


@dataclass(frozen=True, eq=False)
class Impute(Preprocessor, kind="impute"):
    """Fills a missing value with its feature's training mean, or with 0 if there was none."""

    means: np.ndarray

    @classmethod
    def learn(cls, train: Samples, *numbers: int) -> Self:
        missing = column_moments(train.matrix.then(IS_GAP)).mean
        zero_filled = column_moments(cls(np.zeros(train.shape[1])).apply(train)).mean
        return cls(zero_filled * reciprocal(1 - missing))

    def apply(self, rows: Samples) -> Matrix:
        return rows.matrix.then(gaps_as(self.means))


@dataclass(frozen=True, eq=False)
class Log1p(Preprocessor, kind="log1p"):
    """ln(1 + x)."""

    def apply(self, rows: Samples) -> Matrix:
        return rows.matrix.then(Entrywise(np.log1p, keeps_zeros=True))


@dataclass(frozen=True, eq=False)
class LogCPM(Preprocessor, kind="log_cpm"):
    """log2(1 + counts per million), with each sample's total taken over the training features."""

    row_wise = True

    def apply(self, rows: Samples) -> Matrix:
        factors = 1e6 * reciprocal(row_sums(rows.matrix))
        return rows.matrix.then(Entrywise(_log_scaled, by_row=(factors,), keeps_zeros=True))


@dataclass(frozen=True, eq=False)
class Asinh(Preprocessor, kind="asinh"):
    """asinh(x / c): a log above c, the first quartile of the positive values, and linear below."""

    cofactor: float

    @classmethod
    def learn(cls, train: Samples, *numbers: int) -> Self:
        values = sampled_values(train.matrix, np.arange(train.shape[0]))
        return cls(float(np.quantile(values[values > 0], 0.25)) if (values > 0).any() else 1.0)

    def apply(self, rows: Samples) -> Matrix:
        return rows.matrix.then(Entrywise(partial(_asinh, self.cofactor), keeps_zeros=True))


@dataclass(frozen=True, eq=False)
class Standardize(Preprocessor, kind="standardize"):
    """Training mean 0 and variance 1. A feature that was constant in training stays 0."""

    means: np.ndarray
    factors: np.ndarray

    @classmethod
    def learn(cls, train: Samples, *numbers: int) -> Self:
        moments = column_spread(train)
        deviations = np.sqrt(moments.within / moments.count)
        # A row-wise step can leave a constant feature differing in its last bits.
        real = deviations > 1e-14 * np.abs(moments.mean)
        return cls(moments.mean, reciprocal(deviations * real))

    def apply(self, rows: Samples) -> Matrix:
        return rows.matrix.minus(self.means, self.factors)

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray | None:
        return None if weights is None else self.factors[:, None] * weights


@dataclass(frozen=True, eq=False)
class UnitRows(Preprocessor, kind="unit_rows"):
    """Scales each sample to length 1."""

    row_wise = True

    def apply(self, rows: Samples) -> Matrix:
        return unit_rows(rows.matrix, row_norms(rows.matrix))


@dataclass(frozen=True, eq=False)
class KeepColumns(Preprocessor, kind="keep_columns"):
    """Keeps some features, in their order."""

    kept: np.ndarray

    def apply(self, rows: Samples) -> Matrix:
        return materialize(rows.matrix.take(columns=self.kept))

    def kept_columns(self) -> np.ndarray:
        return self.kept

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray | None:
        if weights is None:
            return None
        wider = np.zeros((width, weights.shape[1]))
        wider[self.kept] = weights
        return wider


def _balance(train: Samples) -> Standardize:
    """Give each matrix the same total variance, as multiblock methods do; the sum stays."""
    codes = _assays_in(train, BALANCE).codes
    totals = np.bincount(codes, column_spread(train).within)
    factors = np.sqrt(totals.sum() / max(np.count_nonzero(totals), 1) * reciprocal(totals))
    return Standardize(np.zeros(len(codes)), factors[codes])


def _assays_in(train: Samples, step: str) -> Assays:
    if train.assays is None:
        raise InputError(f"{step} is for several matrices, and the data is one.")
    return train.assays


def _top_variance(train: Samples, count: int) -> KeepColumns:
    return _top(column_spread(train).within, count)


def _top_fisher(train: Samples, count: int) -> KeepColumns:
    train = taught(train, takes_numbers=False)
    if train.labels is None:
        raise InputError("top_fisher needs labels. Give them, or use top_variance.")
    moments = class_spread(labelled(train))
    return _top(moments.between * reciprocal(moments.total), count)


def _top(merits: np.ndarray, count: int) -> KeepColumns:
    return KeepColumns(np.sort(np.argsort(-merits, kind="stable")[:count]))


def _drop_rare(train: Samples) -> KeepColumns:
    reads = column_spread(train).mean * train.shape[0]
    if not (counted := reads > LEAST_READS - 1e-6).any():
        raise InputError(f"No feature has {LEAST_READS} reads in all. Leave out drop_rare.")
    return KeepColumns(np.flatnonzero(counted))


# A name that ends in :N is given that number.
PREPROCESSORS: dict[str, Callable[..., Fitted]] = {
    "impute": Impute.learn,
    f"{THIN}:N": Thin.learn,
    "drop_rare": _drop_rare,
    "log1p": Log1p.learn,
    "log_cpm": LogCPM.learn,
    "asinh": Asinh.learn,
    CORRECT_BATCHES: CorrectBatches.learn,
    "standardize": Standardize.learn,
    ILLUMINATION: Illumination.learn,
    AUGMENT: Augment.learn,
    "unit_rows": UnitRows.learn,
    BALANCE: _balance,
    "top_variance:N": _top_variance,
    "top_fisher:N": _top_fisher,
}


class Preprocess(Step):
    """One step, named as `checked_steps` returns it."""

    def __init__(self, name: str) -> None:
        self.key = self.name = name
        self.action, self.assay = unscoped(name)
        self.count = _kept_count(self.action)

    @property
    def supervised(self) -> bool:
        return self.name.startswith("top_fisher")

    @property
    def may_mix(self) -> bool:
        return False

    def fit(self, train: Samples) -> Fitted:
        if not self.assay:
            return self._learnt(train)
        columns = _assays_in(train, self.name).columns_of(self.assay)
        if self.action == ONLY:
            return KeepColumns(columns)
        others = np.setdiff1d(np.arange(train.shape[1]), columns)
        if not len(columns):  # An earlier step has dropped them.
            return KeepColumns(others)
        assay_samples, rows = of_one_assay(train, columns)
        if len(rows) < 2:
            raise InputError(f"Under two training samples have the matrix {self.assay!r}.")
        fitted = self._learnt(assay_samples)
        if isinstance(fitted, KeepColumns):
            return KeepColumns(np.union1d(others, columns[fitted.kept]))
        return OnAssay(columns, fitted)

    def _learnt(self, train: Samples) -> Fitted:
        if self.count is None:
            return PREPROCESSORS[self.action](train)
        return PREPROCESSORS[f"{self.action.partition(':')[0]}:N"](train, self.count)

    def reads_often(self, matrix: Matrix) -> bool:
        return is_small(*matrix.shape)

    @property
    def needs_raw_values(self) -> bool:
        return self.name not in ("standardize", BALANCE)

    @property
    def n_copies(self) -> int:
        return N_COPIES if self.name == AUGMENT else 1

    def width(self, size: Size) -> int:
        if self.count is None or self.assay or self.name.startswith(THIN):
            return size.n_features
        return min(size.n_features, self.count)

    def cost(self, size: Size) -> Cost:
        return Cost(0, 0, (30 if self.name in FOR_PICTURES else 3) * size.scan)


def checked_steps(steps: str | Sequence[str]) -> list[str]:
    """Read a list of steps, or their names between commas. `none` means no step."""
    names = steps.split(",") if isinstance(steps, str) else steps
    names = ["".join(str(name).lower().split()).replace("-", "_") for name in names]
    names = [name for name in names if name not in ("", "none")]
    scopes = {unscoped(name)[1] for name in names}
    for name, assay in map(unscoped, names):
        if (name == ONLY and not assay) or (name in (AUTO, BALANCE) and assay):
            raise InputError(
                f"Write {ONLY}@MATRIX with a matrix, and {AUTO} and {BALANCE} without."
            )
    for assay in scopes:
        _check_order([name for name in steps_on(assay, names) if name != ONLY])
    return names


def _check_order(names: list[str]) -> None:
    for position, name in enumerate(names):
        kind = name.partition(":")[0]
        if f"{kind}:N" in PREPROCESSORS and not _kept_count(name):
            raise InputError(f"{name!r} needs a number from 1 up: {kind}:2000.")
        if name not in (*PREPROCESSORS, AUTO) and not _kept_count(name):
            raise unknown("preprocessing step", name, (*PREPROCESSORS, AUTO, "none"))
        if name == AUTO and not {"impute", *FOR_PICTURES}.issuperset(names[:position]):
            raise InputError("auto judges the values as they are read, so only impute may lead it.")
        if name in FOR_PICTURES and (name in names[:position] or "standardize" in names[:position]):
            raise InputError(f"Give {name} once, and before standardize: it needs the pictures.")
        if kind == THIN and not {"impute", "drop_rare"}.issuperset(names[:position]):
            raise InputError(f"Put {name} first: it takes the counts as they are read.")
        if kind in _ON_RAW_VALUES and CORRECT_BATCHES in names[:position]:
            raise InputError(f"Put {name} before {CORRECT_BATCHES}, which makes values negative.")
        for scaling in {"standardize", AUTO}.intersection(names[:position]):
            if kind in _ON_RAW_VALUES:
                raise InputError(f"Put {name} before standardize, which makes values negative.")
            if kind == "top_variance" and scaling != AUTO:
                raise InputError(f"Put {name} before standardize, which makes all variances equal.")


def _kept_count(name: str) -> int | None:
    """The N of a step such as `top_variance:N`; None for any other."""
    kind, _, count = name.partition(":")
    return int(count) if f"{kind}:N" in PREPROCESSORS and count.isdecimal() else None


def _log_scaled(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return np.log2(1 + values * factors)


def _asinh(cofactor: float, values: np.ndarray) -> np.ndarray:
    return np.arcsinh(values / cofactor)
