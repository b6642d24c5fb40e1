"""What every job checks before it learns, so that what it learns is the label and no leak."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dimred_dask.commands.common.roles import named_columns, require_known_inputs
from dimred_dask.commands.common.thresholds import with_asked_positive
from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.data.names import some_samples
from dimred_dask.data.survey import Survey, survey
from dimred_dask.engine.folds import Fold
from dimred_dask.errors import InputError, listing, unknown
from dimred_dask.progress import warn_user
from dimred_dask.refusals import Guard
from dimred_dask.settings.exploration import Exploration
from dimred_dask.settings.outcome import POOLED, event_value
from dimred_dask.settings.study import Fitting, Training
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.predictors.prevalence import prevalence_note, prevalence_of
from dimred_dask.steps.preprocessing.automatic import (
    COUNTS,
    Reading,
    expanded,
    joined_reading,
    reading_of,
)
from dimred_dask.steps.preprocessing.scopes import BALANCE, ONLY, of_one_assay, steps_on, unscoped
from dimred_dask.steps.preprocessing.transforms import Preprocess, checked_steps
from dimred_dask.steps.preprocessing.value_checks import require_usable, scale_notes, surveyed
from dimred_dask.steps.samples import Assays, Samples
from dimred_dask.validation.leakage.confounders import across_batches, confounders, working_design
from dimred_dask.validation.leakage.copies import find_copies
from dimred_dask.validation.leakage.grouping import Grouping, close_copies, grouped
from dimred_dask.validation.leakage.label_leakage import check_label_leakage, check_outcome_leakage
from dimred_dask.validation.leakage.library_size import (
    LEAST_FEATURES,
    depth_effect,
    features_among_counts,
    hidden_depth_effect,
)
from dimred_dask.validation.leakage.quick_model import QuickModel
from dimred_dask.validation.splits import require_whole_groups, training_side
from dimred_dask.validation.unseen_classes import as_people

_LEAST_OF_AN_ASSAY = 6  # samples
_MANY_OF_A_GROUP = 20  # samples
_MOST_PROBED = 3  # confounders; the others mostly repeat these


class AssayPart(NamedTuple):
    """One of several matrices, and the rows of the samples that have it."""

    prepared: "Preparation"
    rows: np.ndarray


@dataclass(eq=False)
class Preparation:
    """A job's samples and what `auto` stands for. Each check refuses, or mends one of the two."""

    settings: Training | Exploration
    data: Dataset
    name: str
    samples: Samples
    values: Survey
    reading: Reading
    guard: Guard
    notes: list[str]
    grouping: Grouping | None = None
    confounders: list[dict[str, Any]] = field(default_factory=list)
    parts: dict[str, "AssayPart"] = field(default_factory=dict)  # if there are several matrices

    @classmethod
    def of(
        cls,
        samples: Samples,
        data: Dataset,
        settings: Training | Exploration,
        name: str,
        notes: list[str],
    ) -> "Preparation":
        """Check every value, and judge their kind by the rows that may train."""
        samples, values = surveyed(samples, data, name)
        trained = training_side(samples)
        reading = reading_of(samples, np.flatnonzero(trained), data, values)
        if samples.has_classes:
            shares = samples.classes.take(trained).shares
            samples = replace(samples, target=samples.classes.with_positive_class(shares))
        if isinstance(settings, Training):
            samples = with_asked_positive(samples, settings)
        guard = Guard(settings.allow if isinstance(settings, Training) else [])
        if samples.has_outcome and not samples.has_classes:
            guard.classes_are = "the two halves of the outcome"
        prepared = cls(settings, data, name, samples, values, reading, guard, notes)
        if samples.assays is not None:
            prepared._part_the_assays(samples.assays)
        return prepared

    def _part_the_assays(self, assays: Assays) -> None:
        """Each is judged by itself, on the samples that have it."""
        for name in assays.names:
            columns = assays.columns_of(name)
            assay_samples, rows = of_one_assay(self.samples, columns)
            if len(rows) < _LEAST_OF_AN_ASSAY:
                raise InputError(f"Only {len(rows)} of the samples have the matrix {name!r}.")
            origin = replace(
                self.data.origin, holds_counts=self.data.origin.assays[name], assays={}
            )
            data = Dataset(
                assay_samples.matrix,
                sample_ids=sample_names(self.data, rows),
                feature_names=self.data.feature_names,
                origin=origin,
            )
            values = survey(assay_samples.matrix)
            reading = reading_of(
                assay_samples, np.flatnonzero(training_side(assay_samples)), data, values
            )
            changes: Any = {"name": f"the matrix {name!r}", "values": values, "reading": reading}
            part = replace(self, data=data, samples=assay_samples, parts={}, **changes)
            self.parts[name] = AssayPart(part, rows)
            absent = np.setdiff1d(np.arange(self.samples.shape[0]), rows)
            if len(absent):
                warn_user(
                    self.notes,
                    f"{len(absent):,} of {self.samples.shape[0]:,} samples lack the matrix "
                    f"{name!r}, "
                    f"and get its training mean: {some_samples(self.data.sample_ids, absent)}.",
                )
        self._join_the_readings()

    def _join_the_readings(self) -> None:
        readings = {}
        for name, (part, _) in self.parts.items():
            reading = replace(
                part.reading, n_features=part.reading.n_features or part.samples.shape[1]
            )
            asked = self.settings.assays[name].preprocess if name in self.settings.assays else None
            if asked is not None:
                steps = expanded(checked_steps(asked), reading)
                widths = [Preprocess(step).width(part.samples.size) for step in steps]
                reading = Reading(steps, n_features=min([reading.n_features or 1, *widths]))
            readings[name] = reading
        self.reading = joined_reading(readings)

    def thin_to(self, depth: int, rows: np.ndarray) -> None:
        """Have `auto` begin by thinning the counts, as judged by these rows."""
        self.reading = reading_of(self.samples, rows, self.data, self.values, depth)

    def note_prevalence(self, prevalence: str) -> None:
        classes = self.samples.classes
        training_shares = classes.take(training_side(self.samples)).shares
        shares = prevalence_of(prevalence, classes.names, training_shares, classes.positive)
        warn_user(self.notes, prevalence_note(classes.names, shares))

    def require_usable(self, chains: Sequence[Sequence[str]]) -> None:
        """Refuse values, or a lack of batches, for which these chains of steps cannot run."""
        for steps in dict.fromkeys(map(tuple, chains)):
            require_known_inputs(self.samples, list(steps))
            require_usable(self.values, self.samples.matrix, self.data, steps, self.name)
            for assay in {unscoped(step)[1] for step in steps} - {"", *self.parts}:
                raise unknown("matrix", assay, self.parts)
            for assay, (part, _) in self.parts.items():
                part.require_usable([steps_on(assay, steps)])

    def note_the_steps(self, steps: list[str], *, automatic: bool) -> None:
        if automatic:
            warn_user(self.notes, *self.reading.notes)
        warn_user(self.notes, *scale_notes(self.values, self.data, steps))

    def check_label_leakage(self) -> None:
        if self.samples.has_classes:
            warn_user(self.notes, *check_label_leakage(self.samples, self.data, self.guard))
        else:
            check_outcome_leakage(self.samples, self.data, self.guard)

    def group(self, validation: Validation, *, seeks_copies: bool = True) -> None:
        """Keep a subject's samples together, and any copies."""
        if self.settings._is_ungrouped():
            return
        require_whole_groups(self.samples)
        copies = None
        if seeks_copies:
            copies = find_copies(self.samples, self.values.row_hashes, self.reading.steps)
        self.grouping = grouped(self.samples, self.data, validation, copies)
        self.samples = self.grouping.samples
        warn_user(self.notes, *self.grouping.notes)

    def group_by_person(self) -> None:
        """So that a split keeps each class whole."""
        copies = find_copies(self.samples, self.values.row_hashes, self.reading.steps)
        self.samples = as_people(self.samples, close_copies(copies, self.samples.target))

    def settle_the_unit(self) -> None:
        """Predict for each group, if that is asked for or if its many samples share a label."""
        assert isinstance(self.settings, Training)
        asked = self.settings.score_by
        samples = self.samples
        known = samples.target.known
        column = self.grouping and self.grouping.column
        obstacle = "needs groups. Name their column with --group-column"
        if samples.groups is not None and column in self.data.columns:
            truths = pd.Series(samples.target.identities[known]).groupby(samples.groups[known])
            obstacle = "" if truths.nunique().max() == 1 else "needs one label for each group"
        if asked == "group" and obstacle:
            raise InputError(f"--score-by group {obstacle}.")
        is_usual = not obstacle and truths.size().median() >= _MANY_OF_A_GROUP
        if asked == "group" or (asked is None and is_usual and self.data.image_shape is None):
            self.samples = replace(samples, pools=True)
            warn_user(
                self.notes,
                f"Each {column} has one label, so its samples' predictions are averaged, and the "
                f"score counts the {truths.ngroups:,} of them. --score-by sample scores samples.",
            )

    def check_depth(self, steps: list[str], in_use: np.ndarray, *, automatic: bool) -> bool:
        """Return whether `auto` now thins the counts, so that the job's steps have changed."""
        if self.parts:
            return self._check_depth_of_each(steps, in_use, automatic)
        is_image = self.data.image_shape is not None
        is_signed = self.values.low < 0
        if (
            is_image
            or self.samples.shape[1] < LEAST_FEATURES
            or (is_signed and not self.reading.kind)
        ):
            return False
        quick_model = QuickModel.of(self.samples.as_classes(), in_use)
        self._require_only_counts(quick_model)
        if is_signed:
            return False
        are_counts = self.reading.kind == COUNTS
        effect = depth_effect(quick_model, self._scaled(steps), are_counts=are_counts)
        if effect is None:
            if not are_counts and not self.values.whole_numbers:
                self._check_normalised_counts(quick_model, steps)
            return False
        if automatic and are_counts and "depth" not in self.guard.allowed:
            assert effect.depth is not None
            self.thin_to(effect.depth, np.flatnonzero(training_side(self.samples)))
            warn_user(
                self.notes,
                f"{effect.wording} So each sample is thinned to {effect.depth:,} reads, in "
                "training and in the saved model. --allow depth keeps all reads.",
            )
            return True
        if effect.is_clear:
            advice = f"Make the totals equal, with --preprocess {','.join(effect.steps)}."
            self.guard.refuse("depth", effect.wording, advice)
        return False

    def _check_depth_of_each(self, steps: list[str], in_use: np.ndarray, automatic: bool) -> bool:
        has_changed = False
        for assay, (part, rows) in self.parts.items():
            groups = {role: values[rows] for role, values in self.samples.columns.items()}
            part.samples = replace(part.samples, columns=groups)
            assay_steps = [step for step in steps_on(assay, steps) if step not in (ONLY, BALANCE)]
            if len(part.samples.as_classes().target.take(in_use[rows]).present_strata) > 1:
                has_changed |= part.check_depth(assay_steps, in_use[rows], automatic=automatic)
        self._join_the_readings()
        return has_changed

    def _require_only_counts(self, quick_model: QuickModel) -> None:
        names = self.data.feature_names
        if names is None or self.data.origin.holds_counts or len(names) > self.samples.shape[1]:
            return
        if foreign := features_among_counts(quick_model, names):
            named = shlex.quote(",".join(foreign))
            self.guard.refuse(
                "depth",
                f"The values are counts, but for {listing(foreign)}, and the classes differ in "
                "library size. A model would read that from such a mix.",
                f"Give --covariates {named}, or --drop-columns {named}.",
            )

    def _check_normalised_counts(self, quick_model: QuickModel, steps: list[str]) -> None:
        if effect := hidden_depth_effect(quick_model, self._scaled(steps)):
            self.guard.refuse(
                "depth",
                f"The values are counts that were normalised or logged. {effect.wording}",
                "Give the raw counts, which can be thinned; --matrix names a layer that has them.",
            )

    def check_batches(self, steps: list[str], folds: Sequence[Fold]) -> None:
        """Refuse a batch that predicts the label, unless the score holds without its help."""
        shared = self.grouping.shared if self.grouping else None
        samples = self.samples.as_classes()
        found = confounders(samples, self.data, folds, shared, self.settings.drop_columns)
        self.confounders = [{"column": each.column, "score": each.score} for each in found]
        if not found:
            return
        quick_model = QuickModel.of(samples, np.any([fold.roles for fold in folds], axis=0))
        for confounder, entry in zip(found[:_MOST_PROBED], self.confounders, strict=False):
            scores = across_batches(quick_model, confounder, self._scaled(steps))
            entry |= {"within": scores.within, "across": scores.across}
            if scores.falls:
                cause = (
                    f"The classes are confounded with {confounder.column!r}, which alone predicts "
                    f"them with {confounder.score:.0%} balanced accuracy, so a model may learn the "
                    f"batch effect. A quick one scores {scores.within:.0%} in ordinary folds, and "
                    f"{scores.across:.0%} with whole batches held out."
                )
                design = working_design(samples, confounder)
                if isinstance(self.settings, Fitting) and "--test-where" in design:
                    design += " That is an option of `dimred search`, which saves a model too."
                self.guard.refuse("confounding", cause, design)
                entry["allowed"] = True

    def _scaled(self, steps: list[str]) -> list[str]:
        """The quick model's ridge regression needs features of one scale."""
        return steps if {"standardize", "unit_rows"} & set(steps) else [*steps, "standardize"]


def facts_for_new_data(prepared: Preparation) -> dict[str, Any]:
    """The fields of a model by which it reads new data as its training data was read."""
    settings = prepared.settings
    assert isinstance(settings, Training)
    roles = named_columns(prepared.data, settings)
    if prepared.samples.pools and prepared.grouping is not None:
        roles[POOLED] = str(prepared.grouping.column)
    return {"_roles": roles, "_event_value": event_value(settings.event_column)}
