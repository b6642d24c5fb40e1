"""Samples made ready for learning. A fold is a view of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.packing import gathered
from dimred_dask.blocks.sparse_form import sparse_form
from dimred_dask.data.assays import assays_of
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.names import in_natural_order
from dimred_dask.errors import unknown
from dimred_dask.methods.core.sizes import Size
from dimred_dask.methods.core.training import StageCache, TrainingSet
from dimred_dask.storage.editions import Edition
from dimred_dask.storage.fingerprints import digest
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.no_target import NoTarget
from dimred_dask.targets.target import Target


class Transform(Protocol):
    def apply(self, rows: "Samples") -> Matrix: ...

    def kept_columns(self) -> np.ndarray | None: ...


_SPLIT_ROLES = ("group", "fold", "test", "is_copy")  # These decide the folds; no step reads them.


class PixelGrid(NamedTuple):
    """How a row is a picture."""

    height: int
    width: int
    order: Literal["C", "F"]


@dataclass(frozen=True, eq=False)
class Assays:
    """The matrix to which each column belongs, where there are several."""

    names: tuple[str, ...]
    codes: np.ndarray

    def columns_of(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise unknown("matrix", name, self.names)
        return np.flatnonzero(self.codes == self.names.index(name))


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples(TrainingSet):
    """A matrix view with each row's target, and what else the sheet says of it."""

    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # by role, such as "group"
    fingerprint: str = ""  # of the matrix, before any corruption
    corruption: str = ""  # names what was done to it on purpose
    as_tested: Matrix | None = None  # what outer folds test, if that alone is corrupted
    edition: Edition | None = None  # of the matrix, if another process could replace it
    pools: bool = False  # whether each group gets one prediction
    assays: Assays | None = None  # until a step mixes the columns
    pixel_grid: PixelGrid | None = None  # likewise

    @property
    def has_outcome(self) -> bool:
        return self.target.outcome is not None

    def as_classes(self) -> Self:
        """The same samples; with any outcome that is a number cut in halves."""
        return self if self.has_classes else replace(self, target=self.target.as_classes())

    @classmethod
    def of(cls, data: Dataset, target: Target | None = None) -> Self:
        """By default any labels are classes."""
        columns = {} if data.groups is None else {"group": pd.factorize(data.groups)[0]}
        target = _target_of(data) if target is None else target
        grid = None if data.image_shape is None else PixelGrid(*data.image_shape, data.image_order)
        return cls(
            as_matrix(data.X), target, columns=columns, assays=_assays_of(data), pixel_grid=grid
        )

    @property
    def groups(self) -> np.ndarray | None:
        """Codes from 0. Samples of one group stay on one side of every split."""
        return self.columns.get("group")

    @cached_property
    def key(self) -> str:
        """Names everything that a fit can depend on."""
        seen = {role: digest(v) for role, v in self.columns.items() if role not in _SPLIT_ROLES}
        if self.assays is not None:
            seen["assays"] = digest(self.assays.names, self.assays.codes)
        if self.pixel_grid is not None:
            seen["pixels"] = repr(self.pixel_grid)
        return digest(self.fingerprint, self.shape, *self.target.content, seen, self.corruption)

    @property
    def size(self) -> Size:
        density = None if is_small(*self.shape) else self.matrix.source.density
        return Size(*self.shape, max(1, len(self.target.stratum_names)), density or 1.0)

    def take(self, rows: np.ndarray | slice = slice(None)) -> Self:
        """Some of the samples, with stages of their own. Use them as a context manager."""
        return replace(
            self,
            matrix=self.matrix.take(rows),
            target=self.target.take(rows),
            columns={role: values[rows] for role, values in self.columns.items()},
            as_tested=None if self.as_tested is None else self.as_tested.take(rows),
            cache=StageCache(),
        )

    def without_target(self) -> Self:
        return replace(self, target=NoTarget(self.shape[0]))

    def in_memory(self, rows: np.ndarray) -> Self:
        """A copy of a few of the samples, in this process."""
        some = self.take(rows)
        if is_small(*some.shape) or (form := sparse_form(some.matrix)) is None or form.shifts:
            values = some.matrix.collect()
        else:
            values = some.matrix.collect_sparse()
        return replace(some, matrix=Matrix.holding(values), as_tested=None)

    def through(self, steps: Iterable[Transform]) -> Self:
        """The same samples after these steps."""
        rows = self
        for step in steps:
            kept = step.kept_columns()
            assays = rows.assays
            if assays is not None and kept is not None and len(assays.codes) == rows.shape[1]:
                assays = replace(assays, codes=assays.codes[kept])
            rows = replace(rows, matrix=step.apply(rows), assays=assays)
        return rows

    def gathered(self) -> Self:
        """The same samples; in memory, if they are sparse and have few entries."""
        return self.with_matrix(gathered(self.matrix))

    def materialized(self) -> Self:
        """The same samples, with the view's selections and steps applied once."""
        return self.with_matrix(materialize(self.matrix))


def _assays_of(data: Dataset) -> Assays | None:
    if not data.origin.assays or data.feature_names is None:
        return None
    codes, names = pd.factorize(assays_of(data.feature_names))
    return Assays(tuple(names), codes)


def _target_of(data: Dataset) -> Target:
    if data.labels is None:
        return NoTarget(data.X.shape[0])
    names = data.membership_classes or tuple(in_natural_order(set(data.labels) - {None}))
    codes = pd.Index(names, dtype=object).get_indexer(data.labels).astype(np.int32)
    return Classes(codes, names, data.memberships)
