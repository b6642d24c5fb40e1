"""Scores of how the samples of people that training never saw match one another."""

from dataclasses import replace

import numpy as np

from dimred_dask.metrics.intervals import JackknifeOfPeople
from dimred_dask.metrics.metric import Metric, register
from dimred_dask.targets.people import Matches, People
from dimred_dask.targets.target import Target


def has_both_kinds_of_pair(target: Target) -> bool:
    return 1 < len(target.present_strata) < len(target)


def _equal_error_rate(target: People, prediction: Matches) -> float:
    return float(np.mean(prediction.equal_error))


def _found_first(target: People, prediction: Matches) -> float:
    return float(np.nanmean(prediction.found_within[:, 0]))


def _a_half(metric: Metric, target: People) -> float:
    return 0.5


def _one_of_the_people(metric: Metric, target: People) -> float:
    return 1 / len(target.present_strata)


EER = register(
    Metric(
        "eer",
        "equal error rate",
        _equal_error_rate,
        People,
        bounds=(0, 1),
        greater_is_better=False,
        interval=JackknifeOfPeople(),
        chance_rule=_a_half,
        defined_on=has_both_kinds_of_pair,
        pools_folds=False,  # Two fits' similarities need not compare.
    )
)
RANK_1 = register(
    replace(
        EER,
        name="rank1",
        title="rank-1 identification",
        formula=_found_first,
        greater_is_better=True,
        chance_rule=_one_of_the_people,
    )
)
