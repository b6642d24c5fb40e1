"""What a search adds about its winner: how stable its features are, and what more samples give."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from dimred_dask.commands.common.forecast import fold_seconds
from dimred_dask.commands.common.panel import annotation_beside
from dimred_dask.commands.search.setup import Search
from dimred_dask.data.dataset import feature_names
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN, UNUSED, Fold
from dimred_dask.methods.controls import is_control
from dimred_dask.model.model import Model
from dimred_dask.report.wording import Summary
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.class_sizes import class_sizes
from dimred_dask.validation.decoys import stable_features
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.nested import OVERALL, nested
from dimred_dask.validation.splits import drawn_by_class, nest_of
from dimred_dask.validation.stability import Stability, stability_of

_MOST_PAIRS = 10
_LEAST_PAIRS = 2
_SPARE_SECONDS = 3
_SPARE_SHARE = 0.02  # of the search's time
_SHARES = (0.125, 0.25, 0.5, 0.75)
_LEAST_UNITS = 10


def winners_stability(search: Search, best: Candidate, model: Model) -> Stability | None:
    """On as many halves as take little time; on none, if even a few would not."""
    if model._ranked is None or is_control(best.name) or model.image_shape or best.stand_in:
        return None
    whole = search.splits.final.fold
    seconds = 2 * fold_seconds(search.engine.samples, [best], len(whole.train) // 2)
    spare = max(_SPARE_SECONDS, _SPARE_SHARE * search.plan.expected_seconds)
    n_pairs = min(_MOST_PAIRS, int(spare / seconds))
    if n_pairs < _LEAST_PAIRS or class_sizes(search.engine.samples, whole.roles > 0).max() < 4:
        return None
    return stability_of(search.engine, whole, best, n_pairs, search.study.validation.seed)


def stable_table(search: Search) -> pd.DataFrame:
    """stable.csv: every feature that was ever listed."""
    study = search.study
    data = search.prepared.data
    rows = search.splits.final.fold.train
    found = stable_features(
        search.engine.samples, rows, study.preprocess or [], study.validation.seed
    )
    names = {"feature": feature_names(data, found.columns)}
    figures = {
        "frequency": found.frequencies,
        "selected": found.q_values <= (study.fdr or 0) + 1e-12,
        "q_value": found.q_values,
    }
    return pd.DataFrame(names | figures | annotation_beside(names | figures, data, found.columns))


def learning_curve(search: Search, method: str, whole: HeldOut) -> Summary:
    """One method, tuned afresh on shares of each outer fold's training samples."""
    samples = search.engine.samples
    engine = Engine(samples, search.engine.trial, search.engine.work, search.engine.scratch)
    strategy = replace(search.strategy, calibrator=None)
    if strategy.metric.needs_probabilities or search.study._sets_a_threshold:
        strategy = search.strategy
    curve: list[HeldOut] = []
    for share in _SHARES:
        folds = [_smaller(samples, nest.fold, share) for nest in search.splits.outer]
        sizes = np.array([class_sizes(samples, fold.roles == TRAIN) for fold in folds])
        if sizes.sum(axis=1).min() >= _LEAST_UNITS and sizes.max(axis=1).min() >= 2:
            nests = [nest_of(samples, fold, search.study.validation) for fold in folds]
            contest = {OVERALL: search.plan.by_method[method]}
            curve += nested(engine, nests, contest, strategy, "learning curve").values()
    points = [
        {"n_train": _mean_size(held)} | asdict(held.estimate.interval()) for held in [*curve, whole]
    ]
    half = min(curve, key=lambda held: abs(_mean_size(held) - _mean_size(whole) / 2), default=None)
    gain = half and asdict(whole.estimate.minus(half.estimate)) | {"from": _mean_size(half)}
    return {"method": method, "points": points, "gain": gain}


def _smaller(samples: Samples, fold: Fold, share: float) -> Fold:
    """Each class keeps that share of its units, and at least two."""
    trains = fold.roles == TRAIN
    rng = np.random.default_rng([fold.repeat, fold.outer or 0])
    kept = drawn_by_class(samples, trains, lambda n: min(n, max(2, round(share * n))), rng)
    roles = np.where(trains & samples.target.known, UNUSED, fold.roles).astype(np.int8)
    roles[kept] = TRAIN
    return replace(fold, roles=roles)


def _mean_size(held: HeldOut) -> int:
    known = held.samples.target.known
    return round(np.mean([known[choice.fold.train].sum() for choice in held.choices]))
