"""Cosine similarities of all pairs of samples, counted tile by tile and never held whole.

A pair is *genuine* if both are of one person, and otherwise an *impostor* pair.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_dask.blocks.cluster import current_client
from dimred_dask.blocks.execution import add_jobs, makes_own_passes
from dimred_dask.kernels.sampling import evenly_spaced, rows_by_class
from dimred_dask.kernels.totals import reciprocal

_TILE_VALUES = 2**21
_JOB_VALUES = 2**25
_MOST_CORNERS = 2**18  # With more genuine pairs, the ROC curve is exact at so many of them.
_MOST_OF_A_PERSON = 500
_N_BINS = 512
_GRID = np.linspace(-1, 1, _N_BINS + 1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Roc:
    """The shares of impostor and genuine pairs that falling thresholds accept, on the last axis."""

    false_accepts: np.ndarray
    true_accepts: np.ndarray

    def equal_error_rate(self) -> np.ndarray:
        """Where as many impostors are accepted as genuine pairs rejected, by interpolation."""
        gaps = self.false_accepts + self.true_accepts - 1
        after = np.maximum((gaps >= 0).argmax(axis=-1, keepdims=True), 1)
        ends = np.concatenate([after - 1, after], axis=-1)
        below, above = np.moveaxis(np.take_along_axis(gaps, ends, -1), -1, 0)
        lower, upper = np.moveaxis(np.take_along_axis(self.false_accepts, ends, -1), -1, 0)
        return lower + (upper - lower) * -below / np.maximum(above - below, 1e-300)

    def true_accepts_at(self, rates: np.ndarray) -> np.ndarray:
        """At the lowest threshold that accepts no more impostors than each of these rates."""
        allowed = [(self.false_accepts <= rate + 1e-15).sum(axis=-1) - 1 for rate in rates]
        return np.take_along_axis(self.true_accepts, np.stack(allowed, axis=-1), -1)


@dataclass(frozen=True, eq=False)
class Pairs:
    roc: Roc
    thresholds: np.ndarray  # of its points
    n_impostors: int
    without_each: Roc | None  # a coarser curve for each person, of the pairs without them


def directions_from(centre: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Rows of length 1; and of 0 for one at the centre."""
    centred = Z - centre
    return centred * reciprocal(np.linalg.norm(centred, axis=1))[:, None]


def in_tiles(rows: np.ndarray, gallery: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Some of the rows at a time, with their similarities to all of the gallery."""
    length = max(1, _TILE_VALUES // len(gallery))
    for start in range(0, len(rows), length):
        some = slice(start, min(start + length, len(rows)))
        yield some, rows[some] @ gallery.T


def all_pairs(directions: np.ndarray, people: np.ndarray, *, by_person: bool) -> Pairs:
    """`people` are codes from 0. There must be pairs of both kinds."""
    corners = np.union1d(_genuine_similarities(directions, people), _GRID)[::-1]
    length = max(1, _JOB_VALUES // len(people))
    jobs = [
        partial(_counted, range(start, min(start + length, len(people))))
        for start in range(0, len(people), length)
    ]
    count = partial(_counts, directions, people, corners, by_person)
    here = len(jobs) == 1 or makes_own_passes() or current_client() is None
    accepted, histograms = add_jobs(jobs, here=here, funcs=[count])
    without_each = None
    if by_person:
        # Both people of an impostor pair have counted it, and a genuine pair's person twice.
        totals = histograms.sum(axis=1, keepdims=True)
        left = totals - histograms * np.array([2, 1])[:, None, None]
        without_each = _roc(np.pad(left[..., ::-1].cumsum(axis=-1), [(0, 0), (0, 0), (1, 0)]))
    return Pairs(_roc(accepted), corners.repeat(2), int(accepted[0, -1]), without_each)


def found_within(
    directions: np.ndarray, people: np.ndarray, n_ranks: int, n_draws: int
) -> np.ndarray:
    """(samples, ranks): how often a sample's person is among its k best matches.

    The gallery holds each person's first sample, then their second, and so on. Ties fall at random.
    A person's only sample is never sought, and gets NaN.
    """
    members = rows_by_class(people)
    found = np.zeros((len(people), n_ranks))
    n_tries = np.zeros(len(people))
    for draw in range(min(n_draws, max(map(len, members)))):
        enrolled = np.array([rows[draw % len(rows)] for rows in members])
        probes = np.setdiff1d(np.arange(len(people)), enrolled)
        n_tries[probes] += 1
        for some, similarities in in_tiles(directions[probes], directions[enrolled]):
            rounded = similarities.astype(np.float32)
            genuine = np.take_along_axis(rounded, people[probes[some], None], axis=1)
            n_ahead = (rounded > genuine).sum(axis=1, keepdims=True)
            n_level = (rounded == genuine).sum(axis=1, keepdims=True)
            found[probes[some]] += np.clip((np.arange(1, n_ranks + 1) - n_ahead) / n_level, 0, 1)
    return found / np.where(n_tries, n_tries, np.nan)[:, None]


def _roc(accepted: np.ndarray) -> Roc:
    with np.errstate(invalid="ignore"):
        return Roc(*(accepted / accepted[..., -1:]))


def _rounded(similarities: np.ndarray) -> np.ndarray:
    """So that a pair has one value, however its product was summed."""
    return np.clip(similarities.astype(np.float32), -1, 1)


def _genuine_similarities(directions: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The ROC curve has its corners at these."""
    parts = []
    for rows in rows_by_class(people):
        of_person = directions[evenly_spaced(rows, _MOST_OF_A_PERSON)]
        parts.append(_rounded(of_person @ of_person.T)[np.tri(len(of_person), k=-1, dtype=bool)])
    return evenly_spaced(np.sort(np.concatenate(parts)), _MOST_CORNERS)


def _counted(rows: range, count: partial) -> tuple:
    return count(rows)


def _counts(
    directions: np.ndarray, people: np.ndarray, corners: np.ndarray, by_person: bool, rows: range
) -> tuple[np.ndarray, np.ndarray | None]:
    """Of these rows' pairs with later rows: impostor and genuine ones above, and from, each corner.

    And `by_person`, histograms of each kind for each person.
    """
    accepted = np.zeros((2, 2 * len(corners)), dtype=np.int64)
    histograms = np.zeros((2, people.max() + 1, _N_BINS), dtype=np.int64) if by_person else None
    length = max(1, _TILE_VALUES // len(people))
    for start in range(rows.start, rows.stop, length):
        tile_rows = np.arange(start, min(start + length, rows.stop))
        similarities = _rounded(directions[tile_rows] @ directions[start:].T)
        is_later = tile_rows[:, None] < np.arange(start, len(people))
        is_genuine = people[tile_rows, None] == people[start:]
        for kind, is_of_kind in enumerate((is_later & ~is_genuine, is_later & is_genuine)):
            values = similarities[is_of_kind]
            if histograms is not None:
                bins = np.minimum((values + 1) * (_N_BINS / 2), _N_BINS - 1).astype(np.int32)
                for side in (people[tile_rows, None], people[start:]):
                    cells = np.broadcast_to(side, is_of_kind.shape)[is_of_kind] * _N_BINS + bins
                    counts = np.bincount(cells, minlength=histograms[kind].size)
                    histograms[kind] += counts.reshape(-1, _N_BINS)
            values.sort()
            accepted[kind, 0::2] += len(values) - values.searchsorted(corners, "right")
            accepted[kind, 1::2] += len(values) - values.searchsorted(corners, "left")
    return accepted, histograms
