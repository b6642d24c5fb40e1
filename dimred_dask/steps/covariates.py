"""Columns of the sheet, such as age and sex, set beside the reduced features for the classifier."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.data.names import folded
from dimred_dask.data.samples.columns import as_numbers
from dimred_dask.data.tables.numerals import NotANumberError
from dimred_dask.errors import InputError, listing
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.settings.reading import COVARIATE
from dimred_dask.steps.protocol import Fitted, Step
from dimred_dask.steps.samples import Samples

_MAX_LEVELS = 30


def checked_covariate(name: str, text: np.ndarray) -> np.ndarray:
    """Floats, if all its values are numbers; or else categories, in one letter case."""
    try:
        return as_numbers(text)
    except NotANumberError as error:
        levels = _levels_of(text)
        numeric = pd.to_numeric(pd.Series(sorted(set(levels) - {""})), errors="coerce").notna()
        if len(numeric) > _MAX_LEVELS or (numeric.sum() > 4 and numeric.mean() > 0.5):
            raise InputError(
                f"The covariate {name!r} has {len(numeric):,} different values, so it should hold "
                f"numbers, but {error.advice(None)}."
            ) from error
        return levels


@dataclass(frozen=True, eq=False)
class WithCovariates(Fitted, kind="covariates"):
    """A number is one column, and a category one for each level. A missing value is the mean."""

    names: list[str]
    levels: list[list[str] | None]
    means: np.ndarray
    factors: np.ndarray
    alone: bool

    mixes = True

    def centred(self, rows: Samples) -> np.ndarray:
        return np.nan_to_num(_encoded(rows, self.levels) - self.means)

    def apply(self, rows: Samples) -> Matrix:
        added = self.centred(rows) * self.factors
        if self.alone:
            return Matrix.holding(added)
        # The view stays lazy: its first column stands in for each added one.
        width = rows.shape[1]
        count = added.shape[1]
        wider = rows.matrix.take(columns=np.r_[np.arange(width), np.zeros(count, int)])
        return wider.then(Entrywise(_overlaid, (added,), (np.arange(width + count) - width,)))

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray | None:
        if self.alone:
            return np.zeros((width, 1))
        return None if weights is None else weights[:width]

    @property
    def output_names(self) -> list[str]:
        names = []
        for name, levels in zip(self.names, self.levels, strict=True):
            names += [f"{name}_{level}" for level in levels] if levels else [name]
        return names

    def read(self, columns: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[str]]:
        """New samples' covariates, from their text to what training had; and notes."""
        values = {}
        notes = []
        for number, (name, levels) in enumerate(zip(self.names, self.levels, strict=True)):
            if (role := f"{COVARIATE}{number}") not in columns:
                raise InputError(
                    f"The model uses the covariate {name!r}, which the new data lacks. Add that "
                    "column to it, or give a sheet that has it with --labels."
                )
            try:
                column = _levels_of(columns[role]) if levels else as_numbers(columns[role])
            except NotANumberError as error:
                raise InputError(f"In the covariate {name!r}, {error.advice(None)}.") from error
            if levels and (new := set(column) - {"", *levels}):
                notes.append(
                    f"Training had no {name} of {listing(sorted(new))}, only {listing(levels)}, so "
                    "those count as missing."
                )
            values[role] = column
        return values, notes


class Covariates(Step):
    name = "covariates"

    def __init__(self, names: list[str], *, alone: bool) -> None:
        self.names = names
        self.alone = alone
        self.key = f"covariates{names}{alone}"

    def fit(self, train: Samples) -> WithCovariates:
        """Each is scaled to the mean variance of the features, since classifiers feel scale."""
        levels = _training_levels(train)
        encoded = np.ma.masked_invalid(_encoded(train, levels))
        scale = 1.0
        if not self.alone:
            moments = column_moments(train.matrix)
            scale = np.sqrt(moments.within.mean() / moments.count) or 1.0
        means = encoded.mean(axis=0).filled(0)
        factors = reciprocal(encoded.std(axis=0).filled(0))
        return WithCovariates(self.names, levels, means, scale * factors, self.alone)

    def width(self, size: Size) -> int:
        return len(self.names) if self.alone else len(self.names) + size.n_features

    def cost(self, size: Size) -> Cost:
        return Cost(0, 2 * size.scan)


def covariate_values(train: Samples) -> np.ndarray:
    """The columns that `Covariates` would add to these samples, each in a scale of its own."""
    if not _training_levels(train):
        return np.zeros((train.shape[0], 0))
    encoded = np.ma.masked_invalid(_encoded(train, _training_levels(train)))
    return (encoded - encoded.mean(axis=0)).filled(0)


def _training_levels(train: Samples) -> list[list[str] | None]:
    count = sum(role.startswith(COVARIATE) for role in train.columns)
    columns = [train.columns[f"{COVARIATE}{number}"] for number in range(count)]
    return [sorted(set(c) - {""}) or ["-"] if c.dtype == object else None for c in columns]


def _levels_of(text: np.ndarray) -> np.ndarray:
    codes, names = pd.factorize(text)
    return np.array([*map(folded, names), ""], dtype=object)[codes]


def _encoded(rows: Samples, levels: list[list[str] | None]) -> np.ndarray:
    parts = []
    for number, known in enumerate(levels):
        values = rows.columns[f"{COVARIATE}{number}"]
        if known is not None:
            codes = pd.Index(known, dtype=object).get_indexer(values)[:, None]
            values = np.where(codes < 0, np.nan, codes == np.arange(len(known)))
        parts.append(values)
    return np.column_stack(parts)


def _overlaid(values: np.ndarray, added: np.ndarray, which: np.ndarray) -> np.ndarray:
    result = values.copy()
    result[:, which >= 0] = added[:, 0, which[which >= 0]]
    return result
