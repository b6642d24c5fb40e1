"""Thresholds, reasons, panels, lists with error control, scores by donor and learning curves."""

import dask
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn import metrics

from dimred_dask import InputError, evaluate, fit, load_model, search
from dimred_dask.blocks.cluster import connect
from dimred_flows.cli import main
from tests.samples import counts, small_blocks
from tests.studies import named, table, two_classes

pytestmark = pytest.mark.filterwarnings("ignore::dimred_dask.errors.DimredWarning")


def cohort(count, seed=0, shift=0.6, n_features=40):
    X, y = two_classes(count, seed, shift, n_features)
    return table(X, label=y)


def applied(result, frame, *flags):
    new, out = (result.folder.parent / name for name in ("new.csv", "applied.csv"))
    frame.to_csv(new, index=False)
    command = ["apply", result.folder, new, "--out", out, "--overwrite", "--no-tracking", *flags]
    assert main(list(map(str, command))) == 0
    return pd.read_csv(out)


@pytest.mark.parametrize(("goal", "of"), [("sensitivity", "case"), ("specificity", "control")])
def test_a_threshold_holds_on_fresh_samples(study, goal, of):
    result = study(cohort(600), **{goal: "95%"})
    fresh = cohort(4000, seed=1)
    found = result.model.predictions(fresh)
    assert (found["predicted"][fresh["label"] == of] == of).mean() == pytest.approx(0.95, abs=0.03)
    above = found["probability_case"] >= result["operating_point"]["threshold"]
    assert (above == (found["predicted"] == "case")).all()


def test_the_operating_point_is_that_of_the_held_out_predictions(tmp_path):
    settings = {"methods": "ridge", "sensitivity": 0.9, "prevalence": "0.02"}
    result = search(cohort(200), out=tmp_path / "run", **settings)
    checked = evaluate(result, cohort(300, seed=1), out=tmp_path / "checked")
    for found in (result, checked):
        point = found["operating_point"]
        rows = found.predictions
        is_case = rows["label"] == "case"
        called = rows["predicted"] == "case"
        weights = np.where(is_case, 0.02, 0.98)
        expected = {
            "sensitivity": metrics.recall_score(is_case, called),
            "specificity": metrics.recall_score(~is_case, ~called),
            "ppv": metrics.precision_score(is_case, called, sample_weight=weights),
            "npv": metrics.precision_score(~is_case, ~called, sample_weight=weights),
        }
        for name, value in expected.items():
            assert point[name]["low"] < point[name]["score"] == pytest.approx(value)
            assert point[name]["high"] > value
        brier = metrics.brier_score_loss(is_case, rows["probability_case"], sample_weight=weights)
        assert found["calibration"]["brier"] == pytest.approx(brier)
        drawn = {file.stem for file in (found.folder / "figures").iterdir()}
        assert {"precision_recall", "reliability", "decision"} < drawn
    assert checked["operating_point"]["threshold"] == result["operating_point"]["threshold"]
    assert "set for a sensitivity of 90%" in (result.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive": "ill"}, "--positive class"),
        ({"sensitivity": 0.99}, "needs 99 independent samples of 'case'"),
        ({"sensitivity": 0.9, "specificity": 0.9}, "Keep one"),
        ({"sensitivity": 0.9, "calibrate": False}, "needs calibrated probabilities"),
        ({"include": "g1"}, "--panel-size"),
        ({"panel_size": 41}, "there are 40 features"),
        ({"panel_size": 5, "include": "TP53"}, "'TP53', which the data lacks"),
        ({"score_by": "group"}, "--group-column"),
    ],
)
def test_an_impossible_request_names_its_cause(study, settings, message):
    with pytest.raises(InputError, match=message):
        study(cohort(60), **settings)


def test_contributions_add_up_to_the_distance_from_the_mean_sample(study):
    frame = cohort(100, n_features=15)
    result = study(frame)
    found = applied(result, frame.drop(columns="label"), "--explain", 15)
    parts = found.filter(like="contribution_")
    odds = logit(found["probability_case"])
    assert_allclose(parts.sum(axis=1), odds - odds.mean(), atol=1e-6)
    assert (parts.abs().diff(axis=1).iloc[:, 1:] <= 0).all(axis=None)


def test_a_wrong_sample_is_shown_with_the_feature_that_misled(tmp_path):
    frame = cohort(100, shift=1.5, n_features=15)
    frame.loc[0, ["g3", "g4", "g5"]] = 12, 7, 7
    search(frame, methods="ridge", out=tmp_path)
    assert "high g3, high g" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("method", ["ridge", "fisher+lda"])
def test_a_panel_serves_each_class_and_needs_no_other_gene(study, method):
    X, y = counts(2400, 300, n_classes=6)
    frame = table(X.toarray(), label=y)
    result = study(frame[:400], methods=method, panel_size=20, include="g7,g9")
    genes = result.panel["feature"].tolist()
    assert len(genes) == 20
    assert {"g7", "g9"} < set(genes)
    assert result.panel["higher_in"].nunique() == 6
    on_panel = result.model.predictions(frame[400:][genes[::-1]])
    pd.testing.assert_frame_equal(on_panel, result.model.predictions(frame[400:]))
    score = metrics.balanced_accuracy_score(y[400:].astype(str), on_panel["predicted"])
    assert result["estimate"]["low"] < score < result["estimate"]["high"]


def test_a_panel_of_noise_scores_at_chance_and_the_control_gets_no_markers(study):
    assert study(cohort(80, shift=0, n_features=500), panel_size=10)["estimate"]["low"] < 0.5
    scores = study(cohort(80, shift=3, n_features=3000), methods="ridge,random", panel_size=2)
    assert scores["methods"]["random"]["score"] < 0.75 < scores["methods"]["ridge"]["score"]


def test_a_streamed_panel_is_the_same(study, client, tmp_path):
    X, y = two_classes(120, shift=1.0, n_features=30)
    in_memory = fit(X, "ridge", labels=y, panel_size=6, out=tmp_path / "a")
    with dask.config.set(small_blocks(X, 30)):
        stored = zarr.create_array(str(tmp_path / "X.zarr"), data=X, chunks=(30, 30))
        streamed = fit(stored, "ridge", labels=y, panel_size=6, out=tmp_path / "b")
    assert_allclose(streamed.coef_, in_memory.coef_, atol=1e-8)


def test_a_second_platform_is_matched_by_symbol(study, tmp_path):
    X, y = two_classes(60, n_features=120)
    symbols = [f"GENE{number}" for number in range(120)]
    samples = [f"s{number}" for number in range(60)]
    first = pd.DataFrame(X.T, [f"{number}_at" for number in range(120)], samples)
    first.insert(0, "Gene Symbol", symbols)
    first.to_csv(tmp_path / "first.csv", index_label="probe")
    pd.DataFrame({"sample": samples, "label": y}).to_csv(tmp_path / "sheet.csv", index=False)
    result = study(
        tmp_path / "first.csv", labels=tmp_path / "sheet.csv", panel_size=5, include="gene50"
    )
    assert "50_at" in result.panel["feature"].tolist()
    second = pd.DataFrame(X, columns=symbols).iloc[:, ::-1]
    assert (load_model(result.folder).predict(second) == result.model.predict(X)).all()


def test_decoys_pass_true_features_and_none_of_noise(study):
    result = study(cohort(120, shift=1.2, n_features=300), fdr=0.1)
    stable = pd.read_csv(result.folder / "stable.csv")
    listed = stable["feature"][stable["selected"]].str[1:].astype(int)
    assert (listed < 12).sum() >= 11
    assert (listed >= 12).sum() <= 3
    assert result["stability"]["overlap"] > 0.1
    noise = study(cohort(120, shift=0, n_features=300), fdr=0.05)
    assert noise["stable"]["n_selected"] == 0
    assert "No feature passes" in str(noise.digest())
    assert noise["stability"]["overlap"] < 0.1


def test_decoys_on_the_cluster_give_the_same_list(study, scheduler_address):
    alone = pd.read_csv(study(cohort(60, shift=1.2), fdr=0.2).folder / "stable.csv")
    with connect(scheduler_address):
        shared = pd.read_csv(study(cohort(60, shift=1.2), fdr=0.2).folder / "stable.csv")
    pd.testing.assert_frame_equal(alone, shared)


def donors(count, seed=0):
    """Thirty noisy cells of each."""
    rng = np.random.default_rng(seed)
    who = np.arange(count).repeat(30)
    X = rng.normal(size=(len(who), 20)) + 0.1 * rng.normal(size=(count, 20))[who]
    X[who % 2 == 1, :4] += 0.4
    return table(X, label=named(who % 2 == 1), donor=[f"d{number}" for number in who])


def test_a_label_of_donors_is_scored_and_predicted_by_donor(study, tmp_path):
    by_cell = study(donors(24), score_by="sample", out=tmp_path / "cells")
    result = study(donors(24))
    assert result["score_by"] == "group"
    assert sorted(result.predictions["sample"]) == sorted(f"d{number}" for number in range(24))
    assert result["estimate"]["score"] > by_cell["estimate"]["score"] + 0.15
    new = donors(10, seed=1)
    found = applied(result, new.drop(columns="label"))
    assert found["sample"].tolist() == [f"d{number}" for number in range(10)]
    assert (found["n_samples"] == 30).all()
    checked = evaluate(result, new, out=tmp_path / "checked")
    assert checked["n_scored"] == 10
    assert checked.predictions["predicted"].tolist() == found["predicted"].tolist()
    with pytest.raises(InputError, match="--group-column, or --score-by sample"):
        result.model.predict(new.drop(columns="donor"))


def test_a_measure_of_donors_is_predicted_by_donor(study):
    frame = donors(24)
    means = frame.iloc[:, :4].mean(axis=1).groupby(frame["donor"]).transform("mean")
    result = study(frame.assign(label=means))
    assert len(result.predictions) == 24
    assert result.predictions[["label", "predicted"]].corr().iloc[0, 1] > 0.7


@pytest.mark.parametrize("outcome", ["classes", "continuous"])
def test_a_learning_curve_rises_to_the_methods_own_score(tmp_path, outcome):
    frame = cohort(300, shift=0.55, n_features=300)
    if outcome == "continuous":
        frame["label"] = frame.iloc[:, :100].sum(axis=1)
    result = search(frame, methods="ridge", learning_curve=True, out=tmp_path)
    points = pd.DataFrame(result["learning_curve"]["points"])
    assert points["n_train"].tolist() == [30, 60, 120, 180, 240]
    assert points["score"].iloc[-1] == result["methods"]["ridge"]["score"]
    assert points["score"].iloc[0] < points["score"].iloc[-1] - 0.05
    assert (tmp_path / "figures" / "learning_curve.svg").exists()


def test_bare_classes_are_shown_with_their_column(tmp_path):
    frame = cohort(60, shift=1.5).rename(columns={"label": "relapse"})
    frame["relapse"] = (frame["relapse"] == "case").astype(int)
    search(frame, label_column="relapse", methods="ridge", out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<h1>relapse in " in page
    assert "As a test for relapse = 1" in page
    assert "were tuned" not in page
