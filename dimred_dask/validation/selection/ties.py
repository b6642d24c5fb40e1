"""Which settings cannot be told from the one that was chosen."""

import numpy as np
from scipy.special import stdtrit

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Fold
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.selection.strategies import fold_scores


def indistinguishable(scores: np.ndarray, best: np.ndarray, test_to_train: float) -> np.ndarray:
    """Which rows of a (candidates, folds) table are not clearly below `best`.

    This is the corrected resampled t test of Nadeau and Bengio (2003), one-sided at 5%.
    """
    gaps = best - scores
    n_folds = len(best)
    error = gaps.std(axis=1, ddof=1) * np.sqrt(1 / n_folds + test_to_train)
    return gaps.mean(axis=1) <= stdtrit(n_folds - 1, 0.95) * error + 1e-12


def ties(
    engine: Engine,
    folds: list[Fold],
    candidates: list[Candidate],
    best: Candidate,
    by_method: dict[str, HeldOut],
) -> list[Candidate]:
    """Those that neither these inner folds nor the outer ones tell from it, strongest first."""
    metric = engine.trial.metric
    folds = [fold for fold in folds if metric.defined_on(engine.samples.target.take(fold.test))]
    if len(folds) < 2:
        return []
    candidates = [c for c in candidates if all(c.key in engine.fold_results[f] for f in folds)]
    merits = metric.sign * fold_scores(engine, folds, candidates)
    test_to_train = len(folds[0].test) / len(folds[0].train)
    is_tied = indistinguishable(merits, merits[candidates.index(best)], test_to_train)
    order = np.argsort(-merits.mean(axis=1), kind="stable")
    tied = [candidates[at] for at in order if is_tied[at] and candidates[at] is not best]
    if best.name not in by_method:
        return tied
    rivals = {candidate.name for candidate in tied} & by_method.keys() - {best.name}
    beaten = {name for name in rivals if _differ(by_method[name], by_method[best.name])}
    return [candidate for candidate in tied if candidate.name not in beaten]


def _differ(held: HeldOut, other: HeldOut) -> bool:
    gap = held.estimate.minus(other.estimate)
    return gap.high < 0 or gap.low > 0
