"""SSDA and SDA: LDA's solver on scatter matrices of subclasses."""

from dataclasses import replace
from functools import partial

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.cost import announce_quadratic, tile_seconds
from dimred_dask.kernels.eigen import RANK_CUT, Pencil, significant
from dimred_dask.kernels.pairs import Tile, pair_jobs, snap, squared_distances
from dimred_dask.kernels.sampling import rows_by_class
from dimred_dask.kernels.totals import row_norms
from dimred_dask.methods.core.base import Grid, Projector, paper_dimensions, projection_from
from dimred_dask.methods.core.results import Projection, dimension
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import coordinates, labelled, principal
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.subclass.subclasses import (
    Partition,
    class_views,
    find_subclasses,
    negative_separation,
    subclass_moments,
    subclass_scatters,
)


class _SubclassDiscriminant(Projector):
    _supervised = True
    reg: float

    def _project(self, data: TrainingSet, pencil: Pencil) -> Projection:
        squares = np.linalg.svd(pencil.numerator, compute_uv=False) ** 2
        rank = int(np.count_nonzero(squares > RANK_CUT * squares[0]))
        if rank == 0:
            raise InputError("All subclasses have the same mean, so no direction separates them.")
        width = dimension(self.n_components, rank, rank, "the subclass means span")
        return projection_from(data, pencil.solve(self.reg, width))


class SSDA(_SubclassDiscriminant):
    """Separability-oriented subclass discriminant analysis.

    Cuts each class's Ward tree where the subclass means lie furthest from the class mean. With Sw
    and Sb the scatters within and between those subclasses, as in `RSSDAIE`, each direction w
    solves Sb w = value (Sw + g I) w.

    Parameters
    ----------
    n_components : int, optional
        At most, and by default, the rank of Sb.
    variant : {1, 2, 3}, default 3
        Which scatters use the subclasses: between (1), within (2) or both (3).
    max_subclasses : int, default 3
        Of each class, up to 64. 1 leaves classes whole.
    reg : float, default 1e-3
        g as a multiple of the mean eigenvalue of Sw.
    max_ward_rows : int, default 5000
        A larger class is clustered from a sample of this size, with a warning.
    random_state : int, default 0
        The seed of that sample.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes and the class means. "auto" is exact if there is memory for
        that.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
        The directions, one a row.
    mean_ : array of shape (n_features,)
        What `transform` subtracts.
    n_components_ : int
    eigenvalues_ : array of shape (n_components_,)
        The values, largest first.
    subclass_labels_ : array of shape (n_labelled,)
        Each labelled row's subclass within its class, numbered by first appearance.
    subclass_sizes_ : list
        For each class, the sizes of its subclasses.
    subclass_scores_ : list
        For each class, the criterion at each number of subclasses.
    subclasses_sampled_ : bool
        Whether some class was clustered from a sample.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Wan, Wang, Guo and Wei (2018). Separability-oriented subclass discriminant analysis. IEEE
    Transactions on Pattern Analysis and Machine Intelligence 40(2).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import SSDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = SSDA().fit(X, y)
    >>> model.transform(X).shape
    (178, 8)
    >>> model.subclass_sizes_[0]
    [20, 27, 12]
    """

    _citation = "Wan, Wang, Guo and Wei (2018), IEEE Trans. PAMI 40(2)"

    def __init__(
        self,
        *,
        n_components: int | None = None,
        variant: int = 3,
        max_subclasses: int = 3,
        reg: float = 1e-3,
        max_ward_rows: int = 5000,
        random_state: int | None = 0,
        solver: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.variant = variant
        self.max_subclasses = max_subclasses
        self.reg = reg
        self.max_ward_rows = max_ward_rows
        self.random_state = random_state
        self.solver = solver

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        split = self.max_subclasses, self.max_ward_rows, self.random_state
        search = find_subclasses(data, negative_separation, *split)
        pencil = _ssda_pencil(coordinates(data).data, search.partition, self.variant)
        result = self._project(data, pencil)
        return replace(result, details=result.details | search.details, notes=search.notes)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"max_subclasses": [2, 3], "reg": [1e-3, 0.1, 1.0]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        widths = paper_dimensions(size, 5 * size.n_classes - 1)
        return {"n_components": widths, "max_subclasses": [2, 3, 4, 5]}


class SDA(_SubclassDiscriminant):
    """Subclass discriminant analysis.

    Orders each class from one of its two most distant rows to the other, and cuts it into equal
    runs. With Sb the scatter between runs of different classes and St the total scatter, each
    direction w solves Sb w = value (St + g I) w. Finding those rows is quadratic in the class's
    size.

    Parameters
    ----------
    n_components : int, optional
        At most, and by default, the rank of Sb.
    n_subclasses : int, default 2
        The runs of each class.
    reg : float, default 1e-3
        g as a multiple of the mean eigenvalue of St.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes and the class means. "auto" is exact if there is memory for
        that.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
        The directions, one a row.
    mean_ : array of shape (n_features,)
        What `transform` subtracts.
    n_components_ : int
    eigenvalues_ : array of shape (n_components_,)
        The values, largest first.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Zhu and Martinez (2006). Subclass discriminant analysis. IEEE Transactions on Pattern Analysis
    and Machine Intelligence 28(8).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import SDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = SDA(n_subclasses=2).fit(X, y)
    >>> model.transform(X).shape
    (178, 5)
    """

    _citation = "Zhu and Martinez (2006), IEEE Trans. PAMI 28(8)"

    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_subclasses: int = 2,
        reg: float = 1e-3,
        solver: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.n_subclasses = n_subclasses
        self.reg = reg
        self.solver = solver

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        return self._project(data, _sda_pencil(coordinates(data).data, self.n_subclasses))

    def _cost(self, size: Size) -> Cost:
        ordering = tile_seconds(size.n_samples, size.short) / size.n_classes
        return Cost(size.product + 2 * size.eigen + ordering, size.product + size.eigen)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"n_subclasses": [2, 3], "reg": [1e-3, 0.1, 1.0]}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        widths = paper_dimensions(size, 5 * size.n_classes - 1)
        return {"n_components": widths, "n_subclasses": [1, 2, 3, 4, 5]}


@stage
def _ssda_pencil(data: TrainingSet, partition: Partition, variant: int) -> Pencil:
    within, between = subclass_scatters(data, partition, variant)
    return Pencil.of(between, within, principal(data), factored=True)


@stage
def _sda_pencil(data: TrainingSet, n_subclasses: int) -> Pencil:
    within_class = np.zeros(data.shape[0], dtype=np.int32)
    for rows in _ordered_classes(data):
        for number, run in enumerate(np.array_split(rows, min(n_subclasses, len(rows)))):
            within_class[run] = number
    partition = Partition.of(data.y, within_class)
    moments = subclass_moments(data, partition)
    shares = moments.counts / moments.count
    weights = np.outer(shares, shares) * np.not_equal.outer(partition.parents, partition.parents)
    # The weighted sum over pairs of means is M' Laplacian M, so a root of the Laplacian factors it.
    laplacian = significant(np.diag(weights.sum(axis=1)) - weights, cut=1e-14)
    between = (laplacian.vectors * np.sqrt(laplacian.values)).T @ (moments.means - moments.mean)
    span = principal(data)
    return Pencil.of(
        between, None, replace(span, values=span.values / moments.count), factored=True
    )


@stage
def _ordered_classes(data: TrainingSet) -> list[np.ndarray]:
    principal(data)  # refuses values that are not finite
    members = rows_by_class(data.y)
    seconds = sum(tile_seconds(len(rows), data.shape[1]) for rows in members) / 3
    announce_quadratic("SDA's ordering of its largest class", max(map(len, members)), seconds)
    views = class_views(data.matrix, members)
    return [rows[_order_class(view)] for rows, view in zip(members, views, strict=True)]


def _order_class(view: Matrix) -> np.ndarray:
    """Grow a list from each end of the class's diameter, taking turns, and join the two."""
    n_rows = view.shape[0]
    if n_rows == 1:
        return np.zeros(1, dtype=int)
    candidates = view.add_up(pair_jobs(view, _farthest_in_tile))
    longest = max(distance for distance, _ in candidates)
    ends = min(pair for distance, pair in candidates if distance >= (1 - 1e-11) * longest)
    nearest_first = partial(_nearest_first, view, longest)
    queues = [iter(nearest_first(end)) for end in ends]
    lists = [[end] for end in ends]
    used = set(ends)
    for turn in range(n_rows - 2):
        row = next(row for row in queues[turn % 2] if row not in used)
        lists[turn % 2].append(row)
        used.add(row)
    return np.array(lists[0] + lists[1][::-1])


def _nearest_first(view: Matrix, longest: float, row: int) -> list[int]:
    distances = row_norms(view.minus(view.take(slice(row, row + 1)).read()[0])) ** 2
    return np.argsort(snap(distances, longest), kind="stable").tolist()


def _farthest_in_tile(a: Tile, b: Tile) -> list[tuple[float, tuple[int, int]]]:
    distances = squared_distances(a.rows, b.rows)
    if a is b:
        distances[np.tril_indices(len(distances))] = -1.0
    i, j = np.unravel_index((distances >= (1 - 1e-11) * distances.max()).argmax(), distances.shape)
    return [(float(distances[i, j]), (a.start + int(i), b.start + int(j)))]
