"""Symmetric eigenproblems: the rank rule, the sign rule and the one generalised solver."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, eigh

from dimred_dask.errors import InputError

RANK_CUT = 1e-10
_MANY_ROWS = 200  # of a factor, whose SVD may then cost more than its square's eigenvectors
# The least eigenvalue that is good to a hundredth or better:
_CLEAR_OF_ENTRIES = 1e-3  # of a float32 Gram matrix's largest entry
_CLEAR_OF_NORM = 1e-4  # of its norm, if it is also decomposed in float32


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Eigenvalues, largest first, with their vectors as columns."""

    values: np.ndarray
    vectors: np.ndarray


def descending(symmetric: np.ndarray) -> Spectrum:
    """All eigenpairs of a symmetric matrix."""
    values, vectors = np.linalg.eigh(symmetric)
    return Spectrum(values[::-1], np.ascontiguousarray(vectors[:, ::-1]))


def significant(scatter: np.ndarray, cut: float = RANK_CUT, rounding: float = 1e-12) -> Spectrum:
    """The eigenpairs of a semi-definite matrix with values above `cut` times the largest.

    If no correlation exceeds `rounding`, it is taken to be diagonal.
    """
    diagonal = scatter.diagonal()
    lengths = np.sqrt(np.abs(diagonal))
    may_be_diagonal = np.all(np.abs(scatter[0, 1:]) <= rounding * lengths[0] * lengths[1:])
    if may_be_diagonal and np.all(
        np.abs(scatter - np.diag(diagonal)) <= np.outer(rounding * lengths, lengths)
    ):
        # So are principal scores, which every wide fit starts from.
        order = np.argsort(-diagonal, kind="stable")
        spectrum = Spectrum(diagonal[order], np.eye(len(scatter))[:, order])
    else:
        spectrum = descending(scatter)
    if spectrum.values[0] <= 0:
        raise InputError(
            "The samples do not differ: every feature is constant over the rows that this method "
            "compares. Check the data, or raise n_neighbors if it has many duplicate rows."
        )
    rank = np.count_nonzero(spectrum.values > cut * spectrum.values[0])
    return Spectrum(spectrum.values[:rank], np.ascontiguousarray(spectrum.vectors[:, :rank]))


def resolved_in_float32(gram: np.ndarray, null_vector: np.ndarray) -> Spectrum | None:
    """All eigenpairs but the null one, of a Gram matrix that was summed in float32.

    None if rounding could have made or hidden another.
    """
    single = gram.astype(np.float32, copy=False)
    norm = np.linalg.norm(gram.astype(np.float64, copy=False))
    filler = (np.sqrt(norm) * null_vector).astype(np.float32)
    filled = single + np.outer(filler, filler)
    least = _CLEAR_OF_ENTRIES * gram.diagonal().max()
    if _exceeds(filled, max(least, _CLEAR_OF_NORM * norm)):
        values, vectors = eigh(single, driver="evd", check_finite=False)
    elif _exceeds(filled, least):
        values, vectors = np.linalg.eigh(gram.astype(np.float64, copy=False))
    else:
        return None
    return Spectrum(values[:0:-1].astype(np.float64), vectors[:, :0:-1].astype(np.float64, "C"))


def _exceeds(symmetric: np.ndarray, floor: float) -> bool:
    """Whether every eigenvalue does."""
    shifted = symmetric.copy()
    shifted.flat[:: len(shifted) + 1] -= floor
    try:
        cho_factor(shifted.T, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        return False
    return True


def fix_signs(directions: np.ndarray) -> np.ndarray:
    return directions * usual_signs(directions)


def usual_signs(directions: np.ndarray) -> np.ndarray:
    """Those that make each column's entry of largest magnitude positive; on a tie, the first.

    Magnitudes within rounding of each other count as tied, or the blocking could pick the sign.
    """
    sizes = np.abs(directions)
    leaders = (sizes >= (1 - 1e-9) * sizes.max(axis=0)).argmax(axis=0)
    return np.where(directions[leaders, np.arange(len(leaders))] < 0, -1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Pencil:
    """The problem `numerator w = value (denominator + ridge I) w`, for w in the span of the data.

    It is kept in an orthonormal basis that makes the denominator diagonal, so that every ridge
    shares this one decomposition.
    """

    basis: np.ndarray  # (m, rank)
    numerator: np.ndarray  # (rank, rank), or if `factored` some F with F'F the numerator
    denominator: np.ndarray  # (rank,)
    factored: bool

    @classmethod
    def of(
        cls,
        numerator: np.ndarray,
        denominator: np.ndarray | None,
        span: Spectrum,
        *,
        factored: bool = False,
    ) -> Self:
        """Restrict a problem to `span`. No denominator means the matrix that gave `span`."""
        basis = span.vectors
        diagonal = span.values
        if denominator is not None:
            inner = descending(basis.T @ denominator @ basis)
            basis = basis @ inner.vectors
            diagonal = inner.values
            if diagonal.sum() <= 1e-12 * span.values.sum():
                diagonal = np.zeros(len(diagonal))
        restricted = numerator @ basis if factored else basis.T @ numerator @ basis
        return cls(basis, restricted, diagonal, factored)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    def solve(self, reg: float, n_directions: int) -> Spectrum:
        """Return all values, largest first, and the leading vectors, with w' C w = 1.

        C is the denominator plus `reg` times its mean eigenvalue. It is the identity if `reg` is
        infinite or the denominator vanishes.
        """
        scale = self._ridged(reg) ** -0.5
        if self.factored and len(self.numerator) > max(_MANY_ROWS, self.rank / 2):
            square = descending(scale[:, None] * self._square * scale)
            whitened = Spectrum(np.maximum(square.values[: len(self.numerator)], 0), square.vectors)
        elif self.factored:
            _, singular, right = np.linalg.svd(self.numerator * scale, full_matrices=False)
            whitened = Spectrum(singular**2, right.T)
        else:
            whitened = descending(scale[:, None] * self.numerator * scale)
        vectors = self.basis @ (scale[:, None] * whitened.vectors[:, :n_directions])
        return Spectrum(whitened.values, vectors)

    @cached_property
    def _square(self) -> np.ndarray:
        return self.numerator.T @ self.numerator

    def _ridged(self, reg: float) -> np.ndarray:
        if reg == np.inf or not self.denominator.any():
            return np.ones(self.rank)
        diagonal = self.denominator + reg * self.denominator.mean()
        if diagonal.min() <= RANK_CUT * diagonal.max():
            raise InputError(
                f"The within-class scatter is singular at a regularisation of {reg:g}, as it is "
                "when there are more features than samples. Raise reg (for sflfda, beta)."
            )
        return diagonal
