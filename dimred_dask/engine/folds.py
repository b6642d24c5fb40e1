"""A fold says which rows train and which test. A nest adds the inner folds of its training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dimred_dask.storage.fingerprints import digest

# A row's role, as bits: a row with both is scored by the fit that it took part in.
UNUSED = 0
TRAIN = 1
TEST = 2
AVERAGED = 4  # Its prediction is averaged into that of its group's one tested row.


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of the rows. Only labelled rows are ever tested."""

    roles: np.ndarray  # int8
    repeat: int = 0
    outer: int | None = None  # None in the last search, on all rows
    inner: int | None = None  # None for an outer fold itself
    is_subsample: bool = False  # of an inner fold's rows

    @classmethod
    def of_all(cls, n_rows: int) -> "Fold":
        """Every row trains, and none is tested."""
        return cls(np.full(n_rows, TRAIN, dtype=np.int8))

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(self.roles & TRAIN)

    @property
    def train_view(self) -> np.ndarray | slice:
        """The same rows; as a slice if they are all, which takes no copy."""
        return slice(None) if (self.roles & TRAIN).all() else self.train

    @property
    def test(self) -> np.ndarray:
        return np.flatnonzero(self.roles & TEST)

    @property
    def predicted(self) -> np.ndarray:
        return np.flatnonzero(self.roles & (TEST | AVERAGED))

    @cached_property
    def key(self) -> str:
        return digest(self.roles)


@dataclass(frozen=True, eq=False)
class Nest:
    fold: Fold
    inner: list[Fold]


def rows_tested_in(folds: Sequence[Fold]) -> np.ndarray:
    """Their test rows, end to end."""
    return np.concatenate([np.zeros(0, dtype=int), *(fold.test for fold in folds)])
