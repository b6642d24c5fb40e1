import dask
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.kernels.moments import column_moments, gram_matrix, scatter_moments
from tests.dense.graph import total
from tests.samples import blobs, small_blocks


@given(st.integers(1, 60), st.sampled_from([0.0, 1e8]))
def test_one_pass_gives_subclass_class_and_overall_scatter(length, offset):
    X, subclass = blobs(50, 4, n_classes=6)
    with dask.config.set(small_blocks(X, length)):
        found = scatter_moments(as_matrix(X + offset), subclass)
    # Adding 1e8 rounds each value by about 1e-8, which limits the agreement.
    close = {"atol": 1e-5 if offset else 1e-11, "rtol": 0}
    assert_allclose(found.within, sum(total(X[subclass == j]) for j in range(6)), **close)
    classes = found.coarsen(np.arange(6) // 2)
    assert_allclose(classes.within, sum(total(X[subclass // 2 == j]) for j in range(3)), **close)
    assert_allclose(classes.total, total(X), **close)
    assert_allclose(found.mean - offset, X.mean(axis=0), **close)


@given(st.integers(1, 40), st.booleans(), st.booleans())
def test_a_constant_column_has_exactly_no_spread(length, wide, is_sparse):
    X = np.maximum(blobs(*((9, 37) if wide else (37, 9)))[0], 0)
    X[:, 2] = 0.1
    with dask.config.set(small_blocks(X, length)):
        found = column_moments(as_matrix(sparse.csr_array(X) if is_sparse else X))
    assert (found.mean[2], found.within[2]) == (0.1, 0)
    assert_allclose(found.within, len(X) * X.var(axis=0), atol=1e-12)


@given(st.integers(1, 50))
def test_the_gram_matrix_ignores_blocking(length):
    X = blobs(7, 45)[0]
    with dask.config.set(small_blocks(X, length)):
        assert_allclose(gram_matrix(as_matrix(X)), X @ X.T, atol=1e-12)


def test_large_blocks_give_each_columns_moments():
    X, groups = np.random.default_rng(0).normal(size=(2000, 1500)), np.arange(2000) % 3
    found = column_moments(as_matrix(X), groups)
    assert_allclose(found.means, [X[groups == group].mean(axis=0) for group in range(3)])
    assert_allclose(found.total, len(X) * X.var(axis=0))
