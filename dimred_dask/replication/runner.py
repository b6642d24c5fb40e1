"""Run one experiment on the engine, and read its outcomes by both protocols."""

import numpy as np
from upath import UPath

from dimred_dask.replication.cells import Cell
from dimred_dask.replication.experiments import Entry, Experiment, Setting, Table
from dimred_dask.replication.splits import drawn
from dimred_dask.study.engine import Engine, Request
from dimred_dask.study.evaluation import Scorer
from dimred_dask.study.folds import Nest
from dimred_dask.study.ledger import Ledger
from dimred_dask.study.recipes import Recipe, steps_of
from dimred_dask.study.samples import Samples
from dimred_dask.study.selection import ranked


def run_experiment(experiment: Experiment, samples: Samples, work: UPath) -> tuple[list[Cell], int]:
    """Return a cell for each entry, and the number of fits that `work` did not hold yet."""
    samples, nests = drawn(experiment, samples)
    scorer = Scorer(experiment.scoring, redraw=True)
    engine = Engine(samples, scorer, Ledger(work, samples, scorer))
    rows = [
        (table, entry, _recipes(entry, experiment))
        for table, entries in experiment.entries.items()
        for entry in entries
    ]
    label = f"{' and '.join(table.title for table in experiment.entries)}: {experiment.column}"
    engine.run(_requests(nests, [recipes for *_, recipes in rows]), label)
    return [_cell(engine, nests, experiment.column, *row) for row in rows], engine.n_computed


def _recipes(entry: Entry, experiment: Experiment) -> list[Recipe]:
    chains = [(setting, steps_of(entry.method, setting)) for setting in entry.settings]
    return [
        Recipe(entry.method, setting, experiment.preprocess, steps, classifier)
        for setting, steps in chains
        for classifier in experiment.classifiers
    ]


def _requests(nests: list[Nest], contests: list[list[Recipe]]) -> list[Request]:
    """Everything on the test rows; on inner folds, only where there is a choice to make."""
    everything = [recipe for recipes in contests for recipe in recipes]
    choices = [recipe for recipes in contests if len(recipes) > 1 for recipe in recipes]
    outer: list[Request] = [(nest.fold, everything) for nest in nests]
    return outer + [(fold, choices) for nest in nests for fold in nest.inner]


def _cell(
    engine: Engine,
    nests: list[Nest],
    column: str,
    table: Table,
    entry: Entry,
    recipes: list[Recipe],
) -> Cell:
    paper, paper_error = _mean_and_error([_best_score(engine, nest, recipes) for nest in nests])
    honest, error = _mean_and_error([_honest_score(engine, nest, recipes) for nest in nests])
    outcomes = [engine.outcome(nest.fold, recipe) for nest in nests for recipe in recipes]
    failures = [outcome.message for outcome in outcomes if outcome.score is None]
    percent = table.published.get((entry.name, column))
    return Cell(
        *(table.title, column, entry.name, None if percent is None else round(percent / 100, 6)),
        *(paper, honest, paper_error, error),
        *(len(nests), len(entry.settings), len(failures), failures[0] if failures else ""),
    )


def _test_scores(engine: Engine, nest: Nest, recipes: list[Recipe]) -> dict[Recipe, float]:
    """The scores of the recipes that worked, in the order given."""
    scores = {recipe: engine.outcome(nest.fold, recipe).score for recipe in recipes}
    return {recipe: score for recipe, score in scores.items() if score is not None}


def _best_score(engine: Engine, nest: Nest, recipes: list[Recipe]) -> float:
    return max(_test_scores(engine, nest, recipes).values(), default=np.nan)


def _honest_score(engine: Engine, nest: Nest, recipes: list[Recipe]) -> float:
    """The score of the inner folds' choice, or else of the first setting; a mean over its seeds."""
    preferred = ranked(engine, nest, recipes) if nest.inner and len(recipes) > 1 else []
    scores = _test_scores(engine, nest, preferred + recipes)
    if not scores:
        return np.nan
    chosen = _unseeded(next(iter(scores)).params)
    return float(np.mean([s for recipe, s in scores.items() if _unseeded(recipe.params) == chosen]))


def _unseeded(setting: Setting) -> Setting:
    return setting | {"random_state": None}


def _mean_and_error(scores: list[float]) -> tuple[float | None, float | None]:
    if np.isnan(scores).any():
        return None, None
    error = float(np.std(scores, ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 else None
    return float(np.mean(scores)), error
