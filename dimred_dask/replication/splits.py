"""An experiment's draws, as the samples and folds that the engine takes."""

from dataclasses import replace

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.engine.folds import TEST, TRAIN, Fold, Nest
from dimred_dask.replication.draws import Draw, Train
from dimred_dask.replication.experiments import Experiment
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import digest

_INNER_SPLIT = Train(2 / 3)


def drawn(experiment: Experiment, samples: Samples) -> tuple[Samples, list[Nest]]:
    """Draw number i is seeded by i, so experiments that begin alike share their splits."""
    start = Draw(samples.matrix.read(), samples.y, np.full(len(samples.y), TRAIN, np.int8))
    draws = [_changed(start, experiment, number) for number in range(experiment.n_draws)]
    # Draws that alter the data lie end to end, so that one engine runs them all at once.
    alike = all(d.X is start.X and d.y is start.y and d.memberships is None for d in draws)
    copies = [start] if alike else draws
    nests = [
        _nest(draw, number, 0 if alike else number, len(copies))
        for number, draw in enumerate(draws)
    ]
    return _stacked(copies, samples.classes), nests


def _changed(draw: Draw, experiment: Experiment, number: int) -> Draw:
    rng = np.random.default_rng(number)
    for change in experiment.changes:
        draw = change(draw, rng)
    return draw


def _stacked(draws: list[Draw], classes: tuple[str, ...]) -> Samples:
    X, y = np.concatenate([d.X for d in draws]), np.concatenate([d.y for d in draws])
    samples = Samples(Matrix.holding(X), y, classes=classes, fingerprint=digest(X))
    if draws[0].memberships is None:
        return samples
    return replace(samples, memberships=np.concatenate([draw.shares for draw in draws]))


def _nest(draw: Draw, number: int, copy: int, n_copies: int) -> Nest:
    def fold(roles: np.ndarray) -> Fold:
        placed = np.pad(roles, (copy * len(roles), (n_copies - copy - 1) * len(roles)))
        # With an inner number the engine holds only scores in memory.
        return Fold(placed, repeat=number, outer=0, inner=0)

    if TEST not in draw.roles:  # Papers that cluster score the very rows that they train on.
        return Nest(fold(draw.roles * (TRAIN | TEST)), [])
    inner = _INNER_SPLIT(draw, np.random.default_rng([number, 1])).roles
    return Nest(fold(draw.roles), [fold(inner)] if TEST in inner else [])
