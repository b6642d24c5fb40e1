"""Run recipes on one fold, sharing every step that they have in common."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from dimred_dask.blocks.derived import materialize
from dimred_dask.blocks.layout import is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.preprocess import Preprocessor, fit_preprocessor
from dimred_dask.errors import InputError
from dimred_dask.methods.base import Selector, feature_count
from dimred_dask.methods.results import Projection, Ranking
from dimred_dask.methods.training import TrainingSet, stage
from dimred_dask.study.recipes import Recipe, Step

T = TypeVar("T")
Fitted = Preprocessor | Projection | Ranking


@dataclass(frozen=True, eq=False)
class Reduced:
    """A fold's training and test rows after some steps, with those steps as fitted."""

    train: TrainingSet
    test: Matrix | None
    fitted: tuple[Fitted, ...] = ()

    def through(self, step: Fitted) -> "Reduced":
        test = None if self.test is None else step.apply(self.test)
        train = self.train.with_matrix(step.apply(self.train.matrix))
        return Reduced(train, test, (*self.fitted, step))

    def settled(self) -> "Reduced":
        """Apply lazy steps now, where the result is held in memory anyway."""
        test = None if self.test is None else _settled(self.test)
        return Reduced(self.train.with_matrix(_settled(self.train.matrix)), test, self.fitted)

    def narrowed(self, width: int) -> "Reduced":
        """Keep the first columns of a projection."""
        last, columns = self.fitted[-1], slice(width)
        assert isinstance(last, Projection)
        train = self.train.with_matrix(self.train.matrix.take(columns=columns))
        test = None if self.test is None else self.test.take(columns=columns)
        return Reduced(train, test, (*self.fitted[:-1], last.first(width))).settled()


class Chains:
    """Reduces one fold by any of the given recipes.

    Knowing them in advance, it solves once at the largest width that works and cuts the rest from
    that.
    """

    def __init__(self, train: TrainingSet, test: Matrix | None, recipes: Iterable[Recipe]) -> None:
        self._start = Reduced(train, test)
        self._widths: dict[Step, set] = defaultdict(set)
        for recipe in recipes:
            for step in recipe.steps:
                self._widths[step.family].add(step.width)

    def reduce(self, recipe: Recipe) -> Reduced:
        now = _preprocessed(self._start.train, self._start, recipe.preprocess)
        for step in recipe.steps:
            now = self._advance(now, step)
        return now

    def _advance(self, now: Reduced, step: Step) -> Reduced:
        if step.family is step:
            return _applied(now.train, now, step)
        if issubclass(step.method, Selector):
            return _selected(now.train, now, step)
        for width in sorted(self._widths[step.family], reverse=True):
            if width <= step.width:
                break
            wider = step.with_width(width)
            if not isinstance(_solved(now.train, wider), InputError):
                return _narrowed(now.train, _applied(now.train, now, wider), step.width)
        return _applied(now.train, now, step)


@stage
def _preprocessed(_: TrainingSet, start: Reduced, names: tuple[str, ...]) -> Reduced:
    now = start.settled()
    for name in names:
        now = now.through(fit_preprocessor(name, now.train.matrix))
    return now.settled()


@stage
def _solved(train: TrainingSet, step: Step) -> Projection | Ranking | InputError:
    """A refusal is remembered too, so that other widths do not work their way to it again."""
    try:
        return step.build()._solve(train)
    except InputError as error:
        return error.with_traceback(None)


@stage
def _applied(train: TrainingSet, now: Reduced, step: Step) -> Reduced:
    return now.through(_raised(_solved(train, step)))


@stage
def _narrowed(_: TrainingSet, wide: Reduced, width: int) -> Reduced:
    return wide.narrowed(width)


@stage
def _selected(train: TrainingSet, now: Reduced, step: Step) -> Reduced:
    count = feature_count(step.width, train.shape[1])
    return now.through(_raised(_solved(train, step.with_width(1))).first(count))


def _raised(result: T | InputError) -> T:
    if isinstance(result, InputError):
        raise InputError(str(result))
    return result


def _settled(matrix: Matrix) -> Matrix:
    return materialize(matrix) if matrix.in_memory or is_small(*matrix.shape) else matrix
