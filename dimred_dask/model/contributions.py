"""Why this sample? Each feature's coefficient times its distance from the mean."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.model.chain import FittedChain
from dimred_dask.model.coefficients import linear_part
from dimred_dask.steps.covariates import WithCovariates
from dimred_dask.steps.lineage import n_unmixed, used_columns
from dimred_dask.steps.samples import Samples


@dataclass(frozen=True, eq=False)
class Contributions:
    """The map from prepared features and covariates to a model's raw scores."""

    model: FittedChain
    names: np.ndarray
    centre: np.ndarray  # of the features
    weights: np.ndarray  # (features and then covariates, raw scores)

    @classmethod
    def of(cls, model: FittedChain, centre: np.ndarray) -> "Contributions | None":
        """`centre` is the training mean where the features are first mixed. None if not linear."""
        part = linear_part(model, n_unmixed(model._steps))
        if part is None:
            return None
        columns = used_columns(model._steps, model.n_features)
        names = [
            str(at) if model.feature_names is None else model.feature_names[at] for at in columns
        ]
        names += [name for step in _covariates(model) for name in step.output_names]
        weights = np.vstack([part.weights, part.of_covariates])
        return cls(model, np.array(names, dtype=object), centre, weights)

    def largest(
        self, unmixed: Samples, mixes: np.ndarray, count: int, *, signed: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each sample its terms' names, contributions and distances from the mean.

        Each row of `mixes` combines the raw scores into the one that is to be explained. With
        `signed`, the terms are those that raise it most, and else those that move it most.
        """
        added = np.zeros((unmixed.shape[0], 0))
        for step in _covariates(self.model):
            added = step.centred(unmixed)
        of_block = partial(_largest, self.weights, min(count, len(self.names)), signed)
        found = unmixed.matrix.minus(self.centre).map(ROWS, of_block, added, mixes)
        return self.names[found[:, 0].astype(int)], found[:, 1], found[:, 2]


def training_centre(model: FittedChain) -> np.ndarray:
    """From the model's profile. The steps after its level are linear, but for a rare few."""
    profile = model._shift.profile
    assert profile is not None
    mean = Samples(Matrix.holding(profile.means[None]))
    return mean.through(model._steps[profile.level : n_unmixed(model._steps)]).matrix.collect()[0]


def _covariates(model: FittedChain) -> list[WithCovariates]:
    return [step for step in model._steps if isinstance(step, WithCovariates)]


def _largest(
    weights: np.ndarray,
    count: int,
    signed: bool,
    block: np.ndarray,
    added: np.ndarray,
    mixes: np.ndarray,
) -> np.ndarray:
    distances = np.hstack([block, added])
    parts = distances * (mixes @ weights.T)
    order = np.argsort(-(parts if signed else np.abs(parts)), axis=1, kind="stable")[:, :count]
    chosen = (np.take_along_axis(values, order, axis=1) for values in (parts, distances))
    return np.stack([order, *chosen], axis=1)
