"""Stages that most methods start from."""

from dataclasses import dataclass, replace

import numpy as np

from dimred_dask.blocks.derived import materialize, transposed_times
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.eigen import Spectrum, resolved_in_float32, significant
from dimred_dask.kernels.moments import Moments, column_moments, gram_matrix, scatter_moments
from dimred_dask.kernels.neighbor_cells import search_cells
from dimred_dask.kernels.neighbor_lists import Neighbors
from dimred_dask.kernels.neighbors import screen_by_gram, sweep
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.core.sizes import Size
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.target import Target

_MANY_VALUES = 2**14


@stage
def labelled(data: TrainingSet) -> TrainingSet:
    """The labelled rows, with the classes that occur among them numbered from 0."""
    if isinstance(data.target, Continuous):
        return _with_known_values(data, data.target)
    counts = np.bincount(data.y + 1)
    present = counts[1:] > 0 if data.memberships is None else data.memberships.any(axis=0)
    if np.count_nonzero(present) < 2:
        raise InputError(
            f"The labelled training rows hold {np.count_nonzero(present)} class(es), and this "
            "method needs more than one class. Check the labels."
        )
    if counts[0] == 0 and present.all():
        return data
    rows = np.flatnonzero(data.y >= 0)
    matrix = data.matrix if counts[0] == 0 else materialize(data.matrix.take(rows))
    shares = None if data.memberships is None else data.memberships[rows][:, present]
    labels = (np.cumsum(present) - 1)[data.y[rows]] if shares is None else shares.argmax(axis=1)
    names = tuple(data.classes.names[code] for code in np.flatnonzero(present))
    return _subset(data, matrix, Classes(labels, names, shares))


def _subset(data: TrainingSet, matrix: Matrix, target: Target) -> TrainingSet:
    return TrainingSet(
        matrix, target, data.cache, data.draw, data.approximate, data.is_tuning, data.is_trial
    )


def _with_known_values(data: TrainingSet, target: Continuous) -> TrainingSet:
    rows = np.flatnonzero(target.known)
    if len(rows) < 3 or np.ptp(target.values[rows]) == 0:
        raise InputError("The outcome does not vary among the training rows. Check the labels.")
    if len(rows) == len(target):
        return data
    return _subset(data, materialize(data.matrix.take(rows)), target.take(rows))


@stage
def covariances(data: TrainingSet) -> np.ndarray:
    """Of each feature with the standardised outcome, or with each class's indicator: a row each.

    All rows must be labelled.
    """
    if data.has_classes:
        moments = class_spread(data)
        return (moments.means - moments.mean) * (moments.counts / moments.count)[:, None]
    X = data.matrix.minus(column_spread(data).mean)
    return transposed_times(X, standard_outcome(data)[:, None]).T / data.shape[0]


def standard_outcome(data: TrainingSet) -> np.ndarray:
    """A continuous outcome at mean 0 and variance 1."""
    return (data.values - data.values.mean()) / data.values.std()


def squared_correlations(data: TrainingSet) -> np.ndarray:
    """The same rows as `covariances` has."""
    variances = column_spread(data).within / data.shape[0]
    squares = covariances(data) ** 2 * reciprocal(variances)
    if data.has_classes:
        shares = data.classes.shares
        return squares / (shares * (1 - shares))[:, None]
    return squares


@stage
def column_spread(data: TrainingSet) -> Moments:
    """Each column's mean and centred sum of squares."""
    return column_moments(data.matrix)


@stage
def class_spread(data: TrainingSet) -> Moments:
    """The same by class, for a set whose rows are all labelled."""
    return column_moments(data.matrix, data.y)


@stage
def class_moments(data: TrainingSet) -> Moments:
    """The (D, D) scatter, by class where all rows have one, so that PCA and LDA share a pass."""
    by_class = data.labels is not None and data.labels.min() >= 0
    return scatter_moments(data.matrix, data.labels if by_class else None)


def mean(data: TrainingSet) -> np.ndarray:
    """The mean row, from the pass that a projection makes anyway."""
    return (class_moments if data.matrix.tall else column_spread)(data).mean


@stage
def centred(data: TrainingSet) -> Matrix:
    """The rows less their mean. A constant column is exactly 0."""
    view = data.matrix.minus(mean(data))
    return materialize(view) if is_small(*view.shape) else view


@stage
def gram(data: TrainingSet) -> np.ndarray:
    """X X' of the centred rows."""
    return gram_matrix(centred(data))


def tunes_in_float32(data: TrainingSet) -> bool:
    """Whether an iterative solver on wide data may, since its fit only ranks settings."""
    X = data.matrix
    is_worthwhile = centred(data).is_held_dense and not X.tall and X.stored_values >= _MANY_VALUES
    return data.is_tuning and is_worthwhile and is_in_float32_range(data)


@stage
def principal(data: TrainingSet) -> Spectrum:
    """The non-null eigenpairs of the centred X'X if the data is tall, or of X X' if it is wide."""
    if data.matrix.tall:
        # A trial's principal scores may have come from float32.
        return significant(class_moments(data).total, rounding=1e-5 if data.is_trial else 1e-12)
    if spares_precision(data):
        rough = gram_matrix(replace(centred(data), dtype=np.float32))
        if spectrum := resolved_in_float32(rough, np.full(len(rough), len(rough) ** -0.5)):
            return spectrum
    return significant(gram(data))


def spares_precision(data: TrainingSet) -> bool:
    """Whether the Gram matrix is worth trying in float32."""
    return data.is_trial and Size(*data.shape).is_wide_and_slow and is_in_float32_range(data)


def is_in_float32_range(data: TrainingSet) -> bool:
    """Whether the centred values' squares are, with room for a solver's weights."""
    return 1e-6 < column_spread(data).within.sum() < 1e12


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The samples in at most min(n, D) dimensions, with all distances kept.

    Tall data is its own coordinates. Wide data is replaced by its principal scores, so that every
    scatter matrix is n x n at most.
    """

    data: TrainingSet
    centred: Matrix | None = None
    weights: np.ndarray | None = None  # principal axes are centred' @ weights

    def lift(self, directions: np.ndarray) -> np.ndarray:
        """Express directions, given as columns, in the original features."""
        if self.centred is None:
            return directions
        return transposed_times(self.centred, self.weights @ directions)


@stage
def coordinates(data: TrainingSet) -> Coordinates:
    if data.matrix.tall:
        return Coordinates(data)
    spectrum = principal(data)
    lengths = np.sqrt(spectrum.values)
    scores = data.with_matrix(Matrix.holding(spectrum.vectors * lengths))
    return Coordinates(scores, centred(data), spectrum.vectors / lengths)


@stage
def principal_axes(data: TrainingSet, count: int) -> np.ndarray:
    """The leading ones, as columns."""
    spectrum = principal(data)
    if data.matrix.tall:
        return spectrum.vectors[:, :count]
    return coordinates(data).lift(np.eye(len(spectrum.values), count))


def neighbors(data: TrainingSet, n_neighbors: int) -> Neighbors:
    """Lists of at least this length. Rounding it up lets one sweep serve a grid of k."""
    return _neighbors(data, max(8, 1 << (min(n_neighbors, data.shape[0]) - 1).bit_length()))


@stage
def _neighbors(data: TrainingSet, length: int) -> Neighbors:
    if not data.matrix.tall:
        return screen_by_gram(data.matrix, gram(data), data.labels, length)
    column_spread(data)  # refuses values that are not finite
    if not data.approximate:
        return sweep(data.matrix, data.labels, length)
    found = search_cells(data.matrix, data.labels, length)
    data.cache.note("neighbors", found.how, **found.figures)
    return found.neighbors


@stage
def with_approximate_neighbors(data: TrainingSet) -> TrainingSet:
    """The same set, whose neighbours and affinities may be approximate."""
    return replace(data, approximate=True)
