"""Take new samples through a model's steps, mending what the user allows and noting the rest."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.survey import survey
from dimred_dask.errors import InputError, listing
from dimred_dask.kernels.finite import gaps_as
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.kernels.totals import reciprocal, row_sums
from dimred_dask.model.matching import Match, matched, sample_columns
from dimred_dask.model.profile import Profile, deviations_of, skewness
from dimred_dask.steps.checks import logged_value_notes, require_usable
from dimred_dask.steps.features import n_unmixed, used_columns
from dimred_dask.steps.preprocessing import LOGS, Impute
from dimred_dask.steps.protocol import Fitted
from dimred_dask.steps.samples import Samples

if TYPE_CHECKING:
    from dimred_dask.model.model import Model

LEAST_COHORT = 10
_JUDGED_ROWS, _JUDGED_VALUES = 1000, 2**24
_MUCH_WEIGHT = 0.2


@dataclass(frozen=True)
class Handling:
    """What may be done about new samples that are not like the training ones."""

    rescale: str | None = None
    missing: str | None = None
    reject: float | None = None

    def __post_init__(self) -> None:
        for name, choice in (("rescale", "cohort"), ("missing", "mean")):
            if (given := getattr(self, name)) not in (None, choice):
                raise InputError(f"{name} can only be {choice!r}, not {given!r}.")
        if self.reject is not None and not (isinstance(self.reject, float) and 0 < self.reject < 1):
            raise InputError(f"reject is a share between 0 and 1, like 0.05, not {self.reject!r}.")


@dataclass(frozen=True, eq=False)
class Cohort:
    match: Match
    unmixed: Samples  # as they reach the first step that mixes features
    reduced: Samples
    notes: list[str]


def prepare_cohort(model: "Model", data: Dataset, name: str, handling: Handling) -> Cohort:
    profile = model._profile
    if profile is None and (handling.rescale or handling.missing):
        raise InputError(
            "This model is from an earlier release, and keeps no summary of its training values. "
            f"Fit it again to use --{'rescale' if handling.rescale else 'missing'}."
        )
    match = matched(model, data, allow_absent=bool(handling.missing))
    columns, notes = sample_columns(model, data)
    early, value_notes = _first_steps(model, match, data, name, handling)
    notes = [*match.notes, *notes, *value_notes]
    rows = Samples(match.view(np.arange(model.n_features)), classes=tuple(model.classes))
    rows = replace(rows, columns=columns)
    if handling.missing:
        assert profile is not None
        rows = rows.with_matrix(_with_stand_ins(rows.matrix, match, profile, early))
        notes += _loss_notes(model, match, profile)
    if profile is not None and not handling.rescale:
        notes += _misfit_notes(model, rows, match, early)
    elif profile is not None:
        rows = rows.with_matrix(_fit_for_the_log(rows, match, profile))
    rows = rows.through(early)
    if profile is not None:
        rows = rows.with_matrix(
            _at_training_scale(model, rows.matrix, match, profile, handling, notes)
        )
    unmixed = rows.through(model._steps[profile.level if profile else 0 : n_unmixed(model._steps)])
    return Cohort(match, unmixed, unmixed.through(model._steps[n_unmixed(model._steps) :]), notes)


def _first_steps(
    model: "Model", match: Match, data: Dataset, name: str, handling: Handling
) -> tuple[list[Fitted], list[str]]:
    """Check the values, and return the steps up to the profile's level that apply to them."""
    matrix = match.view(match.needed[match.present])
    values, steps = survey(matrix), model.preprocess
    early = list(model._steps[: model._profile.level if model._profile else 0])
    notes = logged_value_notes(values, matrix.shape[1], steps)
    if (logs := [step for step in steps if step in LOGS]) and (notes or values.low < 0):
        if handling.rescale:
            early = [step for step in early if step.kind not in LOGS]
            steps = [step for step in steps if step not in LOGS]
            notes = [f"The values look logged already, so {logs[0]} was left out."]
        elif values.low < 0 and model._profile:
            raise InputError(
                f"The model takes the log of counts, but {name} holds negative values, down to "
                f"{values.low:g}. Give the counts; or for logged values, --rescale cohort."
            )
    if values.n_missing and handling.missing:
        steps = ["impute", *steps]
        notes.append(
            f"{values.n_missing:,} empty cell(s) were given their feature's training mean."
        )
    require_usable(values, matrix, data, steps, name)
    return early, notes


def _with_stand_ins(matrix: Matrix, match: Match, profile: Profile, early: list[Fitted]) -> Matrix:
    """Stand in for empty cells; and for absent features, in proportion to each sample's total."""
    means, absent = np.zeros(matrix.shape[1]), match.places < 0
    means[match.needed] = profile.raw_means
    matrix = matrix.then(gaps_as(means))
    if match.present.all() or not any(step.row_wise for step in early):
        return matrix
    present = match.needed[match.present]
    sizes = row_sums(matrix.take(columns=present)) * reciprocal(means[present].sum(keepdims=True))
    return matrix.then(Entrywise(_absent_as_means, (sizes,), (absent, means)))


def _fit_for_the_log(rows: Samples, match: Match, profile: Profile) -> Matrix:
    """Give values that are not yet logged the training scale, without which asinh is no log."""
    if profile.unlogged_skew is None:
        return rows.matrix
    present = match.needed[match.present]
    values = Matrix.holding(_spaced_rows(rows, match).matrix.take(columns=present).collect())
    if skewness(values) < profile.unlogged_skew:
        return rows.matrix
    centres, factors, means = np.zeros((3, rows.shape[1]))
    centres[present] = Impute.learn(Samples(values)).means
    factors[present] = profile.raw_deviations[match.present] * reciprocal(deviations_of(values))
    means[match.needed] = profile.raw_means
    return rows.matrix.then(Entrywise(_rescaled, by_column=(centres, factors, means)))


def _spaced_rows(rows: Samples, match: Match) -> Samples:
    count = min(_JUDGED_ROWS, max(50, _JUDGED_VALUES // len(match.needed)))
    return rows.take(evenly_spaced(np.arange(rows.shape[0]), count))


def _at_training_scale(
    model: "Model",
    matrix: Matrix,
    match: Match,
    profile: Profile,
    handling: Handling,
    notes: list[str],
) -> Matrix:
    """At the profile's level: put absent features at their mean, and rescale the rest if asked."""
    columns = used_columns(model._steps[: profile.level], model.n_features)
    usable = np.isin(columns, match.needed[match.present])
    if handling.rescale:
        if (count := matrix.shape[0]) < LEAST_COHORT:
            raise InputError(
                f"--rescale cohort needs at least {LEAST_COHORT} samples to measure their mean and "
                f"spread, and these are {count}. Prepare them as the training data was instead."
            )
        moments = column_moments(matrix.take(columns=np.flatnonzero(usable)))
        centres, factors = np.zeros((2, len(columns)))
        centres[usable] = moments.mean
        factors[usable] = profile.deviations[usable] * reciprocal(np.sqrt(moments.within / count))
        notes.append(
            f"Each feature of these {count:,} samples was given the training mean and spread. That "
            "assumes a mix of classes like that of training, and enough samples to measure it: in "
            "a cohort of one class it would make the others appear."
        )
        return matrix.then(Entrywise(_rescaled, by_column=(centres, factors, profile.means)))
    if match.present.all():
        return matrix
    return matrix.then(
        Entrywise(_absent_as_means, (np.ones(matrix.shape[0]),), (~usable, profile.means))
    )


def _loss_notes(model: "Model", match: Match, profile: Profile) -> list[str]:
    if not len(absent := match.needed[~match.present]):
        return []
    assert model.feature_names is not None
    lost = profile.weights[np.isin(used_columns(model._steps, model.n_features), absent)].sum()
    advice = " That is too much to trust the results: fit again on the features that both have."
    return [
        f"{len(absent):,} of {len(match.needed):,} features are absent, and count as their "
        f"training mean: {listing(model.feature_names[at] for at in absent)}. They hold {lost:.1%} "
        f"of the model's weight.{advice * bool(lost > _MUCH_WEIGHT)}"
    ]


def _misfit_notes(model: "Model", rows: Samples, match: Match, early: list[Fitted]) -> list[str]:
    """Judge evenly spaced samples, on the widest set of features of which most are there."""
    columns = used_columns(early, model.n_features)
    with np.errstate(invalid="ignore", divide="ignore"):  # Unneeded features were not checked.
        some = _spaced_rows(rows, match).through(early)
        for watch in filter(None, (model._wide_watch, model._watch)):
            values = some.matrix.take(columns=columns.searchsorted(watch.columns)).collect()
            present = (match.places[watch.columns] >= 0) & np.isfinite(values).all(axis=0)
            if present.mean() >= 0.5:
                misfit = watch.misfit(values[:, present], present)
                return [] if misfit is None else [_misfit_note(misfit, rows.shape[0])]
    return []


def _misfit_note(misfit: float, n_samples: int) -> str:
    advice = "If they cannot be prepared as that was, try --rescale cohort"
    return (
        "These values do not fit the training data, so the results may be wrong: the typical "
        f"feature's mean and spread are off by {misfit:.1f} standard deviations. They may be "
        f"logged, scaled or from another platform. {advice}"
        + (f", with {LEAST_COHORT} samples or more." if n_samples < LEAST_COHORT else ".")
    )


def _absent_as_means(
    values: np.ndarray, sizes: np.ndarray, absent: np.ndarray, means: np.ndarray
) -> np.ndarray:
    return np.where(absent, sizes * means, values)


def _rescaled(
    values: np.ndarray, centres: np.ndarray, factors: np.ndarray, means: np.ndarray
) -> np.ndarray:
    return (values - centres) * factors + means
