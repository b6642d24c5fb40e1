"""SPCA, CSPCA and ISPCA: keep the features from which all the others can be rebuilt."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from dimred_dask.methods.core.base import PREFILTERED, Grid, Selector, feature_count, rank_features
from dimred_dask.methods.core.leading import N_AXES
from dimred_dask.methods.core.results import Scores
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.methods.core.stages import column_spread
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.sparse_regression.sparse_pca_stages import Penalty, row_norm_scores

_QUICK_SECONDS = 1.5
_PAPER_PENALTIES = [1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4, 1e6]


class _SelfRepresentation(Selector):
    _if_flat = "Raise alpha, or leave it at 'auto'."
    # At equal variances, the features that no others explain are the noisiest ones.
    _prefers_own_scale = True
    _telling_iterations = 8
    _penalties: tuple[str, ...]
    max_iter: int
    tol: float

    def _norms(self, data: TrainingSet, name: str, beta: Penalty, kept: bytes = b"") -> Scores:
        """With the parameter `name` as alpha."""
        penalties = name, getattr(self, name), beta
        return row_norm_scores(data, kept, self._iterates, *penalties, self.max_iter, self.tol)

    def _iterative_cost(self, size: Size) -> Cost:
        step = 8 * Size(size.n_samples + 4 * size.n_features, N_AXES).product
        stages = len(self._penalties) / 2
        return Cost(size.axes, self.max_iter * step * stages)

    def _cost(self, size: Size) -> Cost:
        step = 7 * size.product + size.eigen + 2 * size.scan
        return Cost(size.product + size.eigen, self.max_iter * step * len(self._penalties) / 2)

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        # Later steps move the scores by about a thousandth each.
        brief: Grid = {"max_iter": [30]} if cls()._cost(size).each > _QUICK_SECONDS else {}
        return super()._quick_grid(size) | brief

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return super()._paper_grid(size) | dict.fromkeys(cls._penalties, _PAPER_PENALTIES)


class SPCA(_SelfRepresentation):
    """Sparse PCA by self-representation: `CSPCA` with `beta=0`.

    Rebuilds each centred sample x_i from few features, by the square W that minimises sum_i |x_i -
    x_i W| + alpha sum_j |row j of W|.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    alpha : float or "auto", default "auto"
        The penalty on W's rows. "auto" is a quarter of `alpha_max_`; a number is absolute.
    max_iter : int, default 100
        The most iterations.
    tol : float, default 1e-4
        Stop once the scores change by less than this share.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" models the data by 100 axes and each feature's own variance. "auto" is exact if
        there is memory for that.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The norms of W's rows.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    n_iter_ : int
    converged_ : bool
    history_ : structured array of shape (n_iter_,)
        Each iteration's objective, which never rises, and change.
    alpha_max_ : float
        The alpha from which on the exact solution is 0.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Chang et al. (2016). Convex sparse PCA for unsupervised feature learning. ACM Transactions on
    Knowledge Discovery from Data 11(1).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import SPCA
    >>> X = scale(load_wine().data)
    >>> selector = SPCA(n_features_to_select=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [1, 4, 7]
    """

    _citation = "Chang et al. (2016), convex sparse PCA, without its trace norm"
    _penalties = ("alpha",)

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        alpha: Penalty = "auto",
        max_iter: int = 100,
        tol: float = 1e-4,
        solver: str = "auto",
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver

    def _score(self, data: TrainingSet) -> Scores:
        return self._norms(data, "alpha", 0.0)


class CSPCA(_SelfRepresentation):
    """Convex sparse PCA.

    Rebuilds each centred sample x_i from few features, by the square W that minimises

        sum_i |x_i - x_i W| + alpha sum_j |row j of W| + beta (trace norm of W)

    Wide data never forms W itself. Our update differs from the paper's, which stalls.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    alpha : float or "auto", default "auto"
        The penalty on W's rows. "auto" is a quarter of `alpha_max_`; a number is absolute.
    beta : float or "auto", default "auto"
        The penalty on W's trace norm, likewise.
    max_iter : int, default 100
        The most iterations.
    tol : float, default 1e-4
        Stop once the scores change by less than this share.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" models the data by 100 axes and each feature's own variance. "auto" is exact if
        there is memory for that.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The norms of W's rows.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    n_iter_ : int
    converged_ : bool
    history_ : structured array of shape (n_iter_,)
        Each iteration's objective, which never rises, and change.
    alpha_max_ : float
        The alpha from which on the exact solution is 0.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Chang et al. (2016). Convex sparse PCA for unsupervised feature learning. ACM Transactions on
    Knowledge Discovery from Data 11(1).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import CSPCA
    >>> X = scale(load_wine().data)
    >>> selector = CSPCA(n_features_to_select=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [1, 2, 9]
    """

    _citation = "Chang et al. (2016), Convex sparse PCA for unsupervised feature learning"
    _penalties = ("alpha", "beta")

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        alpha: Penalty = "auto",
        beta: Penalty = "auto",
        max_iter: int = 100,
        tol: float = 1e-4,
        solver: str = "auto",
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.alpha = alpha
        self.beta = beta
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver

    def _score(self, data: TrainingSet) -> Scores:
        return self._norms(data, "alpha", self.beta)


class ISPCA(_SelfRepresentation):
    """Improved sparse PCA: `SPCA` drops the weakest features, and `CSPCA` ranks the rest.

    Both seek a square W with few non-zero rows such that x W rebuilds each centred sample x. The
    fitted attributes describe the second stage.

    Parameters
    ----------
    n_features_to_select : int or float, default 0.2
        A count, or as a float a share of the features.
    first_alpha : float or "auto", default "auto"
        SPCA's penalty on W's rows. "auto" is a quarter of that which makes W zero.
    alpha : float or "auto", default "auto"
        The same for CSPCA.
    beta : float or "auto", default "auto"
        CSPCA's penalty on W's trace norm. "auto" is a quarter of `alpha_max_`.
    keep : float, default 0.8
        The share of features that reach CSPCA.
    max_iter : int, default 100
        The most iterations of each stage.
    tol : float, default 1e-4
        Stop once the scores change by less than this share.
    solver : {"auto", "exact", "iterative"}, default "auto"
        "iterative" models the data by 100 axes and each feature's own variance. "auto" is exact if
        there is memory for that.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
        The norms of W's rows. The dropped features follow in SPCA's order, with negative scores.
    order_ : array of shape (n_features,)
        All columns, best first. Ties go to the lower index, and constant columns come last.
    n_features_to_select_ : int
    n_iter_ : int
    converged_ : bool
    history_ : structured array of shape (n_iter_,)
        Each iteration's objective, which never rises, and change.
    alpha_max_ : float
        The alpha from which on the exact solution is 0.
    approximation_ : dict or None
        For each approximate part of the fit, `how` and its measured error.
    route_ : {"tall", "wide"}
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,)
        Only if X names its columns.

    References
    ----------
    Fan, Li, Luo and Zhi. Feature selection by improved sparse PCA. The title is our rendering; we
    have no venue or year.

    Chang et al. (2016). Convex sparse PCA for unsupervised feature learning. ACM Transactions on
    Knowledge Discovery from Data 11(1).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from dimred_dask import ISPCA
    >>> X = scale(load_wine().data)
    >>> selector = ISPCA(n_features_to_select=3).fit(X)
    >>> selector.get_support(indices=True).tolist()
    [4, 7, 8]
    """

    _citation = "Fan, Li, Luo and Zhi, feature selection by improved sparse PCA"
    _penalties = ("first_alpha", "alpha", "beta")

    def __init__(
        self,
        *,
        n_features_to_select: int | float = 0.2,
        first_alpha: Penalty = "auto",
        alpha: Penalty = "auto",
        beta: Penalty = "auto",
        keep: float = 0.8,
        max_iter: int = 100,
        tol: float = 1e-4,
        solver: str = "auto",
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.first_alpha = first_alpha
        self.alpha = alpha
        self.beta = beta
        self.keep = keep
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver

    def _score(self, data: TrainingSet) -> Scores:
        first = self._norms(data, "first_alpha", 0.0)
        order = rank_features(first.values, column_spread(data).within == 0)
        kept = np.sort(order[: feature_count(float(self.keep), len(order))])
        second = self._norms(data, "alpha", self.beta, kept.tobytes())
        values = first.values - 2 * first.values.max()
        values[kept] = second.values
        return replace(second, values=values, notes=first.notes + second.notes)

    def _cost(self, size: Size) -> Cost:
        whole = super()._cost(size)
        first = whole.each / len(self._penalties)  # is shared by the other two penalties' values
        return Cost(whole.shared + first, whole.each - first)

    def _kin(self) -> Hashable:
        """Values of `first_alpha` often keep the same features, and light penalties coincide."""
        numbers = [value for value in (self.alpha, self.beta) if not isinstance(value, str)]
        return max([1, *numbers])

    @classmethod
    def _prefilter(cls, size: Size) -> str | None:
        return f"top_variance:{PREFILTERED}" if size.n_features > PREFILTERED else None

    @classmethod
    def _shortcuts(cls, size: Size, *, standardized: bool, exact: bool) -> Grid:
        return {"tol": [1e-2], "max_iter": [5]}
