"""`thin:N`: keep each read of a deeper sample by chance, so that about N are left.

Dividing by the library size does not hide it: a shallow sample still has more zeros and more noise.
A binomial draw does. Each draw follows from the sample's own counts and the gene's position, so a
sample is thinned in the same way in every fold, block and later cohort.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from dimred_dask.blocks.derived import times_vector
from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.kernels.totals import reciprocal, row_sums
from dimred_dask.steps.protocol import Fitted
from dimred_dask.steps.samples import Samples

THIN = "thin"
_FAILED = 0.1  # of a class's median total
_NEARLY_NORMAL = 30  # a binomial's mean, past which the normal distribution stands in for it


@dataclass(frozen=True, eq=False)
class Thin(Fitted, kind=THIN):
    depth: int

    row_wise = True

    @classmethod
    def learn(cls, train: Samples, depth: int) -> Self:
        return cls(depth)

    def apply(self, rows: Samples) -> Matrix:
        counts = rows.matrix.then(Entrywise(np.round, keeps_zeros=True))
        shares = np.minimum(1, self.depth * reciprocal(row_sums(counts)))
        salts = _scrambled(np.arange(1, rows.shape[1] + 1, dtype=np.uint64))
        # Sums of whole numbers are exact, in whatever order the blocks add them.
        weights = (salts >> np.uint64(44)).astype(np.float64)
        seeds = _scrambled(times_vector(counts, weights).astype(np.uint64))
        return counts.then(Entrywise(_thinned, (shares, seeds), (salts,), keeps_zeros=True))


def binomial_quantiles(levels: np.ndarray, trials: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """As SciPy's `binom.ppf`, to within one for large means, in a hundredth of its time."""
    flipped = shares > 0.5
    shares = np.where(flipped, 1 - shares, shares)
    levels = np.where(flipped, 1 - levels, levels)
    means = trials * shares
    successes = np.zeros(len(trials))
    large = means > _NEARLY_NORMAL
    deviations = np.sqrt(means[large] * (1 - shares[large]))
    successes[large] = np.round(means[large] + deviations * ndtri(levels[large]))
    successes[~large] = _by_inversion(levels[~large], trials[~large], shares[~large])
    successes = successes.clip(0, trials)
    return np.where(flipped, trials - successes, successes)


def _by_inversion(levels: np.ndarray, trials: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Add up the chances of 0, 1, 2, ... successes until they pass the level."""
    successes = np.zeros(len(trials))
    odds = shares / (1 - shares)
    chances = (1 - shares) ** trials
    left = levels - chances
    going = np.flatnonzero(left > 0)
    count = 0
    while len(going):
        count += 1
        successes[going] = count
        chances[going] *= odds[going] * (trials[going] - count + 1) / count
        left[going] -= chances[going]
        going = going[(left[going] > 0) & (chances[going] > 0)]
    return successes


def _thinned(
    counts: np.ndarray, shares: np.ndarray, seeds: np.ndarray, salts: np.ndarray
) -> np.ndarray:
    shares, seeds, salts = (np.broadcast_to(part, counts.shape) for part in (shares, seeds, salts))
    drawn = (counts > 0) & (shares < 1)
    bits = _scrambled(seeds[drawn] ^ salts[drawn])
    levels = ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2**52
    thinned = counts.copy()
    thinned[drawn] = binomial_quantiles(levels, counts[drawn], shares[drawn])
    return thinned


def _scrambled(bits: np.ndarray) -> np.ndarray:
    """A hash whose every bit depends on every bit of its input: SplitMix64's last step."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def tenth_percentile(totals: np.ndarray, codes: np.ndarray) -> int:
    """That of the shallowest class, so that nearly all of its samples reach it too.

    Failed libraries do not count: at their depth nothing would be left of the others.
    """
    typical = pd.Series(totals).groupby(codes).transform("median").to_numpy()
    worked = totals > _FAILED * typical
    return max(1, int(pd.Series(totals[worked]).groupby(codes[worked]).quantile(0.1).min()))
