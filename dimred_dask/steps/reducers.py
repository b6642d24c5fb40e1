"""Our methods as steps. One solve at the largest width serves all the smaller ones."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

from scipy.sparse.linalg import ArpackError

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.errors import InputError
from dimred_dask.methods.core.base import Method, Selector, defaults, feature_count
from dimred_dask.methods.core.leading import has_exact_axes
from dimred_dask.methods.core.results import Projection, Ranking
from dimred_dask.methods.core.routing import Routing
from dimred_dask.methods.core.sizes import Cost, Size
from dimred_dask.steps.protocol import Failure, Fitted, Step, attempt
from dimred_dask.steps.reductions import Project, Select
from dimred_dask.steps.responses import taught
from dimred_dask.steps.samples import Samples


class Reducer(Step):
    """A method with its settings. Keys hold the settings as they print, so 1 is not 1.0."""

    def __init__(
        self, method: type[Method], params: dict[str, Any], *, exact: bool = False
    ) -> None:
        self.method = method
        self.params = defaults(method) | params
        self.exact = exact
        self.name = method.__name__
        self.key = f"{self.name}{self.params!r}" + ("!" if exact else "")
        self.wanted: Any = self.params.get(method._width_parameter)

    @cached_property
    def family(self) -> str:
        nested = self.method._nested and self.wanted is not None
        return self.with_width("any").key if nested else self.key

    @cached_property
    def kin(self) -> Hashable:
        return self.estimator()._kin()

    @property
    def supervised(self) -> bool:
        return self.method._supervised

    @property
    def may_mix(self) -> bool:
        return not issubclass(self.method, Selector)

    @property
    def has_more_to_show(self) -> bool:
        return self.method._has_more_to_show()

    @property
    def holds_square(self) -> bool:
        return self.method._needs_square and not self.iterates

    @property
    def iterates(self) -> bool:
        return self.params.get("solver") == "iterative"

    def estimator(self) -> Method:
        return self.method(**self.params)

    def fit(self, train: Samples) -> Project | Select:
        try:
            result = self.estimator()._result(
                taught(train, takes_numbers=self.method._takes_numbers)
            )
        except ArpackError as error:
            raise InputError(str(error)) from error
        if self.exact and (parts := result.details.get("approximation")):
            raise InputError(f"--exact refuses this: {next(iter(parts.values()))['how']}")
        return Project(result) if isinstance(result, Projection) else Select(result)

    def fit_many(self, train: Samples, members: Sequence["Reducer"]) -> list[Fitted | Failure]:
        if self.family == self.key:
            return super().fit_many(train, members)
        if issubclass(self.method, Selector):
            ranked = attempt(self.with_width(1).fit, train)
            if isinstance(ranked, Failure):
                return [ranked] * len(members)
            return [attempt(_top_features, ranked.result, member.wanted) for member in members]
        fitted: dict[str, Fitted | Failure] = {}
        widest = None
        for member in sorted(members, key=lambda member: -member.wanted):
            if widest is None:
                fitted[member.key] = solved = attempt(member.fit, train)
                widest = solved.result if isinstance(solved, Project) else None
            if widest is not None:
                fitted[member.key] = Project(widest.first(member.wanted), widest)
        return [fitted[member.key] for member in members]

    def routed(self, routing: Routing, size: Size) -> "Reducer":
        settings = routing.settings(self.estimator(), size)
        if not (settings or routing.exact):
            return self
        return Reducer(self.method, self.params | settings, exact=routing.exact)

    def abridged(self) -> "Reducer":
        telling = self.method._telling_iterations
        if telling is None or self.params["max_iter"] <= telling:
            return self
        return Reducer(self.method, self.params | {"max_iter": telling}, exact=self.exact)

    def reads_often(self, matrix: Matrix) -> bool:
        is_exact = not self.iterates or has_exact_axes(matrix)
        return is_exact and super().reads_often(matrix)

    def width(self, size: Size) -> int:
        return self.estimator()._width(size)

    def cost(self, size: Size) -> Cost:
        return self.estimator()._routed_cost(size)

    def with_width(self, width: Any) -> "Reducer":
        return Reducer(
            self.method, self.params | {self.method._width_parameter: width}, exact=self.exact
        )


def _top_features(ranking: Ranking, wanted: int | float) -> Select:
    return Select(ranking.first(feature_count(wanted, len(ranking.order))))
