"""Concordance, Cox regression and curves, beside scikit-survival, with many ties."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator, nelson_aalen_estimator
from sksurv.util import Surv

from dimred_dask.kernels.survival import RiskSets
from dimred_dask.metrics.concordance import C_INDEX
from dimred_dask.report.outcome_figures import survival_curve
from dimred_dask.steps.predictors.intervals import RiskCalibration
from dimred_dask.targets.survival import RiskPrediction, Survival


def tied(count):
    rng = np.random.default_rng(count)
    Z = rng.normal(size=(count, 3))
    times = np.floor(4 * rng.exponential(np.exp(-Z[:, 0])))
    return Z, times, rng.random(count) < 0.7


@pytest.mark.parametrize("count", [12, 200, 1500])
def test_concordance(count):
    Z, times, events = tied(count)
    risks, target = Z[:, 0].round(), Survival.of(times, events)
    expected = concordance_index_censored(events, times, risks)[0]
    assert C_INDEX(target, RiskPrediction(risks)) == pytest.approx(expected)
    assert target.credits(RiskPrediction(risks)).mean() == pytest.approx(2 * expected)
    assert (C_INDEX(target, target.perfect()), C_INDEX.chance(target)) == (1, 0.5)


def test_cox_regression_with_efrons_ties():
    Z, times, events = tied(150)
    expected = CoxPHSurvivalAnalysis(ties="efron", tol=1e-12).fit(
        Z, Surv.from_arrays(events, times)
    )
    sets = RiskSets(times, events)
    fit = sets.cox(Z)
    assert_allclose(fit.coefficients, expected.coef_, atol=1e-6)
    nudged = [sets._derivatives(Z, Z @ (fit.coefficients + 1e-6 * step))[0] for step in np.eye(3)]
    assert_allclose(fit.covariance, np.linalg.inv(-np.array(nudged) / 1e-6), rtol=1e-3, atol=1e-6)


def test_cox_regression_stays_finite_where_a_level_has_no_event():
    _, times, events = tied(80)
    Z = np.column_stack([~events & (times > 2)]).astype(float)
    assert -20 < Survival.of(times, events).regressed_on(Z)[0] < -2


def test_deviance_residuals():
    _, times, events = tied(90)
    steps, hazards = nelson_aalen_estimator(events, times)
    H = hazards[steps.searchsorted(times)]
    expected = np.sign(events - H) * np.sqrt(-2 * (events - H + events * np.log(H)))
    assert_allclose(RiskSets(times, events).deviance_residuals(0 * times), expected)


def test_survival_at_a_horizon():
    Z, times, events = tied(3000)
    calibration = RiskCalibration.learn(Survival.of(times, events, horizon=3), Z[:, 0])
    peer = CoxPHSurvivalAnalysis(ties="efron").fit(Z[:, :1], Surv.from_arrays(events, times))
    expected = [curve(3) for curve in peer.predict_survival_function(Z[:9, :1])]
    assert_allclose(calibration(RiskPrediction(Z[:9, 0])).survival, expected, atol=2e-3)


def test_kaplan_meier():
    _, times, events = tied(60)
    steps, survival, (low, high) = kaplan_meier_estimator(events, times, conf_type="log-log")
    curve = survival_curve(pd.DataFrame({"label": times, "event": events}))[1:]
    assert_allclose(curve[["time", "survival"]].T, [steps, survival])
    inside = survival > 0
    assert_allclose(curve[["low", "high"]][inside].T, [low[inside], high[inside]])
    assert list(curve["at_risk"]) == [(times >= step).sum() for step in steps]
