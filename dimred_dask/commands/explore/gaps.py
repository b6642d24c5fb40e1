"""Does a gap part two clusters, or are they cuts through one gradient?

On the line through their centres, take the distance between those over the sum of the two standard
deviations. Neighbouring cuts through an even gradient give the root of 3, and cuts through one hump
less. A separation well above that shows a gap.
"""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

_OF_A_GRADIENT = np.sqrt(3)
_MARGIN = 1.7  # of that, over the root of the clusters' size: some three standard errors
_PLAIN = 2.75  # Two Gaussian clusters of this separation share 3 samples in 1,000.
_TWO_HUMPS = 2.0  # Cuts through an even sheet or solid stay below this.
_CLOSE = 3.0  # With one cut between them, two cuts through a gradient give twice the root of 3.
_LEAST_NEAR = 10
_NEIGHBORS = 5
_THREAD = 0.25  # the most of a thread's links to neighbours that a cut through its middle severs
_UNBROKEN = 0.1  # of the links at such a cut


def merged_where_they_touch(Z: np.ndarray, labels: np.ndarray, *, lenient: bool) -> np.ndarray:
    """For each part, the number from 0 of the cluster that it makes with those it runs into.

    A few dozen samples can seldom prove a gap. But no three cuts through a gradient all lie close
    together, so if `lenient`, parts in such a heap stay apart wherever they make two humps.
    """
    count = labels.max() + 1
    touches = np.zeros((count, count), dtype=bool)
    separations = np.full((count, count), np.inf)
    margin = _MARGIN * np.sqrt(1 + np.log(max(count - 1, 1)) / 3)  # More cuts have more luck.
    for a, b in combinations(range(count), 2):
        first = Z[labels == a]
        second = Z[labels == b]
        touches[a, b] = touches[b, a] = (
            not _are_apart(first, second, margin)
            or _meet_round_a_bend(first, second)
            or _make_one_thread(first, second)
        )
        separations[a, b] = separations[b, a] = separation(first, second)
    clusters = connected_components(touches, directed=False)[1]
    if not lenient:
        return clusters
    are_close = touches | (separations < _CLOSE)
    are_humps = separations >= _TWO_HUMPS
    is_in_a_triangle = (are_close & (are_close @ are_close)).any(axis=1)
    is_in_a_heap = np.isin(clusters, clusters[is_in_a_triangle])
    return connected_components(touches & ~(are_humps & is_in_a_heap), directed=False)[1]


def are_plainly_apart(Z: np.ndarray, labels: np.ndarray) -> bool:
    """Whether hardly a sample could be taken for one of another cluster."""
    pairs = combinations(range(labels.max() + 1), 2)
    return all(separation(Z[labels == a], Z[labels == b]) > _PLAIN for a, b in pairs)


def separation(first: np.ndarray, second: np.ndarray) -> float:
    """A sample is left out of its own centre. With many axes it would else draw the line to it."""
    if min(len(first), len(second)) < 2:
        return 0.0
    ends = []
    spreads = []
    for members, others in ((first, second), (second, first)):
        centres = (members.sum(axis=0) - members) / (len(members) - 1)
        lines = others.mean(axis=0) - centres
        lengths = np.maximum(np.einsum("ij,ij->i", lines, lines), 1e-300)
        places = np.einsum("ij,ij->i", members - centres, lines) / lengths
        ends.append(places.mean())
        spreads.append(places.std())
    return float((1 - sum(ends)) / max(sum(spreads), 1e-12))


def _are_apart(first: np.ndarray, second: np.ndarray, margin: float) -> bool:
    size = 2 / (1 / len(first) + 1 / len(second))
    return separation(first, second) > _OF_A_GRADIENT * (1 + margin / np.sqrt(max(size - 2, 1)))


def _meet_round_a_bend(first: np.ndarray, second: np.ndarray) -> bool:
    """Along its chord, a curved gradient is sparse in the middle. Near the cut it is straight."""
    if min(len(first), len(second)) < 2 * _LEAST_NEAR:
        return False
    distances = cdist(first, second)
    row, column = np.unravel_index(distances.argmin(), distances.shape)
    meeting = (first[row] + second[column]) / 2
    for _ in range(3):
        ends = [_nearest(members, meeting) for members in (first, second)]
        meeting = (ends[0].mean(axis=0) + ends[1].mean(axis=0)) / 2
    return not _are_apart(ends[0], ends[1], _MARGIN / 3)


def _make_one_thread(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether both are long and thin, with neighbours across the cut as there are along them."""
    if min(len(first), len(second)) <= _NEIGHBORS:
        return False
    both = np.vstack([first, second])
    count = min(_NEIGHBORS, len(both) // 3)
    neighbors = np.argpartition(cdist(both, both), count, axis=1)[:, : count + 1]
    is_first = np.arange(len(both)) < len(first)
    severed = []
    for inside in (is_first, ~is_first):
        centred = both[inside] - both[inside].mean(axis=0)
        places = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
        halves = np.zeros(len(both))
        halves[inside] = np.where(places > np.median(places), 1, -1)
        severed.append(np.count_nonzero(halves[:, None] * halves[neighbors] < 0))
        if severed[-1] >= _THREAD * count * len(centred):
            return False
    across = np.count_nonzero(is_first[:, None] != is_first[neighbors])
    return bool(across >= max(1, _UNBROKEN * min(severed)))


def _nearest(Z: np.ndarray, point: np.ndarray) -> np.ndarray:
    order = np.argsort(np.linalg.norm(Z - point, axis=1), kind="stable")
    return Z[order[: max(_LEAST_NEAR, len(Z) // 4)]]
