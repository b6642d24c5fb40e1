"""No score rests on library size in silence."""

import re

import dask
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats

from dimred_dask import DimredWarning, InputError, Study, load_model, read, search
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.data.store import ingest
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.steps.preprocessing.thinning import Thin, binomial_quantiles
from dimred_dask.steps.samples import Samples
from tests.samples import small_blocks, stored
from tests.studies import finds_nothing, reads, table

HALVED = np.tile([1, 0.4], 50)


@pytest.mark.parametrize("level", [6, 2, -1], ids=["filtered", "bulk", "cells"])
def test_classes_that_differ_only_in_depth_are_not_told_apart(level, study):
    counts, labels = reads(100, level, HALVED)
    assert finds_nothing(study(counts, labels=labels))


def test_a_true_difference_beside_one_of_depth_is_found_without_thinning(study):
    counts, labels = reads(100, 3, HALVED, fold=3)
    summary = study(counts, labels=labels)
    assert summary["estimate"]["score"] > 0.95
    assert summary["best"]["preprocess"] == ["drop_rare", "log_cpm", "standardize"]


def test_thinning_is_said_saved_and_repeated_by_the_study_file(study, tmp_path):
    counts, labels = reads(100, -1, HALVED)
    summary = study(counts, labels=labels)
    step = summary["best"]["preprocess"][0]
    assert f"thinned to {int(step.removeprefix('thin:')):,} reads" in " ".join(summary["notes"])
    fresh, truth = reads(600, -1, np.tile([1, 0.4], 300), seed=1)
    assert np.mean(load_model(tmp_path / "run").predict(fresh) == truth) < 0.58
    again = search(Study.from_toml(tmp_path / "run/study.toml"))
    assert (again["estimate"], again["fits"]["computed"]) == (summary["estimate"], 0)


def test_depth_can_be_allowed(study):
    counts, labels = reads(100, -1, HALVED)
    with pytest.warns(DimredWarning, match="--allow depth was given"):
        assert not finds_nothing(study(counts, labels=labels, allow="depth"))


@pytest.mark.parametrize("kind", ["steps are named", "fractions", "a narrow panel"])
def test_where_auto_cannot_mend_it_the_steps_that_are_named_do(kind, study):
    counts, labels = reads(100, 5, HALVED)
    values = {"fractions": counts * 0.9371, "a narrow panel": counts[:, :40]}.get(kind, counts)
    settings = {"preprocess": "log1p,standardize"} if kind == "steps are named" else {}
    with pytest.raises(InputError, match="--allow depth") as refusal:
        study(values, labels=labels, **settings)
    steps = re.search(r"--preprocess (\S+)\.", str(refusal.value))[1]
    assert finds_nothing(study(values, labels=labels, preprocess=steps))


@pytest.mark.parametrize(("measure", "are_counts"), [(None, True), ("tpm", False)])
def test_a_layout_says_whether_it_holds_counts_and_a_store_remembers(measure, are_counts, tmp_path):
    for name in "ab":
        (tmp_path / "quants" / name).mkdir(parents=True)
        lines = "target_id\tlength\teff_length\test_counts\ttpm\n"
        lines += "T1\t9\t8.5\t3.25\t1.5\nT2\t9\t8\t1\t2\n"
        (tmp_path / "quants" / name / "abundance.tsv").write_text(lines)
    ingest(tmp_path / "quants", tmp_path / "store", ReadOptions(matrix=measure))
    assert read(tmp_path / "store").origin.holds_counts == are_counts


def test_the_draws_are_scipys_binomial_quantiles():
    rng = np.random.default_rng(0)
    levels, shares = rng.random((2, 20_000))
    trials = np.ceil(rng.lognormal(2, 2, 20_000))
    gaps = np.abs(
        binomial_quantiles(levels, trials, shares) - stats.binom.ppf(levels, trials, shares)
    )
    assert gaps[trials <= 60].max() == 0
    assert np.mean(gaps > 1) < 0.002


def test_a_sample_is_thinned_alike_in_any_company_and_any_form(tmp_path):
    def thinned(X):
        return Thin(300).apply(Samples(as_matrix(X))).collect()

    counts = reads(40, 0, np.geomspace(0.1, 3, 40))[0]
    whole, is_deep = thinned(counts), counts.sum(axis=1) > 300
    assert_array_equal(whole[~is_deep], counts[~is_deep])
    assert whole[is_deep].sum(axis=1).mean() == pytest.approx(300, rel=0.03)
    assert_array_equal(thinned(counts[::-3]), whole[::-3])
    with dask.config.set(small_blocks(counts)):
        assert_array_equal(thinned(sparse.csr_array(counts)), whole)
        assert_array_equal(thinned(stored(counts, tmp_path)), whole)


def test_measurements_that_all_rise_in_one_class_are_no_depth(study):
    values = 10 + np.random.default_rng(0).normal(size=(60, 150)) + np.arange(60)[:, None] % 2
    assert study(table(values, label=np.arange(60) % 2))["estimate"]["score"] == 1
