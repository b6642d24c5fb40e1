"""Li's robust LDA with an L1 between-class term, and its sparse form.

`l1lda` in `tests/dense/subclass.py` has the plain form.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_dask.blocks.derived import derive, times_vector, transposed_times
from dimred_dask.blocks.layout import COLUMNS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.eigen import descending, fix_signs
from dimred_dask.kernels.moments import gram_matrix
from dimred_dask.methods.core.base import Grid, Projector, paper_dimensions, quick_dimensions
from dimred_dask.methods.core.results import Projection, dimension_within_rank, iteration_details
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    centred,
    class_moments,
    coordinates,
    labelled,
    mean,
    principal,
)
from dimred_dask.methods.core.training import TrainingSet

_SETTLED = 1e-6


class L1LDA(Projector):
    """Robust LDA by ADMM: Li's RLDA or, with `delta` above 0, his sparse RSLDA.

    With B's rows the class sums of the centred data and Sw the scatter within classes, each
    direction w minimises

        -|B w|_1 + within_weight w' Sw w + delta |w|_1

    It is scaled to unit length, and B and Sw are deflated. There are fewer directions than asked
    for if B runs out.

    Parameters
    ----------
    n_components : int, optional
        By default 10, or classes - 1 if that is more.
    rho : float, default 5
        The ADMM penalty.
    within_weight : float, default 0.5
        The weight of Sw.
    delta : float, default 0
        The penalty that makes w sparse.
    max_iter : int, default 100
        Every direction takes exactly this many steps.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes and the class means. "auto" is exact if there is memory for
        that.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
        The directions, one a row.
    mean_ : array of shape (n_features,)
        What `transform` subtracts.
    n_components_ : int
    n_iter_ : int
    converged_ : bool
        Whether the last change was below 1e-6.
    history_ : structured array of shape (n_iter_,)
        Each iteration's change: the largest relative one of any direction.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Li, Shao, Yin and Liu (2020). Robust and sparse linear discriminant analysis via an alternating
    direction method of multipliers. IEEE Transactions on Neural Networks and Learning Systems
    31(3).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import L1LDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = L1LDA(n_components=2).fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = (
        "Li, Shao, Yin and Liu (2020), IEEE Trans. Neural Networks and Learning Systems 31(3)"
    )
    _supervised = True

    def __init__(
        self,
        *,
        n_components: int | None = None,
        rho: float = 5.0,
        within_weight: float = 0.5,
        delta: float = 0.0,
        max_iter: int = 100,
        solver: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.rho = rho
        self.within_weight = within_weight
        self.delta = delta
        self.max_iter = max_iter
        self.solver = solver

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        default = max(10, data.n_classes - 1)
        width = dimension_within_rank(self.n_components, default, len(principal(data).values))
        # Without the L1 term on w the iterates stay in the span of the rows.
        space = coordinates(data) if self.delta == 0 else None
        system = _System.of(space.data if space else data, 2 * self.within_weight / self.rho)
        first_size = np.linalg.norm(system.B)
        changes = np.zeros(self.max_iter)
        while system.found.shape[1] < width and np.linalg.norm(system.B) > 1e-8 * first_size:
            w, moved = self._direction(system)
            if not w.any():
                break
            system = system.deflated(w / np.linalg.norm(w))
            changes = np.maximum(changes, moved)
        if system.found.shape[1] == 0:
            raise InputError("L1LDA found no direction. Lower delta, or check that classes differ.")
        directions = fix_signs(space.lift(system.found) if space else system.found)
        details = iteration_details(changes[:, None], "change", changes[-1] < _SETTLED)
        return Projection(mean(data), directions.T, details)

    def _direction(self, system: "_System") -> tuple[np.ndarray, np.ndarray]:
        B = system.B
        w = np.linalg.svd(B, full_matrices=False)[2][0]
        v = B @ w
        u1 = np.zeros(len(B))
        u2 = np.zeros(len(w))
        inverse = np.linalg.inv(np.eye(len(system.gram)) + system.gram)
        changes = np.zeros(self.max_iter)
        for step in range(self.max_iter):
            z = system.least_squares(inverse, v - u1, w + u2)
            a = B @ z + u1
            v = a + np.sign(a) / self.rho
            previous = w
            w = z - u2 - np.clip(z - u2, -self.delta / self.rho, self.delta / self.rho)
            u1 = a - v
            u2 = u2 + w - z
            changes[step] = np.linalg.norm(w - previous) / (np.linalg.norm(w) or 1.0)
        return w, changes

    def _cost(self, size: Size) -> Cost:
        step = 1e-4 + (size.scan if self.delta else size.short**2 / 1e9)
        return Cost(
            size.product + size.eigen, self._width(size) * (self.max_iter * step + size.eigen)
        )

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"n_components": quick_dimensions(size)[:3], "delta": [0.0, 0.1]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        weights = [0.1, 0.5, 1.0, 5.0]
        return {
            "n_components": paper_dimensions(size),
            "rho": weights,
            "within_weight": weights,
            "delta": [0.0, 0.01, 0.05, 0.1, 0.5, 1.0],
        }


@dataclass(frozen=True, eq=False)
class _System:
    """G = first - removed @ found', with G'G = B'B + weight Sw and B as its first rows.

    G has at most min(n, D) + classes rows, so (I + G'G) is inverted by Woodbury's identity.
    """

    first: Matrix
    B: np.ndarray
    gram: np.ndarray  # G G'
    removed: np.ndarray
    found: np.ndarray

    @classmethod
    def of(cls, data: TrainingSet, weight: float) -> "_System":
        n_rows, n_columns = data.shape
        if data.matrix.tall:
            moments = class_moments(data)
            within = descending(moments.within * weight / n_rows)
            root = (within.vectors * np.sqrt(np.maximum(within.values, 0))).T
            sums = moments.counts[:, None] * (moments.means - moments.mean)
            G = Matrix.holding(np.vstack([sums, root]))
        else:
            members = np.eye(data.n_classes)[data.y]
            deviations = np.eye(n_rows) - members / members.sum(axis=0) @ members.T
            mix = np.vstack([members.T, np.sqrt(weight / n_rows) * deviations])
            G = derive(centred(data), COLUMNS, len(mix), partial(np.matmul, mix))
        B = G.take(slice(data.n_classes)).collect()
        return cls(G, B, gram_matrix(G), np.empty((G.shape[0], 0)), np.empty((n_columns, 0)))

    def times(self, w: np.ndarray) -> np.ndarray:
        return times_vector(self.first, w) - self.removed @ (w @ self.found)

    def least_squares(
        self, inverse: np.ndarray, target: np.ndarray, near: np.ndarray
    ) -> np.ndarray:
        """Return (I + G'G)^-1 (B' target + near), in a form that does not cancel for large B."""
        misfit = -self.times(near)
        misfit[: len(target)] += target
        dual = inverse @ misfit
        return near + transposed_times(self.first, dual) - self.found @ (dual @ self.removed)

    def deflated(self, w: np.ndarray) -> "_System":
        Gw = self.times(w)
        B = self.B - np.outer(self.B @ w, w)
        gram = self.gram - np.outer(Gw, Gw)
        removed = np.column_stack([self.removed, Gw])
        found = np.column_stack([self.found, w])
        return _System(self.first, B, gram, removed, found)
