"""The permutation test: how often does the whole search do as well on shuffled labels?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.metrics.metric import Metric
from dimred_dask.progress import report_progress
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.nested import OVERALL, nested
from dimred_dask.validation.selection.strategies import Strategy
from dimred_dask.validation.splits import Splits, make_splits

_BARELY_SHUFFLED = 0.5  # of the labels that a free shuffle would change


def null_scores(
    engine: Engine,
    splits: Splits,
    validation: Validation,
    candidates: Sequence[Candidate],
    strategy: Strategy,
) -> tuple[list[float], list[str]]:
    """The nested score of each shuffle on which some fit works, and notes on the test's power."""
    rows = np.flatnonzero(splits.in_use & engine.samples.target.known)
    truth = engine.samples.target.identities[rows]
    scores = []
    changed = []
    for number, shuffled in enumerate(shuffles(engine.samples, splits, validation)):
        changed.append(np.mean(shuffled.target.identities[rows] != truth))
        on_shuffle = Engine(shuffled, engine.trial, engine.work, engine.scratch)
        nests = make_splits(shuffled, validation).outer
        judged = nested(on_shuffle, nests, {OVERALL: candidates}, strategy, "shuffled labels")
        scores += [held.estimate.score() for held in judged.values()]
        report_progress("permutations", number + 1, validation.permutations)
    freely = 1 - ((np.bincount(truth) / len(rows)) ** 2).sum()
    if changed and np.mean(changed) < _BARELY_SHUFFLED * freely:
        return scores, [
            f"Shuffles that respect the groups change only {np.mean(changed):.0%} of the labels, "
            "so the permutation test has little power: a large p does not show that there is no "
            "signal."
        ]
    return scores, []


def p_value(score: float, scores_of_shuffles: list[float], metric: Metric) -> float:
    n_as_good = sum(metric.sign * (null - score) >= -1e-12 for null in scores_of_shuffles)
    return (1 + n_as_good) / (1 + len(scores_of_shuffles))


def shuffles(samples: Samples, splits: Splits, validation: Validation) -> Iterator[Samples]:
    rows = np.flatnonzero(splits.in_use & samples.target.known)
    for number in range(validation.permutations):
        yield shuffle_labels(samples, rows, np.random.default_rng([validation.seed, number]))


def shuffle_labels(samples: Samples, rows: np.ndarray, rng: np.random.Generator) -> Samples:
    """Exchange labels among these rows; a fixed test set keeps its own."""
    source = np.arange(samples.shape[0])
    sides = samples.columns["test"][rows] if "test" in samples.columns else np.zeros(len(rows))
    for side in np.unique(sides):
        source[rows[sides == side]] = _donors(samples, rows[sides == side], rng)
    return replace(samples, target=samples.target.permuted(source))


def _donors(samples: Samples, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Groups of one label exchange it as wholes. A group with several shuffles them inside."""
    donors = rng.permutation(rows)
    if samples.groups is None:
        return donors
    mixed = (
        pd.Series(samples.target.identities[rows])
        .groupby(samples.groups[rows])
        .transform("nunique")
        > 1
    )
    whole = np.flatnonzero(~mixed)
    inside = np.flatnonzero(mixed)
    groups = pd.factorize(samples.groups[rows[whole]])[0]
    donors[whole] = rng.permutation(rows[whole][np.unique(groups, return_index=True)[1]])[groups]
    groups = pd.factorize(samples.groups[rows[inside]])[0]
    at_random = np.lexsort((rng.random(len(inside)), groups))
    donors[inside[np.argsort(groups, kind="stable")]] = rows[inside[at_random]]
    return donors
