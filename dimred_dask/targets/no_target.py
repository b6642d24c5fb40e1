"""Samples without labels, and what can be predicted of them all the same."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dimred_dask.targets.target import Prediction, RowSelection, Target


@dataclass(frozen=True, eq=False)
class Reconstruction(Prediction):
    """Each sample's cluster, and how well a reduction of it predicts its hidden features."""

    clusters: np.ndarray
    residual_squares: np.ndarray  # summed over those features; 0 for a training sample
    total_squares: np.ndarray


@dataclass(frozen=True)
class NoTarget(Target):
    """All samples are of one stratum, and all take part."""

    n_samples: int

    prediction_type = Reconstruction

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(self.n_samples, dtype=np.int32)

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return ("all samples",)

    @property
    def content(self) -> tuple:
        return ()

    def take(self, rows: RowSelection) -> Self:
        return type(self)(len(np.broadcast_to(0, self.n_samples)[rows]))
