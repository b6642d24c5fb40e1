"""Splits of the people themselves, and the figures of verification."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.engine.folds import TEST, UNUSED, Fold, Nest
from dimred_dask.errors import InputError
from dimred_dask.metrics.verification import EER, RANK_1
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.targets.people import FALSE_RATES, N_RANKS, Matches, People
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.leakage.copies import joined
from dimred_dask.validation.splits import Splits, make_splits, nest_of

_LEAST_IN_A_FOLD = 3
_LEAST_TO_TRAIN = 2 * _LEAST_IN_A_FOLD
_REPORTED_RATES = (0.1, 0.01, 0.001, 0.0001)


def as_people(samples: Samples, copies: np.ndarray) -> Samples:
    """Each person is a group, or part of one. `copies` are codes that a picture's copies share."""
    classes = samples.classes
    identities = np.where(classes.known, classes.codes, -1 - np.arange(len(classes)))
    groups = joined(identities, copies, identities if samples.groups is None else samples.groups)
    is_copy = pd.DataFrame({"person": identities, "set": copies}).duplicated().to_numpy()
    columns = {**samples.columns, "group": groups, "is_copy": is_copy}
    return replace(samples, target=People(classes.codes, classes.names), columns=columns)


def splits_of_people(samples: Samples, validation: Validation) -> Splits:
    """No fold tests a copy, whose match with its original would be no achievement."""
    one_class = Classes(np.where(samples.target.known, 0, -1), ("everyone",))
    everyone = replace(samples, target=one_class)
    count = _n_people(samples, np.arange(samples.shape[0]))
    if count < _LEAST_TO_TRAIN + _LEAST_IN_A_FOLD:
        raise InputError(
            f"--unseen-classes needs {_LEAST_TO_TRAIN + _LEAST_IN_A_FOLD} classes that share no "
            f"group and no sample, and there are {count}."
        )
    _require_each_on_one_side(samples)
    n_outer = min(validation.outer, count // _LEAST_IN_A_FOLD)
    splits = make_splits(everyone, validation.model_copy(update={"outer": n_outer, "inner": 1}))

    def nested(fold: Fold) -> Nest:
        n_trained = _n_people(samples, fold.train)
        if n_trained < _LEAST_TO_TRAIN:
            raise InputError(
                f"A fold trains on {n_trained} classes, and splitting those again takes "
                f"{_LEAST_TO_TRAIN}. Test on fewer."
            )
        n_inner = min(validation.inner, n_trained // _LEAST_IN_A_FOLD)
        changes = {"inner": n_inner, "holdout": max(0.25, _LEAST_IN_A_FOLD / n_trained)}
        inner = nest_of(everyone, fold, validation.model_copy(update=changes)).inner
        return Nest(_without_copies(fold, samples), [_without_copies(f, samples) for f in inner])

    outer = [nested(nest.fold) for nest in splits.outer]
    final = nested(splits.final.fold)
    if splits.design == "test_where":
        final = Nest(final.fold, outer[0].inner)
    notes = []
    if splits.design == "folds" and n_outer < validation.outer:
        notes.append(f"Using {n_outer} outer folds, not {validation.outer}: the classes are few.")
    if n_copies := np.count_nonzero(samples.columns["is_copy"]):
        notes.append(f"{n_copies:,} sample(s) are copies of others, and so are never tested.")
    return Splits(splits.design, outer, final, notes)


def verification_figures(held: HeldOut) -> dict[str, Any]:
    """With confidence intervals; and the DET and CMC curves, as means over the folds."""

    def interval(formula: Any) -> dict[str, float]:
        return asdict(replace(held.estimate, metric=replace(RANK_1, formula=formula)).interval())

    def curve(name: str) -> np.ndarray:
        folds = [getattr(matches, name) for _, matches in held.estimate.parts]
        return np.mean([_mean_of_known(values) for values in folds], axis=0).clip(0, 1)

    accepts = curve("true_accepts")
    places = {rate: int(np.abs(FALSE_RATES - rate).argmin()) for rate in _REPORTED_RATES}
    n_people = [len(held.samples.target.take(c.fold.test).present_strata) for c in held.choices]
    return {
        "eer": asdict(replace(held.estimate, metric=EER).interval()),
        "tar_at_far": {
            f"{rate:g}": interval(partial(_mean_at, "true_accepts", place))
            for rate, place in places.items()
            if not np.isnan(accepts[place])
        },
        "rank1": interval(partial(_mean_at, "found_within", 0)),
        "rank5": interval(partial(_mean_at, "found_within", 4)),
        "n_people": round(np.mean(n_people)),
        "det": {
            "false_accepts": FALSE_RATES[~np.isnan(accepts)].tolist(),
            "false_rejects": (1 - accepts[~np.isnan(accepts)]).tolist(),
        },
        "cmc": curve("found_within")[: min(N_RANKS, max(n_people))].tolist(),
    }


def _mean_at(name: str, place: int, target: People, matches: Matches) -> float:
    return float(_mean_of_known(getattr(matches, name)[:, [place]])[0])


def _mean_of_known(values: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)


def _n_people(samples: Samples, rows: np.ndarray) -> int:
    return len(np.unique(samples.columns["group"][rows[samples.target.known[rows]]]))


def _without_copies(fold: Fold, samples: Samples) -> Fold:
    is_dropped = (fold.roles == TEST) & samples.columns["is_copy"]
    return replace(fold, roles=np.where(is_dropped, UNUSED, fold.roles).astype(np.int8))


def _require_each_on_one_side(samples: Samples) -> None:
    known = samples.target.known
    for role, flag in (("test", "--test-where"), ("fold", "--fold-column")):
        if role in samples.columns:
            sides = pd.Series(samples.columns[role][known]).groupby(samples.columns["group"][known])
            is_split = sides.transform("nunique").to_numpy() > 1
            if is_split.any():
                name = samples.classes.names[samples.y[known][is_split.argmax()]]
                raise InputError(
                    f"{flag} puts {name!r}, or a copy of one of its samples, on both sides, so it "
                    "would not be unseen. Keep each class on one side."
                )
