import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from upath import UPath

from dimred_dask import METHODS
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.commands.replicate import draws
from dimred_dask.commands.replicate.cells import Cell
from dimred_dask.commands.replicate.claims import Beats, NearPublished, verdict
from dimred_dask.commands.replicate.experiments import Entry, Experiment, PaperTable, drawn, grid
from dimred_dask.commands.replicate.papers import PAPERS
from dimred_dask.commands.replicate.runner import run_experiment
from dimred_dask.commands.replicate.sources import IRIS
from dimred_dask.data.corruption import Corruption
from dimred_dask.engine.folds import TEST, TRAIN
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.registry import Registry
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_flows.cli import main
from tests.samples import blobs

X, Y = blobs(90, 8, spread=0.5)
SAMPLES = Samples(Matrix.holding(X), Classes(Y, ("a", "b", "c")))
HALF = Validation(holdout=0.5)


def test_both_protocols_equal_plain_loops(tmp_path):
    widths = [1, 2, 4, 8]
    entries = {PaperTable("t", ""): [Entry("PCA", "pca", grid(n_components=widths))]}
    experiment = Experiment("blobs", IRIS, HALF, 6, entries)
    (cell,), n_fits = run_experiment(experiment, SAMPLES, UPath(tmp_path))

    def scores(fold):
        models = [make_pipeline(PCA(d), KNeighborsClassifier(1)) for d in widths]
        fitted = [model.fit(X[fold.train], Y[fold.train]) for model in models]
        return [model.score(X[fold.test], Y[fold.test]) for model in fitted]

    nests = drawn(experiment, SAMPLES)[1]
    assert all(set(n.inner[0].train) | set(n.inner[0].test) == set(n.fold.train) for n in nests)
    assert cell.paper_protocol == pytest.approx(np.mean([max(scores(n.fold)) for n in nests]))
    chosen = [scores(n.fold)[np.argmax(scores(n.inner[0]))] for n in nests]
    assert cell.honest == pytest.approx(np.mean(chosen))
    assert cell.honest < cell.paper_protocol
    assert n_fits == 48
    assert run_experiment(experiment, SAMPLES, UPath(tmp_path)) == ([cell], 0)


def test_noise_is_drawn_afresh_with_its_share_mean_and_variance():
    wide = 3 * np.random.default_rng(1).normal(size=(90, 400))
    noise = Corruption("noise", 0.3, 5**0.5, shift=2)
    experiment = Experiment("blobs", IRIS, HALF, 2, {}, corruption=noise)
    stacked = drawn(experiment, SAMPLES.with_matrix(Matrix.holding(wide)))[0].matrix.read()
    first, second = (copy - wide for copy in np.split(stacked, 2))
    noisy = first[first.any(axis=1)] / wide.std(axis=0)
    assert len(noisy) == 27
    assert_allclose([noisy.mean(), noisy.var()], [2, 5], rtol=0.05)
    assert (first.any(axis=1) != second.any(axis=1)).any()


def test_damage_to_labels_spares_the_test_rows():
    rng = np.random.default_rng(0)
    few = draws.FewLabels(5)(draws.Draw(X, Y, rng.choice([TRAIN, TEST], 90)), rng)
    wrong, tested = draws.WrongLabels(0.2)(few, rng), few.roles == TEST
    assert_array_equal(np.bincount(few.y[few.taught]), [5, 5, 5])
    assert (wrong.shares[few.taught].argmax(axis=1) != Y[few.taught]).sum() == 3
    assert_array_equal(wrong.shares[tested].argmax(axis=1), Y[tested])
    assert_allclose(draws.neighbor_shares(wrong, rng).shares[few.taught].sum(axis=1), 1)


def test_a_class_may_lose_all_its_labels_to_others(tmp_path):
    def without_first_class(draw, rng):
        return replace(draw, memberships=np.eye(3)[np.maximum(draw.y, 1)])

    entries = {PaperTable("t", ""): [Entry("SELF", "sflfda")]}
    experiment = Experiment("blobs", IRIS, HALF, 1, entries, changes=[without_first_class])
    (cell,), _ = run_experiment(experiment, SAMPLES, UPath(tmp_path))
    assert cell.n_failed == 0
    assert cell.honest > 1 / 3


def test_a_claim_says_where_it_holds():
    scores = {("one", "A"): 0.9, ("one", "B"): 0.8, ("two", "A"): 0.7, ("two", "B"): 0.7}
    cells = [Cell("t", *key, 0.91, s, None, None, None, 1, 1, 0, "") for key, s in scores.items()]
    assert verdict(Beats("", ["A"], ["B"]), cells, "paper_protocol") == "only on one (1 of 2)"
    assert verdict(Beats("", ["B"], ["A"]), cells, "paper_protocol") == "fails (0 of 2)"
    assert verdict(NearPublished("A", 25), cells, "paper_protocol") == "holds (2 of 2)"
    assert verdict(NearPublished("A", 25), cells, "honest") == "not tested"


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", PAPERS)
def test_claims_and_figures_name_rows_that_exist(name, full):
    rows = {}
    for experiment in PAPERS[name](full).experiments:
        for table, entries in experiment.entries.items():
            rows.setdefault(table, {}).update({entry.name: entry for entry in entries})
    for table, entries in rows.items():
        contests = [claim for claim in table.claims if isinstance(claim, Beats)]
        named = {row for claim in contests for row in (*claim.winners, *claim.rivals)}
        assert named | {row for row, _ in table.published} <= entries.keys()
        for entry in entries.values():
            steps = Registry().steps(entry.method, entry.settings[-1])
            assert len(steps) == (entry.method in METHODS)


def test_missing_files_are_skipped_and_iris_matches(scheduler_address, tmp_path, browser_page):
    (data := tmp_path / "data").mkdir()
    out, flags = tmp_path / "out", ["--scheduler", scheduler_address, "--no-tracking"]
    assert main(["replicate", "lowrank", "--data-dir", str(data), "--out", str(out), *flags]) == 0
    (iris,) = json.loads((out / "summary.json").read_text())["probes"]
    orders = {row["method"]: row["ours"] for row in iris["rows"]}
    assert (orders["low-rank"], orders["variance"]) == ("4 3 1 2", "3 1 4 2")
    assert pd.read_csv(out / "results.csv").empty
    browser_page.goto((out / "report.html").as_uri())
    assert "there is no ORL.mat. Get it from" in browser_page.text_content("#notes")
