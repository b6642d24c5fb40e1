"""Nested, stratified splits that keep groups together, for every design."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.engine.folds import AVERAGED, TEST, TRAIN, UNUSED, Fold, Nest
from dimred_dask.errors import InputError, listing
from dimred_dask.kernels.sampling import rows_by_class
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.class_sizes import class_sizes, rows_of_large_classes, unit_name

# One to test, and two so that the rest can be split again.
_SMALLEST_CLASS = 3
_SINGLE_SPLIT_SHARE = 0.25
_MAX_GIVEN_FOLDS = 1000
_MANY_GROUPS = 1000  # Placing each where it fits best takes a third of a millisecond.
_MOSTLY_ALONE = 0.9  # groups for each sample


@dataclass(frozen=True, eq=False)
class Splits:
    design: str  # folds, fold_column, holdout, test_where or train_per_class
    outer: list[Nest]
    final: Nest  # trains the saved model
    notes: list[str]

    @property
    def inner_folds(self) -> list[Fold]:
        return list(dict.fromkeys(f for nest in (*self.outer, self.final) for f in nest.inner))

    @property
    def in_use(self) -> np.ndarray:
        """A mask of the rows that train or test."""
        return (self.final.fold.roles | self.outer[0].fold.roles) != UNUSED


def make_splits(samples: Samples, validation: Validation) -> Splits:
    """Split the samples. Their columns `fold` and `test` hold a user's own outer splits."""
    design = _design(samples, validation)
    is_test = samples.columns.get("test")
    trains = training_side(samples)
    least = least_class_size(samples, validation)
    in_use, notes = rows_of_large_classes(samples, trains, least, validation.drop_small_classes)
    outer = []
    for repeat in range(validation.repeats):
        parts = _outer_parts(samples, in_use, validation, validation.seed + repeat)
        for number, test in enumerate(parts):
            fold = Fold(roles_for(samples, in_use & trains, test), repeat, number)
            outer.append(nest_of(samples, fold, validation))
    if is_test is None:
        final = nest_of(samples, Fold(in_use.astype(np.int8)), validation)
    else:
        final = Nest(Fold(outer[0].fold.roles & TRAIN), outer[0].inner)
    if samples.has_classes:
        _require_a_trained_class(samples, outer)
    return Splits(design, outer, final, notes + _notes(samples, validation, design, outer))


def training_side(samples: Samples) -> np.ndarray:
    """A mask of the rows outside any fixed test set."""
    if "test" in samples.columns:
        return ~samples.columns["test"]
    return np.ones(samples.shape[0], dtype=bool)


def least_class_size(samples: Samples, validation: Validation) -> int:
    """How many samples, or groups, each class needs on that side."""
    if validation.train_per_class:
        return validation.train_per_class + 1
    return _SMALLEST_CLASS - 1 if "test" in samples.columns else _SMALLEST_CLASS


def require_whole_groups(samples: Samples) -> None:
    """Refuse a user's own outer splits if they cut through the groups that the user named."""
    if samples.groups is None:
        return
    rows = np.flatnonzero(samples.target.known)
    for role, flag in (("test", "--test-where"), ("fold", "--fold-column")):
        if role not in samples.columns:
            continue
        sides = pd.Series(samples.columns[role][rows])
        split = sides.groupby(samples.groups[rows]).transform("nunique").to_numpy() > 1
        if split.any():
            raise InputError(
                f"{flag} splits the group of sample {rows[split.argmax()]} (from 0), so that group "
                f"would both train and test. Keep each group on one side, or drop {flag}."
            )


def nest_of(samples: Samples, fold: Fold, validation: Validation) -> Nest:
    """Split a fold's training rows again, unless each class has only one."""
    rows = fold.roles == TRAIN
    seed = validation.seed + fold.repeat
    if class_sizes(samples, rows).max() < 2:
        if validation.train_per_class is None:
            raise InputError("A fold's training rows are too few to split again. Use more folds.")
        return Nest(fold, [])
    if validation.inner == 1:
        parts = [_held_out(samples, rows, validation.holdout or _SINGLE_SPLIT_SHARE, seed)]
    else:
        parts = k_parts(samples, rows, validation.inner, seed)
    roles = (roles_for(samples, rows, test) for test in parts)
    return Nest(
        fold, [Fold(fold_roles, fold.repeat, fold.outer, i) for i, fold_roles in enumerate(roles)]
    )


def roles_for(samples: Samples, in_use: np.ndarray, test: np.ndarray) -> np.ndarray:
    roles = in_use.astype(np.int8)
    if samples.groups is not None:  # A test group's other rows leave training too.
        roles[np.isin(samples.groups, samples.groups[test])] = UNUSED
    roles[test] = TEST
    if samples.pools and samples.groups is not None:
        roles[test[pd.Index(samples.groups[test]).duplicated()]] = AVERAGED
    return roles


def drawn_by_class(
    samples: Samples, in_use: np.ndarray, count: Callable[[int], int], rng: np.random.Generator
) -> np.ndarray:
    """The rows of `count(n)` of each class's n units. A group counts for its first row's class."""
    rows = np.flatnonzero(in_use & samples.target.known)
    units = (
        np.arange(len(rows)) if samples.groups is None else pd.factorize(samples.groups[rows])[0]
    )
    labels = samples.target.strata[rows][np.unique(units, return_index=True)[1]]
    chosen = np.zeros(len(labels), dtype=bool)
    for members in rows_by_class(labels):
        chosen[rng.choice(members, max(0, count(len(members))), replace=False)] = True
    return rows[chosen[units]]


def _design(samples: Samples, validation: Validation) -> str:
    named = validation.single_splits
    if validation.train_per_class and not samples.has_classes:
        raise InputError("--train-per-class needs classes. For this outcome, give --holdout.")
    if named and "fold" in samples.columns:
        raise InputError(f"A fold column and {named[0]} each choose the test samples. Keep one.")
    if named:
        return named[0].removeprefix("--").replace("-", "_")
    return "fold_column" if "fold" in samples.columns else "folds"


def _outer_parts(
    samples: Samples, in_use: np.ndarray, validation: Validation, seed: int
) -> list[np.ndarray]:
    """The test rows of each outer fold of one repeat."""
    rows = np.flatnonzero(in_use & samples.target.known)
    if "test" in samples.columns:
        if not samples.columns["test"][rows].any():
            raise InputError(f"No sample with {validation.test_where} has a label to be scored by.")
        return [rows[samples.columns["test"][rows]]]
    if "fold" in samples.columns:
        return _given_parts(samples, rows)
    if (kept := validation.train_per_class) is not None:
        return [drawn_by_class(samples, in_use, lambda n: n - kept, np.random.default_rng(seed))]
    if validation.holdout is not None:
        return [_held_out(samples, in_use, validation.holdout, seed)]
    return k_parts(samples, in_use, validation.outer, seed)


def k_parts(samples: Samples, in_use: np.ndarray, n_folds: int, seed: int) -> list[np.ndarray]:
    """The test rows of so many stratified folds; or of fewer, if a class is small."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    rows = np.flatnonzero(in_use & samples.target.known)
    sizes = class_sizes(samples, in_use)
    y = samples.target.strata[rows]
    n_folds = int(np.clip(sizes[sizes > 0].min(), 2, n_folds))

    def numbers_by(splitter: Any, *groups: np.ndarray) -> np.ndarray:
        numbers = np.zeros(len(rows), dtype=int)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            parts = splitter(n_folds, shuffle=True, random_state=seed).split(rows, y, *groups)
            for number, (_, test) in enumerate(parts):
                numbers[test] = number
        return numbers

    if samples.groups is None:
        numbers = numbers_by(StratifiedKFold)
    else:
        _, firsts, groups = np.unique(samples.groups[rows], return_index=True, return_inverse=True)
        # A few copies just follow their originals. Placing each sample as a group takes minutes.
        numbers = np.zeros(len(rows), dtype=int)
        if len(firsts) > _MOSTLY_ALONE * len(rows):
            numbers = numbers_by(StratifiedKFold)[firsts][groups]
        elif len(firsts) > _MANY_GROUPS:
            numbers = _dealt(y, groups, n_folds, seed)[groups]
        if pd.Series(numbers).groupby(y).nunique().min() < 2:
            numbers = numbers_by(StratifiedGroupKFold, groups)
    return [rows[members] for members in rows_by_class(numbers) if len(members)]


def _dealt(y: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Each group's fold. Groups are dealt in turn: by their rarest class, and the largest first."""
    places = np.argsort(np.argsort(np.bincount(y), kind="stable"))
    rarest = pd.Series(places[y]).groupby(groups).min().to_numpy()
    shuffled = np.random.default_rng(seed).permutation(len(rarest))
    order = np.lexsort((shuffled, -np.bincount(groups), rarest))
    there_and_back = np.r_[np.arange(n_folds), np.arange(n_folds)[::-1]]
    numbers = np.empty(len(order), dtype=int)
    numbers[order] = np.resize(there_and_back, len(order))
    return numbers


def _held_out(samples: Samples, in_use: np.ndarray, share: float, seed: int) -> np.ndarray:
    def count(n: int) -> int:
        return min(max(round(share * n), 1), max(n - 2, n // 2))

    return drawn_by_class(samples, in_use, count, np.random.default_rng(seed))


def _given_parts(samples: Samples, rows: np.ndarray) -> list[np.ndarray]:
    codes, names = pd.factorize(samples.columns["fold"][rows], sort=True)
    if not 2 <= len(names) <= _MAX_GIVEN_FOLDS:
        raise InputError(
            f"The fold column names {len(names):,} fold(s) ({listing(names)}), and must name 2 to "
            f"{_MAX_GIVEN_FOLDS:,}. Check --fold-column."
        )
    return [rows[members] for members in rows_by_class(codes)]


def _require_a_trained_class(samples: Samples, outer: list[Nest]) -> None:
    y = samples.target.strata
    if not any(np.isin(y[nest.fold.test], y[nest.fold.train]).any() for nest in outer):
        tested = listing(
            samples.target.stratum_names[code] for code in np.unique(y[outer[0].fold.test])
        )
        raise InputError(
            f"The test samples are of the classes {tested}, and their training samples hold none "
            "of those, so every prediction would be wrong. Put each class on both sides; or to "
            "match people that training never saw, give --unseen-classes."
        )


def _notes(samples: Samples, validation: Validation, design: str, outer: list[Nest]) -> list[str]:
    """Where the splits differ from what was asked, or from what the user may have meant."""
    unit = unit_name(samples)
    first = outer[0].fold
    notes = []
    n_outer = len(outer) // validation.repeats
    n_inner = min(len(nest.inner) for nest in outer)
    for level, used, asked in [
        ("outer", n_outer, validation.outer * (design == "folds")),
        ("inner", n_inner, validation.inner * (n_inner > 0)),
    ]:
        if used < asked:
            holder = "a class has" if samples.has_classes else "there are"
            notes.append(f"Using {used} {level} folds, not {asked}: {holder} too few {unit}.")
    if not n_inner:
        notes.append(
            "One training sample a class leaves none to choose settings on, so each method is "
            "judged at its first setting, and the whole search by its first method."
        )
    elif validation.train_per_class == 2:
        notes.append(
            "With two training samples a class, settings and methods are chosen by fits on one. "
            "That is a weak guide, so the whole search can score well below its best method."
        )
    if validation.holdout is not None:
        share = len(first.predicted) / np.count_nonzero(first.roles[samples.target.known])
        if abs(share - validation.holdout) > 0.03:
            notes.append(
                f"Holding out {share:.0%} of the samples, not {validation.holdout:.0%}: each class "
                f"is split in whole {unit}, and keeps two to train on. --train-per-class sets the "
                "training size exactly."
            )
    if design == "fold_column":
        names = {str(name).casefold(): name for name in pd.unique(samples.columns["fold"])}
        tests = [name for key, name in names.items() if key.startswith(("test", "val", "hold"))]
        if tests and any(key.startswith(("train", "disc")) for key in names):
            notes.append(
                f"Each value of the fold column is tested in turn, so {tests[0]!r} also trains, "
                f"and all are pooled. For a fixed split, give --test-where COLUMN={tests[0]}."
            )
    unseen = {
        c
        for n in outer
        for c in np.setdiff1d(
            samples.target.strata[n.fold.test], samples.target.strata[n.fold.train]
        )
    }
    if unseen and samples.has_classes:
        names_of_unseen = listing(samples.target.stratum_names[code] for code in sorted(unseen))
        notes.append(
            f"A test set holds {names_of_unseen}, which its training samples lack. Those samples "
            "count as wrong."
        )
    return notes
