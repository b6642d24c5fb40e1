"""Scores that do not flatter, and folds that do not leak."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimred_dask import InputError
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.engine.folds import TEST, TRAIN
from dimred_dask.settings.validation import Validation
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.permutations import shuffle_labels
from dimred_dask.validation.splits import make_splits
from tests.samples import blobs


def samples_with(labels, groups=None):
    names = tuple(map(str, range(max(labels) + 1)))
    matrix, columns = (
        as_matrix(np.zeros((len(labels), 1))),
        {} if groups is None else {"group": groups},
    )
    return Samples(matrix, Classes(np.array(labels), names), columns=columns)


@pytest.mark.slow
def test_choosing_genes_inside_folds_finds_nothing_in_noise(run):
    draws = [np.random.default_rng(seed).normal(size=(60, 2000)).round(2) for seed in range(20)]
    settings = {"methods": {"fisher": {"n_features_to_select": 20}}, "validation": {"inner": 1}}
    scores = [run(X, np.arange(60) % 2, **settings)["estimate"]["score"] for X in draws]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)  # about three standard errors


def test_shuffled_labels_score_at_chance(run):
    X, y = blobs(240, 10, spread=2)
    methods = {"none": {}, "pca": {}, "lda": {}, "rssdaie": {"max_iter": 10}}
    summary = run(X, np.random.default_rng(0).permutation(y), methods=methods)
    assert summary["estimate"]["low"] < summary["chance"] == pytest.approx(1 / 3)
    assert summary["estimate"]["score"] == pytest.approx(1 / 3, abs=0.1)


@pytest.mark.slow
def test_replicates_flatter_only_if_grouping_is_turned_off(run):
    subject, scores = np.repeat(np.arange(30), 3), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(30, 200))[subject] + 0.01 * rng.normal(size=(90, 200))
        grouped = run(
            X, subject % 2, {"subject": subject}, group_column="subject", methods=["none"]
        )
        scores.append(grouped["estimate"]["score"])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.12)
    assert grouped["estimate"]["high"] - grouped["estimate"]["low"] > 0.4  # 30 subjects, not 90
    assert run(X, subject % 2, methods=["none"], group_column="none")["estimate"]["score"] > 0.9


@given(st.integers(0, 10**6), st.sampled_from([{}, {"holdout": 0.3}, {"inner": 1, "repeats": 2}]))
def test_no_group_or_outer_test_row_leaks_at_either_level(seed, settings):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(24), rng.integers(2, 5, 24))
    labels = np.where(np.diff(groups, prepend=-1) | (rng.random(len(groups)) < 0.7), groups % 2, -1)
    splits = make_splits(samples_with(labels, groups), Validation(seed=seed, **settings))
    for nest in splits.outer:
        for fold in (nest.fold, *nest.inner):
            assert set(groups[fold.train]).isdisjoint(groups[fold.test])
            assert set(labels[fold.test]) == set(labels[fold.train]) - {-1} == {0, 1}
        assert all((nest.fold.roles[fold.roles > 0] == TRAIN).all() for fold in nest.inner)
    if "holdout" not in settings:
        tested = sum(nest.fold.roles == TEST for nest in splits.outer)
        assert (tested == (labels >= 0) * settings.get("repeats", 1)).all()


def test_a_class_of_one_is_named_at_the_start_or_left_out(run, tmp_path):
    X, y = blobs(30, 4, 2)
    y = np.where(np.arange(30) == 5, "rare", y.astype(str))
    with pytest.raises(InputError, match=r"'rare' \(1\).*--drop-small-classes"):
        run(X, y)
    assert not (tmp_path / "run").exists()
    summary = run(X, y, validation={"drop_small_classes": True})
    assert (summary["n_samples"], list(summary["classes"])) == (29, ["0", "1"])
    assert "left out: 'rare' (1)" in summary["notes"][0]


def test_fold_counts_adapt_to_a_small_class_and_say_so():
    splits = make_splits(samples_with([0] * 20 + [1] * 3), Validation())
    assert [len(nest.inner) for nest in splits.outer] == [2, 2, 2]
    assert [note[:27] for note in splits.notes] == [
        "Using 3 outer folds, not 5:",
        "Using 2 inner folds, not 3:",
    ]


def test_a_fold_column_gives_the_outer_folds(run, tmp_path):
    X, y = blobs(48, 4)
    site = np.array(list("abc"))[np.arange(48) % 3]
    run(X, y, {"site": site}, fold_column="site")
    assert (pd.read_csv(tmp_path / "run" / "predictions.csv")["fold"] == np.arange(48) % 3).all()
    with pytest.raises(InputError, match="splits the group"):
        run(X, y, {"site": site, "who": np.arange(48) // 2}, fold_column="site", group_column="who")


def test_repeats_do_not_narrow_the_interval(run):
    X, y = blobs(60, 6, spread=0.5)
    one, five = (run(X, y, validation={"repeats": n})["estimate"] for n in (1, 5))
    assert five["high"] - five["low"] == pytest.approx(one["high"] - one["low"], abs=0.02)


def test_paired_differences_and_ties_tell_clear_gaps_from_none(run):
    X, y = blobs(120, 30, 2, spread=0)
    X[:, 0] += 6 * y
    methods = {"none": {}, "fisher": {"n_features_to_select": [1, 2]}, "pca": {"n_components": 30}}
    summary = run(X, y, methods=methods)
    assert summary["methods"]["fisher"]["versus_none"]["low"] > 0
    # They agree on all 120 samples, which leaves room for a gap of 1 - 0.05 ** (1 / 120).
    alike = {"score": 0, "low": -0.024655, "high": 0.024655}
    assert summary["methods"]["pca"]["versus_none"] == pytest.approx(alike, abs=1e-6)
    assert {tie["method"] for tie in summary["ties"]} == {"fisher"}


def test_the_permutation_test_tells_signal_from_noise(run):
    validation = {"permutations": 19, "outer": 2, "inner": 1}
    assert run(*blobs(40, 5, 2, spread=3), validation=validation)["permutation"]["p_value"] == 0.05
    assert run(*blobs(40, 5, 2, spread=0), validation=validation)["permutation"]["p_value"] > 0.05


def test_one_mixed_group_leaves_the_permutation_test_its_power(run):
    X, y = blobs(60, 5, 2, spread=3)
    who = np.arange(60) // 3
    who[29] = who[30]
    validation = {"permutations": 19, "outer": 2, "inner": 1}
    summary = run(X, y, {"who": who}, group_column="who", validation=validation)
    assert summary["permutation"]["p_value"] == 0.05


def test_shuffles_that_change_little_are_called_weak(run):
    X, y = blobs(120, 5, 2, spread=3)
    who = np.arange(120) // 15
    y[::15] = 1 - y[::15]  # Every group is nearly, but not quite, of one class.
    validation = {"permutations": 3, "outer": 2, "inner": 1}
    notes = run(X, y, {"who": who}, group_column="who", validation=validation)["notes"]
    assert "the permutation test has little power" in notes[-1]


@pytest.mark.parametrize("paired", [False, True])
def test_shuffles_respect_groups(paired):
    groups = np.tile(np.arange(20), 2)
    labels = np.arange(40) // 20 if paired else groups % 2
    shuffled = shuffle_labels(
        samples_with(labels, groups), np.arange(40), np.random.default_rng(0)
    ).y
    assert (shuffled != labels).any()
    assert ((shuffled[:20] != shuffled[20:]) == paired).all()


def test_random_features_do_not_look_stable(run, tmp_path):
    run(*blobs(40, 200), methods={"random": {"n_features_to_select": 10}})
    assert pd.read_csv(tmp_path / "run" / "features.csv")["frequency"].max() <= 0.6
