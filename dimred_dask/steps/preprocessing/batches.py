"""`correct_batches`: give every batch the same mean and spread. Labels play no part.

This is the location and scale model of ComBat (Johnson, Li and Rabinovic, 2007), with a fixed prior
on the variances and none on the means. A batch that training did not hold is corrected by its own
samples, so a prediction then depends on the others of its batch.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.errors import InputError, listing
from dimred_dask.kernels.moments import Moments, column_moments
from dimred_dask.kernels.sampling import rows_by_class
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.steps.protocol import Fitted
from dimred_dask.steps.samples import Samples

CORRECT_BATCHES = "correct_batches"
LEAST_BATCH = 5  # The mean of fewer samples is mostly their own signal.
_MAX_VALUES = 2**27  # batches times features
_PRIOR_SAMPLES = 10


@dataclass(frozen=True, eq=False)
class CorrectBatches(Fitted, kind=CORRECT_BATCHES):
    mean: np.ndarray
    variance: np.ndarray  # within batches
    batches: list[str]
    centres: np.ndarray  # (batches, features)
    factors: np.ndarray

    row_wise = True  # A new batch's general scale rests on all features.

    @classmethod
    def learn(cls, train: Samples, *numbers: int) -> Self:
        codes, names = _coded(train)
        parts = [column_moments(train.matrix.take(rows)) for rows in rows_by_class(codes)]
        mean = np.sum([part.count * part.mean for part in parts], axis=0) / len(codes)
        variance = np.sum([part.within for part in parts], axis=0) / max(len(codes) - len(parts), 1)
        pairs = [_correction(part, mean, variance) for part in parts]
        centres, factors = map(np.array, zip(*pairs, strict=True))
        return cls(mean, variance, names, centres, factors)

    def apply(self, rows: Samples) -> Matrix:
        codes, names = _coded(rows)
        known = pd.Index(self.batches).get_indexer(pd.Index(names))
        pairs = [
            (self.centres[at], self.factors[at])
            if at >= 0
            else _correction(column_moments(rows.matrix.take(in_batch)), self.mean, self.variance)
            for at, in_batch in zip(known, rows_by_class(codes), strict=True)
        ]
        centres, factors = (np.column_stack(part) for part in zip(*pairs, strict=True))
        return rows.matrix.then(Entrywise(_corrected, (codes,), (centres, factors, self.mean)))

    def notes_on(self, batches: np.ndarray) -> list[str]:
        """What the user should know of how these new samples are corrected."""
        counts = pd.Series(batches).value_counts(sort=False)
        seen = counts.index.isin(self.batches)
        kinds = {
            "have names from training, and are corrected as those were; give a new batch a new "
            "name": counts.index[seen],
            "are new, and are corrected by their own samples, which assumes a mix of classes like "
            "that of training": counts.index[~seen & (counts >= LEAST_BATCH)],
            f"are new and have under {LEAST_BATCH} samples, so they are left "
            "uncorrected": counts.index[~seen & (counts < LEAST_BATCH)],
        }
        return [
            f"The batches {listing(batches)} {how}."
            for how, batches in kinds.items()
            if len(batches)
        ]


def _coded(rows: Samples) -> tuple[np.ndarray, list[str]]:
    codes, names = pd.factorize(rows.columns["batch"])
    if len(names) * rows.shape[1] > _MAX_VALUES:
        raise InputError(
            f"{len(names):,} batches of {rows.shape[1]:,} features are too many to correct. Check "
            "--batch-column, or put top_variance:2000 first."
        )
    return codes, list(names)


def _correction(
    batch: Moments, mean: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A batch's centre and factors. Each variance is shrunk toward the batch's general scale."""
    if batch.count < LEAST_BATCH:
        return mean, np.ones(len(mean))
    freedom = batch.count - 1
    ratios = batch.within / freedom * reciprocal(variance)
    general = np.median(ratios[ratios > 0]) if (ratios > 0).any() else 1.0
    shrunk = (freedom * ratios + _PRIOR_SAMPLES * general) / (freedom + _PRIOR_SAMPLES)
    return batch.mean, shrunk**-0.5


def _corrected(
    values: np.ndarray,
    codes: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
    mean: np.ndarray,
) -> np.ndarray:
    return (values - centres.T[codes[:, 0]]) * factors.T[codes[:, 0]] + mean
