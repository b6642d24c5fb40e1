"""Samples that are not independent share a fold, whether or not anyone says so."""

import numpy as np
import pandas as pd
import pytest

from dimred_dask import InputError, Study, load_model, read, search
from dimred_dask.commands.search.verdict import search_verdict
from dimred_dask.data.samples.headings import names_subjects
from tests.studies import finds_nothing, in_turn, named, subjects, table, two_classes

# Too loose for the samples to be found as near copies, so that only a column can tell.
X, WHO = subjects(18, 4, noise=1.5)
LABELS = named(WHO % 2 == 1)


def folds_of(tmp_path):
    return pd.read_csv(tmp_path / "run/predictions.csv")["fold"]


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("patient", [f"P{n}" for n in WHO]),
        ("Donor ID", WHO + 100),
        ("donor", WHO),
        ("mouse", WHO.astype(float)),
        ("Subject.ID", [f"s{n}" if row % 2 else f"S{n} " for row, n in enumerate(WHO)]),
        ("MouseID", [f"{300 + n}_{row % 4 + 1}" for row, n in enumerate(WHO)]),
        ("id", [f"x{n}" for n in WHO]),
        ("sample", [f"TCGA-AB-{n:04}-0{row % 4}A" for row, n in enumerate(WHO)]),
    ],
)
def test_a_column_of_subjects_becomes_the_groups_and_no_feature(heading, values, study, tmp_path):
    summary = study(table(X, label=LABELS, **{heading: values}))
    assert (summary["n_groups"], summary["n_features"]) == (18, 150)
    assert folds_of(tmp_path).groupby(WHO).nunique().max() == 1
    assert finds_nothing(summary)


def test_a_row_of_donors_among_the_genes_is_no_gene(tmp_path):
    table(X[:8, :5], donor=WHO[:8] + 1).rename("s{}".format).T.rename_axis("gene").to_csv(
        tmp_path / "x.csv"
    )
    data = read(tmp_path / "x.csv")
    assert (data.X.shape, list(data.columns["donor"])) == ((8, 5), ["1"] * 4 + ["2"] * 4)


@pytest.mark.parametrize("heading", ["patient_age", "case", "donor sex", "animal weight", "ID"])
def test_other_headings_name_no_subjects(heading):
    assert not names_subjects(heading)


def test_grouping_can_be_turned_off(study):
    summary = study(table(X, label=LABELS, patient=WHO), group_column="None")
    assert summary["n_groups"] is None
    assert not finds_nothing(summary)


def test_the_study_file_repeats_a_run_of_a_frame_with_its_groups(study, tmp_path):
    first = study(table(X, label=LABELS, patient=WHO))
    assert search(Study.from_toml(tmp_path / "run/study.toml"))["estimate"] == first["estimate"]


@pytest.mark.parametrize("n_donors", [2, 4, 5])
def test_under_three_donors_a_class_are_refused(n_donors, study):
    cells, who = subjects(n_donors, 30, noise=2)
    with pytest.raises(InputError, match=r"column 'donor'.*takes 3 in each.*--group-column none"):
        study(table(cells, label=named(who % 2 == 1), donor=who))


def test_a_test_set_that_shares_its_patients_is_refused(study):
    frame = table(X, label=LABELS, patient=WHO, visit=np.tile(["a", "a", "a", "b"], 18))
    with pytest.raises(InputError, match="--test-where puts some of them on both sides"):
        study(frame, validation={"test_where": "visit=b"})


@pytest.mark.parametrize("n_donors", [1, 2, 3, 6])
def test_cell_types_within_donors_run_and_beat_chance(n_donors, study):
    cells, who = subjects(n_donors, 60, noise=3)
    cells[in_turn(len(who)), :20] += 5
    summary = study(table(cells, label=named(in_turn(len(who))), donor=who))
    assert summary["estimate"]["low"] > 0.6
    assert summary["n_groups"] == (n_donors if n_donors > 2 else None)
    assert ("the same 2 subjects" in " ".join(search_verdict(summary))) == (n_donors == 2)


def test_people_who_are_the_classes_are_no_groups(study):
    faces, who = subjects(12, 5)
    summary = study(table(faces, label=[f"name {n}" for n in who], subject=who))
    assert (summary["n_groups"], summary["estimate"]["score"]) == (None, 1)


@pytest.mark.parametrize(("noise", "n_features"), [(0, 150), (0, 6), (0.05, 150), (0.6, 150)])
def test_copies_and_near_copies_share_a_fold(noise, n_features, study, tmp_path):
    copies, who = subjects(24, 3, noise)
    summary = study(table(copies[:, :n_features], label=named(who % 2 == 1)))
    assert summary["n_groups"] == 24
    assert folds_of(tmp_path).groupby(who).nunique().max() == 1


def test_copies_are_found_among_thousands_of_samples(study):
    copies, who = subjects(800, 2, noise=0.05)
    assert study(table(copies[:, :30], label=named(who % 2 == 1)))["n_groups"] == 800


def test_one_copy_moves_no_other_sample_from_its_fold(study, tmp_path):
    values, labels = two_classes(60)
    study(table(values, label=labels))
    before = folds_of(tmp_path)
    values[58] = values[0]
    study(table(values, label=labels))
    assert list(folds_of(tmp_path)) == [*before[:58], before[0], before[59]]


def test_a_copy_of_a_test_sample_leaves_training(study):
    values, labels = two_classes(60)
    values[0] = values[58]
    frame = table(values, label=labels, side=np.repeat(["old", "new"], [40, 20]))
    assert study(frame, validation={"test_where": "side=new"})["design"]["n_model"] == 39


@pytest.mark.parametrize("kind", ["ratings", "plane", "tight classes"])
def test_samples_that_are_alike_by_chance_are_left_alone(kind, study):
    rng, y = np.random.default_rng(0), np.arange(240) % 20
    values = {
        "ratings": rng.integers(1, 4, size=(240, 5)),
        "plane": rng.normal(size=(240, 2)),
        "tight classes": 30 * rng.normal(size=(20, 40))[y] + rng.normal(size=(240, 40)),
    }
    assert study(table(values[kind], label=y))["n_groups"] is None


def test_a_model_needs_no_column_of_subjects(study, tmp_path):
    study(table(X, label=LABELS, donor=WHO))
    assert len(load_model(tmp_path / "run").predict(table(X))) == len(X)
