"""Open-set rejection: how unlike its class a sample is, as a conformal p-value.

The strongest of three signs counts, in standard deviations of known samples: a low probability, the
distance from the class after reduction, and that distance before it. Reduction discards just what
sets a new class apart, so the third matters. The p-value is that of Vovk, Gammerman and Shafer
(2005).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dimred_dask.targets.classes import ClassPrediction

_PRIOR_SAMPLES = 10
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class ClassCentroids:
    """Each class's mean in some columns of one space, and how far its samples lie from it."""

    columns: np.ndarray
    means: np.ndarray  # (classes, columns)
    reaches: np.ndarray

    @classmethod
    def learn(cls, columns: np.ndarray, values: np.ndarray, y: np.ndarray, n_classes: int) -> Self:
        """A fit may squeeze its own samples to a point, so the unit is the spread of them all."""
        counts = np.bincount(y, minlength=n_classes)
        members = y == np.arange(n_classes)[:, None]
        means = members @ values / np.maximum(counts, 1)[:, None]
        squares = ((values - means[y]) ** 2).sum(axis=1)
        relative = members @ squares / max(squares.mean(), _TINY)
        shrunk = (relative + _PRIOR_SAMPLES) / (counts + _PRIOR_SAMPLES)
        return cls(columns, means, np.sqrt(shrunk * max(values.var(axis=0).sum(), _TINY)))

    def distances(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return np.linalg.norm(values - self.means[codes], axis=1) / self.reaches[codes]


@dataclass(frozen=True, eq=False)
class Nonconformity:
    """The signs that held-out samples of known classes showed."""

    held_out: np.ndarray  # (samples, signs)

    def confidence(self, signs: np.ndarray) -> np.ndarray:
        """For each sample, the share of known ones that were at least as strange."""
        centre = self.held_out.mean(axis=0)
        deviations = self.held_out.std(axis=0)
        unit = np.where(deviations > _TINY, deviations, np.inf)
        known = ((self.held_out - centre) / unit).max(axis=1)
        new = ((signs - centre) / unit).max(axis=1)
        return (1 + len(known) - np.sort(known).searchsorted(new)) / (1 + len(known))


@dataclass(frozen=True, eq=False)
class Novelty:
    """What a model needs to reject a sample of a novel class."""

    unmixed: ClassCentroids  # before the first step that mixes features
    reduced: ClassCentroids
    nonconformity: Nonconformity


def signs_of(predictions: ClassPrediction, *distances: np.ndarray) -> np.ndarray:
    shares = predictions.probabilities
    doubt = np.zeros(len(predictions.labels)) if shares is None else -np.log(shares.max(axis=1))
    return np.column_stack([doubt, *distances])
