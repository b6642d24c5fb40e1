"""The stages of a search after its set-up, and what each establishes."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd
from upath import UPath

from dimred_dask.blocks.standby import scale_out
from dimred_dask.commands.search.assays import AssaysAlone
from dimred_dask.commands.search.budget import within_budget
from dimred_dask.commands.search.first_model import begin_with_a_model, finished
from dimred_dask.commands.search.setup import Search
from dimred_dask.engine.candidates import Candidate
from dimred_dask.model.model import Model
from dimred_dask.progress import warn_user
from dimred_dask.report.wording import Summary
from dimred_dask.validation.by_class import ByClass, nested_by_class
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.nested import OVERALL, all_failed, nested, refit
from dimred_dask.validation.permutations import null_scores
from dimred_dask.validation.selection.strategies import Rankings, requests_of
from dimred_dask.validation.stability import Stability

Orders = dict[str, list[Candidate]]  # each contest's ranking in the last search, on all samples


@dataclass(frozen=True, eq=False)
class Judged:
    """How the inner folds' choices did on the outer folds."""

    overall: HeldOut  # with the method chosen too
    by_method: dict[str, HeldOut]

    @cached_property
    def by_class(self) -> ByClass | None:
        has_some = self.overall.metric.judges_a_classifier and self.overall.samples.has_classes
        return nested_by_class(self.overall) if has_some else None


@dataclass(frozen=True, eq=False)
class Finalists:
    best: Candidate
    by_method: dict[str, Candidate]  # each method's choice in the last search
    models: dict[str, Model]  # of the best, and of finalists that have something to show

    @property
    def model(self) -> Model:
        return self.models[self.best.name]


@dataclass(frozen=True, eq=False)
class Findings:
    search: Search
    judged: Judged
    finalists: Finalists
    null_scores: list[float]
    alone: AssaysAlone | None = None
    stability: Stability | None = None
    stable: pd.DataFrame | None = None
    learning_curve: Summary | None = None
    by_dimension: list[Summary] | None = None


def score_grid(search: Search, started: float, run: UPath) -> tuple[Search, Orders]:
    """Rank in all nests at once, the last search's too, which keeps every worker busy.

    A first model goes to the folder `run`. Under a time budget, which runs from `started`, the
    search comes back with a smaller plan.
    """
    scale_out(search.plan.expected_seconds)
    begin_with_a_model(search, run)
    if search.study.time_budget:
        deadline = started + search.study.time_budget
        plan = within_budget(search.plan, search.engine, search.splits, search.strategy, deadline)
        warn_user(search.prepared.notes, *plan.notes)
        search = replace(search, plan=plan)
    nests = [*search.splits.outer, search.splits.final]
    meanwhile = partial(_start_tuned_methods, search)
    rankings = search.strategy.rank(search.engine, nests, search.contests, "inner folds", meanwhile)
    return search, {name: rankings[name, search.splits.final] for name in search.contests}


def _start_tuned_methods(search: Search, rankings: Rankings) -> None:
    """Their settings are chosen, so their outer folds and last fits need not wait for the rest."""
    final = search.splits.final
    last = [order[0] for (_, nest), order in rankings.items() if order and nest is final]
    search.fits.start(final.fold, _with_more_to_show(search, last))
    outer = requests_of(
        ([nest.fold], order[:1]) for (_, nest), order in rankings.items() if nest is not final
    )
    if not search.engine.lacks_room(outer):  # Then the winner is fitted otherwise than the rest.
        search.engine.start(outer)


def judge_choices(search: Search, orders: Orders) -> Judged:
    nests = search.splits.outer
    if orders[OVERALL]:  # The last fits share the workers with the outer folds.
        search.fits.start(search.splits.final.fold, _last_fitted(search, orders))
    by_method = nested(search.engine, nests, search.contests, search.strategy, "inner folds")
    if OVERALL not in by_method or not orders[OVERALL]:
        raise all_failed(search.engine, search.plan.candidates)
    overall = by_method.pop(OVERALL)
    return Judged(overall, by_method)


def fit_finalists(search: Search, orders: Orders) -> Finalists:
    """Fit the last search's winner, and each method's own best that has more to show."""
    search.engine.tasks.finish_alongside()
    model_of = partial(search.fits.model, search.splits.final.fold)
    best, winner, notes = refit(orders[OVERALL], model_of)
    models = {best.name: finished(search, winner, best)}
    for candidate in _last_fitted(search, orders):
        if isinstance(model := model_of(candidate), Model):
            models.setdefault(candidate.name, model)
    warn_user(search.prepared.notes, *notes, *winner.diagnostics["notes"])
    by_method = {name: orders[name][0] for name in search.plan.by_method if orders[name]}
    return Finalists(best, by_method | {best.name: best}, models)


def _last_fitted(search: Search, orders: Orders) -> list[Candidate]:
    """The winner, and then the methods that have more to show; the steadiest first."""
    places = {candidate: place for place, candidate in enumerate(orders[OVERALL])}
    names = [name for name in search.plan.by_method if orders[name]]
    names.sort(key=lambda name: places.get(orders[name][-1], len(places)))
    showing = _with_more_to_show(search, [orders[name][0] for name in names])
    return list(dict.fromkeys([orders[OVERALL][0], *showing]))


def _with_more_to_show(search: Search, candidates: list[Candidate]) -> list[Candidate]:
    has_pixels = search.engine.samples.pixel_grid is not None
    return [c for c in candidates if c.has_more_to_show(has_pixels=has_pixels)]


def permute(search: Search) -> list[float]:
    scores, notes = null_scores(
        search.engine,
        search.splits,
        search.study.validation,
        search.plan.candidates,
        search.strategy,
    )
    warn_user(search.prepared.notes, *notes)
    return scores
