"""`fit` has a search's defaults, and each method gets the scale that it needs."""

import numpy as np
import pytest

from dimred_dask import Study, fit, load_model, search
from dimred_dask.commands.search.verdict import method_rows
from tests.studies import reads, table


@pytest.fixture
def fitted(tmp_path):
    def fitted(frame, method):
        frame.to_csv(tmp_path / "x.csv", index=False)
        return fit(data=tmp_path / "x.csv", method=method, out=tmp_path / "model")

    return fitted


def test_a_fit_prepares_counts_as_a_search_does(fitted, study, tmp_path):
    def drawn(n_samples, seed):
        return reads(
            n_samples, 2, np.random.default_rng(seed).lognormal(0, 0.7, n_samples), 2, seed
        )

    (counts, labels), (new, truth) = drawn(60, 0), drawn(200, 1)
    model = fitted(table(counts, label=labels), "lda")
    study(table(counts, label=labels), methods=["lda"])
    searched = np.mean(load_model(tmp_path / "run").predict(table(new)) == truth)
    assert model.preprocess == ["drop_rare", "log_cpm", "standardize"]
    assert np.mean(model.predict(table(new)) == truth) > searched - 0.03


def test_a_fit_takes_the_classifier_that_its_folds_prefer(fitted):
    points = np.random.default_rng(0).normal(size=(400, 2))
    is_inside = np.linalg.norm(points, axis=1) < 1.2
    model = fitted(table(points[:300], label=is_inside[:300].astype(int)), "none")
    assert (
        np.mean(model.predict(table(points[300:])) == is_inside[300:].astype(int).astype(str)) > 0.9
    )


@pytest.mark.parametrize(
    ("method", "n_features", "settings", "is_standardised"),
    [
        ("ispca", 120, {}, False),
        ("spca", 120, {}, False),
        ("ispca", 12, {}, True),
        ("ispca", 120, {"preprocess": "standardize"}, True),
        ("laplacian", 120, {}, True),
    ],
)
def test_sparse_pca_keeps_a_shared_scale(method, n_features, settings, is_standardised, study):
    values = np.random.default_rng(0).normal(size=(24, n_features))
    grid = {"n_features_to_select": 5} | ({"max_iter": 2} if "pca" in method else {})
    summary = study(values, labels=np.arange(24) % 2, methods={method: grid}, **settings)
    assert ("standardize" in summary["best"]["preprocess"]) == is_standardised


def test_pca_is_not_held_to_the_few_axes_of_an_inner_fold(study, tmp_path):
    """Thirty classes fill 29 axes, which is more than an inner fold of 30 samples allows."""
    rng, people = np.random.default_rng(0), np.repeat(np.arange(30), 6)
    values = rng.normal(size=(30, 200))[people] + 1.5 * rng.normal(size=(180, 200))
    settings = {"classifiers": ["1nn"], "validation": {"train_per_class": 2, "repeats": 3}}
    summary = study(values, labels=people, methods=["pca", "none"], **settings)
    assert summary["methods"]["pca"]["score"] > summary["methods"]["none"]["score"] - 0.02
    (row,) = [row for row in method_rows(summary) if row["method"].startswith("pca")]
    assert row["folds chose"].endswith("all dimensions")
    assert search(Study.from_toml(tmp_path / "run/study.toml"))["fits"]["computed"] == 0
