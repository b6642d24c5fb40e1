"""Take new values up to where a model scales them, filling gaps and rescaling as is allowed."""

from dataclasses import dataclass, replace

import numpy as np

from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.finite import gaps_as
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.kernels.totals import reciprocal, row_sums
from dimred_dask.model.chain import FittedChain
from dimred_dask.model.matching import Match
from dimred_dask.model.shift.cohorts import LEAST_COHORT
from dimred_dask.model.shift.profile import Profile, deviations_of, skewness
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.preprocessing.batches import CorrectBatches
from dimred_dask.steps.preprocessing.transforms import Impute
from dimred_dask.steps.protocol import Fitted
from dimred_dask.steps.samples import Samples

_JUDGED_ROWS = 1000
_JUDGED_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class Mending:
    model: FittedChain
    match: Match
    early: list[Fitted]  # the steps up to the profile's level that apply to these values
    rescales: bool
    missing: str | None
    has_gaps: bool

    def prepared(self, rows: Samples, usable: np.ndarray) -> Samples:
        """The rows at the profile's level. Only the `usable` ones shape what is done to all."""
        profile = self.model._shift.profile
        if profile is None:
            return rows
        rows = self._with_stand_ins(self._in_harmless_batches(rows, usable), profile)
        if self.rescales:
            self._require_enough(usable)
            rows = rows.with_matrix(self._fit_for_the_log(rows, usable, profile))
        rows = rows.through(self.early)
        return rows.with_matrix(self._at_training_scale(rows.matrix, usable, profile))

    def _in_harmless_batches(self, rows: Samples, usable: np.ndarray) -> Samples:
        """An unusable row joins a batch of training, and so cannot move its own batch's mean."""
        for step in self.early:
            if isinstance(step, CorrectBatches) and not usable.all():
                batches = np.where(usable, rows.columns["batch"], step.batches[0])
                return replace(rows, columns={**rows.columns, "batch": batches})
        return rows

    def _with_stand_ins(self, rows: Samples, profile: Profile) -> Samples:
        """Stand in for empty cells; and for absent features, in proportion to a sample's total."""
        match = self.match
        matrix = rows.matrix
        means = np.zeros(matrix.shape[1])
        absent = match.places < 0
        means[match.needed] = profile.raw_means
        if self.has_gaps and "impute" not in self.model.preprocess:
            matrix = matrix.then(gaps_as(means))
        if match.present.all():
            return rows.with_matrix(matrix)
        sizes = np.zeros(matrix.shape[0])
        if self.missing == "mean":
            if not any(step.row_wise for step in self.early):
                return rows.with_matrix(matrix)
            present = match.needed[match.present]
            totals = row_sums(matrix.then(gaps_as(means)).take(columns=present))
            sizes = totals * reciprocal(means[present].sum(keepdims=True))
        return rows.with_matrix(matrix.then(Entrywise(_absent_as_means, (sizes,), (absent, means))))

    def _require_enough(self, usable: np.ndarray) -> None:
        if (count := np.count_nonzero(usable)) < LEAST_COHORT:
            raise InputError(
                f"--rescale cohort needs at least {LEAST_COHORT} samples to measure their mean and "
                f"spread, and these are {count}. Prepare them as the training data was instead."
            )

    def _fit_for_the_log(self, rows: Samples, usable: np.ndarray, profile: Profile) -> Matrix:
        """Give values that are not yet logged the training scale, without which asinh is no log."""
        match = self.match
        if profile.unlogged_skew is None:
            return rows.matrix
        present = match.needed[match.present]
        some = rows.matrix.take(judged_rows(usable, len(match.needed)), present)
        values = Matrix.holding(some.collect())
        if skewness(values) < profile.unlogged_skew:
            return rows.matrix
        centres, factors, means = np.zeros((3, rows.shape[1]))
        centres[present] = Impute.learn(Samples(values)).means
        factors[present] = profile.raw_deviations[match.present] * reciprocal(deviations_of(values))
        means[match.needed] = profile.raw_means
        return rows.matrix.then(Entrywise(_rescaled, by_column=(centres, factors, means)))

    def _at_training_scale(self, matrix: Matrix, usable: np.ndarray, profile: Profile) -> Matrix:
        """Put absent features at their mean, and rescale the rest if asked."""
        model = self.model
        match = self.match
        columns = used_columns(model._steps[: profile.level], model.n_features)
        measured = np.isin(columns, match.needed[match.present])
        if self.rescales:
            rows = slice(None) if usable.all() else np.flatnonzero(usable)
            moments = column_moments(matrix.take(rows, np.flatnonzero(measured)))
            deviations = np.sqrt(moments.within / moments.count)
            centres, factors = np.zeros((2, len(columns)))
            centres[measured] = moments.mean
            factors[measured] = profile.deviations[measured] * reciprocal(deviations)
            return matrix.then(Entrywise(_rescaled, by_column=(centres, factors, profile.means)))
        if match.present.all() or self.missing == "zero":
            return matrix
        ones = np.ones(matrix.shape[0])
        return matrix.then(Entrywise(_absent_as_means, (ones,), (~measured, profile.means)))


def judged_rows(usable: np.ndarray, n_features: int) -> np.ndarray:
    """As many of these rows as can be brought into memory, evenly spaced."""
    count = min(_JUDGED_ROWS, max(50, _JUDGED_VALUES // n_features))
    return evenly_spaced(np.flatnonzero(usable), count)


def _absent_as_means(
    values: np.ndarray, sizes: np.ndarray, absent: np.ndarray, means: np.ndarray
) -> np.ndarray:
    return np.where(absent, sizes * means, values)


def _rescaled(
    values: np.ndarray, centres: np.ndarray, factors: np.ndarray, means: np.ndarray
) -> np.ndarray:
    return (values - centres) * factors + means
