"""The training set that a method sees, and the stages that it computes from it.

A stage is a function of a training set and a few parameters. Its signature says what it depends
on, and its result is remembered. So the points of a grid, and different methods in one fold, share
whatever they have in common, while a plain `fit` runs the very same code once.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, is_dataclass, replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

from dimred_dask.blocks.cluster import is_in_a_task, task_memory
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.continuous import Continuous
from dimred_dask.targets.no_target import NoTarget
from dimred_dask.targets.target import Target

P = ParamSpec("P")
T = TypeVar("T")
Rows = TypeVar("Rows", bound="TrainingSet")
Approximations = dict[str, dict[str, Any]]
Spent = dict[object, float]  # seconds, by piece of work, so that a shared one counts once

_LONGEST_SQUARE = 4000  # Larger squares are rare, and would lift the budget past any memory.
_BUDGET_BYTES = 192 * 2**20
_ALWAYS_KEPT = 4
_UNSET = NoTarget(0)  # stands for no target of as many rows as the matrix has


class StageCache:
    """Results of stages; the least recently used go once they exceed a budget.

    A stage that approximates says so with `note`. That stays with its result, and reaches every
    fit that uses the result, however many stages lie between. So does the time that it took.
    """

    def __init__(self) -> None:
        self.budget = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int, Approximations, Spent]] = OrderedDict()
        self._nbytes = 0
        self._noted: Approximations = {}
        self._spent: Spent = {}
        self._timed = 0.0

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._entries:
            (value, noted), spent = self.timing(lambda: self.noting(compute))
            self._entries[key] = value, (size := _nbytes(value)), noted, spent
            self._nbytes += size
        self._entries.move_to_end(key)
        value, _, noted, spent = self._entries[key]
        self._noted |= noted
        self._spent |= spent
        while self._nbytes > self.budget and len(self._entries) > _ALWAYS_KEPT:
            self._nbytes -= self._entries.popitem(last=False)[1][1]
        return value

    def note(self, part: str, how: str, **figures: float) -> None:
        """Record that a part of the work is approximate: in a sentence, and with its error."""
        self._noted[part] = {"how": how, **figures}

    def noting(self, compute: Callable[[], T]) -> tuple[T, Approximations]:
        """A result, with the approximations behind it."""
        outer = self._noted
        self._noted = {}
        try:
            return compute(), self._noted
        finally:
            self._noted = outer

    def timing(self, compute: Callable[[], T]) -> tuple[T, Spent]:
        """A result, with its own time and that of every stage behind it, even one done before."""
        outer = self._spent
        self._spent = {}
        start = time.perf_counter() - self._timed
        try:
            value = compute()
            seconds = time.perf_counter() - self._timed - start
            self._timed += seconds
            return value, self._spent | {object(): seconds}
        finally:
            self._spent = outer

    def clear(self) -> None:
        """Free the results now; they refer back to the cache, so no reference count would."""
        self._entries.clear()
        self._nbytes = 0


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Rows to learn from. As a context manager, it frees its stages on leaving."""

    matrix: Matrix
    target: Target = _UNSET
    cache: StageCache = field(default_factory=StageCache, repr=False)
    draw: int = 0  # differs between the folds of a study, so that a random choice does too
    approximate: bool = False  # whether neighbours and affinities may be approximate
    is_tuning: bool = False  # whether a fit only ranks settings, for which float32 will do
    is_trial: bool = False  # whether a fit is only scored, and never saved
    identity: object = field(default_factory=object, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.target is _UNSET:
            object.__setattr__(self, "target", NoTarget(self.shape[0]))
        if not self.cache.budget:
            self.cache.budget = _cache_budget(self.matrix)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cache.clear()

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def classes(self) -> Classes:
        """The target, for what serves class labels only."""
        assert isinstance(self.target, Classes)
        return self.target

    @property
    def has_classes(self) -> bool:
        return isinstance(self.target, Classes)

    @property
    def labels(self) -> np.ndarray | None:
        """The class codes if there are any, for a method that can do without."""
        return self.target.codes if isinstance(self.target, Classes) else None

    @property
    def memberships(self) -> np.ndarray | None:
        return self.target.memberships if isinstance(self.target, Classes) else None

    @property
    def y(self) -> np.ndarray:
        """The class codes, for a method that is only given labelled data."""
        return self.classes.codes

    @property
    def values(self) -> np.ndarray:
        """The outcome, for a method that is only given a continuous one."""
        assert isinstance(self.target, Continuous)
        return self.target.values

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1 if self.memberships is None else self.memberships.shape[1]

    def with_matrix(self, matrix: Matrix) -> Self:
        """The same samples, described by other features."""
        return replace(self, matrix=matrix)


def stage(
    func: Callable[Concatenate[Rows, P], T],
) -> Callable[Concatenate[Rows, P], T]:
    """Compute `func` once for each training set and (hashable) arguments."""

    @wraps(func)
    def remembered(data: Rows, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (data.identity, func, args, tuple(kwargs.items()))
        return data.cache.get(key, lambda: func(data, *args, **kwargs))

    return remembered


def _cache_budget(matrix: Matrix) -> int:
    """Room for a few squares and copies; but a task that streams its rows has little to spare."""
    n_bytes = 8 * 8 * min(*matrix.shape, _LONGEST_SQUARE) ** 2
    if matrix.is_held_dense:
        n_bytes += 2 * matrix.nbytes
    elif is_in_a_task():
        n_bytes = min(n_bytes, task_memory() // 8)
    return max(_BUDGET_BYTES, n_bytes)


def _nbytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, Matrix):
        return value.nbytes if value.is_held_dense and not value.steps else 0
    if isinstance(value, list | tuple):
        return sum(map(_nbytes, value))
    if is_dataclass(value):
        return sum(map(_nbytes, vars(value).values()))
    return 0
