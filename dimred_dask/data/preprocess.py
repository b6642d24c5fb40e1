"""Preprocessing steps. Each is fitted on training rows, and applied to any rows as a lazy view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.blocks.sources import Block
from dimred_dask.errors import InputError, unknown
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import reciprocal, row_norms, row_totals, unit_rows

NAMES = ("impute", "log1p", "log_cpm", "standardize", "unit_rows", "top_variance:N")
LOGS = ("log1p", "log_cpm")


@dataclass(frozen=True, eq=False)
class Impute:
    """Fills a missing value with its feature's training mean, or with 0 if there was none."""

    means: np.ndarray
    row_wise: ClassVar[bool] = False

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.then(Entrywise(_fill, by_column=(self.means,), keeps_zeros=True))


@dataclass(frozen=True, eq=False)
class Log1p:
    """ln(1 + x)."""

    row_wise: ClassVar[bool] = False

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.then(Entrywise(np.log1p, keeps_zeros=True))


@dataclass(frozen=True, eq=False)
class LogCPM:
    """log2(1 + counts per million), with each sample's total taken over the training features."""

    row_wise: ClassVar[bool] = True

    def apply(self, matrix: Matrix) -> Matrix:
        factors = 1e6 * reciprocal(row_totals(matrix, _row_sums))
        return matrix.then(Entrywise(_log_scaled, by_row=(factors,), keeps_zeros=True))


@dataclass(frozen=True, eq=False)
class Standardize:
    """Training mean 0 and variance 1. A feature that was constant in training stays 0."""

    means: np.ndarray
    factors: np.ndarray
    row_wise: ClassVar[bool] = False

    def apply(self, matrix: Matrix) -> Matrix:
        return matrix.then(Entrywise(_standardized, by_column=(self.means, self.factors)))


@dataclass(frozen=True, eq=False)
class UnitRows:
    """Scales each sample to length 1."""

    row_wise: ClassVar[bool] = True

    def apply(self, matrix: Matrix) -> Matrix:
        return unit_rows(matrix, row_norms(matrix))


@dataclass(frozen=True, eq=False)
class KeepColumns:
    """Keeps some features, in their order."""

    kept: np.ndarray
    row_wise: ClassVar[bool] = False

    def apply(self, matrix: Matrix) -> Matrix:
        return materialize(matrix.take(columns=self.kept))


Preprocessor = Impute | Log1p | LogCPM | Standardize | UnitRows | KeepColumns


def fit_preprocessor(name: str, matrix: Matrix) -> Preprocessor:
    """Fit one step, named as `checked_steps` returns it."""
    if name == "impute":
        missing = column_moments(matrix.then(Entrywise(_is_missing, keeps_zeros=True))).mean
        zero_filled = column_moments(Impute(np.zeros(matrix.shape[1])).apply(matrix)).mean
        return Impute(zero_filled * reciprocal(1 - missing))
    if name == "standardize":
        moments = column_moments(matrix)
        deviations = np.sqrt(moments.within / moments.count)
        # A row-wise step can leave a constant feature differing in its last bits.
        real = deviations > 1e-14 * np.abs(moments.mean)
        return Standardize(moments.mean, reciprocal(deviations * real))
    if (count := kept_count(name)) is not None:
        order = np.argsort(-column_moments(matrix).within, kind="stable")
        return KeepColumns(np.sort(order[:count]))
    stateless: dict[str, Preprocessor] = {"log1p": Log1p(), "log_cpm": LogCPM()}
    return stateless.get(name, UnitRows())


def kept_count(name: str) -> int | None:
    """The N of `top_variance:N`; None for any other step."""
    kind, _, count = name.partition(":")
    return int(count) if kind == "top_variance" and count.isdecimal() else None


def checked_steps(steps: str | Sequence[str]) -> list[str]:
    """Read a list of steps, or their names between commas. `none` means no step."""
    names = steps.split(",") if isinstance(steps, str) else steps
    names = ["".join(str(name).lower().split()).replace("-", "_") for name in names]
    names = [name for name in names if name not in ("", "none")]
    for position, name in enumerate(names):
        if name.startswith("top_variance") and not kept_count(name):
            raise InputError(f"{name!r} needs a number of features from 1 up: top_variance:2000.")
        if name not in NAMES and not kept_count(name):
            raise unknown("preprocessing step", name, (*NAMES, "none"))
        if name in LOGS and "standardize" in names[:position]:
            raise InputError(f"Put {name} before standardize, which makes values negative.")
        if kept_count(name) and "standardize" in names[:position]:
            raise InputError(f"Put {name} before standardize, which makes all variances equal.")
    return names


def _fill(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), means, values)


def _is_missing(values: np.ndarray) -> np.ndarray:
    return np.isnan(values).astype(np.float64)


def _row_sums(block: Block) -> np.ndarray:
    return block.sum(axis=1)


def _log_scaled(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return np.log2(1 + values * factors)


def _standardized(values: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
    centred = values - means
    centred *= factors
    return centred
