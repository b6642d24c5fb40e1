import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from dimred_dask import InputError
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.steps.preprocessing.transforms import Preprocess, checked_steps
from dimred_dask.steps.samples import Samples
from tests.samples import small_blocks, stored


def by_hand(train, test):
    """impute, log_cpm, top_variance:5, standardize, unit_rows."""
    both = [np.where(np.isnan(A), np.nanmean(train, axis=0), A) for A in (train, test)]
    both = [np.log2(1 + 1e6 * A / A.sum(axis=1, keepdims=True)) for A in both]
    train, test = (A[:, np.sort(np.argsort(-both[0].var(axis=0))[:5])] for A in both)
    test = (test - train.mean(axis=0)) / train.std(axis=0)
    return test / np.linalg.norm(test, axis=1, keepdims=True)


@pytest.mark.parametrize("shape", [(60, 12), (18, 70)])
@pytest.mark.parametrize("form", ["dense", "sparse", "zarr"])
def test_steps_learn_from_training_rows_and_run_in_order(shape, form, tmp_path):
    X = np.random.default_rng(0).poisson(1.5, shape).astype(float)
    X[[1, -1], [3, 4]] = np.nan
    source = {"dense": X, "sparse": sparse.csr_array(X), "zarr": stored(X, tmp_path)}[form]
    with dask.config.set(small_blocks(X)):
        train, test = (
            Samples(as_matrix(source)).take(part) for part in (slice(-5), slice(-5, None))
        )
        for name in checked_steps("Impute, log-cpm, top_variance:5, standardize, unit_rows"):
            step = Preprocess(name).fit(train)
            train, test = Samples(step.apply(train)), Samples(step.apply(test))
        assert_allclose(test.matrix.collect(), by_hand(X[:-5], X[-5:]), atol=1e-12)


def test_a_constant_column_and_a_row_of_zeros_stay_zero():
    train = Samples(as_matrix(np.column_stack([np.full(60, 0.1), np.arange(60.0)])))
    new = Samples(as_matrix(np.array([[7.0, 29.5], [0.0, 0.0]])))
    assert Preprocess("standardize").fit(train).apply(new).read()[0].tolist() == [0, 0]
    for name in ("unit_rows", "log_cpm", "log1p"):
        assert Preprocess(name).fit(train).apply(new).read()[1].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("standardise", "Did you mean 'standardize'"),
        ("top_variance", "needs a number"),
        ("top_variance:0", "needs a number"),
        ("standardize,log1p", "Put log1p before standardize"),
        ("standardize,top_variance:9", "all variances equal"),
    ],
)
def test_bad_steps_are_refused(steps, message):
    with pytest.raises(InputError, match=message):
        checked_steps(steps)
