"""Ordinary data that trips up comparable tools, over all methods."""

import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from dimred_dask import METHODS, PCA, InputError, nearest_neighbors
from tests.samples import SHAPES, blobs, small_blocks, stored

pytestmark = [
    pytest.mark.filterwarnings("ignore::dimred_dask.errors.DimredWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
SELECTORS = [name for name, method in METHODS.items() if hasattr(method(), "n_features_to_select")]
PROJECTIONS = [name for name in METHODS if name not in SELECTORS]
every_method = pytest.mark.parametrize("name", METHODS)
both_routes = pytest.mark.parametrize("route", SHAPES)


def fitted(name, X, y, **params):
    quick = {"max_iter": 60 if name == "lowrank" else 5, "n_partitions": 1, "n_subspaces": 3}
    quick |= {"n_neighbors": 15} if name == "mcfs" else {}  # joins the graph into one piece
    estimator = METHODS[name]()
    known = {key: value for key, value in (quick | params).items() if key in estimator.get_params()}
    return estimator.set_params(**known).fit(X, y)


def learnt(estimator):
    return estimator.components_ if hasattr(estimator, "components_") else estimator.scores_


def assert_same(a, b, tolerance):
    assert_allclose(learnt(a), learnt(b), rtol=0, atol=tolerance * np.abs(learnt(b)).max())


@every_method
def test_no_spread_inside_classes_separates_them_or_says_why(name):
    X, y = np.array([[0.0], [1.0], [1.0]]), ["a", "b", "b"]
    Z = fitted(name, X, y).transform(X)
    assert np.isfinite(Z).all()
    assert Z[0].tolist() != Z[1].tolist() == Z[2].tolist()


@every_method
def test_redundant_columns_are_not_magnified(name):
    X, y = blobs(40, 5)
    X = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2]])
    estimator = fitted(name, X, y)
    assert np.isfinite(learnt(estimator)).all()
    assert np.abs(estimator.transform(X + 1e-6 * blobs(40, 7, seed=1)[0])).max() < 100


@every_method
@both_routes
def test_a_constant_column_is_unused_and_ranks_last(name, route):
    X, y = blobs(*SHAPES[route])
    X[:, 3] = 0.1
    estimator = fitted(name, X, y)
    assert not np.isnan(learnt(estimator)).any()
    if name in SELECTORS:
        assert estimator.order_[-1] == 3
        assert estimator.scores_[3] == estimator.scores_.min()
    else:
        assert np.abs(estimator.components_[:, 3]).max() < 1e-9


@pytest.mark.slow
def test_pca_is_exact_on_a_flat_spectrum():
    X = np.random.default_rng(0).normal(size=(600, 600))
    axes = np.linalg.svd(X - X.mean(axis=0))[2][:5]
    assert_allclose(np.abs(PCA(n_components=5).fit(X).components_ @ axes.T), np.eye(5), atol=1e-8)


# The low-rank and sparse scores depend on the origin by definition.
@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("lowrank", "sparse")])
@pytest.mark.parametrize(("offset", "dtype"), [(1e4, np.float32), (1e8, np.float64)])
def test_an_offset_changes_nothing(name, offset, dtype):
    X, y = blobs(2000, 5)
    far = (X + offset).astype(dtype)
    near = far.astype(float) - offset
    # A mean near 1e8 is rounded by about 1e-8, and the iterative solvers amplify that.
    assert_same(fitted(name, far, y, n_components=2), fitted(name, near, y, n_components=2), 1e-5)


@every_method
def test_byte_pixels_equal_their_float_copy_and_stay_unchanged(name):
    X = np.random.default_rng(0).integers(0, 256, (20, 64), dtype=np.uint8)
    copy, y = X.astype(float), np.arange(20) % 2
    assert_array_equal(learnt(fitted(name, X, y)), learnt(fitted(name, copy, y)))
    assert_array_equal(X, copy)


@every_method
@pytest.mark.parametrize("n_features", [3, 30])
def test_identical_rows_and_a_class_of_one_give_finite_results(name, n_features):
    X, y = blobs(10, n_features, 2, spread=2)
    X[1] = X[2] = X[0]
    y[-1] = 7
    first, second = (learnt(fitted(name, X, y, n_neighbors=2)) for _ in range(2))
    assert np.isfinite(first).all()
    assert_array_equal(first, second)


@every_method
@both_routes
@pytest.mark.parametrize("length", [7, 10])
def test_ragged_blocks_equal_one_block(name, route, length):
    X, y = blobs(*SHAPES[route], spread=2 if name == "lowrank" else 1)
    whole = fitted(name, X, y, n_components=2)
    with dask.config.set(small_blocks(X, length)):
        blocked = fitted(name, X, y, n_components=2)
    assert_same(blocked, whole, 1e-6)
    assert_allclose(blocked.transform(X), whole.transform(X), atol=1e-5)


@pytest.mark.slow
@every_method
def test_wide_data_needs_a_small_multiple_of_its_size(name):
    X, y = blobs(40, 200_000, spread=2)
    fitted(name, X[:, :100], y, max_iter=30 if name == "lowrank" else 1)  # compiles
    tracemalloc.start()
    fitted(
        name, X, y, max_iter=30 if name == "lowrank" else 1, n_components=2, n_features_to_select=3
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * X.nbytes


@pytest.mark.slow
def test_a_tall_neighbour_graph_needs_no_square_matrix():
    X = np.random.default_rng(0).normal(size=(100_000, 5))
    tracemalloc.start()
    indices, _ = nearest_neighbors(X, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 2**20
    for row in (0, 54_321, 99_999):
        assert_array_equal(indices[row], np.argsort(((X - X[row]) ** 2).sum(axis=1))[1:3])


@pytest.mark.parametrize("name", ["rssdaie", "dagda", "sflfda", "ispca", "lowrank"])
def test_the_number_of_workers_changes_no_bit(name, tmp_path, client):
    X, y = blobs(*SHAPES["tall"])
    with dask.config.set(small_blocks(X)):
        shared = fitted(name, stored(X, tmp_path), y, max_iter=20)
        with dask.annotate(workers=[next(iter(client.nthreads()))]):
            alone = fitted(name, stored(X, tmp_path), y, max_iter=20)
    assert_array_equal(learnt(shared), learnt(alone))


@pytest.mark.parametrize("name", ["pca", "rssdaie", "fisher"])
@both_routes
def test_dask_and_sparse_input_equal_numpy(name, route):
    X, y = blobs(*SHAPES[route])
    X[X < 0] = 0
    plain, lazy = fitted(name, X, y), da.from_array(X, chunks=(13, 4))
    assert_same(fitted(name, sparse.coo_array(X), y), plain, 1e-8)
    streamed = fitted(name, lazy, da.from_array(y, chunks=7))
    assert isinstance(streamed.transform(lazy), da.Array)
    assert_allclose(streamed.transform(lazy).compute(), plain.transform(X), atol=1e-7)


@every_method
@both_routes
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_value_in_a_store_is_named(name, route, value, word, tmp_path):
    X, y = blobs(*SHAPES[route])
    X[25, 7] = value
    with pytest.raises(InputError, match=f"{word} in row 25, column 7"):
        fitted(name, stored(X, tmp_path), y)


@pytest.mark.parametrize("name", [name for name in PROJECTIONS if name != "ridge"])
def test_too_many_components_are_refused_with_the_numbers(name):
    with pytest.raises(InputError, match=r"n_components=500, but .* at most \d+ direction"):
        fitted(name, *blobs(60, 8), n_components=500)


def test_data_too_big_in_both_directions_is_refused_before_any_work():
    X = da.zeros((400_000, 300_000), chunks=(100_000, 100_000))
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GiB.*select features first"):
        PCA(solver="exact").fit(X)
