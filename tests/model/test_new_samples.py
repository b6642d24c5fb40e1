"""A cohort unlike the training data is refused, and a single such sample is unknown."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine

from dimred_dask import DimredWarning, InputError, load_model
from dimred_dask.commands.apply.run import run as apply_model
from dimred_dask.settings.model_use import Application, Inbox
from dimred_tasks.inbox import arrivals
from tests.studies import reads, table, two_classes

LEVELS = np.random.default_rng(5).normal(6, 1.5, 150)


def intensities(n_samples, seed):
    values, labels = two_classes(n_samples, seed)
    return table(np.exp(LEVELS + 0.4 * values)), labels


@pytest.fixture
def trained(study, tmp_path):
    def trained(frame, labels, **settings):
        study(frame, labels=labels, **settings)
        return load_model(tmp_path / "run")

    return trained


@pytest.fixture
def applied(tmp_path):
    def applied(file, **settings):
        out = tmp_path / "out.csv"
        apply_model(
            Application(model=tmp_path / "run", data=file, out=out, overwrite=True, **settings)
        )
        return pd.read_csv(out)

    return applied


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda row: 0 * row, "one value throughout"),
        (lambda row: 0 * row + 100, "one value throughout"),
        (lambda row: np.nan * row, "mostly empty"),
        (lambda row: row.where(np.arange(150) > 120), "mostly empty"),
        (np.log2, "far outside"),
        (lambda row: 1000 * row, "far outside"),
    ],
)
def test_one_bad_sample_is_unknown_by_name_and_harms_no_other(
    spoil, reason, trained, applied, tmp_path
):
    model = trained(*intensities(60, 0))
    frame = intensities(12, 1)[0].rename("new{}".format).rename_axis("sample")
    labels, shares = model.predict(frame), model.predict_proba(frame)
    frame.loc["new3"] = spoil(frame.loc["new3"])
    frame.to_csv(tmp_path / "new.csv")
    labels[3], shares[3] = "unknown", np.nan
    with pytest.warns(DimredWarning) as caught:
        assert_array_equal(model.predict(frame), labels)
    assert any(reason in str(each.message) and "'new3'" in str(each.message) for each in caught)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        written = applied(tmp_path / "new.csv")
    assert_array_equal(written["predicted"], labels)
    assert_allclose(written.filter(like="probability"), shares)


@pytest.mark.filterwarnings("ignore::dimred_dask.DimredWarning")
def test_an_empty_sample_does_not_shape_a_rescaling(trained):
    model, frame = trained(*intensities(60, 0)), intensities(40, 1)[0] / 3
    with_empty = pd.concat([frame, 0 * frame[:3]], ignore_index=True)
    shares = model.predict_proba(with_empty, rescale="cohort")
    assert_allclose(shares[:40], model.predict_proba(frame, rescale="cohort"))


def test_an_inbox_refuses_what_python_does(trained, tmp_path):
    model, logged = trained(*intensities(60, 0)), np.log2(intensities(20, 1)[0])
    (tmp_path / "inbox").mkdir()
    logged.to_csv(tmp_path / "inbox/new.csv", index=False)
    inbox = Inbox(
        data=tmp_path / "inbox", model=tmp_path / "run", out=tmp_path / "done", settle_seconds=0
    )
    with pytest.raises(InputError) as in_python:
        model.predict(logged)
    with pytest.raises(InputError) as in_the_inbox:
        apply_model(*arrivals(inbox))
    assert str(in_python.value) == str(in_the_inbox.value)
    assert not list((tmp_path / "done").glob("*"))


@pytest.mark.parametrize(("feature", "factor"), [("alcohol", 0.01), ("proline", 1e-3), ("hue", 10)])
def test_one_feature_in_other_units_is_named(feature, factor, trained):
    wine = load_wine(as_frame=True)
    model = trained(wine.data[::2], wine.target[::2])
    new = wine.data[1::2]
    assert np.mean(model.predict(new) == wine.target[1::2].astype(str)) > 0.9
    with pytest.raises(InputError, match=f"'{feature}' do not fit"):
        model.predict(new.assign(**{feature: new[feature] * factor}))


def test_features_without_names_must_show_their_order(trained, applied, tmp_path):
    frame, labels = intensities(60, 0)
    model, new = trained(frame, labels), intensities(30, 1)[0]
    np.save(file := tmp_path / "new.npy", new)
    assert_array_equal(applied(file)["predicted"], model.predict(new))
    with pytest.raises(InputError, match="position"):
        model.predict(new.to_numpy()[:, ::-1])


def test_a_nameless_file_whose_order_cannot_be_told_needs_the_users_word(
    trained, applied, tmp_path
):
    values, labels = two_classes(60, shift=0)
    model, new = trained(table(values), labels), two_classes(30, 1, shift=0)[0]
    np.save(file := tmp_path / "new.npy", new)
    with pytest.raises(InputError, match="--allow position"):
        applied(file)
    with pytest.warns(DimredWarning, match="--allow position was given"):
        assert_array_equal(applied(file, allow="position")["predicted"], model.predict(new))


@pytest.mark.filterwarnings("ignore::dimred_dask.DimredWarning")
@pytest.mark.parametrize("centring", ["rescale", "batches"])
def test_a_cohort_of_one_class_is_not_centred(centring, trained):
    frame, labels = intensities(80, 0)
    if centring == "rescale":
        model, options = trained(frame, labels), {"rescale": "cohort"}
    else:
        frame["batch"] = np.repeat(["x", "y"], 40)
        model, options = (
            trained(frame, labels, batch_column="batch", preprocess="auto,correct_batches"),
            {},
        )
    new, truth = intensities(60, 1)
    assert np.mean(model.predict(new / 2, **options) == truth) > 0.9
    for name in ("case", "control"):
        with pytest.raises(InputError, match="mostly of one class"):
            model.predict(new[truth == name] / 2, **options)


def test_absent_taxa_can_count_as_zero(trained):
    counts, labels = reads(60, 0, fold=4)
    model, new = trained(table(counts), labels), table(reads(20, 0, fold=4, seed=1)[0])
    rare = new.columns[new.sum().argsort()[:30]]
    with pytest.warns(DimredWarning, match="are absent, and count as 0"):
        found = model.predict_proba(new.drop(columns=["g100", *rare]), missing="zero")
    assert_allclose(found, model.predict_proba(new.assign(g100=0, **dict.fromkeys(rare, 0))))
