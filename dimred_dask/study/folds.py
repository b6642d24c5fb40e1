"""Nested, stratified folds that keep groups together."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from dimred_dask.blocks.state import digest
from dimred_dask.errors import InputError, listing
from dimred_dask.kernels.sampling import rows_by_class
from dimred_dask.study.samples import Samples
from dimred_dask.study.settings import Validation

UNUSED, TRAIN, TEST = 0, 1, 2

# One to test, and two so that the rest can be split again.
_SMALLEST_CLASS = 3
_SINGLE_SPLIT_SHARE = 0.25
_MAX_GIVEN_FOLDS = 1000


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of the rows. Only labelled rows are ever tested."""

    roles: np.ndarray  # int8
    repeat: int = 0
    outer: int | None = None  # None in the last search, on all rows
    inner: int | None = None  # None for an outer fold itself

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(self.roles == TRAIN)

    @property
    def test(self) -> np.ndarray:
        return np.flatnonzero(self.roles == TEST)

    @cached_property
    def key(self) -> str:
        return digest(self.roles)


@dataclass(frozen=True, eq=False)
class Nest:
    """A fold, and the inner folds of its training rows."""

    fold: Fold
    inner: list[Fold]


@dataclass(frozen=True, eq=False)
class Splits:
    outer: list[Nest]
    final: Nest  # trains on every row that is in use
    notes: list[str] = field(default_factory=list)

    @property
    def inner_folds(self) -> list[Fold]:
        return [fold for nest in (*self.outer, self.final) for fold in nest.inner]


def make_splits(
    samples: Samples, validation: Validation, given: np.ndarray | None = None
) -> Splits:
    """Split the samples. `given` holds a user's own outer fold for each."""
    in_use, notes = _rows_in_use(samples, validation.drop_small_classes)
    outer = []
    for repeat in range(validation.repeats):
        seed = validation.seed + repeat
        if given is not None:
            parts = _given_parts(samples, in_use, given)
        else:
            parts = _parts(samples, in_use, validation.outer, validation.holdout, seed)
        for number, test in enumerate(parts):
            outer.append(
                _nest(samples, Fold(roles_for(samples, in_use, test), repeat, number), validation)
            )
    final = _nest(samples, Fold(in_use.astype(np.int8)), validation)
    unit = "samples" if samples.groups is None else "groups"
    n_outer, n_inner = len(outer) // validation.repeats, min(len(nest.inner) for nest in outer)
    adapts = given is None and validation.holdout is None
    for level, used, asked in [
        ("outer", n_outer, validation.outer * adapts),
        ("inner", n_inner, validation.inner),
    ]:
        if used < asked:
            notes.append(f"Using {used} {level} folds, not {asked}: a class has too few {unit}.")
    return Splits(outer, final, notes)


def class_sizes(samples: Samples, rows: np.ndarray) -> np.ndarray:
    """How many independent units, samples or else groups, each class has among these rows."""
    rows = rows & (samples.y >= 0)
    labels = samples.y[rows]
    if samples.groups is not None:
        labels = np.unique(np.column_stack([labels, samples.groups[rows]]), axis=0)[:, 0]
    return np.bincount(labels, minlength=len(samples.classes))


def _rows_in_use(samples: Samples, drop_small: bool) -> tuple[np.ndarray, list[str]]:
    sizes = class_sizes(samples, np.ones(len(samples.y), dtype=bool))
    small = np.flatnonzero((sizes > 0) & (sizes < _SMALLEST_CLASS))
    unit = "samples" if samples.groups is None else "groups"
    named = ", ".join(f"{samples.classes[code]!r} ({sizes[code]})" for code in small[:12])
    named += f" and {len(small) - 12:,} more" if len(small) > 12 else ""
    enough = np.count_nonzero(sizes >= _SMALLEST_CLASS) >= 2
    if len(small) and not (drop_small and enough):
        fix = "Merge them, or pass --drop-small-classes." if enough else "Check the label column."
        raise InputError(
            f"Nested validation needs {_SMALLEST_CLASS} {unit} in each class, and these have "
            f"fewer: {named}. {fix}"
        )
    notes = [f"Classes with too few {unit} are left out: {named}."] if len(small) else []
    return ~np.isin(samples.y, small), notes


def _nest(samples: Samples, fold: Fold, validation: Validation) -> Nest:
    rows, seed = fold.roles == TRAIN, validation.seed + fold.repeat
    share = (validation.holdout or _SINGLE_SPLIT_SHARE) if validation.inner == 1 else None
    parts = _parts(samples, rows, validation.inner, share, seed)
    inner = [
        Fold(roles_for(samples, rows, test), fold.repeat, fold.outer, number)
        for number, test in enumerate(parts)
    ]
    return Nest(fold, inner)


def _parts(
    samples: Samples, in_use: np.ndarray, n_folds: int, share: float | None, seed: int
) -> list[np.ndarray]:
    """The test rows of each fold or, with a `share`, of a single split."""
    rows = np.flatnonzero(in_use & (samples.y >= 0))
    labels, groups = samples.y[rows], None if samples.groups is None else samples.groups[rows]
    if share is not None:
        return [rows[_held_out(labels, groups, share, np.random.default_rng(seed))]]
    sizes = class_sizes(samples, in_use)
    if sizes.max() < 2:
        raise InputError("A fold's training rows are too few to split again. Use more folds.")
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    splitter = kind(
        int(np.clip(sizes[sizes > 0].min(), 2, n_folds)), shuffle=True, random_state=seed
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [rows[test] for _, test in splitter.split(rows, labels, groups) if len(test)]


def _held_out(
    labels: np.ndarray, groups: np.ndarray | None, share: float, rng: np.random.Generator
) -> np.ndarray:
    """A mask of that share of each class's units. A group counts for the class of its first row."""
    units = np.arange(len(labels)) if groups is None else pd.factorize(groups)[0]
    unit_labels = labels if groups is None else labels[np.unique(units, return_index=True)[1]]
    chosen = np.zeros(len(unit_labels), dtype=bool)
    for members in rows_by_class(unit_labels):
        count = min(max(round(share * len(members)), 1), max(len(members) - 2, len(members) // 2))
        chosen[rng.choice(members, count, replace=False)] = True
    return chosen[units]


def _given_parts(samples: Samples, in_use: np.ndarray, given: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(in_use & (samples.y >= 0))
    codes, names = pd.factorize(given[rows], sort=True)
    if not 2 <= len(names) <= _MAX_GIVEN_FOLDS:
        raise InputError(
            f"The fold column names {len(names):,} fold(s) ({listing(names)}), and must name 2 to "
            f"{_MAX_GIVEN_FOLDS:,}. Check --fold-column."
        )
    if samples.groups is not None:
        split = pd.Series(codes).groupby(samples.groups[rows]).transform("nunique").to_numpy() > 1
        if split.any():
            raise InputError(
                f"The fold column splits the group of sample {rows[split.argmax()]} (from 0) "
                "across folds. Give each group one fold, or drop --fold-column."
            )
    return [rows[members] for members in rows_by_class(codes)]


def roles_for(samples: Samples, in_use: np.ndarray, test: np.ndarray) -> np.ndarray:
    roles = in_use.astype(np.int8)
    if samples.groups is not None:  # A test group's unlabelled rows leave training too.
        roles[np.isin(samples.groups, samples.groups[test])] = UNUSED
    roles[test] = TEST
    return roles
