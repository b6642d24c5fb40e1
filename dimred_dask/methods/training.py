"""The training set that a method sees, and the stages that it computes from it.

A stage is a function of a training set and a few parameters. Its signature says what it depends
on, and its result is remembered. So the points of a grid, and different methods in one fold, share
whatever they have in common, while a plain `fit` runs the very same code once.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, is_dataclass, replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

from dimred_dask.blocks.matrix import Matrix

P = ParamSpec("P")
T = TypeVar("T")

_BUDGET_BYTES = 192 * 2**20
_ALWAYS_KEPT = 4


class StageCache:
    """Results of stages; the least recently used go once they exceed a budget."""

    def __init__(self) -> None:
        self.budget = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._nbytes = 0

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        value = compute()
        size = _nbytes(value)
        self._entries[key] = value, size
        self._nbytes += size
        while self._nbytes > self.budget and len(self._entries) > _ALWAYS_KEPT:
            self._nbytes -= self._entries.popitem(last=False)[1][1]
        return value

    def clear(self) -> None:
        """Free the results now; they refer back to the cache, so no reference count would."""
        self._entries.clear()
        self._nbytes = 0


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Rows to learn from. As a context manager, it frees its stages on leaving."""

    matrix: Matrix
    labels: np.ndarray | None = None  # class codes from 0, and -1 for an unlabelled row
    memberships: np.ndarray | None = None  # (n, c) class shares, all 0 for an unlabelled row
    cache: StageCache = field(default_factory=StageCache, repr=False)
    draw: int = 0  # differs between the folds of a study, so that a random choice does too
    identity: object = field(default_factory=object, init=False, repr=False)

    def __post_init__(self) -> None:
        if not self.cache.budget:
            copies = 2 * self.matrix.nbytes if self.matrix.in_memory else 0
            self.cache.budget = max(_BUDGET_BYTES, copies + 8 * 8 * min(self.shape) ** 2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cache.clear()

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def y(self) -> np.ndarray:
        """The class codes, for a method that is only given labelled data."""
        assert self.labels is not None
        return self.labels

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1 if self.memberships is None else self.memberships.shape[1]

    def with_matrix(self, matrix: Matrix) -> Self:
        """The same samples, described by other features."""
        return replace(self, matrix=matrix)


def stage(
    func: Callable[Concatenate[TrainingSet, P], T],
) -> Callable[Concatenate[TrainingSet, P], T]:
    """Compute `func` once for each training set and (hashable) arguments."""

    @wraps(func)
    def remembered(data: TrainingSet, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (data.identity, func, args, tuple(kwargs.items()))
        return data.cache.get(key, lambda: func(data, *args, **kwargs))

    return remembered


def _nbytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, Matrix):
        return value.nbytes if value.in_memory and not value.steps else 0
    if isinstance(value, list | tuple):
        return sum(map(_nbytes, value))
    if is_dataclass(value):
        return sum(map(_nbytes, vars(value).values()))
    return 0
