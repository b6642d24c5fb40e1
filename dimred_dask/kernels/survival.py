"""Sums over the samples that are still at risk: hazards, Cox regression and concordance."""

from dataclasses import dataclass

import numpy as np

_MOST_STEPS = 50
_DENSE_ROWS = 256


@dataclass(frozen=True, eq=False)
class CoxFit:
    coefficients: np.ndarray
    covariance: np.ndarray


class RiskSets:
    """Whoever is followed until at least an event's time is at risk of that event."""

    def __init__(self, times: np.ndarray, events: np.ndarray) -> None:
        self.times, self.places = np.unique(times, return_inverse=True)
        self.events = events
        self.n_events = np.bincount(self.places, events)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """At each distinct time, the sum over those at risk."""
        return np.bincount(self.places, values)[::-1].cumsum()[::-1]

    def cumulative_hazard(self, log_risks: np.ndarray) -> np.ndarray:
        """Breslow's, at each distinct time. With equal risks it is Nelson and Aalen's."""
        return np.cumsum(self.n_events / self.totals(np.exp(log_risks)))

    def deviance_residuals(self, log_risks: np.ndarray) -> np.ndarray:
        """How much sooner than expected each event came (Therneau, Grambsch and Fleming, 1990)."""
        expected = self.cumulative_hazard(log_risks)[self.places] * np.exp(log_risks)
        excess = self.events - expected
        logs = np.log(np.where(self.events, expected, 1.0))
        return np.sign(excess) * np.sqrt(np.maximum(-2 * (excess + logs), 0))

    def cox(self, Z: np.ndarray, penalty: float = 0.0, prior: float = 0.0) -> CoxFit:
        """Newton's method on Efron's partial likelihood, less penalty |b - prior|^2 / 2."""
        Z = Z - Z.mean(axis=0)
        coefficients = np.full(Z.shape[1], prior)
        ridge = penalty * np.eye(Z.shape[1])
        for _ in range(_MOST_STEPS):
            gradient, information = self._derivatives(Z, Z @ coefficients)
            covariance = np.linalg.pinv(information + ridge, hermitian=True)
            step = covariance @ (gradient - penalty * (coefficients - prior))
            change = np.std(Z @ step)
            coefficients = coefficients + step / max(1.0, change)
            if change < 1e-8:
                break
        return CoxFit(coefficients, covariance)

    def _derivatives(self, Z: np.ndarray, log_risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The k-th of d tied events finds the share k / d of those d gone from the risk set."""
        risks = np.exp(np.maximum(log_risks - log_risks.max(), -500))
        places = np.sort(self.places[self.events])
        gone = (np.arange(len(places)) - places.searchsorted(places)) / self.n_events[places]

        def at_events(values: np.ndarray) -> np.ndarray:
            tied = np.bincount(self.places, values * self.events)
            return self.totals(values)[places] - gone * tied[places]

        totals = at_events(risks)
        means = np.array([at_events(risks * column) for column in Z.T]) / totals
        hazards = np.bincount(places, 1 / totals, len(self.times)).cumsum()
        spared = np.bincount(places, gone / totals, len(self.times))
        expected = risks * (hazards[self.places] - self.events * spared[self.places])
        return Z.T @ (self.events - expected), (Z.T * expected) @ Z - means @ means.T


def concordant_pairs(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """Two rows: in how many pairs each sample is ordered rightly, and in how many it stands.

    A pair counts if one had the event while the other was still followed and free of it. Equal
    risks count half.
    """
    order = np.lexsort((~events, times))
    times = times[order]
    events = events[order]
    ranks = np.cumsum(np.r_[True, (times[1:] != times[:-1]) | (events[1:] != events[:-1])])
    counts = np.empty((2, len(order)))
    counts[:, order] = _pairs_within(ranks, events, risks[order])
    return counts


def _pairs_within(ranks: np.ndarray, events: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """The samples are in order of time. Many are cut in two between ranks, as in a merge sort."""
    if len(ranks) <= _DENSE_ROWS:
        counted = events[:, None] & (ranks[:, None] < ranks)
        right = counted * (1 + np.sign(risks[:, None] - risks)) / 2
        return np.array([pairs.sum(axis=0) + pairs.sum(axis=1) for pairs in (right, counted)])
    if ranks[0] == ranks[-1]:
        return np.zeros((2, len(ranks)))
    cut = ranks.searchsorted((ranks[0] + ranks[-1]) // 2, "right")
    halves = slice(None, cut), slice(cut, None)
    early, late = (_pairs_within(ranks[half], events[half], risks[half]) for half in halves)
    had_it = np.flatnonzero(events[:cut])
    early[0, had_it] += _n_below(risks[cut:], risks[had_it])
    early[1, had_it] += len(ranks) - cut
    late[0] += len(had_it) - _n_below(risks[had_it], risks[cut:])
    late[1] += len(had_it)
    return np.hstack([early, late])


def _n_below(others: np.ndarray, values: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / 2
