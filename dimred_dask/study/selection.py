"""Nested selection: inner folds choose a setting, and the outer fold judges that choice."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.errors import InputError
from dimred_dask.study.engine import Engine
from dimred_dask.study.evaluation import Outcome
from dimred_dask.study.folds import Fold, Nest
from dimred_dask.study.recipes import Recipe


@dataclass(frozen=True, eq=False)
class Choice:
    """What a nest's inner folds chose, with its outcome on the outer fold."""

    fold: Fold
    recipe: Recipe
    outcome: Outcome


def inner_scores(engine: Engine, folds: list[Fold], recipes: list[Recipe]) -> np.ndarray:
    """A (recipes, folds) table, NaN where a fit failed."""
    keys, outcomes = [recipe.key for recipe in recipes], (engine.outcomes[fold] for fold in folds)
    by_fold = np.array([[known[key].score for key in keys] for known in outcomes], dtype=float)
    return np.ascontiguousarray(by_fold.T)


def ranked(engine: Engine, nest: Nest, recipes: list[Recipe]) -> list[Recipe]:
    """The recipes that worked on every inner fold, best first; on a tie, in the order given."""
    means = inner_scores(engine, nest.inner, recipes).mean(axis=1).round(12)
    order = np.argsort(-means, kind="stable")
    return [recipes[index] for index in order if not np.isnan(means[index])]


def judge(
    engine: Engine, nests: list[Nest], contests: dict[str, list[Recipe]]
) -> dict[str, list[Choice]]:
    """In each nest, score the winner of each contest on the outer fold.

    If a winner fails there, the runner-up takes its place. A contest in which some nest has no
    recipe left is absent from the result.
    """
    queues = {
        (name, nest.fold): ranked(engine, nest, recipes)[::-1]
        for name, recipes in contests.items()
        for nest in nests
    }
    pending = [key for key, queue in queues.items() if queue]
    while pending:
        requests: dict[Fold, dict[str, Recipe]] = {}
        for name, fold in pending:
            requests.setdefault(fold, {})[queues[name, fold][-1].key] = queues[name, fold][-1]
        engine.run(
            [(fold, list(asked.values())) for fold, asked in requests.items()], "outer folds"
        )
        failed = [key for key in pending if engine.outcome(key[1], queues[key][-1]).score is None]
        for key in failed:
            queues[key].pop()
        pending = [key for key in failed if queues[key]]
    folds = [nest.fold for nest in nests]
    return {
        name: [
            Choice(f, queues[name, f][-1], engine.outcome(f, queues[name, f][-1])) for f in folds
        ]
        for name in contests
        if all(queues[name, fold] for fold in folds)
    }


def all_failed(engine: Engine, recipes: list[Recipe]) -> InputError:
    """The error for a search in which nothing worked, with the first reason."""
    name, outcome = next(
        (recipe.name, outcomes[recipe.key])
        for recipe in recipes
        for outcomes in engine.outcomes.values()
        if recipe.key in outcomes and outcomes[recipe.key].score is None
    )
    return InputError(f"Every grid point failed. The first, of {name}: {outcome.message}")
