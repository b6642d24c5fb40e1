import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.neighbors import KNeighborsClassifier

from dimred_dask import InputError, Study, load_model, search
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.commands.search.verdict import search_verdict
from dimred_dask.data.corruption import Corruption
from tests.samples import blobs, counts

X, Y = blobs(90, 36)
NEAREST = {"methods": ["none"], "classifiers": ["1nn"], "preprocess": "none", "image_shape": "6x6"}


def spoil(text, values, seed=0, strata=Y, **image):
    how = Corruption.parse(text)
    return how.on_matrix(as_matrix(values), how.salts(strata, seed), **image)


@pytest.mark.parametrize("text", ["noise:0.3:2", " Noise : 30% : 2.0", "NOISE:0,3:200%"])
def test_it_is_read_as_people_type_it(text):
    assert Study(data="x", corrupt=text).corrupt == "noise:0.3:2"


@pytest.mark.parametrize(
    "text", ["noise", "noise:30:1", "noise:0.3:-1", "occlusion:1:2", "blur:1:1", "noise:nan:1"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="must read noise:SHARE:SD"):
        search(X, labels=Y, corrupt=text)


def test_noise_is_gaussian_in_each_features_deviations_and_even_among_classes():
    wide = np.random.default_rng(0).normal(size=(90, 500)) * np.geomspace(1e-3, 1e3, 500) + 7
    added = (spoil("noise:0.3:2", wide).read() - wide) / wide.std(axis=0)
    rows = added.any(axis=1)
    assert_array_equal(np.bincount(Y[rows]), [9, 9, 9])
    assert stats.kstest(added[rows].ravel(), stats.norm(0, 2).cdf).pvalue > 0.01
    assert np.abs(np.corrcoef(added[rows]) - np.eye(27)).max() < 0.2
    more = spoil("noise:0.6:2", wide).read()
    assert_array_equal(more[rows], spoil("noise:0.3:2", wide).read()[rows])
    assert not np.array_equal(more, spoil("noise:0.6:2", wide, seed=1).read())


def test_gaps_stay_gaps_and_do_not_count_in_the_deviation():
    gappy = np.random.default_rng(0).normal(100, 1, size=(90, 200))
    gappy[::2] = np.nan
    added = spoil("noise:1:1", gappy).read() - gappy
    assert np.isnan(added[::2]).all()
    assert added[1::2].std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("order", "CF")
def test_occlusion_is_one_block_of_the_area_in_the_upright_picture(order):
    rows = spoil("occlusion:1:0.25", np.ones((90, 96)), image_shape=(8, 12), image_order=order)
    corners = set()
    for row in rows.read():
        down, across = np.nonzero(row.reshape((8, 12), order=order) == 0)
        assert (len(down), np.ptp(down) + 1, np.ptp(across) + 1) == (24, 4, 6)
        corners.add((down.min(), across.min()))
    assert {top for top, _ in corners} == set(range(5))
    assert {left for _, left in corners} == set(range(7))


@pytest.mark.parametrize("text", ["noise:0.5:1", "occlusion:0.5:0.3"])
def test_any_block_of_any_source_is_spoiled_alike(text, tmp_path):
    whole = spoil(text, X, image_shape=(6, 6)).read()
    for source in (sparse.csr_array(X), zarr.create_array(tmp_path / "x.zarr", data=X)):
        part = spoil(text, source, image_shape=(6, 6)).take(np.r_[80, 3:9], slice(5, 30))
        assert_allclose(part.read(), whole[np.r_[80, 3:9], 5:30], atol=1e-12)


@pytest.mark.parametrize("where", ["test", "all"])
@pytest.mark.parametrize("text", ["noise:0.5:3", "occlusion:0.5:0.7"])
def test_a_search_equals_a_plain_loop(text, where, tmp_path, no_report):
    search(X, labels=Y, out=tmp_path, **NEAREST)  # Its fits must not be taken for these.
    summary = search(X, labels=Y, out=tmp_path, corrupt=text, corrupt_in=where, **NEAREST)
    said = pd.read_csv(tmp_path / "predictions.csv")
    spoiled = spoil(text, X, strata=2 * Y, image_shape=(6, 6)).read()
    taught = spoiled if where == "all" else X
    for _, own in said.groupby("fold"):
        train = np.setdiff1d(np.arange(90), own.index)
        plain = KNeighborsClassifier(1).fit(taught[train], Y[train]).predict(spoiled[own.index])
        assert_array_equal(own["predicted"], plain)
    assert_array_equal(said["spoiled"], (spoiled != X).any(axis=1))
    assert_allclose(load_model(tmp_path)._classifier.gallery, taught)
    assert summary["corruption"]["spoiled_score"] < summary["corruption"]["clean_score"]
    assert "That holds with 50% of" in " ".join(search_verdict(summary))
    assert Study.from_toml(tmp_path / "study.toml").corrupt == text


def test_a_cluster_meets_the_same_damage(tmp_path, no_report, request):
    settings = NEAREST | {"labels": Y, "corrupt": "noise:0.5:3"}
    here = search(X, out=tmp_path / "here", **settings)
    request.getfixturevalue("client")
    assert search(X, out=tmp_path / "there", **settings)["by_fold"] == here["by_fold"]


def test_noisy_counts_can_still_be_logged_and_a_table_cannot_be_occluded(tmp_path, no_report):
    reads, y = counts(90, 150)
    settings = {"labels": y, "out": tmp_path, "methods": ["lda"], "drop_columns": []}
    settings |= {"preprocess": "log_cpm", "validation": {"drop_small_classes": True}}
    assert search(reads, corrupt="noise:1:1", corrupt_in="all", **settings)["fits"]["failed"] == 0
    with pytest.raises(InputError, match="Give --image-shape"):
        search(reads, corrupt="occlusion:1:0.2", **settings)
