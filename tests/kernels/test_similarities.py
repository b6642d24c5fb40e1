import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

from dimred_dask.kernels import similarities
from dimred_dask.kernels.similarities import all_pairs, directions_from, found_within

RATES = np.array([0.3, 0.1, 0.01, 0.001])


def faces(n_people=30, width=8, seed=0):
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.arange(n_people).repeat(rng.integers(1, 9, n_people)))
    Z = rng.normal(size=(n_people, width))[people] + rng.normal(size=(len(people), width))
    return directions_from(np.zeros(width), Z), people


def from_all_pairs(directions, people):
    first, second = np.triu_indices(len(people), 1)
    scores = (directions @ directions.T)[first, second].astype(np.float32)
    false, true, _ = roc_curve(people[first] == people[second], scores, drop_intermediate=False)
    equal_error = brentq(lambda rate: 1 - rate - np.interp(rate, false, true), 0, 1)
    return equal_error, [true[false <= rate].max() for rate in RATES]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_ties", [False, True])
def test_rates_are_those_of_scikit_learns_roc(seed, has_ties, monkeypatch):
    monkeypatch.setattr(similarities, "_TILE_VALUES", 900)
    monkeypatch.setattr(similarities, "_JOB_VALUES", 4000)
    directions, people = faces(seed=seed)
    directions = np.sign(directions) / 4 if has_ties else directions
    roc = all_pairs(directions, people, by_person=False).roc
    equal_error, accepts = from_all_pairs(directions, people)
    assert_allclose(roc.equal_error_rate(), equal_error, atol=1e-9)
    assert_allclose(roc.true_accepts_at(RATES), accepts, atol=1e-12)


def test_workers_count_the_same(client, monkeypatch):
    directions, people = faces()
    whole = all_pairs(directions, people, by_person=True)
    monkeypatch.setattr(similarities, "_JOB_VALUES", 4000)
    spread = all_pairs(directions, people, by_person=True)
    assert spread.roc.equal_error_rate() == whole.roc.equal_error_rate()
    assert_allclose(spread.without_each.false_accepts, whole.without_each.false_accepts, atol=0)


def test_each_person_is_left_out_in_turn():
    directions, people = faces()
    without = all_pairs(directions, people, by_person=True).without_each.equal_error_rate()
    exact = [from_all_pairs(directions[people != p], people[people != p])[0] for p in range(30)]
    assert_allclose(without, exact, atol=2e-3)  # It counts in bins.


def test_ranks_in_a_gallery_of_first_samples():
    directions, people = faces()
    found = found_within(directions, people, 5, n_draws=1)
    firsts = np.unique(people, return_index=True)[1]
    order = np.argsort(-directions @ directions[firsts].T, axis=1)
    expected = (order == people[:, None]).cumsum(axis=1)[:, :5].astype(float)
    expected[firsts] = np.nan
    assert_allclose(found, expected)


def test_samples_that_are_all_alike_are_at_chance():
    directions, people = np.zeros((40, 3)), np.arange(40) % 10
    assert all_pairs(directions, people, by_person=False).roc.equal_error_rate() == 0.5
    assert_allclose(found_within(directions, people, 2, 5), np.tile([0.1, 0.2], (40, 1)))
