"""Run one experiment on the engine, and read its results by both protocols."""

import numpy as np
from upath import UPath

from dimred_dask.commands.replicate.cells import Cell
from dimred_dask.commands.replicate.experiments import Entry, Experiment, PaperTable, Setting, drawn
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Nest
from dimred_dask.engine.trials import Trial
from dimred_dask.metrics.scorers import metric_for
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.clustering import Clustering
from dimred_dask.steps.predictors.nearest import NearestNeighbor
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.registry import Registry
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.selection.strategies import Strategy

Scores = dict[Candidate, float]  # on one draw's test rows, of those that worked, preferred first


def run_experiment(experiment: Experiment, samples: Samples, work: UPath) -> tuple[list[Cell], int]:
    """Return a cell for each entry, and the number of fits that `work` did not hold yet."""
    samples, nests = drawn(experiment, samples)
    metric = metric_for(experiment.scoring)
    engine = Engine(samples, Trial(metric), work)
    rows = [(table, entry) for table, entries in experiment.entries.items() for entry in entries]
    contests = {str(n): _candidates(entry, experiment) for n, (_, entry) in enumerate(rows)}
    label = f"{' and '.join(table.title for table in experiment.entries)}: {experiment.column}"
    engine.run(
        [(nest.fold, [c for grid in contests.values() for c in grid]) for nest in nests], label
    )
    choices = {name: grid for name, grid in contests.items() if len(grid) > 1}
    orders = Strategy(metric).rank(engine, nests, choices, label)
    cells = []
    for row, (name, grid) in zip(rows, contests.items(), strict=True):
        scores = [_test_scores(engine, nest, orders.get((name, nest), []) + grid) for nest in nests]
        fold_results = [
            engine.fold_result(nest.fold, candidate) for nest in nests for candidate in grid
        ]
        failures = [
            fold_result.message for fold_result in fold_results if fold_result.score is None
        ]
        cells.append(_cell(*row, experiment.column, scores, failures))
    return cells, engine.n_computed


def _candidates(entry: Entry, experiment: Experiment) -> list[Candidate]:
    first = tuple(map(Preprocess, experiment.preprocess))
    nearest = NearestNeighbor(ClassifierOptions())
    runs: list[Clustering | None] = [
        Clustering(seed, n_runs=1) for seed in range(experiment.n_runs or 0)
    ]
    usual = Clustering(0) if metric_for(experiment.scoring).clusters else None
    chains = [(setting, Registry().steps(entry.method, setting)) for setting in entry.settings]
    return [
        Candidate(entry.method, setting, first + steps, nearest, clustering)
        for setting, steps in chains
        for clustering in runs or [usual]
    ]


def _cell(
    table: PaperTable, entry: Entry, column: str, draws: list[Scores], failures: list[str]
) -> Cell:
    paper, paper_error = _mean_and_error([max(s.values(), default=np.nan) for s in draws])
    honest, error = _mean_and_error([_honest_score(scores) for scores in draws])
    percent = table.published.get((entry.name, column))
    return Cell(
        table=table.title,
        data=column,
        method=entry.name,
        published=None if percent is None else round(percent / 100, 6),
        paper_protocol=paper,
        honest=honest,
        paper_protocol_error=paper_error,
        honest_error=error,
        n_draws=len(draws),
        n_settings=len(entry.settings),
        n_failed=len(failures),
        first_failure=failures[0] if failures else "",
    )


def _test_scores(engine: Engine, nest: Nest, candidates: list[Candidate]) -> Scores:
    scores = {candidate: engine.fold_result(nest.fold, candidate).score for candidate in candidates}
    return {candidate: score for candidate, score in scores.items() if score is not None}


def _honest_score(scores: Scores) -> float:
    """The score of the inner folds' choice, or else of the first setting; a mean over its seeds."""
    if not scores:
        return np.nan
    chosen = _unseeded(next(iter(scores)).params)
    return float(np.mean([score for c, score in scores.items() if _unseeded(c.params) == chosen]))


def _unseeded(setting: Setting) -> Setting:
    return setting | {"random_state": None}


def _mean_and_error(scores: list[float]) -> tuple[float | None, float | None]:
    if np.isnan(scores).any():
        return None, None
    error = float(np.std(scores, ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 else None
    return float(np.mean(scores)), error
