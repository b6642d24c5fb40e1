"""Whether labels can be learnt and validated at all, and if not, why."""

import numpy as np
import pandas as pd

from dimred_dask.data.samples.outcomes import looks_like_a_measure
from dimred_dask.errors import InputError, listing
from dimred_dask.steps.samples import Samples

_NAMED_CLASSES = 12
_MANY_VALUES = 10


def require_labels(samples: Samples, name: str, who: str) -> None:
    """Refuse data without labels, or with one class."""
    if not samples.has_outcome:
        raise InputError(
            f"{name} has no labels, and {who} needs them. Give --label-column or --labels; "
            "`dimred info` lists the columns."
        )
    present = [samples.target.stratum_names[code] for code in samples.target.present_strata]
    if samples.has_classes and len(present) < 2:
        held = f"one class, {listing(present)}" if present else "no labelled sample"
        raise InputError(
            f"{name} has {held}, and {who} needs two classes or more. Check the labels."
        )


def class_sizes(samples: Samples, rows: np.ndarray) -> np.ndarray:
    """How many independent units, samples or else groups, each class has among these rows."""
    rows = rows & samples.target.known
    labels = samples.target.strata[rows]
    if samples.groups is not None:
        n_strata = len(samples.target.stratum_names)
        labels = pd.unique(samples.groups[rows].astype(np.int64) * n_strata + labels) % n_strata
    return np.bincount(labels, minlength=len(samples.target.stratum_names))


def unit_name(samples: Samples) -> str:
    return "samples" if samples.groups is None else "groups"


def rows_of_large_classes(
    samples: Samples, rows: np.ndarray, least: int, drop_small: bool
) -> tuple[np.ndarray, list[str]]:
    """Mask the classes with too few units among `rows`, or refuse them; and say what was done."""
    sizes = class_sizes(samples, rows)
    unit = unit_name(samples)
    if not samples.has_classes:
        _require_enough_units(samples, rows, 2 * least)
        return np.ones(len(rows), dtype=bool), []
    small = np.flatnonzero((sizes > 0) & (sizes < least))
    names = samples.target.stratum_names
    named = ", ".join(f"{names[code]!r} ({sizes[code]})" for code in small[:_NAMED_CLASSES])
    if len(small) > _NAMED_CLASSES:
        named += f" and {len(small) - _NAMED_CLASSES:,} more"
    enough = np.count_nonzero(sizes >= least) >= 2
    if len(small) and not (drop_small and enough):
        among = "" if rows.all() else " outside the test set"
        fix = "Merge them, or pass --drop-small-classes." if enough else "It needs more of them."
        raise InputError(
            _deeper_cause(samples, rows & samples.target.known, least)
            or f"This validation needs {least} {unit} in each class{among}, and these have fewer: "
            f"{named}. {fix}"
        )
    notes = [f"Classes with too few {unit} are left out: {named}."] if len(small) else []
    return ~np.isin(samples.target.strata, small), notes


def _require_enough_units(samples: Samples, rows: np.ndarray, least: int) -> None:
    count = class_sizes(samples, rows).sum()
    if count < least:
        raise InputError(
            f"This validation needs {least} {unit_name(samples)} with an outcome to train on, and "
            f"there are {count}."
        )


def _deeper_cause(samples: Samples, rows: np.ndarray, least: int) -> str | None:
    counts = np.bincount(samples.target.strata[rows], minlength=len(samples.target.stratum_names))
    numbers = pd.to_numeric(pd.Series(samples.target.stratum_names), errors="coerce")
    many_and_rare = len(counts) >= _MANY_VALUES and np.mean(counts < 3) > 1 / 3
    if many_and_rare and numbers.notna().all() and counts.min() == 1:
        return looks_like_a_measure(numbers.to_numpy())
    if counts.max() == 1:
        return (
            f"Every sample has a label of its own ({listing(samples.target.stratum_names, 3)}), as "
            "ids do. Name "
            "the column of classes with --label-column."
        )
    if samples.groups is None:
        return None
    n_groups = len(np.unique(samples.groups[rows]))
    if class_sizes(samples, rows).max() == 1 and n_groups > 1:
        return (
            "Each class lies within one group, as when the label is the same as the group, so a "
            "held-out group's class is never seen in training. Leave out --group-column, or name "
            "a finer one; or to match people that training never saw, give --unseen-classes."
        )
    if n_groups < least:
        return (
            f"There are only {n_groups} group(s), and keeping them whole in this validation takes "
            f"{least}. To train on one and test on another, give --test-where COLUMN=VALUE in "
            "place of --group-column."
        )
    return None
