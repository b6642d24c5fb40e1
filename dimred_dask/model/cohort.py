"""The one path of new samples through a model: for `apply`, `evaluate`, an inbox and Python.

A cohort that is unlike the training data is refused. A single such sample is only set aside.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.assays import assays_of
from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.data.samples.columns import role_columns
from dimred_dask.data.survey import survey
from dimred_dask.errors import InputError, listing
from dimred_dask.model.chain import FittedChain
from dimred_dask.model.matching import Match, matched, sample_columns
from dimred_dask.model.mending import Mending, judged_rows
from dimred_dask.model.shift import cohorts, outliers
from dimred_dask.model.shift.profile import FeatureRanges
from dimred_dask.refusals import Check, Guard
from dimred_dask.settings.outcome import POOLED
from dimred_dask.settings.reading import NONE
from dimred_dask.steps.lineage import n_unmixed, used_columns
from dimred_dask.steps.preprocessing.batches import LEAST_BATCH, CorrectBatches
from dimred_dask.steps.preprocessing.scopes import steps_on
from dimred_dask.steps.preprocessing.thinning import THIN
from dimred_dask.steps.preprocessing.transforms import LOGS
from dimred_dask.steps.preprocessing.value_checks import (
    logged_value_notes,
    require_no_hidden_gaps,
    require_usable,
)
from dimred_dask.steps.samples import Samples

_MUCH_WEIGHT = 0.2
_MOST_NAMED = 20


@dataclass(frozen=True)
class Handling:
    """What may be done about new samples that are not like the training ones."""

    rescale: str | None = None
    missing: str | None = None
    allow: list[Check] = field(default_factory=list)
    measures_shift: bool = False  # by a score, which is then true however the cohort differs
    score_by: str | None = None  # by default as in training
    trusts_order: bool = False  # of features without names, as a program's array has them

    def __post_init__(self) -> None:
        if self.rescale not in (None, "cohort"):
            raise InputError(f"rescale can only be 'cohort', not {self.rescale!r}.")
        if self.missing not in (None, "mean", "zero"):
            raise InputError(f"missing can only be 'mean' or 'zero', not {self.missing!r}.")


@dataclass(frozen=True, eq=False)
class Cohort:
    match: Match
    unmixed: Samples  # as they reach the first step that mixes features
    reduced: Samples
    usable: np.ndarray  # a mask of the samples that can be given a class
    notes: list[str]
    alarms: list[str]
    groups: np.ndarray | None = None  # their names, if each is to get one prediction


def prepare_cohort(model: FittedChain, data: Dataset, name: str, handling: Handling) -> Cohort:
    if model._shift.profile is None and (handling.rescale or handling.missing):
        raise InputError(
            "This model is from an earlier release, and keeps no summary of its training values. "
            f"Fit it again to use --{'rescale' if handling.rescale else 'missing'}."
        )
    return _Passage(model, data, name, handling).cohort()


class _Passage:
    """One cohort on its way through a model."""

    def __init__(self, model: FittedChain, data: Dataset, name: str, handling: Handling) -> None:
        self.model = model
        self.data = data
        self.name = name
        self.handling = handling
        self.guard = Guard(handling.allow, ["shift"] if handling.measures_shift else [])
        self.match = matched(model, data, allow_absent=bool(handling.missing))
        columns, notes = sample_columns(model, data)
        self.notes = [*self.match.notes, *notes]
        matrix = self.match.view(np.arange(model.n_features))
        self.rows = Samples(matrix, columns=columns)
        self.usable = np.ones(matrix.shape[0], dtype=bool)

    def cohort(self) -> Cohort:
        mending = self._mending()
        self._set_aside_empty_samples(mending)
        self._set_aside_logged_samples()
        prepared = mending.prepared(self.rows, self.usable)
        far = self._far_samples(prepared)
        is_shifted = self._check_shift(prepared, far)
        if far.any() and not is_shifted:
            self._set_aside(far, "lie far outside the training range", check="shift")
            prepared = mending.prepared(self.rows, self.usable)
        self._check_class_mix(prepared)
        unmixed, reduced = self._spaces(prepared)
        alarms = self.guard.alarms
        return Cohort(self.match, unmixed, reduced, self.usable, self.notes, alarms, self._groups())

    def _groups(self) -> np.ndarray | None:
        if (self.handling.score_by or self.model.score_by) != "group":
            return None
        groups = self.data.groups
        column = self.model._roles.get(POOLED)
        if groups is None and column is not None:
            groups = role_columns(self.data, {POOLED: column}).get(POOLED)
        if groups is None or pd.isna(groups).any():
            raise InputError(
                f"The model predicts for each {column or 'group'}, and {self.name} does not name "
                "one for every sample. Give --group-column, or --score-by sample."
            )
        return groups

    def _mending(self) -> Mending:
        """Check the values, and settle which of the first steps apply to them."""
        model = self.model
        match = self.match
        handling = self.handling
        matrix = match.view(match.needed[match.present])
        values = survey(matrix)
        steps = model.preprocess
        early = list(model._steps[: model._shift.profile.level if model._shift.profile else 0])
        logs = [step for step in steps if step in LOGS]
        look_logged = bool(logged_value_notes(values, matrix.shape[1], steps))
        if logs and handling.rescale and (look_logged or values.low < 0):
            early = [step for step in early if step.kind not in (*LOGS, THIN)]
            steps = [step for step in steps if not step.startswith((*LOGS, THIN))]
            self.notes.append(f"The values look logged already, so {logs[0]} was left out.")
        elif logs and values.low < 0 and model._shift.profile:
            raise InputError(
                f"The model takes the log of counts, but {self.name} holds negative values, down "
                f"to {values.low:g}. Give the counts; or for logged values, --rescale cohort."
            )
        elif look_logged and model._shift.profile is None:
            self.guard.refuse(
                "shift",
                f"The values look like log values (fractions up to {values.high:.1f}), but the "
                "training data was counts.",
                "Give the counts.",
            )
        if values.n_missing and model._shift.profile:
            steps = ["impute", *steps]
            self.notes.append(
                f"{values.n_missing:,} empty cell(s) were given their feature's training mean."
            )
        require_usable(values, matrix, self.data, steps, self.name)
        self._require_usable_assays()
        if NONE not in model._missing_values:
            require_no_hidden_gaps(matrix, self.data, self.name)
        return Mending(
            model, match, early, bool(handling.rescale), handling.missing, values.n_missing > 0
        )

    def _require_usable_assays(self) -> None:
        """Of a model of several matrices, each must suit its own steps."""
        model = self.model
        columns = self.match.needed[self.match.present]
        for assay in model.assays:
            assay_columns = columns[assays_of(model.feature_names or [])[columns] == assay]
            if not len(assay_columns):
                continue
            matrix = self.match.view(assay_columns)
            values = survey(matrix)
            steps = steps_on(assay, model.preprocess)
            name = f"the matrix {assay!r}"
            require_usable(values, matrix, self.data, ["impute", *steps], name)
            for note in logged_value_notes(values, len(assay_columns), steps):
                self.guard.refuse("shift", f"In {name}: {note}", "")

    def _set_aside_empty_samples(self, mending: Mending) -> None:
        model = self.model
        match = self.match
        if model._shift.profile is not None and (mending.has_gaps or not match.present.all()):
            losses = self._losses(mending)
            are_empty = outliers.are_mostly_missing(model, losses.of_gaps)
            self._set_aside(are_empty, "are mostly empty in the features that the model rests on")
            self._check_losses(losses)
        constant = outliers.are_constant(model, match.view(match.needed[match.present]))
        self._set_aside(constant, "have one value throughout, as a sample with no reads has")

    def _set_aside_logged_samples(self) -> None:
        """Among counts, `log_cpm` would hide them. If all are logged, the cohort is refused."""
        if "log_cpm" not in self.model.preprocess or self.handling.rescale:
            return
        logged = outliers.look_logged(self.match.view(self.match.needed[self.match.present]))
        if not logged[self.usable].all() and outliers.has_large_counts(self.model):
            self._set_aside(logged, "hold what look like logs, and not counts", check="shift")

    def _losses(self, mending: Mending) -> "_Losses":
        model = self.model
        match = self.match
        profile = self.model._shift.profile
        assert profile is not None
        used = used_columns(model._steps, model.n_features)
        is_absent = match.places[used] < 0
        of_gaps = np.zeros(len(self.usable))
        if mending.has_gaps:
            present = replace(profile, weights=profile.weights * ~is_absent)
            of_gaps = outliers.missing_weights(match.view(used), present)
        return _Losses(of_gaps, float(profile.weights[is_absent].sum()))

    def _check_losses(self, losses: "_Losses") -> None:
        """A mean in place of much of the model's weight leaves its probabilities untrue."""
        model = self.model
        match = self.match
        missing = self.handling.missing
        if len(absent := match.needed[~match.present]):
            assert model.feature_names is not None
            stand_in = "0" if missing == "zero" else "their training mean"
            self.notes.append(
                f"{len(absent):,} of {len(match.needed):,} features are absent, and count as "
                f"{stand_in}: {listing(model.feature_names[at] for at in absent)}. They hold "
                f"{losses.of_absence:.1%} of the model's weight."
            )
        lost = losses.of_absence if missing == "mean" else 0.0
        if self.usable.sum() > 2:
            typical = model._shift.usual.typical_loss if model._shift.usual else 0.0
            lost += max(0.0, float(np.median(losses.of_gaps[self.usable])) - typical)
        if lost > _MUCH_WEIGHT:
            self.guard.refuse(
                "shift",
                f"{self.name} lacks values that the training data had, and that hold {lost:.0%} of "
                "the model's weight.",
                "Fit again on the features that both have.",
            )

    def _set_aside(self, rows: np.ndarray, reason: str, check: Check | None = None) -> None:
        rows = np.flatnonzero(rows & self.usable)
        if not len(rows):
            return
        named = listing(sample_names(self.data, rows), _MOST_NAMED)
        counted = " (counted from 0)" if self.data.sample_ids is None else ""
        found = f"{len(rows):,} of {len(self.usable):,} samples {reason}: {named}{counted}."
        if check in self.guard.allowed:
            self.guard.refuse(check, found, "")
            return
        self.usable[rows] = False
        advice = "They get no prediction." if self.model._classifier else "Do not use them."
        advice = "They are labelled unknown." if self.model.classes else advice
        self.guard.alarms.append(f"Warning: {found} {advice}")

    def _spaces(self, prepared: Samples) -> tuple[Samples, Samples]:
        steps = self.model._steps
        profile = self.model._shift.profile
        unmixed = prepared.through(steps[profile.level if profile else 0 : n_unmixed(steps)])
        return unmixed, unmixed.through(steps[n_unmixed(steps) :])

    def _watched(
        self, ranges: FeatureRanges | None, prepared: Samples
    ) -> tuple[FeatureRanges, Matrix, np.ndarray] | None:
        """The ranges, with the values of those of their features that are there, if most are."""
        if ranges is None or self.model._shift.profile is None:
            return None
        present = self.match.places[ranges.columns] >= 0
        if self.handling.rescale:  # Only the features that are needed were rescaled.
            present &= np.isin(ranges.columns, self.match.needed)
        if present.mean() < 0.5:
            return None
        alive = used_columns(
            self.model._steps[: self.model._shift.profile.level], self.model.n_features
        )
        columns = alive.searchsorted(ranges.columns[present])
        return ranges, prepared.matrix.take(columns=columns), present

    def _judged(
        self, ranges: FeatureRanges | None, prepared: Samples, rows: np.ndarray
    ) -> tuple[FeatureRanges, np.ndarray, np.ndarray] | None:
        """The same in memory, for some of these rows. Unneeded features may hold anything."""
        if (watched := self._watched(ranges, prepared)) is None or not rows.any():
            return None
        ranges, matrix, present = watched
        with np.errstate(invalid="ignore", divide="ignore"):
            values = matrix.take(judged_rows(rows, len(self.match.needed))).collect()
        is_finite = np.isfinite(values).all(axis=0)
        present[present] = is_finite
        return (ranges, values[:, is_finite], present) if present.mean() >= 0.5 else None

    def _far_samples(self, prepared: Samples) -> np.ndarray:
        watched = self._watched(self.model._shift.all_ranges, prepared)
        reduced = self._spaces(prepared)[1]
        with np.errstate(invalid="ignore", divide="ignore"):
            far = outliers.are_far(self.model, prepared.matrix, reduced.matrix, watched)
        return far & self.usable

    def _check_shift(self, prepared: Samples, far: np.ndarray) -> bool:
        """Refuse a cohort that differs as a whole; or return that it does, if that is allowed."""
        model = self.model
        n_usable = int(self.usable.sum())
        mostly_far = 2 * far.sum() > n_usable > 2
        rows = self.usable if mostly_far else self.usable & ~far
        narrow = self._judged(model._shift.used_ranges, prepared, rows)
        wide = self._judged(model._shift.all_ranges, prepared, rows) or narrow
        cause = ""
        if wide and not self.handling.rescale:
            cause = cohorts.misfit_of(*wide) or cohorts.other_units_of(model, *(narrow or wide))
        if mostly_far and not cause:
            cause = f"{far.sum():,} of {n_usable:,} samples lie far outside the training range."
        is_nameless = model.feature_names is None or self.data.feature_names is None
        if is_nameless and model.image_shape is None and model._network is None:
            if cause:
                cause += " Their features were matched by position, and may be in another order."
            else:
                can_tell = wide and not self.handling.rescale
                verdict = cohorts.order_fits(model, *wide) if wide and can_tell else None
                needs_proof = model.feature_names is not None and not self.handling.trusts_order
                cohorts.check_order(
                    verdict, self.name, self.guard, needs_proof=needs_proof and bool(wide)
                )
        if cause:
            self.guard.refuse("shift", cause, cohorts.shift_advice(n_usable))
        return bool(cause)

    def _check_class_mix(self, prepared: Samples) -> None:
        """Refuse to centre samples that seem to be of one class."""
        if self.handling.rescale:
            self.notes.append(
                f"Each feature of these {self.usable.sum():,} samples was given the training mean "
                "and spread, which assumes a mix of classes like that of training."
            )
        mix = self.model._shift.class_mix
        if mix is None:
            return
        for wording, rows in self._centred_sets().items():
            some = judged_rows(rows, len(self.match.needed))
            with np.errstate(invalid="ignore", divide="ignore"):
                values = np.nan_to_num(prepared.matrix.take(some, mix.columns).collect())
            if mix.is_lacking(values):
                self.guard.refuse(
                    "shift",
                    f"{wording} seem to be mostly of one class. Centring them on the training mean "
                    "needs a mix of classes like that of training, and would make the others "
                    "appear.",
                    "Process them together with samples of the other classes, or use a model that "
                    "needs no such correction.",
                )

    def _centred_sets(self) -> dict[str, np.ndarray]:
        """Masks of the samples that are centred on their own mean."""
        if self.handling.rescale:
            return {"These samples": self.usable}
        sets = {}
        for step in self.model._steps:
            if isinstance(step, CorrectBatches):
                batches = self.rows.columns["batch"]
                counts = pd.Series(batches[self.usable]).value_counts(sort=False)
                for batch in counts.index[
                    (counts >= LEAST_BATCH) & ~counts.index.isin(step.batches)
                ]:
                    sets[f"The samples of the batch {batch!r}"] = self.usable & (batches == batch)
        return sets


@dataclass(frozen=True, eq=False)
class _Losses:
    """Shares of a model's weight."""

    of_gaps: np.ndarray  # for each sample
    of_absence: float


def first_of_each_group(cohort: Cohort) -> np.ndarray:
    """The rows that stand for all: each group's first, usable if it can be; or else every row."""
    if cohort.groups is None:
        return np.arange(len(cohort.usable))
    order = np.argsort(~cohort.usable, kind="stable")
    return np.sort(order[~pd.Index(cohort.groups[order]).duplicated()])
