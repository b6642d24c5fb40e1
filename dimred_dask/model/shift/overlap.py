"""Recognise a model's own training samples, without holding any of their values."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
import xxhash
from scipy.special import bdtrc

from dimred_dask.blocks.derived import times
from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.finite import GAPS_AS_ZERO
from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.model.shift.profile import Profile
from dimred_dask.storage.upgrade import sample_hashes_of_format_2

MOST_REMEMBERED = 1_000_000
_N_SUMS = 6
_MANY_FEATURES = 12
_COARSE = 0.03  # standard deviations
_FINE = 0.001
_NEAR_AN_EDGE = 0.35  # of a cell
_LEVEL = 0.01


@dataclass(frozen=True, eq=False)
class Seen:
    """A hash of each training sample. It survives rounding, as in a file that was saved again."""

    hashes: np.ndarray
    share: float  # of the training samples, that which has a hash
    chance: float  # that an independent sample has one of them, as among few whole numbers

    @classmethod
    def learn(cls, raw: Matrix, groups: np.ndarray | None, profile: Profile) -> Self:
        rows = evenly_spaced(np.arange(raw.shape[0]), MOST_REMEMBERED)
        some = raw if len(rows) == raw.shape[0] else raw.take(rows)
        hashes = _hashed(np.floor(_places(some, profile)))
        units = pd.DataFrame({"hash": hashes, "unit": rows if groups is None else groups[rows]})
        chance = units.drop_duplicates()["hash"].duplicated(keep=False).mean()
        return cls(np.unique(hashes), len(rows) / raw.shape[0], float(chance))

    def among(self, raw: Matrix, profile: Profile) -> np.ndarray:
        """A mask of these rows. Rounding may have moved one over any near edges of its cell."""
        places = _places(raw, profile)
        cells = np.floor(places)
        offsets = places - cells - 0.5
        steps = np.sign(offsets) * (np.abs(offsets) > 0.5 - _NEAR_AN_EDGE)
        found = np.zeros(len(places), dtype=bool)
        for crossed in map(np.array, product((False, True), repeat=_N_SUMS)):
            rows = np.flatnonzero(steps[:, crossed].all(axis=1) & ~found)
            found[rows] = np.isin(_hashed(cells[rows] + steps[rows] * crossed), self.hashes)
        chance = min(self.chance * (1 + 2 * _NEAR_AN_EDGE), (1 + self.chance) / 2)
        is_beyond_chance = bdtrc(found.sum() - 1, len(found), chance) < _LEVEL
        return found if is_beyond_chance else np.zeros(len(found), dtype=bool)


def seen_by_format_2(raw: Matrix, profile: Profile) -> np.ndarray:
    """Those models kept one sum of each sample, in float32."""
    return np.isin(raw.map(ROWS, sample_hashes_of_format_2), profile.signatures)  # type: ignore[arg-type]


def _places(raw: Matrix, profile: Profile) -> np.ndarray:
    """A few sums of each row with fixed, uneven weights, in units of a cell."""
    width = raw.shape[1]
    # A formula, since a random generator's numbers may change with NumPy's version.
    numbers = np.arange(1, width * _N_SUMS + 1).reshape(width, _N_SUMS)
    weights = (numbers * numbers % 1_000_003 * np.sqrt(2) % 1 - 0.5) * np.sqrt(12 / width)
    cell = _COARSE if width >= _MANY_FEATURES else _FINE
    weights *= reciprocal(profile.raw_deviations * cell)[:, None]
    return times(raw.then(GAPS_AS_ZERO), weights).collect() + 0.5


def _hashed(cells: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(cells.clip(-1e18, 1e18), dtype="<i8")
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, len(rows))
