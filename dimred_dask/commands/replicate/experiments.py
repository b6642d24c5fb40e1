"""The terms in which a paper's experiments are declared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.commands.replicate.claims import Claim
from dimred_dask.commands.replicate.draws import Change, Draw
from dimred_dask.commands.replicate.sources import PublicSet
from dimred_dask.data.corruption import Corruption
from dimred_dask.engine.folds import TEST, TRAIN, Fold, Nest
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import digest
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.splits import make_splits, nest_of

Setting = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Entry:
    """A table's row: a method or chain, and the settings to choose from.

    The first setting wins a tie, and is the one used where there are no rows to choose on.
    """

    name: str
    method: str
    settings: Sequence[Setting] = field(default_factory=lambda: [{}])


@dataclass(frozen=True, eq=False)
class PaperTable:
    title: str
    about: str
    claims: Sequence[Claim] = ()
    published: Mapping[tuple[str, str], float] = field(default_factory=dict)  # % by row, column


@dataclass(frozen=True, eq=False)
class Experiment:
    """Entries that meet the same draws of one data set. They fill a column of their tables.

    The split and the corruption are a search's. With no split, the training rows are scored.
    """

    column: str
    source: PublicSet
    split: Validation | None
    n_draws: int
    entries: Mapping[PaperTable, Sequence[Entry]]
    preprocess: tuple[str, ...] = ()
    corruption: Corruption | None = None  # of all rows, afresh in each draw
    changes: Sequence[Change] = ()
    scoring: str = "accuracy"
    n_runs: int | None = None  # of k-means, each scored by itself; by default the best of ten


@dataclass(frozen=True, eq=False)
class Measurement:
    """A table of something other than scores: `measure` gives its rows for each source.

    A row's "diagnostics", if it has them, are drawn as a convergence curve.
    """

    title: str
    about: str
    measure: Callable[[Samples], list[dict[str, Any]]]
    sources: Sequence[PublicSet] = ()
    generate: Callable[[], Samples] | None = None  # stands in for sources


@dataclass(frozen=True, eq=False)
class Paper:
    title: str
    citation: str
    experiments: Sequence[Experiment]
    measurements: Sequence[Measurement] = ()


def grid(*variants: Setting, **axes: Sequence[Any]) -> list[Setting]:
    """Every combination of the axes' values, with each of the variants."""
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return [variant | point for variant in variants or [{}] for point in points]


def baselines(dimensions: Sequence[int], n_features: Sequence[int]) -> list[Entry]:
    """What every table shows beside a paper's own methods."""
    return [
        Entry("LDA", "lda"),
        Entry("PCA", "pca", grid(n_components=dimensions)),
        Entry("random features", "random", grid(n_features_to_select=n_features)),
        Entry("no reduction", "none"),
    ]


def drawn(experiment: Experiment, samples: Samples) -> tuple[Samples, list[Nest]]:
    """The samples and folds of all draws, each of which is split by a search's own design.

    Draw number i is seeded by i, so experiments that begin alike share their splits. Draws that
    alter the data lie end to end, so that one engine runs them all at once.
    """
    draws = [_draw(experiment, samples, seed) for seed in range(experiment.n_draws)]
    keep_labels = all(draw.y is samples.y and draw.memberships is None for draw in draws)
    copies = draws[:1] if keep_labels and not experiment.corruption else draws
    X = np.concatenate([draw.X for draw in copies])
    memberships = None
    if copies[0].memberships is not None:
        memberships = np.concatenate([draw.shares for draw in copies])
    target = Classes(
        np.concatenate([draw.y for draw in copies]), samples.classes.names, memberships
    )
    nests = []
    for number, draw in enumerate(draws):
        before = (number % len(copies)) * len(draw.y)
        padding = before, len(X) - before - len(draw.y)
        # With an inner number the engine holds only scores in memory.
        outer, *inner = [
            Fold(np.pad(roles, padding), number, 0, 0) for roles in _roles(draw, number)
        ]
        nests.append(Nest(outer, inner))
    return Samples(Matrix.holding(X), target, fingerprint=digest(X)), nests


def _draw(experiment: Experiment, samples: Samples, seed: int) -> Draw:
    fold = Fold.of_all(samples.shape[0])
    if experiment.split:
        fold = (
            make_splits(samples, experiment.split.model_copy(update={"seed": seed})).outer[0].fold
        )
    matrix = samples.matrix
    if experiment.corruption:
        matrix = experiment.corruption.on_matrix(
            matrix, experiment.corruption.salts(samples.y, seed)
        )
    draw = Draw(matrix.read(), samples.y, fold.roles)
    rng = np.random.default_rng([seed, 2])
    for change in experiment.changes:
        draw = change(draw, rng)
    return draw


def _roles(draw: Draw, number: int) -> list[np.ndarray]:
    """Those of the outer fold, and of any inner one."""
    if TEST not in draw.roles:  # Papers that cluster score the very rows that they train on.
        return [draw.roles * (TRAIN | TEST)]
    samples = Samples(Matrix.holding(draw.X), draw.target)
    nest = nest_of(samples, Fold(draw.roles, number), Validation(inner=1, holdout=1 / 3))
    return [draw.roles, nest.inner[0].roles]
