"""Tell a cohort of one class from a mixed one, whatever its features' means and scales.

Centring a cohort on the training mean assumes a mix of classes like that of training: in a cohort
of one class it makes the others appear. A mix shows in the features that mark the classes, which
then rise and fall together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import reciprocal

_MARKERS = 50
_N_FOLDS = 3
_LEAST_CONTRAST = 1.3  # between a mixed cohort's coherence and one class's, for a test to be made


@dataclass(frozen=True, eq=False)
class ClassMix:
    columns: np.ndarray  # the markers, among the features at the profile's level
    contrasts: np.ndarray  # (classes, markers)
    mixed: float  # the coherence of held-out samples
    unmixed: float  # and theirs within classes

    @classmethod
    def learn(cls, values: np.ndarray, y: np.ndarray) -> Self | None:
        """None if a mix of these classes would not show."""
        y = np.unique(y, return_inverse=True)[1]
        if y.max() < 1 or len(y) < 2 * _N_FOLDS * (y.max() + 1):
            return None
        folds = np.argsort(np.argsort(y, kind="stable")) % _N_FOLDS
        found = []
        for fold in range(_N_FOLDS):
            columns, contrasts = _markers(values[folds != fold], y[folds != fold])
            tested = values[folds == fold][:, columns]
            codes = y[folds == fold]
            residuals = tested - column_moments(Matrix.holding(tested), codes).means[codes]
            found.append([_coherence(tested, contrasts), _coherence(residuals, contrasts)])
        mixed, unmixed = np.mean(found, axis=0).tolist()
        return (
            cls(*_markers(values, y), mixed, unmixed) if mixed > _LEAST_CONTRAST * unmixed else None
        )

    def is_lacking(self, values: np.ndarray) -> bool:
        """Whether these samples' markers cohere more as one class's do than as a mix's."""
        varies = np.ptp(values, axis=0) > 0
        if 2 * varies.sum() < len(varies):
            return False
        # Absent markers take their share of the coherence with them.
        excess = np.sqrt(self.mixed * self.unmixed) - 1
        limit = (1 + excess * varies.mean()) * (1 - 0.5 / np.sqrt(len(values)))
        return _coherence(values[:, varies], self.contrasts[:, varies]) < limit


def _markers(values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moments = column_moments(Matrix.holding(values), y)
    factors = reciprocal(moments.total)
    columns = np.sort(np.argsort(-moments.between * factors, kind="stable")[:_MARKERS])
    return columns, moments.offsets[:, columns] * np.sqrt(factors[columns])


def _coherence(values: np.ndarray, contrasts: np.ndarray) -> float:
    """The variance of standardised features along the contrasts; 1 if they are independent."""
    scores = (values - values.mean(axis=0)) * reciprocal(values.std(axis=0)) @ contrasts.T
    return float(np.vdot(scores, scores) / len(values) / (np.vdot(contrasts, contrasts) or 1.0))
