"""Probabilities hold at the prevalence of training, or at the one that is named."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import auc

from dimred_dask import InputError, fit, load_model, search
from dimred_dask.commands.fit import run as fitting
from dimred_dask.commands.search.verdict import method_rows, search_verdict
from dimred_dask.settings.prevalence import prevalence_text
from dimred_dask.steps.predictors.prevalence import prevalence_of
from tests.studies import named, table, two_classes


def cohort(n_samples, share, seed, shift=0.5):
    is_case = np.arange(n_samples) < share * n_samples
    values = np.random.default_rng(seed).normal(size=(n_samples, 30))
    values[is_case, :8] += shift
    return table(values), named(is_case)


def assert_calibrated(risks, labels):
    """On average, and among the tenth of highest risk."""
    is_case, top = labels == "case", risks >= np.quantile(risks, 0.9)
    assert risks.mean() == pytest.approx(is_case.mean(), abs=0.02)
    assert risks[top].mean() == pytest.approx(is_case[top].mean(), abs=0.08)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scoring": "accuracy"},
        {"methods": ["none"], "classifiers": ["logistic"]},
        {"methods": ["lda"], "classifiers": ["knn"]},
    ],
)
def test_a_rare_class_gets_its_true_risk(settings, study, tmp_path):
    frame, labels = cohort(1500, 0.06, 0)
    study(frame, labels=labels, **settings)
    new, truth = cohort(8000, 0.06, 1)
    assert_calibrated(load_model(tmp_path / "run").predict_proba(new)[:, 0], truth)
    held_out = pd.read_csv(tmp_path / "run/predictions.csv")
    assert_calibrated(held_out["probability_case"].to_numpy(), labels)


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_fit_is_calibrated_too(is_slow, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_A_MOMENT", 0 if is_slow else 60)
    frame, labels = cohort(3000, 0.06, 0)
    frame.assign(label=labels).to_csv(tmp_path / "x.csv", index=False)
    model = fit(data=tmp_path / "x.csv", method="lda", out=tmp_path / "model")
    new, truth = cohort(8000, 0.06, 1)
    assert_calibrated(model.predict_proba(new)[:, 0], truth)


def test_a_case_control_study_serves_a_population_and_no_label_changes(study, tmp_path):
    frame, labels = cohort(1000, 0.5, 0)
    new, truth = cohort(8000, 0.05, 1)
    study(frame, labels=labels)
    model = load_model(tmp_path / "run")
    risks = model.predict_proba(new, prevalence=0.05)
    assert_calibrated(risks[:, 0], truth)
    study(frame, labels=labels, prevalence="case=5%")
    assert_allclose(load_model(tmp_path / "run").predict_proba(new), risks)
    assert_array_equal(load_model(tmp_path / "run").predict(new), model.predict(new))


def test_a_few_mislabelled_samples_set_no_floor(study, tmp_path):
    frame, labels = cohort(300, 0.5, 0, shift=1.5)
    labels[::12] = np.where(labels[::12] == "case", "control", "case")
    study(frame, labels=labels)
    extremes = table(np.outer([-2.0, 3.5], np.arange(30) < 8))
    risks = load_model(tmp_path / "run").predict_proba(extremes, allow="shift")[:, 0]
    assert risks[0] < 0.005 < 0.995 < risks[1]


@pytest.mark.parametrize(
    ("given", "classes", "expected"),
    [
        (0.1, ["Tumour", "Normal"], [0.1, 0.9]),
        ("10%", ["a", "b"], [0.1, 0.9]),
        ({"B": 0.2}, ["a", "b", "c"], [0.2, 0.2, 0.6]),
        ("a=0.33, b=0.33, c=0.33", ["a", "b", "c"], [1 / 3] * 3),
    ],
)
def test_shares_are_read_as_people_write_them(given, classes, expected):
    trained = np.arange(1, len(classes) + 1) / np.arange(len(classes) + 1).sum()
    assert_allclose(prevalence_of(prevalence_text(given), classes, trained), expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (5, "between 0 and 1"),
        (0.1, "must name them"),
        ("d=0.1", "Unknown class"),
        ("a=0.6,b=0.6", "sum to"),
    ],
)
def test_shares_that_cannot_hold_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        prevalence_of(prevalence_text(given), ["a", "b", "c"], np.full(3, 1 / 3))


@pytest.mark.parametrize("method", ["ridge", "fisher+ridge"])
def test_accuracy_is_no_worse_than_guessing_the_large_class(method, study):
    frame, labels = cohort(240, 1 / 6, 0, shift=0.2)
    summary = study(frame, labels=labels, methods=[method], scoring="accuracy")
    assert summary["estimate"]["score"] > summary["chance"] - 0.03


@pytest.mark.slow
def test_a_report_has_one_auc(tmp_path):
    values, labels = two_classes(60, shift=0.5)
    summary = search(values, labels=labels, methods=["lda"], scoring="roc_auc", out=tmp_path)
    curve = pd.read_csv(tmp_path / "figures/roc.csv")
    others = [figures["auc"]["score"] for figures in summary["by_class"].values()]
    others += [
        summary["methods"]["lda"]["score"],
        auc(curve["1 - specificity"], curve["sensitivity"]),
    ]
    assert others == pytest.approx([summary["estimate"]["score"]] * 4)


def test_a_score_stands_beside_the_choices_that_earned_it(study, tmp_path):
    values, labels = two_classes(60, shift=0.7)
    methods = {"pca": {"n_components": [1, 2, 5, 10]}, "fisher+lda": {}}
    summary = study(values, labels=labels, methods=methods)
    choices = pd.read_csv(tmp_path / "run/choices.csv").query("method == 'pca'")["n_dimensions"]
    (row,) = [row for row in method_rows(summary) if row["method"] == "pca"]
    assert row["folds chose"] == f"{choices.min()} to {choices.max()} dimensions"
    assert "belong to the whole search" in " ".join(search_verdict(summary))


def test_folds_of_one_class_do_not_turn_an_auc_of_noise_upside_down(study):
    """Training lacks the tested class, so its own prevalence would count against that class."""
    parts, scores = np.arange(48) // 4, []
    for seed in range(4):
        frame = table(
            np.random.default_rng(seed).normal(size=(48, 100)), label=parts % 2, part=parts
        )
        scores.append(study(frame, fold_column="part", scoring="roc_auc")["estimate"]["score"])
    assert np.mean(scores) > 0.3
