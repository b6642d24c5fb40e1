"""Probabilities keep the order of the samples, however sure a classifier is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from dimred_dask.steps.predictors.calibration import Calibration
from dimred_dask.steps.predictors.logistic import Softmax

# The second class trails the first by each sample's value. Training did not hold the third.
CLASSIFIER = Softmax(np.zeros(1), np.array([[0.0, -1, 0]]), np.array([0, 0, -np.inf]))


@pytest.mark.parametrize("calibration", [None, Calibration(1 / 64, 0.01), Calibration(2, 0.2)])
def test_rounding_ties_no_unlikely_samples(calibration):
    found = CLASSIFIER.label(np.geomspace(1, 1e5, 40)[:, None])
    shares = (calibration(found) if calibration else found).probabilities
    assert (np.diff(shares[:, 1]) < 0).all()
    assert_allclose(shares.sum(axis=1), 1)


def test_likely_classes_get_the_plain_formula():
    gaps = np.linspace(-9, 9, 7)[:, None]
    scores = gaps @ CLASSIFIER.weights + CLASSIFIER.intercepts
    found = CLASSIFIER.label(gaps)
    assert_allclose(found.probabilities, softmax(scores, axis=1))
    expected = 0.7 * softmax(2 * scores, axis=1) + 0.1
    assert_allclose(Calibration(2, 0.3)(found).probabilities, expected)
