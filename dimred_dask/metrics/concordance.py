"""The score of a survival outcome: Harrell's concordance index."""

from dimred_dask.kernels.survival import concordant_pairs
from dimred_dask.metrics.metric import Metric, featureless_score, register
from dimred_dask.targets.survival import RiskPrediction, Survival


def _concordance(target: Survival, prediction: RiskPrediction) -> float:
    right, counted = concordant_pairs(target.times, target.events, prediction.values)
    return float(right.sum() / counted.sum())


def _has_a_pair(target: Survival) -> bool:
    if not target.events.any():
        return False
    first = target.times[target.events].min()
    return bool(((target.times > first) | ((target.times == first) & ~target.events)).any())


C_INDEX = register(
    Metric(
        "c_index",
        "C-index",
        _concordance,
        Survival,
        bounds=(0, 1),
        chance_rule=featureless_score,
        defined_on=_has_a_pair,
        pools_folds=False,  # Two fits' risks need not compare.
    )
)
