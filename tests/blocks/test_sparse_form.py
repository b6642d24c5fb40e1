"""Centred and scaled sparse data gives the sums of its dense form, without being made dense."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from dimred_dask.blocks import matrix as matrix_module
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.derived import times, transposed_times
from dimred_dask.blocks.matrix import Entrywise
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.totals import row_norms

RNG = np.random.default_rng(0)
X = RNG.poisson(0.15, (90, 60)).astype(float)
X[:, 3], X[:, 4], X[:, 5] = 0, 0.1, 1e6 + RNG.random(90)
MEANS, FACTORS, SECOND = RNG.random((3, 60))
DENSE = (np.log1p(X) - MEANS) * FACTORS - SECOND


@pytest.fixture
def view(monkeypatch):
    def only_if_dense(block):
        assert not sparse.issparse(block)
        return block

    monkeypatch.setattr(matrix_module, "_dense", only_if_dense)
    logged = as_matrix(sparse.csr_array(X)).then(Entrywise(np.log1p, keeps_zeros=True))
    with dask.config.set({"dimred.block-bytes": 800}):
        yield logged.minus(MEANS, FACTORS).minus(SECOND)


def test_products_and_row_lengths(view):
    assert_allclose(times(view, DENSE[:4].T).read(), DENSE @ DENSE[:4].T)
    assert_allclose(transposed_times(view, DENSE[:, :4]), DENSE.T @ DENSE[:, :4])
    assert_allclose(transposed_times(view, DENSE[:, 0]), DENSE.T @ DENSE[:, 0])
    assert_allclose(row_norms(view), np.linalg.norm(DENSE, axis=1))


def test_products_with_a_large_array_in_memory_make_no_shifted_copy(monkeypatch):
    view = as_matrix(np.log1p(X)).minus(MEANS, FACTORS).minus(SECOND).take(slice(5, 80))
    dense = DENSE[5:80]
    monkeypatch.setattr(matrix_module, "_through", None)
    with dask.config.set({"dimred.block-bytes": 800}):
        assert_allclose(times(view, dense[:4].T).read(), dense @ dense[:4].T)
        assert_allclose(transposed_times(view, dense[:, :4]), dense.T @ dense[:, :4])
        assert_allclose(transposed_times(view, dense[:, 0]), dense.T @ dense[:, 0])


def test_moments_by_class_with_constant_columns_exact(view):
    y = np.arange(90) // 40
    means = np.array([DENSE[y == k].mean(axis=0) for k in range(3)])
    found = column_moments(view, y)
    assert_allclose(found.means, means)
    assert_allclose(found.within, ((DENSE - means[y]) ** 2).sum(axis=0), rtol=1e-6, atol=1e-25)
    assert found.total[3] == found.total[4] == 0


def test_a_cell_stored_twice_is_their_sum():
    twice = sparse.csr_array(([1.0, 2.0], [0, 0], [0, 2, 2]), shape=(2, 9))
    assert column_moments(as_matrix(twice)).within[0] == 4.5
    assert twice.nnz == 2
