"""RSSDAIE, and RSLDA, which is the same model without subclasses."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.cost import FLOPS
from dimred_dask.kernels.eigen import descending, fix_signs
from dimred_dask.methods.core.base import PREFILTERED, Grid, Projector, paper_dimensions
from dimred_dask.methods.core.results import Projection, dimension_within_rank, iteration_details
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import (
    centred,
    class_moments,
    coordinates,
    gram,
    labelled,
    mean,
    principal,
    tunes_in_float32,
)
from dimred_dask.methods.core.training import TrainingSet, stage
from dimred_dask.methods.subclass import admm
from dimred_dask.methods.subclass.subclasses import (
    Partition,
    find_subclasses,
    size_entropy,
    subclass_scatters,
)

_PAPER_PENALTIES = [1e-4, 1e-3, 1e-2, 0.1, 1.0]


class _RowSparse(Projector):
    _supervised = True
    _nested = False
    _telling_iterations = 10
    lambda1: float
    lambda2: float
    between_weight: float
    init: str
    max_iter: int
    tol: float

    def _project(self, data: TrainingSet, partition: Partition, variant: int) -> Projection:
        default = max(10, data.n_classes - 1)
        width = dimension_within_rank(self.n_components, default, len(principal(data).values))
        model = partition, variant, self.between_weight
        solver = self.lambda1, self.lambda2, self.init, self.max_iter, self.tol
        return _row_sparse_projection(data, model, width, *solver)

    def _cost(self, size: Size) -> Cost:
        thin = 10 * size.n_samples * size.n_features * self._width(size) / FLOPS
        step = 2 * size.product + 2 * size.scan + thin + 2 * size.short**3 / FLOPS + 4e-4
        # Tall data usually converges early; wide data runs to the limit.
        n_steps = self.max_iter if size.n_samples < 10 * size.n_features else min(self.max_iter, 50)
        return Cost(3 * size.product + size.eigen, n_steps * step)

    def _kin(self) -> Hashable:
        """Limits on the subclasses often give one partition, and a lambda2 may go unreached."""
        return self.n_components, self.lambda1

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        least = max(1, size.n_classes - 1)
        return {"n_components": size.dimensions([max(5, least), max(10, least)])}

    @classmethod
    def _quick_variants(cls) -> list[dict[str, float]]:
        # Faces want both penalties small and objects both large; unequal pairs can be ruinous.
        return [{"lambda1": value, "lambda2": value} for value in (1e-4, 1e-2)]

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        penalties = {"lambda1": _PAPER_PENALTIES, "lambda2": _PAPER_PENALTIES}
        return {"n_components": paper_dimensions(size), **penalties}


class RSSDAIE(_RowSparse):
    """Robust sparse subclass discriminant analysis based on information entropy.

    Cuts each class's Ward tree into the subclasses of least mean entropy. With Sw and Sb the
    scatters within and between those, ADMM then solves

        minimise    tr(W'(Sw - between_weight Sb)W) + lambda1 sum_k |row k of W| + lambda2 sum |E|
        subject to  X = X W P' + E  and  P'P = I

    X is the centred data, W the projection, P the map back to the features, and E the entries that
    it fails to rebuild. Standardise tables, and scale images to unit length, first.

    Parameters
    ----------
    n_components : int, optional
        By default 10, or classes - 1 if that is more. A smaller fit is not part of a larger one.
    variant : {1, 2, 3}, default 3
        Which scatters use the subclasses: between (1), within (2) or both (3).
    max_subclasses : int, default 3
        Of each class, up to 64. 1 leaves classes whole.
    lambda1 : float, default 1e-4
        The penalty on W's rows.
    lambda2 : float, default 1e-4
        The penalty on E.
    between_weight : float, default 1e-4
        At most 0.05, beyond which a step has no minimum.
    init : {"pca", "scatter"}, default "pca"
        Start from the principal axes, or as the paper does.
    max_iter : int, default 100
        The most iterations.
    tol : float, default 1e-4
        Stop once the relative residual and the relative change of W are both below this.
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
        W, transposed.
    mean_ : array of shape (n_features,)
        What `transform` subtracts.
    n_components_ : int
    scores_ : array of shape (n_features,)
        W's row norms: how much each feature is used.
    n_iter_ : int
    converged_ : bool
    history_ : structured array of shape (n_iter_,)
        Each iteration's objective, residual and change.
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
    Yang and Zhou (2024). Robust sparse subclass discriminant analysis based on information entropy.
    Journal of Langfang Normal University (Natural Science Edition) 24(3), 42-52. In Chinese.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import RSSDAIE
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = RSSDAIE(n_components=2).fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    >>> model.subclass_sizes_[0]
    [20, 39]
    """

    _citation = (
        "Yang and Zhou (2024), Robust sparse subclass discriminant analysis based on information "
        "entropy, Journal of Langfang Normal University (Natural Science Edition) 24(3), 42-52"
    )

    def __init__(
        self,
        *,
        n_components: int | None = None,
        variant: int = 3,
        max_subclasses: int = 3,
        lambda1: float = 1e-4,
        lambda2: float = 1e-4,
        between_weight: float = 1e-4,
        init: str = "pca",
        max_iter: int = 100,
        tol: float = 1e-4,
        max_ward_rows: int = 5000,
        random_state: int | None = 0,
        solver: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.variant = variant
        self.max_subclasses = max_subclasses
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.between_weight = between_weight
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.max_ward_rows = max_ward_rows
        self.random_state = random_state
        self.solver = solver

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        split = self.max_subclasses, self.max_ward_rows, self.random_state
        search = find_subclasses(data, size_entropy, *split)
        result = self._project(data, search.partition, self.variant)
        return replace(result, details=result.details | search.details, notes=search.notes)

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return super()._paper_grid(size) | {"max_subclasses": [2, 3, 4, 5]}

    @classmethod
    def _prefilter(cls, size: Size) -> str | None:
        return f"top_fisher:{PREFILTERED}" if size.n_features > PREFILTERED else None

    @classmethod
    def _shortcuts(cls, size: Size, *, standardized: bool, exact: bool) -> Grid:
        # Standardised features want a heavy penalty on W, and images at unit length light ones.
        return {
            "n_components": size.dimensions([max(5, size.n_classes - 1)], PREFILTERED),
            "lambda1": [30.0 if standardized else 1e-4],
            "lambda2": [1.0 if standardized else 1e-4],
            "tol": [1e-2],
            "max_iter": [20],
        }


class RSLDA(_RowSparse):
    """Robust sparse linear discriminant analysis: `RSSDAIE` with whole classes.

    With Sw and Sb the scatters within and between classes, ADMM solves

        minimise    tr(W'(Sw - between_weight Sb)W) + lambda1 sum_k |row k of W| + lambda2 sum |E|
        subject to  X = X W P' + E  and  P'P = I

    X is the centred data, W the projection, P the map back to the features, and E the entries that
    it fails to rebuild. We follow the RSSDAIE paper's account. `L1LDA` is another method of the
    same name.

    Parameters
    ----------
    n_components : int, optional
        By default 10, or classes - 1 if that is more. A smaller fit is not part of a larger one.
    lambda1 : float, default 1e-4
        The penalty on W's rows.
    lambda2 : float, default 1e-4
        The penalty on E.
    between_weight : float, default 1e-4
        At most 0.05, beyond which a step has no minimum.
    init : {"pca", "scatter"}, default "pca"
        Start from the principal axes, or as the paper does.
    max_iter : int, default 100
        The most iterations.
    tol : float, default 1e-4
        Stop once the relative residual and the relative change of W are both below this.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" fits on 100 axes and the class means. "auto" is exact if there is memory for
        that.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
        W, transposed.
    mean_ : array of shape (n_features,)
        What `transform` subtracts.
    n_components_ : int
    scores_ : array of shape (n_features,)
        W's row norms: how much each feature is used.
    n_iter_ : int
    converged_ : bool
    history_ : structured array of shape (n_iter_,)
        Each iteration's objective, residual and change.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Wen et al. (2019). Robust sparse linear discriminant analysis. IEEE Transactions on Circuits and
    Systems for Video Technology 29(2).

    Yang and Zhou (2024). Robust sparse subclass discriminant analysis based on information entropy.
    Journal of Langfang Normal University (Natural Science Edition) 24(3), 42-52. In Chinese.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import RSLDA
    >>> X, y = load_wine(return_X_y=True)
    >>> X = scale(X)
    >>> model = RSLDA(n_components=2).fit(X, y)
    >>> model.transform(X).shape
    (178, 2)
    """

    _citation = "Wen et al. (2019), IEEE Trans. Circuits and Systems for Video Technology 29(2)"

    def __init__(
        self,
        *,
        n_components: int | None = None,
        lambda1: float = 1e-4,
        lambda2: float = 1e-4,
        between_weight: float = 1e-4,
        init: str = "pca",
        max_iter: int = 100,
        tol: float = 1e-4,
        solver: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.between_weight = between_weight
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver

    def _solve(self, data: TrainingSet) -> Projection:
        data = labelled(data)
        return self._project(data, Partition.of(data.y, np.zeros_like(data.y)), variant=1)


@stage
def _row_sparse_projection(
    data: TrainingSet,
    model: tuple[Partition, int, float],
    width: int,
    lambda1: float,
    lambda2: float,
    init: str,
    max_iter: int,
    tol: float,
) -> Projection:
    # If lambda2 was never reached, it played no part, and nor would any larger one.
    unreached = _unreached(data, model, width, lambda1, init, max_iter, tol)
    for limit, projection in unreached.items():
        if limit <= lambda2:
            return projection
    space = coordinates(data)
    axes = principal(space.data).vectors
    if init == "scatter":
        S = _scatter_difference(space.data, *model)
        axes = axes @ descending(-axes.T @ S @ axes).vectors
    if data.matrix.tall:
        square = class_moments(data).total
        S = _scatter_difference(data, *model)
    else:
        square = gram(data)
        S = _scatter_difference(_identity(data), *model)
    problem = admm.Problem(_centred_for_admm(data), square, S, lambda1, lambda2)
    last, converged = admm.solve(problem, space.lift(axes[:, :width]), max_iter, tol)
    details = iteration_details(last.history, admm.HISTORY, converged)
    details["scores"] = np.linalg.norm(last.W, axis=1)
    projection = Projection(mean(data), fix_signs(last.W).T, details)
    if not last.has_errors:
        unreached[lambda2] = projection
    return projection


@stage
def _unreached(data: TrainingSet, *other_settings: Hashable) -> dict[float, Projection]:
    """The fits so far in which E stayed 0, by their lambda2."""
    return {}


@stage
def _centred_for_admm(data: TrainingSet) -> Matrix:
    X = centred(data)
    if not tunes_in_float32(data):
        return X
    return replace(Matrix.holding(X.read().astype(np.float32)), dtype=np.float32)


@stage
def _scatter_difference(
    data: TrainingSet, partition: Partition, variant: int, between_weight: float
) -> np.ndarray:
    within, between = subclass_scatters(data, partition, variant)
    return within - between_weight * between.T @ between


@stage
def _identity(data: TrainingSet) -> TrainingSet:
    """The samples as unit vectors. Their scatter is the L for which S = X' L X."""
    return data.with_matrix(Matrix.holding(np.eye(data.shape[0])))
