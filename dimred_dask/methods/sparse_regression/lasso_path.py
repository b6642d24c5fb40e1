"""The lasso path by least angle regression (Efron et al., 2004), with one pass a knot."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from dimred_dask.blocks.derived import transposed_times
from dimred_dask.blocks.matrix import Matrix

Knot = tuple[np.ndarray, np.ndarray]  # the columns in use, and their coefficients

_DEPENDENT = 1e-10  # a column this close to the span of the active ones never enters


class LassoPath:
    """The knots of one path, computed as far as anyone has asked."""

    def __init__(self, X: Matrix, y: np.ndarray) -> None:
        self._coming = _knots(X, y)
        self._seen: list[Knot] = [(np.zeros(0, dtype=int), np.zeros(0))]

    def first_with(self, count: int) -> Knot:
        """The first knot with this many non-zero coefficients, or else the end of the path."""
        for knot in self._seen:
            if len(knot[0]) >= count:
                return knot
        for knot in self._coming:
            self._seen.append(knot)
            if len(knot[0]) >= count:
                break
        return self._seen[-1]


def _knots(X: Matrix, y: np.ndarray) -> Iterator[Knot]:
    correlations = transposed_times(X, y)
    level = first_level = np.abs(correlations).max()
    free = np.ones(X.shape[1], dtype=bool)
    active = np.zeros(0, dtype=int)
    coefficients = np.zeros(0)
    columns = np.zeros((0, X.shape[0]))
    cholesky = np.zeros((0, 0))
    entering = int(np.abs(correlations).argmax())
    left = None
    while level > 1e-10 * first_level:
        if left is None:
            free[entering] = False
            column = X.take(columns=slice(entering, entering + 1)).read()[:, 0]
            grown = _grow(cholesky, columns, column)
            if grown is not None:
                cholesky = grown
                columns = np.vstack([columns, column])
                active = np.append(active, entering)
                coefficients = np.append(coefficients, 0.0)
        direction = cho_solve((cholesky, True), np.sign(correlations[active]), check_finite=False)
        rates = transposed_times(X, direction @ columns)
        entering, to_entry = _next_entry(correlations, rates, level, free, left)
        with np.errstate(divide="ignore", invalid="ignore"):
            to_zero = np.where(coefficients * direction < 0, -coefficients / direction, np.inf)
        step = min(to_entry, to_zero.min(), level)
        coefficients = coefficients + step * direction
        level = level - step
        left = None
        correlations -= step * rates
        if step == to_zero.min():
            staying = np.arange(len(active)) != to_zero.argmin()
            left = int(active[to_zero.argmin()])
            active = active[staying]
            coefficients = coefficients[staying]
            columns = columns[staying]
            free[left] = True
            cholesky = np.linalg.cholesky(columns @ columns.T)
        yield active[coefficients != 0], coefficients[coefficients != 0]


def _grow(cholesky: np.ndarray, columns: np.ndarray, column: np.ndarray) -> np.ndarray | None:
    """The Cholesky factor of the active Gram matrix with one more column, unless dependent."""
    size = len(columns)
    square = column @ column
    grown = np.zeros((size + 1, size + 1))
    if size:
        grown[:size, :size] = cholesky
        grown[size, :size] = solve_triangular(
            cholesky, columns @ column, lower=True, check_finite=False
        )
    rest = square - grown[size] @ grown[size]
    if rest <= _DEPENDENT * square:
        return None
    grown[size, size] = np.sqrt(rest)
    return grown


def _next_entry(
    correlations: np.ndarray, rates: np.ndarray, level: float, free: np.ndarray, left: int | None
) -> tuple[int, float]:
    """The free column whose correlation first reaches the falling level, and after what step."""
    with np.errstate(divide="ignore", invalid="ignore"):
        upper = np.where(rates < 1 - 1e-12, (level - correlations) / (1 - rates), np.inf)
        lower = np.where(rates > 1e-12 - 1, (level + correlations) / (1 + rates), np.inf)
    if left is not None:  # The column that just left still touches the level on its own side.
        (upper if correlations[left] > 0 else lower)[left] = np.inf
    steps = np.where(free, np.minimum(upper, lower), np.inf)
    column = int(steps.argmin())
    return column, max(float(steps[column]), 0.0)
