"""Find samples that are copies or near copies of one another, as technical replicates are.

Near copies lie much closer to each other than to any other sample. Among independent samples of
intrinsic dimension m, the ratio of two successive neighbours' distances falls below r with a chance
of at most r**m (Levina and Bickel, 2004). That says which gaps are no accident.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from dimred_dask.blocks.derived import times
from dimred_dask.kernels.sampling import evenly_spaced
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Failure, attempt
from dimred_dask.steps.samples import Samples

MOST_COMPARED = 200_000  # Among more samples, only exact copies are found.
_BY_LUCK = 0.01  # the most pairs that chance alone may be expected to give
_NEIGHBORS = 16
# Ratios of distances:
_TIGHT = 0.25
_LOOSE = 0.75
_MOST_IN_LOOSE_SET = 6
_SYSTEMATIC = 0.25  # a share of the samples
_COLUMNS = 2048
_SKETCH_VALUES = 2**23
_TRIED_FIRST = 500
_RARE = 0.01
_SOONER_THAN_LOADING = 10**8  # differences, which take less time than loading the compiled loops


@dataclass(frozen=True, eq=False)
class Copies:
    """Each is a code for every sample, which the samples of one set share."""

    exact: np.ndarray
    tight: np.ndarray
    loose: np.ndarray  # found only if many samples have such twins, as with a patient's biopsies


def find_copies(samples: Samples, row_hashes: np.ndarray, steps: list[str]) -> Copies:
    """Distances are taken after these preprocessing steps. Labels play no part."""
    alone = np.arange(len(row_hashes))
    codes = pd.factorize(row_hashes)[0]
    distinct = np.unique(codes, return_index=True)[1]
    has_equal_rows = len(distinct) < len(codes)
    exact = codes if has_equal_rows and not _equal_by_chance(samples, distinct) else alone
    if not 3 < len(distinct) <= MOST_COMPARED:
        return Copies(exact, alone, alone)
    Z = _sketch(samples.take(distinct) if has_equal_rows else samples, steps)
    if Z is None or (len(Z) > 2 * _TRIED_FIRST and _are_rare(Z)):
        return Copies(exact, alone, alone)
    neighbors, tight, loose = _twins(Z, np.arange(len(Z)))
    sets = []
    for counts in (tight, loose):
        mutual = _mutual_sets(neighbors, counts)
        has_twin = np.bincount(mutual)[mutual] > 1
        sets.append(np.where(has_twin[codes], mutual[codes], len(codes) + alone))
    is_systematic = np.mean(sets[1] < len(codes)) >= _SYSTEMATIC
    return Copies(exact, sets[0], sets[1] if is_systematic else alone)


def joined(*partitions: np.ndarray) -> np.ndarray:
    """Codes from 0, which samples share if one of these partitions or a chain of them does."""
    n_samples = len(partitions[0])
    firsts = []
    for codes in partitions:
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    rows = np.tile(np.arange(n_samples), len(partitions))
    return _components(_graph(rows, np.concatenate(firsts), n_samples))


def _equal_by_chance(samples: Samples, distinct: np.ndarray) -> bool:
    """Whether a few features of a few values each would give some equal rows anyway."""
    rows = evenly_spaced(distinct, min(1000, max(20, 2**22 // samples.shape[1])))
    values = np.sort(samples.matrix.take(rows).collect(), axis=0)
    positions = np.arange(len(values))[:, None]
    is_new = np.diff(values, axis=0, prepend=np.nan) != 0
    n_equal_before = positions - np.maximum.accumulate(positions * is_new)
    n_pairs = len(values) * (len(values) - 1) / 2
    chances = (n_equal_before.sum(axis=0) + 1) / (n_pairs + 1)
    return bool(np.log(chances).sum() + np.log(samples.shape[0] ** 2 / 2) > np.log(_BY_LUCK))


def _sketch(samples: Samples, steps: list[str]) -> np.ndarray | None:
    """Some prepared features, or random sums of them, in memory."""
    n_learnt = min(1000, max(50, 2**22 // samples.shape[1]))
    some = samples.in_memory(evenly_spaced(np.arange(samples.shape[0]), n_learnt))
    for name in steps:
        step = attempt(Preprocess(name).fit, some)
        if isinstance(step, Failure):
            return None
        some = some.through([step])
        samples = samples.through([step])
    matrix = samples.matrix.take(columns=evenly_spaced(np.arange(samples.shape[1]), _COLUMNS))
    width = _SKETCH_VALUES // matrix.shape[0]
    if width < matrix.shape[1]:
        matrix = times(matrix, np.random.default_rng(0).normal(size=(matrix.shape[1], width)))
    return matrix.collect()


def _are_rare(Z: np.ndarray) -> bool:
    """So few twins cannot move a score, and comparing all pairs would take long."""
    _, tight, loose = _twins(Z, evenly_spaced(np.arange(len(Z)), _TRIED_FIRST))
    return bool(np.mean(tight > 0) < _RARE and np.mean(loose > 0) < _SYSTEMATIC / 2)


def _twins(Z: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """These rows' neighbours; and how many of them come before a tight gap, and a loose one."""
    nearest, squares = _nearest(Z, rows, min(_NEIGHBORS + 1, len(Z)))
    neighbors = nearest[:, 1:]
    distances = np.sqrt(np.maximum(squares[:, 1:], 1e-24))
    ratios = distances[:, :-1] / distances[:, 1:]
    accidental = (_BY_LUCK / len(Z)) ** (1 / _dimension(ratios, Z.shape[1]))
    tight = _before_gap(ratios, min(_TIGHT, accidental))
    loose = _before_gap(ratios[:, : _MOST_IN_LOOSE_SET - 1], min(_LOOSE, accidental))
    return neighbors, tight, loose


def _nearest(Z: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and squared distances, from each row itself on."""
    if len(rows) * Z.size > _SOONER_THAN_LOADING:
        from dimred_dask.kernels.neighbors import nearest_in_gallery

        lists = nearest_in_gallery(Z[rows], Z, count)
        return lists.indices, lists.distances
    from scipy.spatial.distance import cdist

    squares = cdist(Z[rows], Z, "sqeuclidean")
    nearest = np.argsort(squares, axis=1, kind="stable")[:, :count]
    return nearest, np.take_along_axis(squares, nearest, axis=1)


def _dimension(ratios: np.ndarray, most: int) -> float:
    """Levina and Bickel's estimate, without each sample's widest gap, which may be a twin's."""
    gaps = np.sort(-np.log(ratios) * np.arange(1, ratios.shape[1] + 1), axis=1)
    return 1 / max(float(np.median(gaps[:, :-1].mean(axis=1))), 1 / most)


def _before_gap(ratios: np.ndarray, limit: float) -> np.ndarray:
    return np.where(ratios.min(axis=1) < limit, ratios.argmin(axis=1) + 1, 0)


def _mutual_sets(neighbors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Join the samples that are each among the other's first `counts` neighbours."""
    rows, ranks = np.nonzero(np.arange(neighbors.shape[1]) < counts[:, None])
    graph = _graph(rows, neighbors[rows, ranks], len(neighbors))
    return _components(graph.multiply(graph.T))


def _graph(rows: np.ndarray, columns: np.ndarray, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(size, size))


def _components(graph: sparse.csr_array) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components

    return connected_components(graph, directed=False)[1]
