"""The same faults under other headings and in other forms, and good data that looks like them."""

import numpy as np
import pandas as pd
import pytest

from dimred_dask import DimredWarning, InputError, load_model, read
from dimred_dask.data.samples.headings import is_technical, names_subjects
from tests.studies import finds_nothing, named, reads, subjects, table, two_classes

VALUES, WHO = subjects(20, 4, noise=2)
BY_SUBJECT = named(WHO % 2 == 1)
PATIENTS = np.array([f"P{number}" for number in WHO], dtype=object)
HALVED = np.tile([1, 0.5], 50)


@pytest.mark.parametrize(
    "heading",
    ["patient id:ch1", "Factor Value[individual]", "donor_label", "patients", "patient.1", "MRN"],
)
def test_an_archives_heading_names_subjects(heading):
    assert names_subjects(heading)


@pytest.mark.parametrize("heading", ["patient age", "donor_sex", "label", "sample", "mouse strain"])
def test_a_fact_about_a_subject_names_none(heading):
    assert not names_subjects(heading)


@pytest.mark.parametrize("heading", ["experiment", "chemistry", "10x_version", "run_group", "year"])
def test_a_heading_about_the_processing_is_technical(heading):
    assert is_technical(heading, holds_dates=False)


def test_subjects_are_found_in_an_index_and_in_merged_cells(study):
    frame = table(VALUES, label=BY_SUBJECT)
    index = pd.MultiIndex.from_arrays([PATIENTS, np.arange(80) % 4], names=["patient", "visit"])
    assert study(frame.set_axis(index))["n_groups"] == 20
    assert (
        study(frame.assign(patient=np.where(np.arange(80) % 4, None, PATIENTS)))["n_groups"] == 20
    )


def test_named_groups_do_not_part_a_patients_samples(study):
    frame = table(VALUES, label=BY_SUBJECT, patient=PATIENTS)
    assert study(frame.assign(pair=np.arange(80) // 2), group_column="pair")["n_groups"] == 20
    with pytest.raises(InputError, match="samples in several of the groups"):
        study(frame.assign(visit=np.arange(80) % 4), group_column="visit")


def test_one_donor_for_each_of_many_drugs_is_refused(study):
    with pytest.raises(InputError, match="recognising them"):
        study(table(VALUES, label=[f"drug {number}" for number in WHO], donor=PATIENTS))


@pytest.mark.parametrize(
    ("heading", "words"),
    [("cohort", ["case", "control"]), ("site", ["lung", "colon"]), ("animal", ["KO", "WT"])],
)
def test_a_column_that_restates_the_label_is_no_batch_and_no_subject(heading, words, study):
    values, labels = two_classes(60)
    summary = study(table(values, label=labels, **{heading: np.where(labels == "case", *words)}))
    assert (summary["confounders"], summary["n_groups"]) == ([], None)


def test_a_marker_may_share_a_word_with_the_label_but_a_finer_code_is_refused(study):
    values, labels = two_classes(60, shift=0)
    is_case = labels == "case"
    frame = table(values[:, 1:20], cell_type=labels, cell_size=values[:, 0] + 10 * is_case)
    assert study(frame, label_column="cell_type")["alarms"] == []
    frame = table(values, disease=labels, disease_code=is_case * (1 + np.arange(60) % 3))
    with pytest.raises(InputError, match="copy of the label"):
        study(frame, label_column="disease")


@pytest.mark.parametrize("form", ["per 10,000 and logged", "logged"])
def test_depth_is_seen_through_a_normalisation(form, study):
    def normalised(counts):
        if form == "logged":
            return np.log2(1 + counts)
        return np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))

    counts, labels = reads(100, -1, HALVED)
    with pytest.raises(InputError, match="normalised or logged"):
        study(normalised(counts), labels=labels)
    counts, labels = reads(100, -1, HALVED, fold=8)
    assert study(normalised(counts), labels=labels)["estimate"]["score"] > 0.9


@pytest.mark.parametrize(("heading", "digits"), [("age", 0), ("pc1", 2)])
def test_a_clinical_column_among_counts_cannot_measure_their_depth(heading, digits, study):
    counts, labels = reads(100, 4, HALVED)
    column = np.random.default_rng(0).normal(50, 3, 100).round(digits)
    frame = table(counts, label=labels, **{heading: column})
    with pytest.raises(InputError, match=f"--covariates {heading}"):
        study(frame)
    assert finds_nothing(study(frame, covariates=[heading]))


def test_a_few_failed_libraries_do_not_set_the_depth_of_the_rest(study):
    depths = np.tile([0.7, 1], 30)
    depths[:8:2] = 0.002
    counts, labels = reads(60, 2, depths, fold=3)
    assert study(counts, labels=labels)["estimate"]["score"] > 0.85


def test_logged_samples_among_counts_are_unknown(study, tmp_path):
    counts, labels = reads(60, 2, fold=3)
    study(counts, labels=labels)
    new, truth = reads(40, 2, fold=3, seed=1)
    new = np.vstack([np.log2(1 + new[:15]), new[15:]])
    with pytest.warns(DimredWarning, match="15 of 40 samples hold what look like logs"):
        predicted = load_model(tmp_path / "run").predict(new)
    assert predicted.tolist() == ["unknown"] * 15 + truth[15:].tolist()


@pytest.mark.parametrize("code", [-1, 99, -32768])
def test_a_rarer_code_is_asked_about_and_a_model_takes_the_answer(code, study, tmp_path):
    values, labels = two_classes(60, n_features=30)
    study(values + 20, labels=labels)
    coded = np.where(np.random.default_rng(1).random(values.shape) < 0.05, code, values + 20)
    model = load_model(tmp_path / "run")
    with pytest.raises(InputError, match=f"--missing-values={code}"):
        model.predict(coded)
    assert np.mean(model.predict(read(coded, missing_values=[code])) == labels) > 0.9


@pytest.mark.parametrize(("classes", "n_kept"), [(["a", "b", "-"], 2), (["+", "++", "-"], 3)])
def test_a_dash_is_a_class_only_beside_a_plus(classes, n_kept):
    labels = read(table(VALUES[:9], label=classes * 3)).labels
    assert pd.Series(labels).nunique() == n_kept


def test_prototypes_stay_calibrated_when_the_last_fit_gives_each_class_a_second(study, tmp_path):
    """Seven samples of a class make two cells, and an inner fold's four or five make one."""
    rng = np.random.default_rng(0)
    people, centres = np.arange(340) % 20, rng.normal(size=(20, 40))
    values = centres[people] + rng.normal(size=(340, 40))
    study(values[:140], labels=people[:140], methods=["none"], classifiers=["prototypes"])
    model = load_model(tmp_path / "run")
    accuracy = np.mean(model.predict(values[140:]) == people[140:].astype(str))
    assert model.predict_proba(values[140:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)
    assert np.mean(model.predict(values[140:], reject=0.05) == "unknown") < 0.1
