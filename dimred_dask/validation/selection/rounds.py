"""The folds that judge each round of a race: ever more rows of the first, then ever more folds."""

from dataclasses import dataclass, field, replace

import numpy as np

from dimred_dask.engine.folds import TEST, TRAIN, UNUSED, Fold, Nest
from dimred_dask.kernels.sampling import evenly_spaced, stratified_sample
from dimred_dask.metrics.metric import Metric
from dimred_dask.steps.samples import Samples

_GROWTH = 4
_LEAST_SAVING = 2.5
_FIRST_ROWS = (1000, 4000)
_LEAST_ROWS_A_CLASS = 25
_LEAST_TESTED = 4000


@dataclass(frozen=True, eq=False)
class Rounds:
    """A subsample is drawn once, so that an engine knows it again."""

    _subsamples: dict[Fold, list[Fold]] = field(default_factory=dict)

    def of(self, samples: Samples, nest: Nest, metric: Metric) -> list[list[Fold]]:
        """All but the last, which has every inner fold. One without a score judges none."""
        target = samples.target
        usable = [fold for fold in nest.inner if metric.defined_on(target.take(fold.test))]
        if not usable:
            return []
        if usable[0] not in self._subsamples:
            self._subsamples[usable[0]] = _subsamples(samples, usable[0])
        fewer_rows = [[fold] for fold in self._subsamples[usable[0]]]
        return fewer_rows + [usable[:count] for count in range(1, len(usable))]


def _subsamples(samples: Samples, fold: Fold) -> list[Fold]:
    n_rows = np.count_nonzero(samples.target.known[fold.train])
    least = _LEAST_ROWS_A_CLASS * len(samples.target.stratum_names)
    count = max(least, int(np.clip(n_rows / _GROWTH, *_FIRST_ROWS)))
    folds = []
    while _LEAST_SAVING * count <= n_rows:
        folds.append(_thinned(samples, fold, count))
        count *= _GROWTH
    return folds


def _thinned(samples: Samples, fold: Fold, count: int) -> Fold:
    """The fold with stratified samples of its two sides. Unlabelled rows keep their share."""
    strata = samples.target.strata
    roles = np.full_like(fold.roles, UNUSED)
    trains = fold.roles == TRAIN
    taught = stratified_sample(np.where(trains, strata, -1), count, 0)
    unlabelled = np.flatnonzero(trains & ~samples.target.known)
    share = len(taught) / (np.count_nonzero(trains) - len(unlabelled))
    roles[taught] = TRAIN
    roles[evenly_spaced(unlabelled, round(share * len(unlabelled)))] = TRAIN
    tested = np.where(fold.roles == TEST, strata, -1)
    roles[stratified_sample(tested, max(count, _LEAST_TESTED), 0)] = TEST
    if samples.pools:
        roles[fold.predicted] = fold.roles[fold.predicted]
    return replace(fold, roles=roles, is_subsample=True)
