"""What only the papers' protocols do to a draw: keep some classes, or corrupt its labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from dimred_dask.engine.folds import TRAIN, UNUSED
from dimred_dask.kernels.neighbors import nearest_neighbors
from dimred_dask.kernels.sampling import rows_by_class
from dimred_dask.targets.classes import Classes

_KELLER_NEIGHBORS = 3
_KELLER_OWN_SHARE = 0.51


@dataclass(frozen=True, eq=False)
class Draw:
    """The data of one repetition."""

    X: np.ndarray
    y: np.ndarray  # class codes; -1 for an unlabelled row
    roles: np.ndarray
    memberships: np.ndarray | None = None  # where given, methods learn from these and not from y

    @property
    def target(self) -> Classes:
        return Classes.numbered(self.y)

    @property
    def taught(self) -> np.ndarray:
        """The labelled training rows."""
        return np.flatnonzero((self.roles == TRAIN) & self.target.known)

    @property
    def shares(self) -> np.ndarray:
        """A new (n, classes) array of memberships, one-hot if there are none yet."""
        if self.memberships is not None:
            return self.memberships.copy()
        return (self.y[:, None] == np.arange(self.y.max() + 1)).astype(np.float64)


Change = Callable[[Draw, Generator], Draw]


@dataclass(frozen=True)
class SomeClasses:
    """Use only some classes, and a sample of the rows of each."""

    n_classes: int
    n_rows: int

    def __call__(self, draw: Draw, rng: Generator) -> Draw:
        classes = _shuffled_classes(draw, rng)
        roles = np.full_like(draw.roles, UNUSED)
        for number in rng.permutation(len(classes))[: self.n_classes]:
            roles[classes[number][: self.n_rows]] = TRAIN
        return replace(draw, roles=roles)


@dataclass(frozen=True)
class FewLabels:
    """Leave this many training rows of each class labelled."""

    count: int

    def __call__(self, draw: Draw, rng: Generator) -> Draw:
        y = draw.y.copy()
        for rows in _shuffled_classes(draw, rng):
            y[rows[self.count :]] = -1
        return replace(draw, y=y)


@dataclass(frozen=True)
class WrongLabels:
    """Move `weight` of the membership of a share of the labelled training rows to another class."""

    share: float
    weight: float = 1.0

    def __call__(self, draw: Draw, rng: Generator) -> Draw:
        shares = draw.shares
        taught = draw.taught
        rows = rng.choice(taught, round(self.share * len(taught)), replace=False)
        n_classes = shares.shape[1]
        wrong = (draw.y[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
        shares[rows] *= 1 - self.weight
        shares[rows, wrong] += self.weight
        return replace(draw, memberships=shares)


def neighbor_shares(draw: Draw, rng: Generator) -> Draw:
    """Blend each training label with those of its labelled neighbours (Keller's fuzzy rule)."""
    shares = draw.shares
    rows = draw.taught
    nearest, _ = nearest_neighbors(draw.X[rows], min(_KELLER_NEIGHBORS, len(rows) - 1))
    around = shares[rows][nearest].mean(axis=1)
    shares[rows] = _KELLER_OWN_SHARE * shares[rows] + (1 - _KELLER_OWN_SHARE) * around
    return replace(draw, memberships=shares)


def _shuffled_classes(draw: Draw, rng: Generator) -> list[np.ndarray]:
    """The labelled training rows of each class, in random order."""
    taught = draw.taught
    return [rng.permutation(taught[rows]) for rows in rows_by_class(draw.y[taught])]
