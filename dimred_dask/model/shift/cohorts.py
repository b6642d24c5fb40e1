"""Distribution shift: is a cohort, as a whole, like the data that a model was trained on?"""

import numpy as np

from dimred_dask.errors import listing
from dimred_dask.model.chain import FittedChain
from dimred_dask.model.shift.profile import FeatureRanges
from dimred_dask.refusals import Guard
from dimred_dask.steps.lineage import used_columns

LEAST_COHORT = 10  # samples, to measure each feature's mean and spread
_FAR_OFF = 4  # standard deviations
_SHRUNKEN = 5  # times less spread
_MUCH_SWAY = 0.1  # a share of the weight, times standard deviations
_N_SHUFFLES = 20
_N_COHORTS = 10
_LITTLE_BETTER = 0.6  # a loss, over that of shuffled features


def shift_advice(n_samples: int) -> str:
    enough = f", with {LEAST_COHORT} samples or more" if n_samples < LEAST_COHORT else ""
    return f"Prepare them as the training data was; failing that, try --rescale cohort{enough}."


def misfit_of(ranges: FeatureRanges, values: np.ndarray, present: np.ndarray) -> str:
    """Why the typical feature does not fit, or ""."""
    misfit = ranges.misfit(values, present)
    if misfit is None:
        return ""
    return (
        "These values do not fit the training data: the typical feature's mean and spread are off "
        f"by {misfit:.1f} standard deviations. They may be logged, scaled, of another sequencing "
        "depth or from another platform."
    )


def other_units_of(
    model: FittedChain, ranges: FeatureRanges, values: np.ndarray, present: np.ndarray
) -> str:
    """Why a few features do not fit, if they would sway the predictions; or ""."""
    assert model._shift.profile is not None
    if len(values) < 3:
        return ""
    gaps = ranges.gaps(np.median(values, axis=0), present)
    spreads = values.std(axis=0, ddof=1)
    is_shrunken = (spreads < ranges.bounds[2, present] / _SHRUNKEN) & (len(values) >= 5)
    # A rare gene may well be 0 in every sample of a small cohort.
    is_off = (gaps > _FAR_OFF) | (is_shrunken & (gaps > np.where(spreads > 1e-9, 0.5, 1.5)))
    weights = np.zeros(model.n_features)
    weights[used_columns(model._steps, model.n_features)] = model._shift.profile.weights
    columns = ranges.columns[present]
    sways = weights[columns] * gaps * is_off
    if sways.sum() <= _MUCH_SWAY:
        return ""
    worst = columns[np.argsort(-sways)[: np.count_nonzero(sways)]]
    names = worst if model.feature_names is None else [model.feature_names[at] for at in worst]
    return (
        f"The feature(s) {listing(names, 5)} do not fit the training data: they are off by up to "
        f"{gaps[sways > 0].max():.1f} standard deviations, and may be in other units."
    )


def order_fits(
    model: FittedChain, ranges: FeatureRanges, values: np.ndarray, present: np.ndarray
) -> bool | None:
    """Whether nameless features stand where training had them; None if their means cannot tell.

    Their means should fit their own places much better than shuffled ones. A cohort drawn from the
    training means shows how much better that can be.
    """
    profile = model._shift.profile
    rng = np.random.default_rng(0)
    assert profile is not None
    if values.shape[1] < 2:
        return True

    def relative_loss(means: np.ndarray) -> float:
        orders = [np.arange(len(means)), *(rng.permutation(len(means)) for _ in range(_N_SHUFFLES))]
        losses = [
            np.mean(np.minimum(ranges.gaps(means[order], present), 3) ** 2) for order in orders
        ]
        return float(losses[0] / (np.mean(losses[1:]) or np.inf))

    alive = used_columns(model._steps[: profile.level], model.n_features)
    trained = profile.means[alive.searchsorted(ranges.columns[present])]
    n_trained = 30 if model._shift.usual is None else model._shift.usual.n_samples
    deviations = ranges.bounds[3, present]
    true_means = _without_noise(trained, deviations**2 / n_trained)
    errors = deviations * np.sqrt(1 / len(values) + 1 / n_trained)
    by_chance = [relative_loss(rng.normal(true_means, errors)) for _ in range(_N_COHORTS)]
    if np.mean(by_chance) > _LITTLE_BETTER:
        return None
    limit = max((1 + np.mean(by_chance)) / 2, max(by_chance))
    return bool(relative_loss(values.mean(axis=0)) < limit)


def _without_noise(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Shrink means toward their centre, by as much as sampling noise may have spread them."""
    most_noise = variances.mean() * (1 + 3 * np.sqrt(2 / len(means)))
    spread = max(0.0, means.var() - most_noise)
    return means.mean() + (means - means.mean()) * spread / (spread + variances)


def check_order(verdict: bool | None, name: str, guard: Guard, *, needs_proof: bool) -> None:
    if verdict is False:
        cause = "their means do not fit those that training had in the same positions."
    elif verdict is None and needs_proof:
        cause = "their values do not show that they stand in the order of the training data."
    else:
        return
    guard.refuse(
        "position",
        f"The features of {name} can only be matched by position, and {cause}",
        "Give both the training data and the new data the features' names.",
    )
