import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dimred_dask.targets.classes import Classes, ClassPrediction, positive_class
from dimred_dask.targets.no_target import NoTarget, Reconstruction

TARGET = Classes(np.array([2, -1, 0, 2]), ("a", "b", "c"))


def test_unlabelled_rows_and_absent_classes_count_for_nothing():
    assert_array_equal(TARGET.known, [True, False, True, True])
    assert_array_equal(TARGET.present_strata, [0, 2])
    assert_array_equal(TARGET.shares, [1 / 3, 0, 2 / 3])
    assert_array_equal(TARGET.featureless().labels, [2, 2, 2, 2])


def test_soft_labels_and_the_positive_class_follow_the_rows():
    target = Classes(np.array([0, 1, 1]), ("a", "b"), np.eye(2)[[0, 1, 1]], positive=0)
    some = target.permuted(np.array([1, 0, 2])).take(slice(2))
    assert_array_equal(some.memberships.argmax(axis=1), some.codes)
    assert (some.codes.tolist(), some.positive) == ([1, 0], 0)


@pytest.mark.parametrize(
    ("names", "shares", "positive"),
    [
        (("Control", "AD"), [0.2, 0.8], 1),
        (("ALL", "AML"), [0.3, 0.7], 0),
        (("x", "y"), [0.5, 0.5], 1),
        (("x", "y", "z"), [0.2, 0.3, 0.5], None),
    ],
)
def test_the_positive_class_is_no_control_or_else_the_rarer(names, shares, positive):
    assert positive_class(names, np.array(shares)) == positive


def test_a_bare_label_is_certain_beside_probabilities():
    parts = [ClassPrediction(np.array([1])), ClassPrediction(np.array([0]), np.array([[0.7, 0.3]]))]
    assert_array_equal(ClassPrediction.joined(parts).probabilities, [[0, 1], [0.7, 0.3]])


def test_any_prediction_is_cut_and_joined_by_its_arrays():
    whole = Reconstruction(np.arange(3), np.arange(3.0), np.ones(3))
    again = NoTarget(3).prediction_type.joined([whole.take(slice(1)), whole.take(np.r_[1, 2])])
    assert_array_equal(list(again.arrays().values()), list(whole.arrays().values()))
    assert len(NoTarget(3).take(np.array([True, False, True]))) == 2
