"""Each metric against scikit-learn's, and each scorer against its own function."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics as reference

from dimred_dask import InputError
from dimred_dask.metrics import metrics
from dimred_dask.metrics.scorers import metric_for, require_scorable
from dimred_dask.targets.classes import Classes, ClassPrediction


def drawn(names):
    """Uneven classes, of which the last is the rarest; and probabilities with many ties."""
    rng = np.random.default_rng(len(names))
    y = np.sqrt(rng.integers(0, len(names) ** 2, 90)).astype(int)
    y = len(names) - 1 - y
    odds = rng.integers(1, 5, (90, len(names))) + 2 * np.eye(len(names))[y]
    shares = odds / odds.sum(axis=1, keepdims=True)
    target = Classes(y, names)
    return target.with_positive_class(target.shares), ClassPrediction(shares.argmax(1), shares)


@pytest.mark.parametrize("names", [("a", "b"), ("a", "b", "c", "d")])
def test_our_formulas_are_scikit_learns(names):
    target, prediction = drawn(names)
    y, labels, shares = target.codes, prediction.labels, prediction.probabilities
    is_binary = len(names) == 2
    ranked = shares[:, 1] if is_binary else shares
    expected = {
        "accuracy": reference.accuracy_score(y, labels),
        "balanced_accuracy": reference.balanced_accuracy_score(y, labels),
        "mcc": reference.matthews_corrcoef(y, labels),
        "f1": reference.f1_score(y, labels, average="binary" if is_binary else "macro"),
        "roc_auc": reference.roc_auc_score(y, ranked, multi_class="ovr"),
        "average_precision": reference.average_precision_score(y, ranked),
        "brier": reference.brier_score_loss(y, ranked),
        "log_loss": reference.log_loss(y, shares),
    }
    found = {name: metrics()[name](target, prediction) for name in expected}
    assert found == pytest.approx(expected)


def test_a_sample_that_is_given_no_class_counts_against_the_correlation():
    target = Classes(np.array([0, 0, 1, 1]), ("a", "b"))
    labels = np.array([0, -1, 1, 1])
    expected = reference.matthews_corrcoef(target.codes, labels)
    assert metrics()["mcc"](target, ClassPrediction(labels)) == pytest.approx(expected)


def test_the_chance_levels_are_those_of_the_best_blind_guess():
    target = Classes(np.repeat([0, 1], [80, 20]), ("control", "case"), positive=1)
    expected = {
        "mcc": 0,
        "f1": 2 * 0.2 / 1.2,  # of calling every sample a case
        "average_precision": 0.2,
        "brier": 0.2 * 0.8,
        "log_loss": -(0.2 * np.log(0.2) + 0.8 * np.log(0.8)),
    }
    assert {name: metrics()[name].chance(target) for name in expected} == pytest.approx(expected)
    assert metrics()["f1"].scale(target).title == "F1 score for 'case'"


@pytest.mark.parametrize(
    ("scorer", "function", "of_probabilities"),
    [
        ("f1_weighted", partial(reference.f1_score, average="weighted"), False),
        (reference.make_scorer(reference.cohen_kappa_score), reference.cohen_kappa_score, False),
        (lambda model, X, y: np.mean(model.predict(X) == y), reference.accuracy_score, False),
        ("neg_log_loss", lambda y, shares: -reference.log_loss(y, shares), True),
    ],
)
def test_a_scorer_gives_its_own_score_however_the_classes_sort(scorer, function, of_probabilities):
    target, prediction = drawn(("type2", "type10", "type11"))
    metric = metric_for(scorer)
    answers = prediction.probabilities if of_probabilities else prediction.labels
    assert metric.needs_probabilities == of_probabilities
    assert metric(target, prediction) == pytest.approx(function(target.codes, answers))


def test_a_scorer_sees_whole_numbers_as_numbers_and_a_useless_one_is_refused():
    target, prediction = drawn(("0", "1"))
    expected = reference.recall_score(target.codes, prediction.labels)
    assert metric_for("recall")(target, prediction) == pytest.approx(expected)
    for scorer in ("recall", reference.f1_score):
        with pytest.raises(InputError, match="cannot score these labels"):
            require_scorable(metric_for(scorer), drawn(("a", "b"))[0])
