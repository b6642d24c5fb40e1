"""Continuous and survival outcomes, and subsets, through every command."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import metrics
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVR
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

from dimred_dask import InputError, Study, compare, evaluate, fit, load_model, read, search
from dimred_flows.cli import main
from tests.samples import small_blocks

pytestmark = pytest.mark.filterwarnings("ignore::dimred_dask.errors.DimredWarning")

MEASURE = {"label_column": "level", "drop_columns": ["months", "dead"]}
SURVIVAL = {"label_column": "months", "event_column": "dead", "drop_columns": ["level"]}
OUTCOMES = pytest.mark.parametrize("outcome", [MEASURE, SURVIVAL], ids=["measure", "survival"])


def patients(count=120, seed=0, strength=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 12))
    signal = strength * (X[:, 0] - X[:, 1])
    times, ends = 30 * rng.exponential(np.exp(-signal)), rng.uniform(0, 120, count)
    return pd.DataFrame(X, columns=[f"G{i}" for i in range(12)]).assign(
        level=50 + 4 * signal + 2 * rng.normal(size=count),
        months=np.floor(np.minimum(times, ends)),
        dead=np.where(times < ends, "1:DECEASED", "0:LIVING"),
    )


def test_a_continuous_search_reports_what_its_predictions_hold(tmp_path):
    result = search(patients(), out=tmp_path, **MEASURE)
    table = result.predictions
    assert result["estimate"]["score"] == pytest.approx(
        metrics.r2_score(table.label, table.predicted)
    )
    assert result["estimate"]["low"] > 0.7
    assert all(entry["score"] is not None for entry in result["methods"].values())
    assert {"rssdaie", "dagda", "sflfda", "ispca", "lowrank", "pls"} < set(result["methods"])
    held = table.label.between(table.low, table.high).mean()
    assert result["outcome_facts"]["coverage"]["score"] == pytest.approx(held)
    assert set(result.panel["feature"][:2]) == {"G0", "G1"}
    assert {"predicted", "residuals"} < {file.stem for file in (tmp_path / "figures").iterdir()}
    new = patients(2000, seed=1)
    predicted = load_model(tmp_path).predictions(new)
    assert 0.92 < new["level"].between(predicted["low"], predicted["high"]).mean() < 0.995


def test_a_survival_search_reports_what_its_predictions_hold(tmp_path):
    result = search(patients(200), out=tmp_path, horizon=24, methods="ridge,lda", **SURVIVAL)
    table = result.predictions.astype({"event": bool})
    assert (table["label"] == 0).any()
    by_fold = [
        concordance_index_censored(f.event, f.label, f.risk)[0] for _, f in table.groupby("fold")
    ]
    assert result["estimate"]["score"] == pytest.approx(np.mean(by_fold))
    groups = (table[["risk_group"]] == "high").astype(float)
    peer = CoxPHSurvivalAnalysis(ties="efron").fit(
        groups, Surv.from_arrays(table.event, table.label)
    )
    ratio = result["outcome_facts"]["hazard_ratio"]
    assert ratio["score"] == pytest.approx(np.exp(peer.coef_[0]), rel=1e-4)
    assert ratio["low"] > 1.5
    assert {"survival", "calibration"} < {file.stem for file in (tmp_path / "figures").iterdir()}
    new = patients(500, seed=1)
    truth = np.exp(-25 / 30 * np.exp(new["G0"] - new["G1"]))
    assert np.abs(result.model.predictions(new)["survival_24"] - truth).mean() < 0.1
    with pytest.raises(InputError, match="past the longest follow-up"):
        result.model.predictions(new, horizon=1825)


@pytest.mark.parametrize(
    ("scoring", "peer"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("pearson", lambda a, b: stats.pearsonr(a, b)[0]),
        ("spearman", lambda a, b: stats.spearmanr(a, b)[0]),
        ("neg_median_absolute_error", lambda a, b: -metrics.median_absolute_error(a, b)),
    ],
)
def test_other_scores(study, scoring, peer):
    frame = patients().assign(level=lambda f: (2 * f.level).round() / 2)
    result = study(frame, scoring=scoring, holdout=0.4, **MEASURE)
    estimate, table = result["estimate"], result.predictions
    assert estimate["score"] == pytest.approx(peer(table.label, table.predicted))
    assert estimate["low"] < estimate["score"] < estimate["high"]


@OUTCOMES
def test_noise_is_at_chance(study, outcome):
    result = study(patients(strength=0), methods="ridge,correlation", permutations=9, **outcome)
    assert result["estimate"]["low"] < result["chance"]
    assert result["permutation"]["p_value"] > 0.1


@OUTCOMES
def test_a_signal_beats_every_permutation(study, outcome):
    assert study(patients(), permutations=9, **outcome)["permutation"]["p_value"] == 0.1


def test_covariates_go_unpenalised(study):
    frame = patients(strength=0).assign(age=np.arange(120.0) % 37, sex=["f", "m"] * 60)
    frame["level"] = 0.5 * frame["age"] + 3 * (frame["sex"] == "m") + frame["level"] / 1000
    result = study(frame, covariates="age,sex", **MEASURE)
    assert result["methods"]["ridge"]["score"] > 0.9999
    assert result["versus_covariates"]["score"] == pytest.approx(0, abs=1e-5)
    older = frame.assign(age=frame["age"] + 1)
    assert_allclose(result.model.predict(older) - result.model.predict(frame), 0.5, atol=1e-3)


@OUTCOMES
def test_the_verdict_says_what_features_add(study, outcome):
    assert study(patients(300), covariates="G0", **outcome)["versus_covariates"]["low"] > 0


@OUTCOMES
def test_a_model_is_fitted_applied_and_evaluated(outcome, tmp_path):
    patients().to_csv(tmp_path / "old.csv", index=False)
    new = patients(80, seed=1)
    new.loc[3, new.columns[:12]] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    model = fit(tmp_path / "old.csv", "pls", out=tmp_path / "model", **outcome)
    paths = [str(tmp_path / name) for name in ("model", "new.csv", "out.csv")]
    assert main(["apply", *paths[:2], "--out", paths[2], "--no-tracking"]) == 0
    written = pd.read_csv(paths[2]).iloc[:, 1]
    assert_allclose(written, model.predict(new))
    assert written.isna().tolist() == [row == 3 for row in range(80)]
    assert model.coef_[0] > 0 > model.coef_[1]
    result = evaluate(paths[0], paths[1], out=tmp_path / "checked")
    truth = new["level"]
    if outcome is SURVIVAL:
        truth = Surv.from_arrays(new["dead"] == "1:DECEASED", new["months"])
    assert result["estimate"]["score"] == pytest.approx(model.score(new, truth))
    assert result["estimate"]["low"] > result["chance"]
    with pytest.raises(InputError, match="were in the training data"):
        evaluate(paths[0], tmp_path / "old.csv", out=tmp_path / "again")
    with pytest.raises(InputError, match="--allow shift"):
        model.predict(new.iloc[4:, :12] * 50 + 100)
    with pytest.raises(InputError, match="has no classes"):
        model.predict_proba(new)


@pytest.mark.parametrize("estimator", [SVR(C=10), CoxPHSurvivalAnalysis(), IPCRidge()], ids=repr)
def test_own_survival_estimators_rank_the_risks(study, estimator, tmp_path):
    frame = patients(200)
    y = Surv.from_arrays(frame["dead"] == "1:DECEASED", frame["months"] + 1)
    result = study(frame.iloc[:, :12], labels=y, methods="none", classifiers=[estimator])
    assert result["estimate"]["score"] > 0.7
    assert load_model(tmp_path / "run", trust=True).score(frame, y) > 0.7


def test_an_own_selector_and_regressor(study):
    methods = {"best": {"estimator": SelectKBest(f_regression, k=2)}}
    result = study(patients(), methods=methods, classifiers=[SVR(C=10)], **MEASURE)
    assert result["estimate"]["score"] > 0.7


@OUTCOMES
def test_streaming_changes_nothing(study, outcome, client, tmp_path):
    import dask

    frame = patients()
    here = study(frame, methods="ridge,pls,elasticnet", **outcome)
    with dask.config.set(small_blocks(frame.iloc[:, :12].to_numpy(), 20)):
        streamed = study(frame, methods="ridge,pls,elasticnet", out=tmp_path / "b", **outcome)
    assert_allclose(streamed.scores["score"], here.scores["score"], atol=1e-6)


@OUTCOMES
def test_a_patients_samples_share_a_fold(study, outcome):
    frame = patients(40).loc[np.repeat(np.arange(40), 3)].reset_index(names="patient")
    frame.iloc[:, 1:13] += np.random.default_rng(0).normal(size=(120, 12))
    result = study(frame, **outcome)
    assert result["n_groups"] == 40
    assert result.predictions.groupby(frame["patient"])["fold"].nunique().max() == 1


def test_a_batch_that_sets_the_outcome_is_refused(study):
    frame = patients(strength=0).assign(batch=np.repeat(list("abcdef"), 20))
    rng = np.random.default_rng(1)
    frame.iloc[:, :12] += 2 * rng.normal(size=(6, 12)).repeat(20, axis=0)
    frame["level"] += np.tile([0, 30], 3).repeat(20)
    with pytest.raises(InputError, match=r"confounded with 'batch'.*two halves"):
        study(frame, **MEASURE)


@pytest.mark.parametrize(
    "spelling",
    [
        ("Dead", "Alive"),
        ("TRUE", "FALSE"),
        (1, 0),
        (1.0, 0.0),
        ("yes", "No"),
        ("deceased", "LIVING"),
    ],
    ids=repr,
)
def test_events_in_any_spelling(study, spelling):
    frame = patients()
    respelt = frame.assign(dead=np.where(frame["dead"] == "1:DECEASED", *spelling))
    assert study(respelt, **SURVIVAL)["estimate"] == study(frame, **SURVIVAL)["estimate"]


def test_an_unclear_event_is_asked_for_and_remembered(study, tmp_path):
    def coded(frame):
        return frame.assign(dead=np.where(frame["dead"] == "1:DECEASED", 2, 1))

    with pytest.raises(InputError, match="unclear which is the event"):
        study(coded(patients()), **SURVIVAL)
    result = study(coded(patients()), **SURVIVAL | {"event_column": "dead=2"})
    assert result["estimate"] == study(patients(), out=tmp_path / "b", **SURVIVAL)["estimate"]
    checked = evaluate(result, coded(patients(seed=1)), out=tmp_path / "checked")
    assert checked["estimate"]["score"] > 0.7


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"months": lambda f: f.months - 1}, SURVIVAL, "is negative"),
        ({"months": lambda f: ["lost", *f.months[1:]]}, SURVIVAL, "'lost' is not a number"),
        ({"dead": [0, 1, 2] * 40}, SURVIVAL, "has 3 values"),
        ({"dead": [1] * 5 + [0] * 115}, SURVIVAL, "Only 5 of 120"),
        ({"censored": [0, 1] * 60}, SURVIVAL | {"event_column": "censored"}, "unclear"),
        ({"days": lambda f: 30.4 * f.months}, SURVIVAL, "'days' look like a copy"),
        ({"twice": lambda f: 2 * f.level}, MEASURE, "'twice' look like a copy"),
        ({"level": lambda f: ["<0.5", *f.level[1:]]}, MEASURE, "'<0.5' is not a number"),
        ({"level": lambda f: [9999, *f.level[1:]]}, MEASURE, "--missing-values"),
        ({"level": lambda f: f.level.round()}, MEASURE, "--outcome continuous"),
        ({"os_months": lambda f: f.months}, {"label_column": "dead"}, "ignores censoring"),
        ({"os_months": lambda f: f.months}, {"label_column": "os_months"}, "ignores censoring"),
        ({}, SURVIVAL | {"scoring": "accuracy"}, "Use 'c_index'"),
        ({}, SURVIVAL | {"horizon": 1825}, "past the longest"),
        ({}, MEASURE | {"outcome": "survival"}, "Give --event-column"),
        ({}, MEASURE | {"horizon": 3}, "is for survival"),
        ({}, MEASURE | {"classifiers": "knn"}, "does not serve"),
        ({}, MEASURE | {"classifiers": [LogisticRegression()]}, "needs a regressor"),
        ({}, MEASURE | {"prevalence": 0.1}, "is for classes"),
        ({}, MEASURE | {"train_per_class": 5}, "needs classes"),
    ],
)
def test_refusals(study, change, settings, message):
    with pytest.raises(InputError, match=message):
        study(patients().assign(**change), **settings)


def test_a_usual_code_is_a_value_where_the_measure_reaches_it():
    X = np.eye(5)
    assert read(X, labels=[-99, -110, -80, -20, -1.5]).labels[0] == "-99"
    assert read(X, labels=[-99, 110, 80, 20, 1.5]).labels[0] is None


def test_the_study_file_repeats_the_run(study, tmp_path):
    first = study(patients(), horizon=12, **SURVIVAL)
    again = search(Study.from_toml(tmp_path / "run" / "study.toml", out=tmp_path / "again"))
    pd.testing.assert_frame_equal(again.predictions, first.predictions)


def test_runs_of_other_measures_are_other_sets(study, tmp_path):
    runs = [
        study(
            patients().assign(level=lambda f, k=k: f.level + k * f.G5),
            out=tmp_path / str(k),
            **MEASURE,
        )
        for k in (0, 9)
    ]
    assert compare(runs, out=tmp_path / "table")["n_sets"] == 2


def typed(count=120, seed=0):
    frame = patients(count, seed).iloc[:, :12]
    kinds = np.resize(["ER+", "HER2+", "normal", "other"], count)
    frame["G0"] += 4 * np.isin(kinds, ["ER+", "HER2+"])
    return frame.assign(label=kinds, tissue=np.resize(["blood", "skin, arm", "gut"], count))


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"where": "tissue=BLOOD,gut"}, {"ER+": 20, "HER2+": 20, "normal": 20, "other": 20}),
        ({"where": ["tissue=skin, arm", "label=other"]}, {"other": 10}),
        ({"where": {"tissue": ["gut"]}, "classes": "er+,Normal"}, {"ER+": 10, "normal": 10}),
        ({"classes": "case=ER++HER2+,control=normal"}, {"case": 60, "control": 30}),
        ({"classes": {"case": ["ER+", "other"], "b": "normal"}}, {"case": 60, "b": 30}),
    ],
)
def test_subsets(options, counts):
    data = read(typed(), **options)
    assert pd.Series(data.labels).value_counts().to_dict() == counts
    assert data.X.shape == (sum(counts.values()), 12)


def test_a_subset_of_sparse_data_keeps_its_rows():
    frame = typed()
    data = read(sparse.csr_array(frame.iloc[:, :12]), labels=frame["label"], classes="other,normal")
    assert_allclose(data.X.toarray(), frame[frame["label"] > "m"].iloc[:, :12])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "tissue=blod"}, "Did you mean 'blood'"),
        ({"where": "tissue!=blood"}, "must read COLUMN=VALUE"),
        ({"where": ["tissue=gut", "tissue=blood"]}, "No sample has"),
        ({"classes": "a=normal,b=normal+other"}, "twice"),
    ],
)
def test_bad_subsets(options, message):
    with pytest.raises(InputError, match=message):
        read(typed(), **options)


def test_a_contrast_is_recorded_and_holds_for_new_cohorts(tmp_path):
    options = {"where": "tissue=blood,gut", "classes": "case=ER++HER2+,control=normal"}
    result = search(typed(), methods="ridge", out=tmp_path / "run", **options)
    merged = {"case": ["ER+", "HER2+"], "control": ["normal"]}
    assert load_model(tmp_path / "run").subset == {"where": ["tissue=blood,gut"], "classes": merged}
    page = (tmp_path / "run" / "report.html").read_text()
    assert "only the samples with tissue=blood,gut" in page
    assert "case (ER+, HER2+) and control (normal)" in page
    checked = evaluate(result, typed(seed=1), out=tmp_path / "checked")
    assert checked["classes"] == {"case": 60, "control": 30}
    again = search(Study.from_toml(tmp_path / "run" / "study.toml", out=tmp_path / "again"))
    assert (again["estimate"], again["subset"]) == (result["estimate"], result["subset"])
