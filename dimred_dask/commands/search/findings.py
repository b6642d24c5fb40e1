"""The stages of a search after its set-up, and what each establishes."""

from dataclasses import dataclass, replace

from dimred_dask.blocks.standby import scale_out
from dimred_dask.commands.common.roles import named_columns
from dimred_dask.commands.search.budget import within_budget
from dimred_dask.commands.search.setup import Search
from dimred_dask.engine.candidates import Candidate
from dimred_dask.model.model import Model
from dimred_dask.model.profiling import with_training_profile
from dimred_dask.model.training import fit_models
from dimred_dask.progress import warn_user
from dimred_dask.steps.protocol import Failure
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.nested import OVERALL, all_failed, nested, refit
from dimred_dask.validation.permutations import null_scores

Orders = dict[str, list[Candidate]]  # each contest's ranking in the last search, on all samples


@dataclass(frozen=True, eq=False)
class Judged:
    """How the inner folds' choices did on the outer folds."""

    overall: HeldOut  # with the method chosen too
    by_method: dict[str, HeldOut]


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


def score_grid(search: Search, started: float) -> tuple[Search, Orders]:
    """Rank in all nests at once, the last search's too, which keeps every worker busy.

    Under a time budget, which runs from `started`, the search comes back with a smaller plan.
    """
    scale_out(search.plan.expected_seconds)
    if search.study.time_budget:
        deadline = started + search.study.time_budget
        plan = within_budget(search.plan, search.engine, search.splits, search.strategy, deadline)
        warn_user(search.prepared.notes, *plan.notes)
        search = replace(search, plan=plan)
    nests = [*search.splits.outer, search.splits.final]
    rankings = search.strategy.rank(search.engine, nests, search.contests, "inner folds")
    return search, {name: rankings[name, search.splits.final] for name in search.contests}


def judge_choices(search: Search, orders: Orders) -> Judged:
    nests = search.splits.outer
    by_method = nested(search.engine, nests, search.contests, search.strategy, "inner folds")
    if OVERALL not in by_method or not orders[OVERALL]:
        raise all_failed(search.engine, search.plan.candidates)
    overall = by_method.pop(OVERALL)
    return Judged(overall, by_method)


def fit_finalists(search: Search, orders: Orders) -> Finalists:
    """Fit the last search's winner, and each method's own best that has more to show."""
    engine = search.engine
    nest = search.splits.final
    data = search.prepared.data
    options = search.plan.classifier_options
    order = orders[OVERALL]
    by_method = {name: orders[name][0] for name in search.plan.by_method if orders[name]}
    steadiest = sorted(by_method.values(), key=lambda c: order.index(orders[c.name][-1]))
    showing = [c for c in steadiest if any(step.has_more_to_show for step in c.transforms)]
    fitted = fit_models(engine, nest.fold, list(dict.fromkeys([order[0], *showing])), options, data)

    def model_of(candidate: Candidate) -> Model | Failure:
        if candidate in fitted:
            return fitted[candidate]
        return fit_models(engine, nest.fold, [candidate], options, data)[candidate]

    best, winner, notes = refit(order, model_of)
    winner = replace(
        winner,
        _calibration=search.strategy.calibration(engine, nest, best),
        _roles=named_columns(data, search.study),
    )
    models = {best.name: with_training_profile(winner, engine, nest, best, options, data)}
    for candidate, model in fitted.items():
        if isinstance(model, Model):
            models.setdefault(candidate.name, model)
    warn_user(search.prepared.notes, *notes, *winner.diagnostics["notes"])
    return Finalists(best, by_method | {best.name: best}, models)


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
