"""A saved model on another cohort: its score, other scales, absent features and strangers."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from dimred_dask import DimredWarning, InputError, evaluate, fit, load_model, search
from dimred_dask.commands.apply.run import run as apply_model
from dimred_dask.settings.model_use import Application
from tests.samples import blobs, write_table

_LOGS, _CODES = blobs(240, 120, n_classes=4, spread=0.3)
_RAW = pd.DataFrame(np.exp(_LOGS + np.linspace(4, 7, 120))).add_prefix("g")
_NAMES = np.array(["ALL", "AML", "CLL", "stranger"], dtype=object)[_CODES]
_KNOWN, _EVEN = _CODES < 3, np.arange(240) % 2 == 0
TRAIN, NEW = _RAW[_KNOWN & _EVEN], _RAW[_KNOWN & ~_EVEN]
Y_TRAIN, Y_NEW = _NAMES[_KNOWN & _EVEN], _NAMES[_KNOWN & ~_EVEN]
STRANGERS = _RAW[~_KNOWN] * np.exp(np.random.default_rng(1).normal(size=120))
CHANGES = {
    "logged": np.log2,
    "z-scored": lambda frame: (frame - frame.mean()) / frame.std(),
    "a fifth": lambda frame: frame / 5,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("cohorts") / "run"
    summary = search(TRAIN.assign(cancer=Y_TRAIN), label_column="cancer", methods=["lda"], out=out)
    assert summary["best"]["preprocess"] == ["asinh", "standardize"]
    return out


@pytest.fixture
def model(folder):
    return load_model(folder)


@pytest.fixture
def evaluated(folder, tmp_path):
    def evaluated(frame, **settings):
        frame.to_csv(tmp_path / "new.csv", index=False)
        paths = {"model": folder, "data": tmp_path / "new.csv", "out": tmp_path / "scored"}
        return evaluate(**paths, **settings)

    return evaluated


def notes_of(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DimredWarning)
        result = call(*arguments, **options)
    return result, " ".join(str(warning.message) for warning in caught)


def test_an_evaluation_gives_the_figures_of_scikit_learn(evaluated, model, tmp_path):
    scores, said = evaluated(NEW.assign(cancer=Y_NEW)), model.predict(NEW)
    assert 0.6 < scores["estimate"]["score"] < 1
    assert scores["estimate"]["score"] == pytest.approx(balanced_accuracy_score(Y_NEW, said))
    for name, shares in zip(model.classes, model.predict_proba(NEW).T, strict=True):
        own, inside, called = scores["by_class"][name], name == Y_NEW, said == name
        assert own["sensitivity"]["score"] == pytest.approx(recall_score(inside, called))
        assert own["specificity"]["score"] == pytest.approx(recall_score(~inside, ~called))
        assert own["auc"]["score"] == pytest.approx(roc_auc_score(inside, shares))
        ends = binomtest(int(called[inside].sum()), 30).proportion_ci(method="wilson")
        assert_allclose([own["sensitivity"][end] for end in ("low", "high")], ends, atol=1e-4)
    assert json.loads((tmp_path / "scored/summary.json").read_text()) == scores
    assert_array_equal(pd.read_csv(tmp_path / "scored/predictions.csv")["predicted"], said)
    assert f"{scores['estimate']['score']:.1%}" in (tmp_path / "scored/report.html").read_text()
    assert scores["notes"] == []


def test_labels_match_in_any_letter_case_and_unknown_classes_are_left_out(evaluated):
    plain = evaluated(NEW.assign(cancer=Y_NEW))
    lower = NEW.assign(cancer=[name.lower() for name in Y_NEW])
    mixed = evaluated(pd.concat([lower, STRANGERS[:4].assign(cancer="<b>MDS")]))
    assert mixed["estimate"] == plain["estimate"]
    assert "4 sample(s) have a class that the model does not know" in mixed["notes"][-1]


@pytest.mark.parametrize("digits", [None, 2])
def test_training_samples_are_left_out_of_the_score(digits, evaluated, tmp_path):
    train = (TRAIN if digits is None else TRAIN.round(digits)).assign(cancer=Y_TRAIN)
    plain, both = evaluated(NEW.assign(cancer=Y_NEW)), pd.concat([NEW.assign(cancer=Y_NEW), train])
    scores = evaluated(both)
    assert (scores["estimate"], scores["n_scored"]) == (plain["estimate"], 90)
    assert "90 of 180 samples were in the training data" in scores["notes"][-1]
    assert pd.read_csv(tmp_path / "scored/figures/confusion.csv")["count"].sum() == 90
    with pytest.raises(InputError, match=r"100% of these samples .* --allow overlap"):
        evaluated(train)
    with pytest.warns(DimredWarning, match="--allow overlap was given"):
        assert evaluated(both, allow="overlap")["n_scored"] == 180


def test_a_class_under_another_name_is_refused_unless_it_is_left_out(evaluated):
    frame = NEW.assign(cancer=np.where(Y_NEW == "CLL", "B-CLL", Y_NEW))
    with pytest.raises(InputError, match="has no 'CLL', but has 'B-CLL'"):
        evaluated(frame)
    assert evaluated(frame, missing_values="B-CLL")["n_scored"] == 60


def test_a_shifted_cohort_is_scored_under_an_alarm(evaluated, tmp_path):
    with pytest.warns(DimredWarning, match="do not fit the training data"):
        scores = evaluated(np.log2(NEW).assign(cancer=Y_NEW))
    assert scores["n_scored"] == 90
    assert 'role="alert">Warning: These values' in (tmp_path / "scored/report.html").read_text()


def test_a_patients_samples_count_once_in_the_interval(evaluated):
    plain = evaluated(NEW.assign(cancer=Y_NEW))["estimate"]
    grouped = evaluated(NEW.assign(cancer=Y_NEW, patient=np.arange(90) // 5))["estimate"]
    assert grouped["score"] == plain["score"]
    assert grouped["high"] - grouped["low"] > 1.8 * (plain["high"] - plain["low"])


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (NEW, {}, "has no labels to score by"),
        (NEW.assign(cancer=["x", "y"] * 45), {}, "None of the labels"),
        (NEW.assign(cancer="ALL"), {"scoring": "roc_auc"}, "needs two classes"),
        (NEW.assign(cancer=Y_NEW)[::10], {"rescale": "cohort"}, "at least 10 samples"),
        (NEW.assign(cancer=Y_NEW), {"reject": 0.001}, r"--reject 0\.011 or more"),
    ],
)
def test_what_cannot_be_scored_is_refused(frame, settings, message, evaluated):
    with pytest.raises(InputError, match=message):
        evaluated(frame, **settings)


def test_apply_scores_when_it_is_given_labels(folder, model, tmp_path):
    ids = [f"s{number}" for number in range(len(NEW))]
    NEW.set_axis(pd.Index(ids, name="sample")).to_csv(tmp_path / "new.csv")
    pd.DataFrame({"sample": ids, "Cancer": Y_NEW})[::-1].to_csv(tmp_path / "s.csv", index=False)
    paths = {"model": folder, "data": tmp_path / "new.csv", "out": tmp_path / "out.csv"}
    assert apply_model(Application(**paths)).scores is None
    scores = apply_model(Application(**paths, labels=tmp_path / "s.csv", overwrite=True)).scores
    score = balanced_accuracy_score(Y_NEW, model.predict(NEW))
    assert scores["estimate"]["score"] == pytest.approx(score)


@pytest.mark.parametrize("change", CHANGES)
def test_values_on_another_scale_are_refused_and_rescaling_mends_them(change, model):
    changed = CHANGES[change](NEW)
    with pytest.raises(InputError, match=r"try --rescale cohort.*--allow shift"):
        model.predict(changed)
    assert "--allow shift was given" in notes_of(model.predict, changed, allow="shift")[1]
    mended, notes = notes_of(model.predict, changed, rescale="cohort")
    assert "assumes a mix of classes like that of training" in notes
    assert np.mean(mended == model.predict(NEW)) > 0.9


@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(30), slice(0, None, 9)])
def test_like_values_do_not_warn_whatever_their_classes(rows, model):
    assert notes_of(model.predict, NEW[rows])[1] == ""


def test_rescaling_gives_each_feature_the_training_mean_and_spread(tmp_path):
    data = write_table(tmp_path / "train.csv", _LOGS[::2], _CODES[::2])
    model = fit(data=data, method="none", preprocess=[], out=tmp_path / "model")
    rescaled = notes_of(model.transform, 3 * _LOGS[1::2] + 5, rescale="cohort")[0]
    assert_allclose(rescaled.mean(axis=0), _LOGS[::2].mean(axis=0), atol=1e-9)
    assert_allclose(rescaled.std(axis=0), _LOGS[::2].std(axis=0))


def test_a_model_of_counts_takes_logged_values_only_when_rescaling(tmp_path):
    data = write_table(tmp_path / "train.csv", TRAIN.to_numpy().round(), Y_TRAIN)
    model = fit(data=data, method="ridge", preprocess="log_cpm", out=tmp_path / "model")
    logged = np.log2(NEW) - 8
    with pytest.raises(InputError, match="for logged values, --rescale cohort"):
        model.predict(logged)
    mended, notes = notes_of(model.predict, logged, rescale="cohort")
    assert "log_cpm was left out" in notes
    assert np.mean(mended == model.predict(NEW.round())) > 0.85


def test_absent_features_count_as_their_mean_and_their_weight_is_told(model, folder):
    panel = pd.read_csv(folder / "panel.csv")
    absent = list(panel["feature"][:3])
    with pytest.raises(InputError, match="--missing mean"):
        model.predict(NEW.drop(columns=absent))
    reduced, notes = notes_of(model.transform, NEW.drop(columns=absent), missing="mean")
    assert f"They hold {panel['weight'][:3].sum():.1%} of the model's weight." in notes
    cofactor = model._steps[0].cofactor
    means = np.sinh(np.arcsinh(TRAIN[absent] / cofactor).mean()) * cofactor
    assert_allclose(reduced, model.transform(NEW.assign(**means)), atol=1e-9)
    with pytest.raises(InputError, match="Fit again on the features that both have"):
        model.predict(NEW.iloc[:, :60], missing="mean")


def test_empty_cells_count_as_their_mean(model):
    gaps = NEW.assign(g5=NEW["g5"].mask(np.arange(90) < 2))
    reduced, notes = notes_of(model.transform, gaps)
    assert "2 empty cell(s)" in notes
    assert_allclose(reduced, model.transform(gaps.fillna(TRAIN["g5"].mean())))


def test_strangers_are_rejected_more_than_by_probability_and_few_others(model):
    lost, caught = (
        np.mean(notes_of(model.predict, X, reject=0.05)[0] == "unknown") for X in (NEW, STRANGERS)
    )
    sure, unsure = (notes_of(model.predict_proba, X)[0].max(axis=1) for X in (NEW, STRANGERS))
    assert lost <= 0.1
    assert caught > max(0.8, np.mean(unsure < np.quantile(sure, 0.1)))


def test_few_known_samples_are_rejected_by_a_model_that_fits_its_own_perfectly(tmp_path, no_report):
    X, y = blobs(900, 1000, spread=0.1)
    search(X[::10], labels=y[::10], methods=["ridge"], out=tmp_path)
    assert np.mean(load_model(tmp_path).predict(X[1::2], reject=0.05) == "unknown") <= 0.1


def test_a_rejected_sample_is_an_error_and_has_a_confidence(evaluated, tmp_path):
    frame = pd.concat([NEW.assign(cancer=Y_NEW), STRANGERS[:9].assign(cancer="MDS")])
    scores = evaluated(frame, reject=0.2)
    table = pd.read_csv(tmp_path / "scored/predictions.csv")
    rejected = table["predicted"] == "unknown"
    assert_array_equal(rejected, table["confidence"] <= 0.2)
    assert scores["rejected"] == {"known": rejected[:90].mean(), "strangers": rejected[90:].mean()}
    assert scores["estimate"]["score"] == pytest.approx(np.mean(table["predicted"][:90] == Y_NEW))


@pytest.mark.parametrize("option", [{"rescale": "cohort"}, {"missing": "mean"}, {"reject": 0.05}])
def test_a_model_of_format_1_says_to_fit_again(option):
    old = Path(__file__).parents[1] / "formats" / "v1"
    counts = pd.read_csv(old / "samples.csv").filter(regex=r"^g\d")
    with pytest.raises(InputError, match="Fit it again"):
        load_model(old / "run").predict(counts, **option)


@pytest.mark.parametrize("option", [{"rescale": "yes"}, {"missing": 0}, {"reject": 5}])
def test_an_option_takes_only_its_values(option, model):
    with pytest.raises(InputError, match=next(iter(option))):
        model.predict(NEW, **option)
