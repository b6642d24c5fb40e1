"""A classifier for curved boundaries that, unlike `knn`, keeps no training sample.

Each class is halved along its direction of most spread, again and again, into cells of three to
five samples, and only the cells' means are kept (microaggregation: Domingo-Ferrer and Mateo-Sanz,
2002). A class's density is then a sum of Gaussian kernels on its means.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dimred_dask.kernels.cost import sweep_seconds
from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.methods.core.sizes import Size
from dimred_dask.steps.predictors.calibration import NEAR_UNDERFLOW, softmax
from dimred_dask.steps.predictors.classifier import Classifier, Labeller
from dimred_dask.targets.classes import ClassPrediction

LEAST_IN_A_CELL = 3
_POWER_STEPS = 2
_VALUES_AT_ONCE = 2**15
_FEW_CELLS = 32  # A product with all of their directions is then the faster way.
_ROWS_FOR_WIDTH = 200
_TYPICAL_LEAD = 4.0  # in log odds, of a training row's first class over its second
_DISTANCES_AT_ONCE = 2**16
_LEAST_ROWS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class KernelVote(Labeller, kind="prototypes"):
    centre: np.ndarray
    prototypes: np.ndarray  # (cells, d), less the centre, in order of class
    labels: np.ndarray
    weights: np.ndarray
    width: float  # the squared distance over which a kernel falls by a factor of e
    n_classes: int
    sharpness: float = 1.0

    def label(self, block: np.ndarray) -> ClassPrediction:
        probabilities = softmax(self.sharpness * self.log_densities(block), NEAR_UNDERFLOW)
        return ClassPrediction(probabilities.argmax(axis=1), probabilities)

    def log_densities(self, block: np.ndarray) -> np.ndarray:
        present, starts, codes = np.unique(self.labels, return_index=True, return_inverse=True)
        scores = np.full((len(block), self.n_classes), -np.inf)
        length = max(_LEAST_ROWS_AT_ONCE, _DISTANCES_AT_ONCE // len(self.prototypes))
        scaled = self.prototypes.T * (2 / self.width)
        offsets = np.einsum("ij,ij->i", self.prototypes, self.prototypes) / self.width
        for start in range(0, len(block), length):
            rows = slice(start, start + length)
            logs = (block[rows] - self.centre) @ scaled
            logs -= offsets
            peaks = np.maximum.reduceat(logs, starts, axis=1)
            # A kernel this far below its class's best adds nothing, and would underflow slowly.
            logs -= peaks[:, codes]
            kernels = np.exp(np.maximum(logs, -50, out=logs), out=logs)
            kernels *= self.weights
            scores[rows, present] = peaks + np.log(np.add.reduceat(kernels, starts, axis=1))
        return scores


@dataclass(frozen=True, eq=False)
class Prototypes(Classifier, name="prototypes"):
    wording = "a vote of the nearest prototypes"

    def learn(self, Z: np.ndarray, y: np.ndarray, n_classes: int) -> KernelVote:
        centre = Z.mean(axis=0)
        Z = Z - centre
        cells = cells_of(_in_few_columns(Z), y)
        order = np.argsort(cells, kind="stable")
        sizes = np.bincount(cells)
        starts = sizes.cumsum() - sizes
        prototypes = np.add.reduceat(Z[order], starts) / sizes[:, None]
        labels = y[order[starts]]
        weights = (
            sizes / np.bincount(y)[labels] if self.classifier_options.balanced else sizes / len(y)
        )
        some = Z[evenly_spaced(np.arange(len(Z)), _ROWS_FOR_WIDTH)]
        vote = KernelVote(centre, prototypes, labels, weights, _width(some, prototypes), n_classes)
        return replace(vote, sharpness=_sharpness(vote.log_densities(some + centre)))

    def seconds(self, size: Size) -> float:
        halving = 3e-4 * np.log2(size.n_samples) + 30 * size.scan
        return halving + sweep_seconds(size.n_samples, size.n_features) / 2


def cells_of(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's cell. Cells are numbered in order of class, and all are halved at once."""
    order = np.argsort(y, kind="stable")
    codes = np.unique(y[order], return_inverse=True)[1]
    while (sizes := np.bincount(codes)).max() >= 2 * LEAST_IN_A_CELL:
        starts = sizes.cumsum() - sizes
        places = np.empty(len(y))
        for first, stop in pairwise(_runs(starts, Z.shape[1])):
            rows = slice(starts[first], starts[stop - 1] + sizes[stop - 1])
            places[rows] = _along_main_directions(Z[order[rows]], sizes[first:stop])
        order = order[np.lexsort((places, codes))]
        # A cut at the mean follows a gap between clusters, but it must not leave a side too small.
        most = np.maximum(sizes - LEAST_IN_A_CELL, LEAST_IN_A_CELL)
        n_below = np.clip(
            np.bincount(codes, places < 0), np.maximum(sizes // 4, LEAST_IN_A_CELL), most
        )
        is_above = np.arange(len(y)) - starts[codes] >= n_below[codes]
        is_cut = sizes[codes] >= 2 * LEAST_IN_A_CELL
        codes = np.unique(2 * codes + (is_above & is_cut), return_inverse=True)[1]
    cells = np.empty(len(y), dtype=int)
    cells[order] = codes
    return cells


def _runs(starts: np.ndarray, width: int) -> list[int]:
    """The edges of runs of cells whose rows stay in the cache."""
    firsts = np.unique(starts * width // _VALUES_AT_ONCE, return_index=True)[1]
    return [*firsts.tolist(), len(starts)]


def _along_main_directions(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each row's place in its cell, by power iteration from the cell's farthest row."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    starts = sizes.cumsum() - sizes

    def sums(weights: np.ndarray) -> np.ndarray:
        if len(sizes) <= _FEW_CELLS:
            return (weights * (codes == np.arange(len(sizes))[:, None])) @ rows
        return np.add.reduceat(rows * weights[:, None], starts)

    def along(directions: np.ndarray) -> np.ndarray:
        if len(sizes) <= _FEW_CELLS:
            return (rows @ directions.T)[np.arange(len(rows)), codes]
        return np.einsum("ij,ij->i", rows, directions[codes])

    rows -= sums(1 / sizes[codes])[codes]
    lengths = np.einsum("ij,ij->i", rows, rows)
    directions = rows[np.lexsort((-lengths, codes))[starts]]
    for _ in range(_POWER_STEPS):
        directions = sums(along(directions) / (lengths.max() or 1))
    return along(directions)


def _in_few_columns(Z: np.ndarray) -> np.ndarray:
    """Rows with the same distances, in no more columns than there are rows."""
    if Z.shape[1] <= 2 * len(Z):
        return Z
    values, vectors = np.linalg.eigh(Z @ Z.T)
    return vectors * np.sqrt(np.maximum(values, 0))


def _width(rows: np.ndarray, prototypes: np.ndarray) -> float:
    """So that a few prototypes share a vote. A training row's nearest one is mostly its own."""
    nearness = -np.sort(-_nearness(rows, prototypes), axis=1)[:, :4]
    gaps = nearness[:, int(len(prototypes) > 2)] - nearness[:, -1]
    return float(np.median(gaps) or gaps.max() or np.vdot(rows, rows) / len(rows) or 1.0)


def _sharpness(scores: np.ndarray) -> float:
    """The width jumps when classes gain a cell. This keeps an inner fold's calibration true."""
    ranked = -np.sort(-scores, axis=1)
    lead = np.median(ranked[:, 0] - ranked[:, min(1, scores.shape[1] - 1)])
    return float(_TYPICAL_LEAD / lead) if 0 < lead < np.inf else 1.0


def _nearness(rows: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """Minus the squared distances, but for a term that all prototypes share."""
    return 2 * rows @ prototypes.T - np.einsum("ij,ij->i", prototypes, prototypes)
