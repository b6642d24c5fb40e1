"""A strong default that rivals replace only on evidence.

The best of a hundred candidates on a few dozen samples is mostly luck. So a rival's lead is shrunk
toward a prior belief that it is worse by `_BEHIND`, give or take `_SPREAD`. Its expected lead is
then positive once the measured one exceeds its variance times `_BEHIND / _SPREAD**2`. Few samples
must show a large lead, and many samples only a small one. But a lead within its standard error is
no evidence however many there are, as when a rival gets one more of 400 right.
"""

import numpy as np

from dimred_dask.steps.samples import Samples

_BEHIND = 0.06
_SPREAD = 0.04
_UNSEEN = 2  # disagreements added to those seen, so that none is never certainty
# Like models give nearly the same numbers, so one of many always leads by a standard error.
_OF_NUMBERS = 2**2


def lead_variances(
    samples: Samples, rows: np.ndarray, swings: np.ndarray, *, by_class: bool
) -> np.ndarray:
    """Of each rival's lead over the default method.

    `swings` is (rivals, rows): each row's credit with the rival, less that with the default.
    """
    strata = samples.target.strata[rows]
    weights = 1 / np.bincount(strata)[strata] if by_class else np.ones(len(strata))
    units = rows if samples.groups is None else samples.groups[rows]
    units = np.unique(units, return_inverse=True)[1]
    weights = weights / weights.sum()
    unseen = _UNSEEN * np.mean(np.bincount(units, weights) ** 2)
    variances = unseen + np.array([np.sum(np.bincount(units, weights * s) ** 2) for s in swings])
    return variances if samples.has_classes else _OF_NUMBERS * variances


def expected_leads(leads: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """A rival replaces the default method if this is positive."""
    shrunk = (leads * _SPREAD**2 - _BEHIND * variances) / (_SPREAD**2 + variances)
    return np.minimum(shrunk, leads - np.sqrt(variances))


def needed_leads(variances: np.ndarray) -> np.ndarray:
    """The measured leads at which the expected ones turn positive."""
    return np.maximum(variances * _BEHIND / _SPREAD**2, np.sqrt(variances))
