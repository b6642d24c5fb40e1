"""Data that a notebook already holds gives what its file gives."""

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from dimred_dask import LDA, FisherScore, InputError, Study, load_model, read, search
from tests.samples import blobs

X, CODES = blobs(48, 5, spread=0.8)
Y, WHO = np.array(list("abc"))[CODES], np.array([f"p{n // 2}" for n in range(48)])
IDS, GENES = [f"s{n}" for n in range(48)], [f"g{j}" for j in range(5)]
OBS = pd.DataFrame({"kind": Y, "who": WHO}, index=pd.Index(IDS, name="sample"))
NUMBERS = pd.DataFrame(X, OBS.index, GENES)
BY_NAME, AS_ARRAYS = {"label_column": "kind", "group_column": "who"}, {"labels": Y, "groups": WHO}
SETTINGS = {"methods": ["lda", "fisher"], "classifiers": ["logistic"], "validation": {"outer": 2}}

pytestmark = pytest.mark.usefixtures("no_report")


def cells(X):
    return anndata.AnnData(X, OBS.copy(), pd.DataFrame(index=GENES))


@pytest.mark.parametrize(
    ("data", "keywords"),
    [
        (NUMBERS.join(OBS), BY_NAME),
        (NUMBERS.join(OBS).reset_index(), BY_NAME),
        (NUMBERS, {"labels": OBS["kind"][::-1], "groups": list(WHO)}),
        (NUMBERS.T, {"labels": OBS[::-1], **BY_NAME}),
        (cells(X), BY_NAME),
        (cells(sparse.csc_matrix(X)), AS_ARRAYS),
        (read(NUMBERS.join(OBS), **BY_NAME), {}),
        (X, AS_ARRAYS),
        (X.tolist(), AS_ARRAYS),
        (sparse.coo_array(X), AS_ARRAYS),
        (da.from_array(X, (7, 2)), AS_ARRAYS),
    ],
)
@pytest.mark.slow
def test_it_gives_the_result_of_the_file(data, keywords, tmp_path):
    NUMBERS.join(OBS).to_csv(tmp_path / "data.csv")
    file = search(tmp_path / "data.csv", out=tmp_path / "file", **BY_NAME, **SETTINGS)
    ours = search(data, out=tmp_path / "run", **keywords, **SETTINGS)
    for key in ("estimate", "best", "methods", "fingerprint", "n_groups", "by_fold"):
        assert ours[key] == file[key]
    models = [load_model(tmp_path / name) for name in ("file", "run")]
    assert_allclose(models[1].predict_proba(NUMBERS), models[0].predict_proba(X))
    again = search(Study.from_toml(tmp_path / "run" / "study.toml", out=tmp_path / "again"))
    assert again["estimate"] == file["estimate"]


def test_a_model_takes_anndata_by_name_and_its_probabilities_give_its_labels(tmp_path):
    search(cells(X), label_column="kind", out=tmp_path, **SETTINGS)
    model = load_model(tmp_path)
    probabilities = model.predict_proba(cells(sparse.csr_array(X))[:, ::-1])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(np.array(model.classes)[probabilities.argmax(axis=1)], model.predict(X))


def test_a_model_without_probabilities_says_so(tmp_path):
    search(Study(data="sample:iris", methods=["none"], classifiers=["1nn"], out=tmp_path))
    with pytest.raises(InputError, match="1nn, gives no probabilities"):
        load_model(tmp_path).predict_proba(np.ones((1, 4)))


@pytest.mark.parametrize("method", [LDA, FisherScore])
def test_an_estimator_takes_anndata(method):
    assert_allclose(method().fit(cells(X), Y).transform(cells(X)), method().fit_transform(X, Y))


@pytest.mark.parametrize(
    "form", [list, np.array, pd.Series, pd.Categorical, lambda y: pd.array(y, "string")]
)
def test_nan_among_text_labels_is_no_class(form):
    labels = form([np.nan if n % 4 == 0 else str(name) for n, name in enumerate(Y)])
    known = np.arange(48) % 4 > 0
    assert_allclose(LDA().fit(X, labels).components_, LDA().fit(X[known], Y[known]).components_)
    assert_array_equal(read(X, labels=labels).labels, np.where(known, Y, None))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"labels": Y[:40]}, r"shape \(40,\), but the ndarray has 48 samples"),
        ({"labels": Y[:5]}, 'samples_in="columns"'),
        ({"labels": Y, "groups": "who"}, "group_column='who'"),
        ({"labels": Y, "method": "lda"}, "Did you mean 'methods'"),
        ({}, "the ndarray has no labels"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(keywords, message, tmp_path):
    with pytest.raises(InputError, match=message):
        search(X, out=tmp_path / "run", **keywords)
    assert not (tmp_path / "run").exists()
