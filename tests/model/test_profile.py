"""A model's summary of its training values is the same however they are cut into blocks."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import skew

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.model.shift.profile import deviations_of, skewness


@pytest.mark.parametrize("block_bytes", [400, 2**20])
def test_summaries_pass_over_gaps_and_constant_columns(block_bytes):
    rng = np.random.default_rng(0)
    varying = rng.lognormal(size=(40, 61))
    varying[rng.random(varying.shape) < 0.1] = np.nan
    X = np.hstack([np.ones((40, 9)), np.full((40, 9), np.nan), varying])
    with dask.config.set({"dimred.block-bytes": block_bytes}):
        matrix = Matrix.holding(X)
        assert_allclose(deviations_of(matrix), [0] * 18 + list(np.nanstd(varying, axis=0)))
        assert_allclose(skewness(matrix), np.median(skew(varying, nan_policy="omit")))
