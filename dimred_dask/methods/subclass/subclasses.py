"""Splitting classes into subclasses, and the scatter matrices built from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.moments import Moments, column_moments, scatter_moments
from dimred_dask.kernels.pairs import squared_distances
from dimred_dask.kernels.sampling import at_most, rows_by_class
from dimred_dask.kernels.ward import WardTree, ward_tree
from dimred_dask.methods.core.stages import class_moments, coordinates
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.storage.fingerprints import digest

# From the sizes and means of a class's parts to a score; the smallest wins.
Criterion = Callable[[np.ndarray, np.ndarray], float]


@dataclass(frozen=True)
class Partition:
    """Each row's subclass. Equal partitions compare equal, so they share their fits."""

    key: str
    groups: np.ndarray = field(compare=False)  # (n,) subclasses numbered across all classes
    parents: np.ndarray = field(compare=False)  # (n_groups,) each subclass's class

    @classmethod
    def of(cls, classes: np.ndarray, within_class: np.ndarray) -> "Partition":
        sizes = np.zeros(classes.max() + 1, dtype=np.int32)
        np.maximum.at(sizes, classes, within_class + 1)
        groups = (np.cumsum(sizes, dtype=np.int32) - sizes)[classes] + within_class
        return cls(digest(groups), groups, np.repeat(np.arange(len(sizes)), sizes))


@dataclass(frozen=True, eq=False)
class SubclassSearch:
    partition: Partition
    details: dict[str, Any]
    notes: tuple[str, ...]


def size_entropy(sizes: np.ndarray, means: np.ndarray) -> float:
    """RSSDAIE's criterion: the entropy of the parts' shares in bits, over their number."""
    return entr(sizes / sizes.sum()).sum() / np.log(2) / len(sizes)


def negative_separation(sizes: np.ndarray, means: np.ndarray) -> float:
    """SSDA's criterion: the parts' mean squared distance from the class mean, negated."""
    return -((means - sizes @ means / sizes.sum()) ** 2).sum() / len(sizes)


@stage
def find_subclasses(
    data: TrainingSet, criterion: Criterion, max_subclasses: int, max_rows: int, seed: int | None
) -> SubclassSearch:
    """Cut each class's Ward tree where the criterion is best, into 2 to `max_subclasses` parts."""
    within_class = np.zeros(data.shape[0], dtype=np.int32)
    members = rows_by_class(data.y)
    scores: list[dict[int, float]] = [{} for _ in members]
    if max_subclasses > 1:
        trees, leaves, leaf_moments = _ward_leaves(data, max_rows, seed)
        for label, (rows, tree) in enumerate(zip(members, trees, strict=True)):
            in_class = leaves.parents == label
            top = min(max_subclasses, len(rows) - 1, tree.n_leaves)
            scores[label] = _score_cuts(tree, leaf_moments, in_class, top, criterion)
            parts = tree.cut(_best_cut(scores[label]))[leaves.groups[rows] - in_class.argmax()]
            within_class[rows] = _by_first_appearance(parts)
    n_sampled = sum(len(rows) > max_rows for rows in members) if max_subclasses > 1 else 0
    details = {
        "subclass_labels": within_class,
        "subclass_sizes": [np.bincount(within_class[rows]).tolist() for rows in members],
        "subclass_scores": scores,
        "subclasses_sampled": n_sampled > 0,
    }
    note = (
        f"The subclasses of {n_sampled} class(es) are approximate: they come from a Ward tree of "
        f"{max_rows:,} sampled rows each. Raise max_ward_rows to use more."
    )
    if n_sampled:
        data.cache.note("subclasses", note, n_rows=max_rows)
    return SubclassSearch(Partition.of(data.y, within_class), details, (note,) if n_sampled else ())


@stage
def subclass_moments(data: TrainingSet, partition: Partition) -> Moments:
    """Subclass, class and overall moments all follow from this one pass."""
    if len(partition.parents) == data.n_classes:
        return class_moments(data)
    return scatter_moments(data.matrix, partition.groups)


def subclass_scatters(
    data: TrainingSet, partition: Partition, variant: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a variant's within matrix, and a factor F of its between matrix F'F.

    Variant 1 has the subclass form of the between matrix, 2 of the within matrix, and 3 of both.
    """
    subclasses = subclass_moments(data, partition)
    classes = subclasses.coarsen(partition.parents)
    n_rows = subclasses.count
    # As published, each subclass weighs as much as its whole class.
    weights = np.sqrt(classes.counts / n_rows)[partition.parents, None]
    if variant == 1:
        within = classes.within / n_rows
    else:
        spread = weights * (subclasses.means - classes.means[partition.parents])
        # No 1/n on the second term: it alone grows with n as the reconstruction error does.
        within = spread.T @ spread + subclasses.within
    if variant == 2:
        return within, classes.offsets / np.sqrt(n_rows)
    return within, weights * (subclasses.means - subclasses.mean)


def class_views(matrix: Matrix, members: list[np.ndarray]) -> list[Matrix]:
    """A view of each class that is cheap to send to a worker."""
    views = [matrix.take(rows) for rows in members]
    return [materialize(view) for view in views] if matrix.is_held_dense else views


@stage
def _ward_leaves(
    data: TrainingSet, max_rows: int, seed: int | None
) -> tuple[list[WardTree], Partition, Moments]:
    """One tree a class, as parallel jobs; each row's leaf; and the leaves' sizes and means."""
    space = coordinates(data).data.matrix
    members = rows_by_class(data.y)
    rng = np.random.default_rng(seed)
    samples = [at_most(rows, max_rows, rng) for rows in members]
    drawn = np.sort(np.concatenate(samples))
    # One pass gathers all samples; otherwise every class would read the whole store.
    gathered = space if len(drawn) == data.shape[0] else materialize(space.take(drawn))
    views = class_views(gathered, [np.searchsorted(drawn, rows) for rows in samples])
    class_moments(coordinates(data).data)  # refuses values that are not finite
    trees = data.matrix.run([partial(ward_tree, view) for view in views])
    leaves = np.zeros(data.shape[0], dtype=np.int32)
    big = {
        label: trees[label].leaf_means for label, rows in enumerate(members) if len(rows) > max_rows
    }
    if big:
        leaves = space.map(ROWS, partial(_nearest_leaves, big), data.y)
    for rows, tree in zip(samples, trees, strict=True):
        leaves[rows] = tree.leaves
    partition = Partition.of(data.y, leaves)
    return trees, partition, column_moments(space, partition.groups)


def _nearest_leaves(
    leaf_means: dict[int, np.ndarray], block: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    leaves = np.zeros(len(block), dtype=np.int32)
    for label, means in leaf_means.items():
        rows = classes == label
        leaves[rows] = squared_distances(means, block[rows]).argmin(axis=0)
    return leaves


def _score_cuts(
    tree: WardTree, leaves: Moments, in_class: np.ndarray, top: int, criterion: Criterion
) -> dict[int, float]:
    one_class = Moments(leaves.counts[in_class], leaves.means[in_class], leaves.within)
    cuts = {n_parts: one_class.coarsen(tree.cut(n_parts)) for n_parts in range(2, top + 1)}
    return {n_parts: float(criterion(cut.counts, cut.means)) for n_parts, cut in cuts.items()}


def _best_cut(scores: dict[int, float]) -> int:
    """The fewest parts whose score ties with the smallest; 1 for a class too small to split."""
    best = min(scores.values(), default=0.0)
    return next((k for k, score in scores.items() if score <= best + 1e-12 * abs(best)), 1)


def _by_first_appearance(parts: np.ndarray) -> np.ndarray:
    _, first, inverse = np.unique(parts, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
