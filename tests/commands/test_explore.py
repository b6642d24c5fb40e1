import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import RidgeCV
from sklearn.metrics import adjusted_rand_score

import dimred_dask
from dimred_dask import DimredWarning, InputError, load_model
from dimred_dask.commands.common.folder_result import FolderResult
from dimred_dask.commands.explore.cluster_count import count_clusters
from dimred_dask.commands.explore.split_halves import halves
from dimred_dask.commands.explore.wording import alarms, verdict_sentences
from dimred_dask.data.names import in_natural_order
from dimred_flows.cli import main

KINDS = np.repeat([0, 1, 2], [40, 30, 20])
MARKS = KINDS[:, None] == np.arange(60) // 6  # Each kind is high in six features of its own.
X = np.random.default_rng(0).normal(size=(90, 60)) + 5 * MARKS


def table(values=X, **columns):
    frame = pd.DataFrame(values).add_prefix("g")
    return frame.assign(id=[f"s{n}" for n in range(len(frame))], **columns)


@pytest.fixture
def explore(tmp_path, monkeypatch):
    def explore(frame, **settings):
        frame.to_csv(data := tmp_path / "data.csv", index=False)
        settings = {"methods": ["laplacian"], "n_features": 10, "out": tmp_path / "out"} | settings
        return dimred_dask.explore(data=data, samples_in="rows", **settings)

    monkeypatch.setattr(FolderResult, "write_page", lambda result, folder: [])
    return explore


CLOUDS = {
    "noise": lambda rng: rng.normal(size=(60, 30)),
    "long": lambda rng: rng.normal(size=(60, 4)) * [30, 3, 1, 1],
    "with outliers": lambda rng: rng.normal(size=(60, 10)) * np.c_[[20] * 2 + [1] * 58],
}


@pytest.mark.parametrize("cloud", CLOUDS)
def test_one_cloud_has_no_clusters_and_its_p_is_uniform(cloud):
    counts = [count_clusters(CLOUDS[cloud](np.random.default_rng(n)), 8, 100) for n in range(12)]
    assert sum(count.n_clusters > 1 for count in counts) <= 1
    assert 0.25 < np.mean([count.p_value for count in counts]) < 0.75


@pytest.mark.parametrize("sizes", [(30, 30), (80, 6), (20, 20, 20, 20, 20)])
def test_planted_clusters_are_counted_despite_an_outlier(sizes):
    kinds = np.repeat(range(len(sizes)), sizes)
    Z = np.random.default_rng(0).normal(size=(len(kinds), 8)) + 9 * np.eye(8)[kinds]
    count = count_clusters(np.vstack([Z, np.full(8, 1000)]), 10, 0)
    assert (count.n_clusters, list(count.outliers)) == (len(sizes), [len(Z)])


def test_a_finer_partition_can_be_asked_for_but_not_forced():
    noise = np.random.default_rng(0).normal(size=(90, 4))
    Z = noise + np.array([[0, 0, 0, 0], [60, 0, 0, 0], [60, 4.2, 0, 0]])[KINDS]
    assert [count_clusters(Z, 6, 0, least).n_clusters for least in (2, 3, 50)] == [2, 3, 2]
    assert count_clusters(noise, 6, 0, 3).n_clusters == 1


def test_a_command_finds_marks_and_saves_the_clusters(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table().to_csv("data.csv", index=False)
    rng, names = np.random.default_rng(1), np.array(["<b>T", "B", "=NK"])
    sheet = {"type": names[KINDS], "age": KINDS * 20 + rng.random(90), "site": rng.choice(2, 90)}
    table(X[:, :0], **sheet).sample(frac=1, random_state=0).to_csv("sheet.csv", index=False)
    flags = ["--labels", "sheet.csv", "--n-features", "10", "--out", "out", "--no-tracking"]
    assert main(["explore", "data.csv", *flags]) == 0
    assert "supports 3 clusters, of 20 to 40 samples" in capsys.readouterr().out
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    clusters = pd.read_csv("out/clusters.csv")
    assert clusters.to_dict("list") == {"sample": list(table()["id"]), "cluster": list(KINDS + 1)}
    scores = {own["column"]: round(own["score"], 1) for own in summary["associations"]}
    assert scores == {"type": 1, "age": 0.9, "site": 0}
    markers = pd.read_csv("out/markers.csv").groupby("cluster").head(6)
    assert_array_equal(markers["feature"].str[1:].astype(int) // 6 + 1, markers["cluster"])
    methods = summary["methods"]
    assert [name for name, own in methods.items() if own["failure"]] == []
    assert (
        methods["variance"]["feature_stability"]
        > 0.6
        > 0.2
        > methods["random"]["feature_stability"]
    )
    assert methods["pca"]["cluster_stability"] > 0.9
    assert set(pd.read_csv("out/features.csv")["method"]) >= {"ispca", "lowrank", "variance"}
    assert "<b>T" not in (page := (tmp_path / "out/report.html").read_text())
    assert main(["report", "out"]) == 0
    assert (tmp_path / "out/report.html").read_text() == page

    table(rng.normal(size=X.shape) + 5 * MARKS).iloc[:, ::-1].to_csv("new.csv", index=False)
    assert main(["apply", "out", "new.csv", "--out", "labelled.csv"]) == 0
    assert "note" not in capsys.readouterr().err.replace("note: Left out", "")
    assert_array_equal(pd.read_csv("labelled.csv")["predicted"], KINDS + 1)


def test_prediction_equals_a_plain_loop(explore):
    found, scores = explore(table())["methods"]["variance"], []
    for fold in (fold for pair in halves(90, 0) for fold in pair):
        train, held = fold.train, np.setdiff1d(np.arange(90), fold.train)
        order = np.argsort(-X[train].var(axis=0))
        Z, T = ((A - A[train].mean(axis=0)) / A.std(axis=0) for A in np.split(X[:, order], [10], 1))
        guesses = RidgeCV(np.logspace(-2, 6, 9)).fit(Z[train], T[train]).predict(Z[held])
        scores.append(1 - ((T[held] - guesses) ** 2).sum() / (T[held] ** 2).sum())
    assert found["by_half"] == pytest.approx(scores)


def test_in_noise_nothing_is_found_and_no_projection_sees_its_targets(explore, tmp_path):
    noise = np.random.default_rng(0).normal(size=(200, 20))
    summary = explore(table(noise), methods=["pca", "laplacian"])
    assert summary["n_clusters"] == 1
    assert all(own["prediction"] < 0.005 for own in summary["methods"].values())
    assert [text[:11] for text in verdict_sentences(summary)] == ["No distinct", "No selector"]
    assert set(load_model(tmp_path / "out").predict(noise)) == {"1"}


@pytest.mark.parametrize("shape", ["line", "arc"])
def test_a_gradient_has_no_distinct_clusters(shape, explore):
    rng, places = np.random.default_rng(0), np.linspace(0, 3, 200)
    path = np.column_stack([np.sin(places), np.cos(places)] if shape == "arc" else [places])
    summary = explore(
        table(rng.normal(size=(200, 30)) + 3 * path @ rng.normal(size=(len(path.T), 30)))
    )
    assert summary["n_clusters"] == 1
    assert "may form a gradient" in verdict_sentences(summary)[0]


def test_a_winding_trajectory_and_an_even_sheet_have_no_distinct_clusters(explore):
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 300)[:, None]
    waves = 6 * np.exp(-(((times - rng.random(80)) / 0.2) ** 2))
    assert explore(table(waves + rng.normal(size=(300, 80))))["n_clusters"] == 1
    sheet = 3 * rng.uniform(-1, 1, (300, 2)) @ rng.normal(size=(2, 80))
    assert explore(table(sheet + rng.normal(size=(300, 80))))["n_clusters"] == 1


def test_small_clusters_that_all_lie_close_are_no_gradient():
    Z = 3.7 * np.eye(10)[np.arange(60) % 5] + np.random.default_rng(0).normal(size=(60, 10))
    assert count_clusters(Z, 8, 0).n_clusters >= 4


def test_depth_makes_no_clusters_and_hides_none(explore):
    rng, depths = np.random.default_rng(0), np.tile([0.2, 2], 45)[:, None]
    rates = rng.lognormal(1, 2, 200)
    assert explore(table(rng.poisson(depths * rates)))["n_clusters"] == 1
    types = rng.lognormal(0, 0.8, (3, 200))[KINDS]
    assert explore(table(rng.poisson(depths * rates * types)))["n_clusters"] == 3
    with pytest.warns(DimredWarning, match="Library size alone"):
        named = explore(table(rng.poisson(depths * rates)), preprocess="log_cpm,standardize")
    assert "Library size alone" in alarms(named)[0]


@pytest.mark.parametrize("named", [False, True])
def test_replicates_are_no_clusters(named, explore):
    rng, who = np.random.default_rng(0), np.arange(60) // 4
    X = rng.normal(size=(15, 100))[who] + (1.2 if named else 0.3) * rng.normal(size=(60, 100))
    summary = explore(table(X, **({"donor": who} if named else {})))
    assert (summary["n_clusters"], summary["n_learnt_from"]) == (1, 15)


def test_plain_clusters_within_far_ones_are_counted(explore):
    rng = np.random.default_rng(0)
    centres = np.repeat(50 * np.eye(8)[:3], 2, axis=0) + np.tile(8 * np.eye(8)[6:], (3, 1))
    Z = centres[np.arange(120) % 6] + rng.normal(size=(120, 8))
    assert count_clusters(Z, 10, 0).n_clusters == 6
    verdict = " ".join(verdict_sentences(explore(table(Z), preprocess=[], n_features=4)))
    assert "higher for 3 clusters" in verdict
    assert "all 6 are plainly apart" in verdict


def test_clusters_are_listed_by_their_numbers():
    names = ["cluster 10", "cluster 2", "10", "cluster 1", "9"]
    assert in_natural_order(names) == ["9", "10", "cluster 1", "cluster 2", "cluster 10"]


def test_labels_play_no_part(explore):
    plain, labelled = explore(table()), explore(table(label=np.arange(90) % 2))
    assert [plain[key] for key in ("tried", "methods")] == [labelled["tried"], labelled["methods"]]


def test_replicates_are_no_clusters_unless_grouping_is_turned_off(explore):
    rng, patients = np.random.default_rng(0), np.repeat(range(15), 4)
    frame = table(rng.normal(size=(15, 30))[patients] + 0.1 * rng.normal(size=(60, 30)))
    assert explore(frame, group_column="none")["n_clusters"] > 1
    assert explore(frame)["n_clusters"] == 1
    assert explore(frame.assign(patient=patients), group_column="patient")["n_clusters"] == 1
    with pytest.raises(InputError, match="give them as --batch-column"):
        explore(frame.assign(patient=patients % 3), group_column="patient")


def test_clusters_that_are_batches_draw_a_warning_and_go_when_corrected(explore):
    frame = table(plate=KINDS)
    assert "follow the batches" in alarms(explore(frame, batch_column="plate"))[0]
    assert (
        explore(frame, batch_column="plate", preprocess="auto,correct_batches")["n_clusters"] == 1
    )


def test_a_cluster_learns_the_same_from_a_sample_and_labels_all(explore, tmp_path, request):
    here = explore(table(), max_samples=60)
    request.getfixturevalue("client")
    there = explore(table(), max_samples=60, out=tmp_path / "there")
    assert (there["n_learnt_from"], there["p_value"]) == (60, here["p_value"])
    assert there["methods"]["laplacian"]["by_half"] == pytest.approx(
        here["methods"]["laplacian"]["by_half"]
    )
    assert adjusted_rand_score(pd.read_csv(tmp_path / "there/clusters.csv")["cluster"], KINDS) == 1


@pytest.mark.parametrize(
    ("values", "message"),
    [(X[:8], "at least 12"), (X[:, :1], "at least 12"), (0 * X, "vary|equal|constant")],
)
def test_too_little_data_is_refused(explore, values, message):
    with pytest.raises(InputError, match=message):
        explore(table(values))


def test_a_supervised_method_is_refused_by_name(capsys):
    assert main(["explore", "sample:iris", "--methods", "LDA", "--out", "x", "--no-tracking"]) == 2
    assert "lda learns from labels" in capsys.readouterr().err


def test_markers_are_highest_in_their_cluster_and_a_batch_is_named(tmp_path):
    rng = np.random.default_rng(0)
    clusters = np.arange(90) % 3
    X = rng.normal(size=(90, 30)) + 4 * rng.normal(size=(3, 30))[clusters]
    frame = pd.DataFrame(X).add_prefix("g").assign(study=np.array(["x", "y", "y"])[clusters])
    found = dimred_dask.explore(frame, methods=["pca"], out=tmp_path)
    means = frame.drop(columns="study").groupby(found.clusters["cluster"]).mean()
    assert list(means.idxmax()[found.markers["feature"]]) == list(found.markers["cluster"])
    assert "may be a batch effect" in repr(found).replace("\n", " ")
    assert set(pd.read_csv(tmp_path / "figures/column-1.csv")["label"]) == {"x", "y"}
    assert 3 in set(pd.read_csv(tmp_path / "figures/count.csv")["clusters"])
