"""What a fit leaves behind: a projection or a ranking. Both are plain arrays, ready to be saved."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from dimred_dask.blocks.derived import materialize, times
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.eigen import usual_signs


@dataclass(frozen=True, eq=False)
class Projection:
    """The map x -> (x - mean) @ components.T.

    Each entry of `details` becomes a fitted attribute of the estimator, and each note a warning.
    """

    mean: np.ndarray
    components: np.ndarray  # (d, D)
    details: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    spectrum: np.ndarray | None = None  # all eigenvalues, if the components are eigenvectors
    of_training: Matrix | None = None  # the training rows' image, if a trial came by it anyway

    @property
    def width(self) -> int:
        return len(self.components)

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def warnings(self) -> tuple[str, ...]:
        values = self.spectrum
        width = self.width
        if values is None or width >= len(values):
            return self.notes
        if values[width - 1] - values[width] >= 1e-6 * np.abs(values).max():
            return self.notes
        tie = (
            f"Directions {width} and {width + 1} have equal eigenvalues, so the choice between "
            "them is arbitrary. Change n_components, or raise reg."
        )
        return (*self.notes, tie)

    def apply(self, matrix: Matrix) -> Matrix:
        return times(matrix.minus(self.mean), self.components.T)

    def first(self, width: int) -> Self:
        image = None if self.of_training is None else self.of_training.take(columns=slice(width))
        return replace(self, components=self.components[:width], of_training=image)

    def with_usual_signs(self) -> Self:
        signs = usual_signs(self.components.T)
        image = None if self.of_training is None else times(self.of_training, np.diag(signs))
        return replace(self, components=self.components * signs[:, None], of_training=image)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Features in order of merit, of which the first `width` are kept."""

    scores: np.ndarray  # (D,), larger is better
    order: np.ndarray  # (D,) columns, best first
    width: int
    details: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.notes

    @property
    def n_features(self) -> int:
        return len(self.order)

    @property
    def kept(self) -> np.ndarray:
        """The chosen columns in their original order."""
        return np.sort(self.order[: self.width])

    def apply(self, matrix: Matrix) -> Matrix:
        return materialize(matrix.take(columns=self.kept))

    def first(self, width: int) -> Self:
        return replace(self, width=width)


@dataclass(frozen=True, eq=False)
class Scores:
    """A selector's verdict on each feature, before any are chosen."""

    values: np.ndarray  # larger is better
    details: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def iteration_details(history: np.ndarray, names: str, converged: bool) -> dict[str, Any]:
    """The fitted attributes of an iterative solver, from its (n_iter, n_names) record."""
    table = unstructured_to_structured(history, names=names.split(","))
    return {"n_iter": len(table), "converged": bool(converged), "history": table}


def dimension(requested: int | None, default: int, available: int, why: str) -> int:
    """Settle `n_components`. `why` names what limits it, as in "3 classes give"."""
    if requested is None:
        return min(default, available)
    if requested > available:
        raise InputError(
            f"n_components={requested}, but {why} at most {available} direction(s); "
            f"ask for {available} or fewer."
        )
    return requested


def dimension_within_rank(requested: int | None, default: int, rank: int) -> int:
    """Settle `n_components` for a method that can use every direction in which rows differ."""
    return dimension(requested, default, rank, "the training rows span")
