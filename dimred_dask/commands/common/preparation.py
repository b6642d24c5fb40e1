"""What every job checks before it learns, so that what it learns is the label and no leak."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dimred_dask.commands.common.roles import require_batches
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.survey import Survey
from dimred_dask.engine.folds import Fold
from dimred_dask.errors import listing
from dimred_dask.progress import warn_user
from dimred_dask.refusals import Guard
from dimred_dask.settings.exploration import Exploration
from dimred_dask.settings.study import Fitting, Training
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.predictors.prevalence import prevalence_note, prevalence_of
from dimred_dask.steps.preprocessing.automatic import COUNTS, Reading, reading_of
from dimred_dask.steps.preprocessing.value_checks import require_usable, scale_notes, surveyed
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.leakage.confounders import across_batches, confounders, working_design
from dimred_dask.validation.leakage.copies import find_copies
from dimred_dask.validation.leakage.grouping import Grouping, grouped
from dimred_dask.validation.leakage.label_leakage import check_label_leakage
from dimred_dask.validation.leakage.library_size import (
    LEAST_FEATURES,
    depth_effect,
    features_among_counts,
    hidden_depth_effect,
)
from dimred_dask.validation.leakage.quick_model import QuickModel
from dimred_dask.validation.splits import require_whole_groups, training_side

_MOST_PROBED = 3  # confounders; the others mostly repeat these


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
        guard = Guard(settings.allow if isinstance(settings, Training) else [])
        return cls(settings, data, name, samples, values, reading, guard, notes)

    def thin_to(self, depth: int, rows: np.ndarray) -> None:
        """Have `auto` begin by thinning the counts, as judged by these rows."""
        self.reading = reading_of(self.samples, rows, self.data, self.values, depth)

    def note_prevalence(self, prevalence: str) -> None:
        classes = self.samples.classes
        training_shares = classes.take(training_side(self.samples)).shares
        shares = prevalence_of(prevalence, classes.names, training_shares)
        warn_user(self.notes, prevalence_note(classes.names, shares))

    def require_usable(self, chains: Sequence[Sequence[str]]) -> None:
        """Refuse values, or a lack of batches, for which these chains of steps cannot run."""
        for steps in dict.fromkeys(map(tuple, chains)):
            require_batches(self.samples, list(steps))
            require_usable(self.values, self.samples.matrix, self.data, steps, self.name)

    def note_the_steps(self, steps: list[str], *, automatic: bool) -> None:
        if automatic:
            warn_user(self.notes, *self.reading.notes)
        warn_user(self.notes, *scale_notes(self.values, self.data, steps))

    def check_label_leakage(self) -> None:
        warn_user(self.notes, *check_label_leakage(self.samples, self.data, self.guard))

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

    def check_depth(self, steps: list[str], in_use: np.ndarray, *, automatic: bool) -> bool:
        """Return whether `auto` now thins the counts, so that the job's steps have changed."""
        is_image = self.data.image_shape is not None
        is_signed = self.values.low < 0
        if (
            is_image
            or self.samples.shape[1] < LEAST_FEATURES
            or (is_signed and not self.reading.kind)
        ):
            return False
        quick_model = QuickModel.of(self.samples, in_use)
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

    def _require_only_counts(self, quick_model: QuickModel) -> None:
        if self.data.feature_names is None or self.data.origin.holds_counts:
            return
        if foreign := features_among_counts(quick_model, self.data.feature_names):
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
        found = confounders(self.samples, self.data, folds, shared, self.settings.drop_columns)
        self.confounders = [{"column": each.column, "score": each.score} for each in found]
        if not found:
            return
        quick_model = QuickModel.of(self.samples, np.any([fold.roles for fold in folds], axis=0))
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
                design = working_design(self.samples, confounder)
                if isinstance(self.settings, Fitting) and "--test-where" in design:
                    design += " That is an option of `dimred search`, which saves a model too."
                self.guard.refuse("confounding", cause, design)
                entry["allowed"] = True

    def _scaled(self, steps: list[str]) -> list[str]:
        """The quick model's ridge regression needs features of one scale."""
        return steps if {"standardize", "unit_rows"} & set(steps) else [*steps, "standardize"]
