"""What every method is: a scikit-learn estimator over a `_solve` that a search can also call."""

import warnings
from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    is_classifier,
)
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dimred_dask.blocks.arrays import as_dask_array, as_matrix, is_streamed, unwrapped
from dimred_dask.blocks.sources import SparseZarr
from dimred_dask.errors import DimredWarning, InputError
from dimred_dask.kernels.eigen import Spectrum, fix_signs
from dimred_dask.methods.core.inputs import checked_array, target_of
from dimred_dask.methods.core.leading import N_AXES, Span, leading_span
from dimred_dask.methods.core.parameters import RULES, Rule, check_parameter
from dimred_dask.methods.core.results import Projection, Ranking, Scores
from dimred_dask.methods.core.routing import Routing
from dimred_dask.methods.core.sizes import Cost, Size, lack_of_room
from dimred_dask.methods.core.stages import (
    column_spread,
    coordinates,
    labelled,
    mean,
    with_approximate_neighbors,
)
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.metrics.metric import Metric

Grid = dict[str, list[Any]]

PREFILTERED = 500  # features, where a costly solver is given only some


class Method(BaseEstimator):
    """The interface between a method and the search."""

    _citation: ClassVar[str] = ""
    _supervised: ClassVar[bool] = False
    _reads_labels: ClassVar[bool] = False  # without needing them
    _takes_numbers: ClassVar[bool] = False  # as its target; any other method gets quantile bins
    _needs_square: ClassVar[bool] = True  # a min(n, D) square matrix
    _measures_scale: ClassVar[bool] = False  # so `standardize` would erase what it measures
    # Whether it does better without `standardize`, where the features share a unit.
    _prefers_own_scale: ClassVar[bool] = False
    _iterates_faithfully: ClassVar[bool] = False  # whether its iterative route is the same model
    _telling_iterations: ClassVar[int | None] = None  # that tell a good setting from a bad one
    _shows_fit: ClassVar[bool] = False  # as a ranking or subclasses do
    _classifier: ClassVar[str | None] = None  # the one that its outputs are made for
    _rules: ClassVar[dict[str, Rule]] = {}  # where they differ from the usual ones
    _width_parameter: ClassVar[str]
    # Whether a narrower fit is the first part of a wider one, so that one solve serves them all.
    _nested: ClassVar[bool] = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from samples in rows.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            NumPy, pandas, SciPy sparse or AnnData; or a Dask or Zarr array, which is streamed
            block by block through the current Dask client.
        y : array of shape (n_samples,), optional
            Classes, for the supervised methods. None or NaN marks an unlabelled sample.
        """
        return self._fit(X, y)

    def _fit(self, X: Any, y: Any, memberships: Any = None, labelled: Any = None) -> Self:
        self._check_parameters()
        if self._supervised and y is None and memberships is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X = checked_array(self, X, reset=True)
        if is_streamed(X) and np.isnan(X.shape).any():
            X = as_dask_array(X)
        y = y if self._supervised or self._reads_labels else None
        target = target_of(X.shape[0], y, memberships, labelled, numbers=self._fits_numbers)
        size = Size(X.shape[0], X.shape[1], max(1, len(target.stratum_names)), _density_of(X))
        streamed = is_streamed(X)
        settled = copy(self).set_params(**Routing(streamed).settings(self, size))
        if settled._holds_square and (refusal := lack_of_room(size, streamed=streamed)):
            raise InputError(refusal)
        with TrainingSet(as_matrix(X), target) as data:
            result = settled._result(data)
        return self._fitted_as(result, data.matrix.tall)

    def _fitted_as(self, result: Projection | Ranking, tall: bool) -> Self:
        """Take a result's attributes, and raise its warnings."""
        self._adopt(result)
        self.route_ = "tall" if tall else "wide"
        self.approximation_ = None
        for name, value in result.details.items():
            setattr(self, f"{name}_", value)
        for note in result.warnings:
            warnings.warn(note, DimredWarning, stacklevel=4)
        return self

    @classmethod
    def _has_more_to_show(cls) -> bool:
        """Whether a fit leaves a ranking, a history or subclasses for the report."""
        return cls._shows_fit or "max_iter" in defaults(cls)

    @classmethod
    def _prefilter(cls, size: Size) -> str | None:
        """For the default comparison: the step that keeps a costly solver's input small."""
        return None

    @classmethod
    def _shortcuts(cls, size: Size, *, standardized: bool, exact: bool) -> Grid:
        """For the default comparison: settings that stop once more work would not move a score."""
        return {}

    @classmethod
    def _settings_for(cls, metric: Metric) -> Grid:
        """What a search by this metric sets, unless its study says otherwise."""
        return {}

    def _check_parameters(self) -> None:
        for name in defaults(type(self)):
            rule = self._rules.get(name) or RULES[name]
            check_parameter(type(self).__name__, name, getattr(self, name), rule)

    @property
    def _fits_numbers(self) -> bool:
        """Whether `fit` takes a y with fractions for a continuous outcome."""
        return self._takes_numbers and not is_classifier(self)

    @property
    def _iterates(self) -> bool:
        return getattr(self, "solver", None) == "iterative"

    @property
    def _holds_square(self) -> bool:
        return self._needs_square and not self._iterates

    @property
    def _suits_iteration(self) -> bool:
        """Whether the iterative route honours these parameters."""
        return True

    def _result(self, data: TrainingSet) -> Projection | Ranking:
        """Solve by the route that the parameters name, and say what was approximate."""
        result, noted = data.cache.noting(
            lambda: (
                self._solve_iteratively(data)
                if self._iterates
                else self._solve(self._compared(data))
            )
        )
        unsettled = (part["how"] for part in noted.values() if part.get("converged") is False)
        notes = tuple(f"The iterative solver stopped at its limit. {how}" for how in unsettled)
        details = result.details | ({"approximation": noted} if noted else {})
        return replace(result, details=details, notes=result.notes + notes)

    def _solve(self, data: TrainingSet) -> Projection | Ranking:
        raise NotImplementedError

    def _solve_iteratively(self, data: TrainingSet) -> Projection | Ranking:
        """Solve without a square matrix of the data's size."""
        return self._solve(data)

    def _compared(self, data: TrainingSet) -> TrainingSet:
        """The set in which this method's neighbours are sought."""
        if getattr(self, "neighbors", None) == "approximate":
            return with_approximate_neighbors(data)
        return data

    def _adopt(self, result: Any) -> None:
        raise NotImplementedError

    def _width(self, size: Size) -> int:
        """How many columns the output has, for planning."""
        raise NotImplementedError

    def _kin(self) -> Hashable:
        """Equal for settings that may prove to be the same solve, which a task then makes once."""
        return None

    def _routed_cost(self, size: Size) -> Cost:
        size = replace(size, approximate=getattr(self, "neighbors", None) == "approximate")
        return self._iterative_cost(size) if self._iterates else self._cost(size)

    def _cost(self, size: Size) -> Cost:
        return Cost(size.product + 2 * size.eigen, size.eigen + size.scan)

    def _iterative_cost(self, size: Size) -> Cost:
        width = N_AXES + size.n_classes
        inner = self._cost(size.with_features(width))
        return Cost(inner.shared, inner.each + size.times(width), size.axes + size.times(width))

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        raise NotImplementedError

    @classmethod
    def _quick_variants(cls) -> list[dict[str, Any]]:
        """Settings that move together; each is crossed with the quick grid."""
        return [{}]

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = self._supervised
        return tags


class Projector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Method):
    """A method whose result is a linear map."""

    _width_parameter = "n_components"
    _is_as_good_on_axes: ClassVar[bool] = False  # as on all features, in a default comparison
    n_components: int | None

    def transform(self, X: Any) -> Any:
        """Return `(X - mean_) @ components_.T`; for Dask or Zarr input, as a lazy Dask array."""
        check_is_fitted(self)
        X = checked_array(self, X, reset=False)
        if is_streamed(X):
            return (as_dask_array(X) - self.mean_) @ self.components_.T
        return Projection(self.mean_, self.components_).apply(as_matrix(X)).read()

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _adopt(self, result: Projection) -> None:
        self.mean_ = result.mean
        self.components_ = result.components
        self.n_components_ = result.width

    def _solve_iteratively(self, data: TrainingSet) -> Projection:
        """Solve on the leading axes and, if supervised, the class means; then lift."""
        n_means = labelled(data).n_classes - 1 if self._supervised else 0
        n_axes = max(N_AXES, (getattr(self, "n_components", None) or 0) - n_means)
        span = leading_span(data, n_axes, self._supervised)
        result = span.lift(self._solve_within(span))
        if self._classifier:  # Its outputs are class scores, whose signs matter.
            return result
        return result.with_usual_signs()

    @classmethod
    def _shortcuts(cls, size: Size, *, standardized: bool, exact: bool) -> Grid:
        is_worthwhile = cls._is_as_good_on_axes and size.is_wide_and_slow
        return {"solver": ["iterative"]} if is_worthwhile and not exact else {}

    def _solve_within(self, span: Span) -> Any:
        return self._solve(self._compared(span.data))

    def _width(self, size: Size) -> int:
        return self.n_components or min(size.rank, max(10, size.n_classes - 1))

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        return {"n_components": quick_dimensions(size)}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return {"n_components": paper_dimensions(size)}


class Selector(SelectorMixin, Method):
    """A method whose result is a ranking of the features."""

    _width_parameter = "n_features_to_select"
    _if_flat: ClassVar[str] = "Check the preprocessing."  # the advice when all scores are equal
    n_features_to_select: int | float

    def transform(self, X: Any) -> Any:
        """Return the chosen columns; for Dask or Zarr input, as a lazy Dask array."""
        if not is_streamed(X := unwrapped(X)):
            return super().transform(X)
        columns = self.get_support(indices=True)
        return as_dask_array(checked_array(self, X, reset=False))[:, columns]

    def _score(self, data: TrainingSet) -> Scores:
        raise NotImplementedError

    def _solve(self, data: TrainingSet) -> Ranking:
        width = feature_count(self.n_features_to_select, data.shape[1])
        constant = column_spread(data).within == 0
        scores = self._score(data)
        order = rank_features(scores.values, constant)
        notes = scores.notes
        varying = scores.values[~constant]
        if len(varying) > 1 and np.allclose(varying, varying[0], rtol=1e-9, atol=0):
            notes += (f"All features score the same, so their order is arbitrary. {self._if_flat}",)
        return Ranking(scores.values, order, width, scores.details, notes)

    def _adopt(self, result: Ranking) -> None:
        self.scores_ = result.scores
        self.order_ = result.order
        self.n_features_to_select_ = result.width

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        mask = np.zeros(len(self.order_), dtype=bool)
        mask[self.order_[: self.n_features_to_select_]] = True
        return mask

    def _width(self, size: Size) -> int:
        wanted = self.n_features_to_select
        return (
            int(wanted) if isinstance(wanted, Integral) else feature_count(wanted, size.n_features)
        )

    @classmethod
    def _quick_grid(cls, size: Size) -> Grid:
        total = size.n_features
        if total >= 400:
            counts = [count for count in (20, 50, 200, 500) if count <= total // 2]
        else:
            counts = [feature_count(share, total) for share in (0.25, 0.5, 0.75)]
        return {"n_features_to_select": sorted(set(counts))}

    @classmethod
    def _paper_grid(cls, size: Size) -> Grid:
        return {"n_features_to_select": [0.2, 0.4]}

    _shows_fit = True


def _density_of(X: Any) -> float:
    if sparse.issparse(X):
        return X.nnz / (X.shape[0] * X.shape[1])
    return X.density if isinstance(X, SparseZarr) else 1.0


def defaults(method: type[Method]) -> dict[str, Any]:
    """Each parameter's default. All are keyword-only."""
    return method.__init__.__kwdefaults__ or {}


def feature_count(wanted: int | float, n_features: int) -> int:
    """Settle `n_features_to_select`: an integer is a count, and a float a share."""
    if not isinstance(wanted, Integral):
        return max(1, int(wanted * n_features + 0.5))
    if wanted > n_features:
        raise InputError(
            f"n_features_to_select={wanted}, but the data has {n_features} feature(s); "
            f"ask for {n_features} or fewer."
        )
    return int(wanted)


def rank_features(scores: np.ndarray, constant: np.ndarray) -> np.ndarray:
    """Columns, best first: ties go to the lower index, and constant columns last."""
    # Equal columns can differ in their last bits, by their place in a block; that is a tie.
    mantissa, exponent = np.frexp(scores)
    return np.lexsort((-np.ldexp(np.round(mantissa, 11), exponent), constant))


def projection_from(data: TrainingSet, solution: Spectrum) -> Projection:
    """Lift eigenvectors found in `coordinates(data)`, and fix their signs."""
    directions = fix_signs(coordinates(data).lift(solution.vectors))
    details = {"eigenvalues": solution.values[: directions.shape[1]]}
    return Projection(mean(data), directions.T, details, spectrum=solution.values)


def quick_dimensions(size: Size, limit: int | None = None) -> list[int]:
    """A few numbers of components around classes - 1."""
    least = max(1, size.n_classes - 1)
    return size.dimensions([least, 2 * least, max(5, least), max(10, least), 20 + least], limit)


def paper_dimensions(size: Size, limit: int | None = None) -> list[int]:
    """Every dimension for a small table, and otherwise 10, 20, ..., 100."""
    return size.dimensions(range(1, 41) if size.n_features <= 40 else range(10, 101, 10), limit)
