"""A data set made ready for learning: a matrix view, class codes and group codes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.cluster import task_memory
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.state import digest
from dimred_dask.data.dataset import Dataset
from dimred_dask.methods.sizes import Size
from dimred_dask.methods.training import TrainingSet

PROCESS_BYTES = 350 * 2**20  # Python with our libraries loaded
# A task holds the data, a fold of it, its preprocessed and centred forms, and a solver's state.
_COPIES_IN_A_TASK = 10
_MAX_LOADED_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class Samples:
    matrix: Matrix
    labels: np.ndarray | None  # codes into `classes`; -1 for an unlabelled row
    classes: tuple[str, ...] = ()
    memberships: np.ndarray | None = None
    groups: np.ndarray | None = None  # codes
    fingerprint: str = ""  # of the matrix

    @classmethod
    def of(cls, data: Dataset) -> "Samples":
        labels = None
        classes: tuple[str, ...] = ()
        if data.labels is not None:
            classes = data.membership_classes or tuple(
                sorted(set(data.labels) - {None}, key=_natural)
            )
            labels = pd.Index(classes, dtype=object).get_indexer(data.labels).astype(np.int32)
        groups = None if data.groups is None else pd.factorize(data.groups)[0]
        return cls(as_matrix(data.X), labels, classes, data.memberships, groups)

    @property
    def y(self) -> np.ndarray:
        assert self.labels is not None
        return self.labels

    @cached_property
    def key(self) -> str:
        """Names everything that a fit can depend on."""
        shape = self.matrix.shape
        return digest(self.fingerprint, shape, self.labels, self.classes, self.memberships)

    @property
    def size(self) -> Size:
        return Size(*self.matrix.shape, max(1, len(self.classes)))

    def fits_in_a_task(self) -> bool:
        """Whether a fold is best solved inside one task, and not by passes over the cluster."""
        need = PROCESS_BYTES + _COPIES_IN_A_TASK * self.matrix.nbytes + self.size.solver_bytes
        small = self.matrix.nbytes <= _MAX_LOADED_BYTES and need <= task_memory()
        return small or self.matrix.in_memory

    def loaded(self) -> "Samples":
        """The same samples in this process's memory."""
        if self.matrix.in_memory:
            return self
        return replace(self, matrix=Matrix.holding(self.matrix.read()))

    def training_set(self, rows: np.ndarray | slice = slice(None)) -> TrainingSet:
        labels = None if self.labels is None else self.labels[rows]
        memberships = None if self.memberships is None else self.memberships[rows]
        return TrainingSet.of(self.matrix.take(rows), labels, memberships)


def _natural(name: str) -> tuple[int, float, str]:
    """Sort classes that are numbers by value, ahead of the others."""
    try:
        return 0, np.nan_to_num(float(name)), name
    except ValueError:
        return 1, 0.0, name
