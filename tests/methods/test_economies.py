"""Short cuts in RSSDAIE's grids, which must not change its answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dimred_dask import RSSDAIE
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.methods.core.training import TrainingSet
from dimred_dask.methods.subclass import admm
from dimred_dask.targets.classes import Classes
from tests.samples import blobs, gap

X, Y = blobs(40, 600)


def training(values=X, **more):
    return TrainingSet(as_matrix(values), Classes.numbered(Y), **more)


@pytest.mark.parametrize("least", [1, 1e-4, 1e-9])
def test_the_polar_factor_is_that_of_the_svd(least):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(n, 8)))[0] for n in (200, 8))
    found = admm._nearest_orthonormal(left * np.geomspace(1, least, 8) @ right)
    assert_allclose(found, left @ right, atol=1e-14 / least + 1e-9)


def test_tuning_in_float32_gives_the_same_projection():
    single, double = (RSSDAIE(max_iter=30)._result(training(is_tuning=t)) for t in (True, False))
    assert 0 < gap(single.components.T, double.components.T) < 1e-3


def test_a_lambda2_that_is_never_reached_is_solved_once(monkeypatch):
    solved, solve = [], admm.solve
    monkeypatch.setattr(admm, "solve", lambda *args: solved.append(args[0].lambda2) or solve(*args))
    shared = training()
    fits = [RSSDAIE(lambda2=limit, max_iter=5)._result(shared) for limit in (0.01, 100, 1000)]
    assert solved == [0.01, 100]
    alone = RSSDAIE(lambda2=1000, max_iter=5)._result(training())
    assert_array_equal(fits[-1].components, alone.components)
