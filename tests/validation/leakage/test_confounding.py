"""A batch that tells the label, or a copy of the label, is refused with a design that works."""

import re
import shlex

import numpy as np
import pytest

from dimred_dask import DimredWarning, InputError, fit
from dimred_dask.commands.search.verdict import search_alarms, search_verdict
from dimred_dask.data.samples.headings import is_technical
from tests.studies import finds_nothing, named, table, two_classes

IS_CASE = np.arange(72) >= 36
LABELS = named(IS_CASE)
NOISE = np.random.default_rng(1).normal(size=(72, 150))
MOSTLY = np.where(np.arange(72) % 6 == 0, ~IS_CASE, IS_CASE).astype(int)


def with_effects(batches, values=NOISE):
    return values + 0.7 * np.random.default_rng(2).normal(size=(12, 150))[batches]


def in_a_sheet(values, **columns):
    """The data and the settings that give it a sheet, in which numbers are no features."""
    ids = [f"s{number}" for number in range(len(values))]
    sheet = table(values[:, :0], sample=ids, **columns)
    return table(values, sample=ids), {"labels": sheet}


@pytest.mark.parametrize(
    ("heading", "levels"),
    [
        ("batch", ["B1", "B2"]),
        ("Sequencing.Run", [7, 8]),
        ("scanDate", ["2005-06-01", "2005-10-11"]),
        ("when", ["2005-06", "2005-10"]),
        ("site", ["north", "south"]),
    ],
)
def test_a_class_that_is_a_batch_is_refused(heading, levels, study):
    batches = IS_CASE.astype(int)
    frame, sheet = in_a_sheet(
        with_effects(batches), label=LABELS, **{heading: np.take(levels, batches)}
    )
    with pytest.raises(InputError, match=rf"confounded with '{heading}'.*No split"):
        study(frame, **sheet)


@pytest.mark.parametrize("as_feature", [False, True])
@pytest.mark.parametrize("batches", [MOSTLY, np.arange(72) // 6], ids=["two", "twelve"])
def test_the_design_that_is_named_runs_and_finds_nothing(batches, as_feature, study):
    column = batches if as_feature else [f"plate {number}" for number in batches]
    frame = table(with_effects(batches), label=LABELS, batch=column)
    with pytest.raises(InputError) as refusal:
        study(frame)
    flag, value = shlex.split(re.search(r"with (--\S+ .*?)\. To go on", str(refusal.value))[1])
    design = (
        {"group_column": value}
        if flag == "--group-column"
        else {"validation": {"test_where": value}}
    )
    assert finds_nothing(study(frame, **design))


def test_a_refusal_can_be_overruled_and_the_result_says_so(study):
    frame = table(with_effects(MOSTLY), label=LABELS, batch=np.take(["x", "y"], MOSTLY))
    with pytest.warns(DimredWarning, match="--allow confounding was given"):
        summary = study(frame, allow="Confounding")
    assert (summary["allow"], len(search_alarms(summary))) == (["confounding"], 1)
    with pytest.raises(InputError, match="Unknown check 'batch'"):
        study(frame, allow=["batch"])


def test_a_signal_that_holds_across_batches_runs_under_an_alarm(study):
    values = with_effects(MOSTLY, NOISE + 4 * np.outer(IS_CASE, np.arange(150) < 12))
    with pytest.warns(DimredWarning, match="can partly be told from 'batch'"):
        summary = study(table(values, label=LABELS, batch=np.take(["x", "y"], MOSTLY)))
    assert summary["estimate"]["score"] > 0.95


def test_a_fit_is_checked_as_a_search_is(tmp_path):
    frame = table(with_effects(MOSTLY), label=LABELS, batch=np.take(["x", "y"], MOSTLY))
    frame.to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(InputError, match="confounded with 'batch'"):
        fit(data=tmp_path / "x.csv", method="lda", out=tmp_path / "model")


def test_a_clinical_sheet_raises_no_alarm(study):
    rng = np.random.default_rng(0)
    frame, sheet = in_a_sheet(
        NOISE + np.outer(IS_CASE, np.arange(150) < 30),
        label=LABELS,
        batch=np.arange(72) % 3,
        age=50 + 15 * IS_CASE + rng.integers(10, size=72),
        tumor_site=np.where(IS_CASE, "colon", "none"),
        days_to_death=np.where(IS_CASE, rng.integers(900, size=72), np.nan),
        date_of_diagnosis=np.where(IS_CASE, "2020-01-05", ""),
        OS_months=60 - 30 * IS_CASE + rng.integers(10, size=72),
    )
    assert search_alarms(study(frame, **sheet)) == []


@pytest.mark.parametrize("heading", ["study_arm", "PET scan", "hospitalised", "year_of_birth"])
def test_a_heading_about_the_patient_is_not_technical(heading):
    assert not is_technical(heading, holds_dates=False)


@pytest.mark.parametrize(
    "copy",
    [
        IS_CASE * 1,
        np.where(IS_CASE, 4.0, 2.0),
        np.where(np.arange(72) == 3, 1, IS_CASE),
        np.where(np.arange(72) % 9 == 0, np.nan, IS_CASE),
    ],
    ids=["exact", "recoded", "with a slip", "with gaps"],
)
@pytest.mark.parametrize("n_features", [8, 150])
def test_a_copy_of_the_label_is_refused(copy, n_features, study):
    frame = table(NOISE[:, :n_features], label=LABELS, status=copy)
    with pytest.raises(InputError, match=r"'status' look like a copy.*--drop-columns status\."):
        study(frame)
    assert finds_nothing(study(frame, drop_columns="status"))


def test_a_true_marker_and_a_true_genotype_are_no_copies(study):
    rng = np.random.default_rng(0)
    assert study(table(NOISE, label=LABELS, XIST=rng.poisson(50, 72) * IS_CASE))["alarms"] == []
    genotypes = table(rng.integers(3, size=(72, 150)), label=LABELS, rs1=2 * IS_CASE)
    assert "tells all classes apart: 'rs1'" in " ".join(study(genotypes)["notes"])


def test_nothing_is_recommended_that_does_not_beat_chance(study):
    values, labels = two_classes(40, shift=0)
    advice, score, *_ = search_verdict(study(table(values, label=labels)))
    assert advice.startswith("No method is recommended")
    assert not score.startswith("Expect")


def test_a_test_set_of_other_classes_alone_is_refused(study):
    labels = np.repeat(list("abcd"), 18)
    frame = table(NOISE, label=labels, side=np.where(IS_CASE, "new", "old"))
    with pytest.raises(InputError, match="every prediction would be wrong"):
        study(frame, validation={"test_where": "side=new"})
