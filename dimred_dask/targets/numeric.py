"""What the outcomes share that are predicted by one number: a measure, or a risk."""

from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from dimred_dask.targets.classes import UNLABELLED, Classes
from dimred_dask.targets.target import Prediction, RowSelection, Target, group_means

_PARTS = {2: ("lower half", "upper half"), 3: ("lowest third", "middle third", "highest third")}


@dataclass(frozen=True, eq=False)
class NumericPrediction(Prediction):
    values: np.ndarray

    def pooled(self, groups: np.ndarray, weights: np.ndarray, width: int) -> Self:
        return type(self)(group_means(self.values[:, None], groups, weights)[:, 0])

    def columns(self, horizon: float | None = None) -> dict[str, Any]:
        """What a table says of each row."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class NumericTarget(Target):
    """Its strata are settled once, on all samples, so that every fold has the same."""

    codes: np.ndarray
    names: tuple[str, ...]

    @property
    def strata(self) -> np.ndarray:
        return self.codes

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return self.names

    def take(self, rows: RowSelection) -> Self:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {
            name: part[rows] for name, part in parts.items() if isinstance(part, np.ndarray)
        }
        return replace(self, **arrays)

    @abstractmethod
    def regressed_on(self, Z: np.ndarray) -> np.ndarray:
        """The unpenalised coefficients of some standardised columns. Every row must be known."""

    @abstractmethod
    def residuals(self, offsets: np.ndarray) -> np.ndarray:
        """What a regression has left to predict, on the scale of the predictions `offsets`."""

    def response(self) -> np.ndarray:
        """One number for each row, which a regression can be fitted to; NaN if it is unknown."""
        known = self.known
        response = np.full(len(self), np.nan)
        response[known] = self.take(known).residuals(np.zeros(np.count_nonzero(known)))
        return response

    def as_classes(self) -> Classes:
        return quantile_classes(self.response(), 2)


def quantile_classes(values: np.ndarray, count: int) -> Classes:
    """Halves or thirds, as nearly even as ties allow. Heavy ties can leave a class empty."""
    known = ~np.isnan(values)
    levels, sizes = np.unique(values[known], return_counts=True)
    codes = np.zeros(len(values), dtype=np.int32)
    for share in np.arange(1, count) / count if len(levels) > 1 else ():
        codes += values > levels[np.abs(sizes.cumsum()[:-1] - share * sizes.sum()).argmin()]
    return Classes(np.where(known, codes, UNLABELLED), _PARTS[count])
