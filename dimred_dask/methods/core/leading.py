"""The iterative route's stages, for data that is too big in both directions for a square matrix."""

from dataclasses import dataclass, replace

import numpy as np

from dimred_dask.blocks.derived import times, transposed_times
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sparse_form import sparse_form
from dimred_dask.blocks.state import can_hold
from dimred_dask.errors import InputError
from dimred_dask.kernels.eigen import RANK_CUT, Spectrum, significant
from dimred_dask.kernels.lanczos import leading_axes
from dimred_dask.kernels.scatter_product import ScatterProduct
from dimred_dask.methods.core.results import Projection
from dimred_dask.methods.core.sizes import Size
from dimred_dask.methods.core.stages import (
    class_spread,
    column_spread,
    coordinates,
    labelled,
    principal,
    principal_axes,
)
from dimred_dask.methods.core.training import TrainingSet, stage

N_AXES = 100
_MANY_ENTRIES = 2**28
_SINGLE_CUT = 1e-6  # of the largest eigenvalue, below which float32 cannot tell one from 0


def centred_view(data: TrainingSet) -> Matrix:
    return data.matrix.minus(column_spread(data).mean)


def scatter_trace(data: TrainingSet) -> float:
    if not (trace := float(column_spread(data).within.sum())):
        raise InputError("The samples do not differ: every feature is constant. Check the data.")
    return trace


def mean_variance(data: TrainingSet) -> float:
    """The covariance's mean non-zero eigenvalue, were its rank as high as the shape allows."""
    rank = min(data.shape[0] - 1, int(np.count_nonzero(column_spread(data).within)))
    return scatter_trace(data) / data.shape[0] / rank


@stage
def leading(data: TrainingSet, count: int, centre: bool = True) -> Spectrum:
    """Up to `count` leading non-null eigenpairs of X'X, for X centred or as it is."""
    spread = column_spread(data)
    trace = scatter_trace(data)
    X = centred_view(data) if centre else data.matrix
    trace += 0 if centre else spread.count * float(spread.mean @ spread.mean)
    # Narrow blocks need the fewest products, and wide ones the fewest readings.
    if sparse_form(X):
        width = 16 if X.stored_values < _MANY_ENTRIES else 32
    else:
        width = 16 if X.in_memory else 64
    for single, cut in (True, _SINGLE_CUT), (False, RANK_CUT):
        product = ScatterProduct(X, trace, single=single)
        axes = leading_axes(product, X.shape[1], count, width, trace, cut)
        values = axes.spectrum.values
        if values[-1] > cut * values[0]:
            break
    rank = np.count_nonzero(values > cut * values[0])
    share = float(values[:rank].sum() / trace)
    data.cache.note(
        "axes",
        f"{rank} axes from {axes.n_passes} Lanczos passes hold {share:.1%} of the variance, an "
        f"estimated {1 - axes.missing:.2%} of the most that {rank} can.",
        n_axes=int(rank),
        n_passes=axes.n_passes,
        variance_share=share,
        missing_share=axes.missing,
        residual=axes.residual,
        converged=axes.converged,
    )
    return Spectrum(values[:rank], axes.spectrum.vectors[:, :rank])


def scores_on(data: TrainingSet, directions: np.ndarray) -> Matrix:
    """The centred rows times some directions; if large and sparse, as precisely as the axes are."""
    X = centred_view(data)
    if is_small(*X.shape) or not (sparse_form(X) and can_hold(X, directions.shape[1])):
        return times(X, directions)
    return Matrix.holding(ScatterProduct(X, scatter_trace(data)).scores(directions))


@stage
def class_offsets(data: TrainingSet) -> np.ndarray:
    """Rows sqrt(class size) (class mean - mean), of a set whose rows are all labelled."""
    if data.memberships is None:
        return class_spread(data).offsets
    sums = transposed_times(centred_view(data), data.memberships).T
    return sums / np.sqrt(data.memberships.sum(axis=0))[:, None]


@dataclass(frozen=True, eq=False)
class Span:
    """The samples' coordinates in a few orthonormal directions, about their mean."""

    data: TrainingSet
    basis: np.ndarray  # (D, m)
    mean: np.ndarray
    mean_variance: float  # of the data itself, which is far below that of these directions

    def lift(self, inner: Projection) -> Projection:
        """The same map, from the original features."""
        components = inner.components @ self.basis.T
        details = inner.details
        if "scores" in details:
            details = details | {"scores": np.linalg.norm(components, axis=0)}
        mean = self.mean + self.basis @ inner.mean
        image = inner.apply(self.data.matrix) if self.data.is_trial else None
        return replace(inner, mean=mean, components=components, details=details, of_training=image)


def has_exact_axes(matrix: Matrix) -> bool:
    """Whether they come from the Gram matrix, which other methods need anyway."""
    return matrix.is_held_dense and Size(*matrix.shape).shares_exact_axes


@stage
def leading_span(data: TrainingSet, n_axes: int, with_means: bool) -> Span:
    """The span of the leading axes and, if asked, of the labelled rows' class means."""
    if has_exact_axes(data.matrix):
        basis = principal_axes(data, min(n_axes, len(principal(data).values)))
        known = coordinates(data).data.matrix.read()[:, :n_axes]
    else:
        basis = leading(data, n_axes).vectors
        known = None
    n_axes = basis.shape[1]
    if with_means:
        offsets = class_offsets(labelled(data))
        rest = offsets - offsets @ basis @ basis.T
        if (share := np.sum(rest**2)) > _SINGLE_CUT * np.sum(offsets**2):
            beyond = significant(rest @ rest.T, _SINGLE_CUT * np.sum(offsets**2) / share)
            basis = np.hstack([basis, rest.T @ (beyond.vectors / np.sqrt(beyond.values))])
    if known is None:
        scores = data.with_matrix(scores_on(data, basis))
    else:
        further = scores_on(data, basis[:, n_axes:]).read()
        scores = data.with_matrix(Matrix.holding(np.hstack([known, further])))
    share = float(column_spread(scores).within.sum() / scatter_trace(data))
    axes = f"{n_axes} axes and the class means" if with_means else f"{n_axes} axes"
    data.cache.note(
        "span",
        f"It was fitted on {axes}, which hold "
        f"{share:.1%} of the variance, in place of {data.shape[1]:,} features.",
        n_directions=basis.shape[1],
        variance_share=share,
    )
    return Span(scores, basis, column_spread(data).mean, mean_variance(data))
