"""A user's transformer or classifier: compared, cached by its source, saved, and trusted."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import KernelPCA
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dimred_dask import InputError, Study, load_model, search
from dimred_dask.methods.core.parameters import POSITIVE
from dimred_dask.steps.predictors import classifier as base
from dimred_dask.steps.predictors import classifiers
from dimred_dask.steps.predictors.logistic import Softmax
from tests.samples import blobs, write_table

X, Y = blobs(48, 8, spread=1.5)
OWN = """
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

class MeanGap(TransformerMixin, BaseEstimator):
    def __init__(self, k=2):
        self.k = k
    def fit(self, X, y):
        means = np.array([X[y == c].mean(axis=0) for c in np.unique(y)])
        self.kept_ = np.argsort(-np.ptp(means, axis=0))[: self.k]
        return self
    def transform(self, X):
        return X[:, self.kept_]
"""
STUDY = """
data = "data.csv"
out = "run"
classifiers = ["1nn"]
validation = {outer = 2, inner = 2}
[methods.gap]
estimator = "own.py:MeanGap"
k = [3, 5]
[methods."gap+lda"]
[methods.random]
n_features_to_select = 1
"""


@pytest.fixture
def study(tmp_path, no_report):
    write_table(tmp_path / "data.csv", X, Y)
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "study.toml").write_text(STUDY)
    return lambda **overrides: Study.from_toml(tmp_path / "study.toml", **overrides)


def test_a_file_beside_the_study_is_compared_on_workers_saved_and_applied(study, client, tmp_path):
    summary = search(study())
    assert summary["fits"]["failed"] == 0
    assert summary["best"]["method"].startswith("gap")
    results = pd.read_csv(tmp_path / "run" / "results.csv").query("method == 'gap+lda'")
    assert set(results["param_gap__k"]) == {3, 5}
    assert results["param_lda__reg"].nunique() > 1
    (tmp_path / "own.py").unlink()
    with pytest.raises(InputError, match="--trust"):
        load_model(tmp_path / "run")
    command = [sys.executable, "-m", "dimred_flows.cli", "apply", "run", "data.csv", "--trust"]
    subprocess.run([*command, "--out", "out.csv", "--no-tracking"], cwd=tmp_path, check=True)
    assert (pd.read_csv(tmp_path / "out.csv")["predicted"] == Y).all()
    assert [file.suffix for file in tmp_path.glob("run/model/estimators/*")] == [".skops"]


def test_fits_are_reused_until_the_source_changes(study, tmp_path):
    search(study(methods=["gap"]))
    assert search(Study.from_toml(tmp_path / "run" / "study.toml"))["fits"]["computed"] == 0
    (tmp_path / "own.py").write_text(OWN.replace("-np.ptp", "np.ptp"))
    assert search(study(methods=["gap"]))["fits"]["reused"] == 0


def test_an_untrusted_model_runs_nothing(study, tmp_path):
    trace = tmp_path / "trace"
    (tmp_path / "own.py").write_text(f"{OWN}\nopen({str(trace)!r}, 'w').close()")
    search(study(methods=["gap"]))
    trace.unlink()
    code = "import dimred_dask; dimred_dask.load_model('run')"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert "--trust" in done.stderr
    assert not trace.exists()


def test_instances_and_references_equal_a_plain_pipeline(run, tmp_path):
    methods = {"kernel": {"estimator": KernelPCA(kernel="rbf"), "n_components": 3}}
    run(X, Y, methods=methods, classifiers=[{"estimator": "sklearn.svm:SVC", "C": 3}])
    peer = make_pipeline(StandardScaler(), KernelPCA(3, kernel="rbf"), SVC(C=3)).fit(X, Y)
    new = X + np.random.default_rng(1).normal(size=X.shape) / 2
    assert_array_equal(
        load_model(tmp_path / "run", trust=True).predict(new), peer.predict(new).astype(str)
    )
    assert search(Study.from_toml(tmp_path / "run" / "study.toml"))["fits"]["computed"] == 0


def test_a_selector_has_its_features_listed(run, tmp_path):
    run(X, Y, methods=[SelectKBest(k=2)])
    top = pd.read_csv(tmp_path / "run" / "features.csv")["feature"][:2]
    assert set(top) == {f"g{j}" for j in SelectKBest(k=2).fit(X, Y).get_support(indices=True)}


class Fussy(TransformerMixin, BaseEstimator):
    """Declares no need for labels, but reads them, and spoils what it is given."""

    def __init__(self, k=1):
        self.k = k

    def fit(self, X, y):
        self.counts_, X[:] = np.bincount(y), 0
        return self if self.k else {}["k"]

    def transform(self, X):
        return X


def test_it_sees_no_unlabelled_row_harms_no_other_and_may_fail(run, tmp_path):
    labels = np.where(np.arange(48) % 4 == 0, "", Y.astype(str))
    summary = run(X, labels, methods={"fussy": {"estimator": Fussy, "k": [0, 1]}, "none": {}})
    assert summary["methods"]["fussy"]["score"] == summary["methods"]["none"]["score"] > 0.8
    failed = pd.read_csv(tmp_path / "run" / "results.csv").query("status == 'failed'")
    assert set(failed["message"]) == {"Fussy raised KeyError: 'k'"}
    assert load_model(tmp_path / "run", trust=True)._steps[1].estimator.counts_.tolist() == [12] * 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": {"a": {"estimator": "absent.py:A"}}}, "absent.py does not exist"),
        ({"methods": {"a": {"estimator": "sklearn.svm:SVX"}}}, "defines no SVX"),
        ({"methods": {"a": {"estimator": "nowhere.at.all:A"}}}, "Cannot import nowhere.at.all"),
        ({"methods": {"a": {"estimator": "sklearn.svm:SVC"}}}, "among the classifiers"),
        ({"methods": {"pca": {"estimator": KernelPCA()}}}, "a name of its own"),
        ({"methods": {"a": {"estimator": KernelPCA(), "gama": 1}}}, "Did you mean 'gamma'"),
        ({"classifiers": [{"name": "knn", "n_neighbors": 0}]}, "from 1 up"),
        ({"classifiers": ["logistc"]}, "Did you mean 'logistic'"),
    ],
)
def test_mistakes_are_named_before_any_work(settings, message):
    with pytest.raises(InputError, match=message):
        search(X, labels=Y, **settings)


def test_a_new_classifier_with_a_parameter_is_one_class(run, tmp_path, request):
    request.addfinalizer(classifiers.cache_clear)
    request.addfinalizer(lambda: base.NAMED.pop("soft"))

    @dataclass(frozen=True, eq=False)
    class SoftCentroid(base.Classifier, name="soft"):
        heat: float = base.parameter(1.0, POSITIVE)
        wording = "soft centroids"

        def learn(self, Z, y, n_classes):
            means = np.array([Z[y == code].mean(axis=0) for code in range(n_classes)])
            return Softmax(0 * Z[0], means.T / self.heat, -(means**2).sum(axis=1) / 2 / self.heat)

    classifiers.cache_clear()
    summary = run(X, Y, classifiers=[{"name": "soft", "heat": [1e9, 2]}])
    assert summary["best"]["params"]["classifier__heat"] == 1e9
    assert_allclose(load_model(tmp_path / "run").predict_proba(X), 1 / 3, atol=1e-6)
