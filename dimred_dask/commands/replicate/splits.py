"""An experiment's draws, as the samples and folds that the engine takes."""

from dataclasses import replace

import numpy as np

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.commands.replicate.draws import Draw
from dimred_dask.commands.replicate.experiments import Experiment
from dimred_dask.engine.folds import TEST, TRAIN, Fold, Nest
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import digest
from dimred_dask.validation.splits import make_splits, nest_of

_INNER_SPLIT = Validation(inner=1, holdout=1 / 3)


def drawn(experiment: Experiment, samples: Samples) -> tuple[Samples, list[Nest]]:
    """Draw number i is seeded by i, so experiments that begin alike share their splits."""
    draws = [_draw(experiment, samples, number) for number in range(experiment.n_draws)]
    # Draws that alter the data lie end to end, so that one engine runs them all at once.
    alike = not experiment.corruption and all(
        d.y is samples.y and d.memberships is None for d in draws
    )
    copies = draws[:1] if alike else draws
    nests = [
        _nest(draw, samples.classes, number, 0 if alike else number, len(copies))
        for number, draw in enumerate(draws)
    ]
    return _stacked(copies, samples.classes), nests


def _draw(experiment: Experiment, samples: Samples, seed: int) -> Draw:
    matrix, roles = samples.matrix, np.full(len(samples.y), TRAIN, np.int8)
    if split := experiment.split:
        roles = make_splits(samples, split.model_copy(update={"seed": seed})).outer[0].fold.roles
    if damage := experiment.corruption:
        matrix = damage.on_matrix(matrix, damage.salts(samples.y, seed))
    draw, rng = Draw(matrix.read(), samples.y, roles), np.random.default_rng([seed, 2])
    for change in experiment.changes:
        draw = change(draw, rng)
    return draw


def _stacked(draws: list[Draw], classes: tuple[str, ...]) -> Samples:
    X, y = np.concatenate([d.X for d in draws]), np.concatenate([d.y for d in draws])
    samples = Samples(Matrix.holding(X), y, classes=classes, fingerprint=digest(X))
    if draws[0].memberships is None:
        return samples
    return replace(samples, memberships=np.concatenate([draw.shares for draw in draws]))


def _nest(draw: Draw, classes: tuple[str, ...], number: int, copy: int, n_copies: int) -> Nest:
    def fold(roles: np.ndarray) -> Fold:
        placed = np.pad(roles, (copy * len(roles), (n_copies - copy - 1) * len(roles)))
        # With an inner number the engine holds only scores in memory.
        return Fold(placed, repeat=number, outer=0, inner=0)

    if TEST not in draw.roles:  # Papers that cluster score the very rows that they train on.
        return Nest(fold(draw.roles * (TRAIN | TEST)), [])
    labelled = Samples(Matrix.holding(draw.X), draw.y, classes=classes)
    (inner,) = nest_of(labelled, Fold(draw.roles, number), _INNER_SPLIT).inner
    return Nest(fold(draw.roles), [fold(inner.roles)])
