"""Settle which samples are not independent, and so must stay on one side of every split."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.target import Target
from dimred_dask.validation.class_sizes import class_sizes
from dimred_dask.validation.leakage.copies import Copies, joined
from dimred_dask.validation.leakage.subjects import Subjects, find_subjects, tell_the_label
from dimred_dask.validation.splits import least_class_size, training_side

_WAY_OUT = "If the samples are independent, give --group-column none."
_MOST_REPLICATES = 16
_LEAST_SETS = 12


@dataclass(frozen=True, eq=False)
class Grouping:
    samples: Samples  # with their groups, if they have any
    column: str | None = None  # that names the groups
    shared: Subjects | None = None  # too few to hold out, so they lie on both sides
    notes: list[str] = field(default_factory=list)


def grouped(
    samples: Samples, data: Dataset, validation: Validation, copies: Copies | None
) -> Grouping:
    """Group by the column that the user or the sheet names, and join any copies to that."""
    grouping = Grouping(samples, data.origin.roles.get("group"))
    subjects = find_subjects(data, uses_labels=samples.has_classes)
    if subjects and samples.groups is None:
        grouping = _by_subject(samples, subjects, validation)
    elif subjects and not subjects.is_guessed and tell_the_label(subjects.codes, samples.target):
        grouping = _with_whole_subjects(grouping, subjects, validation)
    if copies is None:
        return grouping
    return _with_copies(grouping, copies, data, validation)


def replicate_sets(data: Dataset, copies: Copies) -> np.ndarray:
    """Without labels: codes that copies share, and a subject's few samples.

    A donor's hundreds of cells are no replicates, and nor is a small cluster among large ones.
    """
    candidates = [copies.tight]
    if data.image_shape is None and data.origin.network is None:
        candidates.append(copies.loose)
    if (subjects := find_subjects(data, uses_labels=False)) is not None:
        candidates.append(subjects.codes)
    sets = copies.exact
    for codes in candidates:
        sizes = np.unique(codes, return_counts=True)[1]
        if np.median(sizes) <= _MOST_REPLICATES:
            wider = joined(sets, codes)
            sets = wider if wider.max() + 1 >= _LEAST_SETS else sets
    return sets


def close_copies(copies: Copies, target: Target) -> np.ndarray:
    """Codes that exact and near copies share."""
    return joined(copies.exact, _unless_whole_classes(copies.tight, target))


def with_groups(samples: Samples, codes: np.ndarray) -> Samples:
    return replace(samples, columns={**samples.columns, "group": pd.factorize(codes)[0]})


def _by_subject(samples: Samples, subjects: Subjects, validation: Validation) -> Grouping:
    with_subjects = with_groups(samples, subjects.codes)
    count = len(np.unique(subjects.codes))
    obstacle = _split_by_the_user(with_subjects) or _too_few(samples, with_subjects, validation)
    if not obstacle:
        note = (
            f"The samples come from {count:,} subjects, going by {subjects.wording}. Each is kept "
            "in one fold; --group-column none turns that off."
        )
        return Grouping(with_subjects, subjects.column, notes=[note])
    if subjects.is_guessed:
        return Grouping(samples)
    if tell_the_label(subjects.codes, samples.target):
        raise InputError(
            f"Going by {subjects.wording}, the samples come from {count:,} patients, donors or "
            f"specimens, and a model could tell the class by recognising them. "
            f"{obstacle} {_WAY_OUT}"
        )
    return Grouping(samples, shared=subjects)


def _with_whole_subjects(
    grouping: Grouping, subjects: Subjects, validation: Validation
) -> Grouping:
    """Join the user's groups, such as batches, where one subject lies in several."""
    samples = grouping.samples
    assert samples.groups is not None
    codes = joined(samples.groups, subjects.codes)
    if codes.max() + 1 == len(np.unique(samples.groups)):
        return grouping
    found = f"Going by {subjects.wording}, some subjects have samples in several of the groups."
    wider = with_groups(samples, codes)
    if _split_by_the_user(wider) or _too_few(samples, wider, validation):
        raise InputError(
            f"{found} A model could tell the class by recognising them, and these groups cannot "
            "be held out without that. Group by the subjects, or keep one sample of each. If that "
            "column names no subjects, give it another heading."
        )
    return Grouping(wider, notes=[f"{found} Such groups are kept in one fold."])


def _split_by_the_user(samples: Samples) -> str:
    for role, flag in (("test", "--test-where"), ("fold", "--fold-column")):
        if role in samples.columns:
            sides = pd.Series(samples.columns[role]).groupby(samples.groups).nunique()
            if (sides > 1).any():
                return f"{flag} puts some of them on both sides. Keep each on one side."
    return ""


def _too_few(samples: Samples, with_subjects: Samples, validation: Validation) -> str:
    small = _small_classes(samples, with_subjects, validation)
    if not len(small):
        return ""
    sizes = class_sizes(with_subjects, training_side(samples))
    least = least_class_size(samples, validation)
    can_drop = np.count_nonzero(sizes >= least) >= 2
    if can_drop and validation.drop_small_classes:
        return ""
    if not samples.has_classes:
        return f"Holding some out takes {2 * least} of them, over the range of the outcome."
    named = listing(samples.target.stratum_names[code] for code in small)
    fix = "Merge them, or pass --drop-small-classes." if can_drop else "No design can mend that."
    return f"Holding some out takes {least} in each class, and {named} have fewer. {fix}"


def _small_classes(before: Samples, after: Samples, validation: Validation) -> np.ndarray:
    """Those that were large enough to validate, and with the new groups are not."""
    rows = training_side(before)
    least = least_class_size(before, validation)
    return np.flatnonzero((class_sizes(before, rows) >= least) & (class_sizes(after, rows) < least))


def _with_copies(
    grouping: Grouping, copies: Copies, data: Dataset, validation: Validation
) -> Grouping:
    samples = grouping.samples
    before = np.arange(samples.shape[0]) if samples.groups is None else samples.groups
    codes = joined(before, close_copies(copies, samples.target))
    wider = joined(codes, copies.loose)
    # People's faces, and their expressions, are loose sets too.
    are_pictures = data.image_shape is not None or data.origin.network is not None
    leaves_enough = not len(_small_classes(samples, with_groups(samples, wider), validation))
    if leaves_enough and not are_pictures:
        codes = wider
    firsts = pd.Series(before).groupby(codes).transform("first").to_numpy()
    moved = np.flatnonzero(firsts != before)
    if not len(moved):
        return grouping
    pair = np.array([moved[0], np.argmax(codes == codes[moved[0]])])
    found = (
        f"{len(moved):,} sample(s) are copies or near copies of others, as "
        f"{' is of '.join(repr(str(name)) for name in sample_names(data, pair))}."
    )
    with_copies = with_groups(samples, codes)
    if obstacle := _too_few(samples, with_copies, validation):
        raise InputError(f"{found} Each such set counts once. {obstacle} {_WAY_OUT}")
    note = f"{found} Each such set is kept in one fold; --group-column none turns that off."
    return replace(grouping, samples=with_copies, notes=[*grouping.notes, note])


def _unless_whole_classes(codes: np.ndarray, target: Target) -> np.ndarray:
    """A small class that lies far from the others is no set of copies."""
    table = pd.DataFrame({"set": codes, "label": target.strata})[target.known]
    by_class = table.groupby("label")["set"]
    whole = by_class.first()[by_class.nunique() == 1]
    return np.where(np.isin(codes, whole), -1 - np.arange(len(codes)), codes)
