"""Each of several matrices alone, and what is gained by joining them."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from dimred_dask.commands.search.setup import Search
from dimred_dask.report.wording import Summary
from dimred_dask.steps.preprocessing.scopes import ONLY, scoped
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.nested import nested
from dimred_dask.validation.selection.strategies import Strategy

_BEST_ALONE = "@"  # No matrix can have this name.


@dataclass(frozen=True, eq=False)
class AssaysAlone:
    """One method's nested predictions: from all matrices, each alone, and the best alone."""

    method: str
    together: HeldOut
    each: dict[str, HeldOut]
    best: HeldOut | None  # with the matrix chosen on inner folds


def judge_assays(search: Search, by_method: dict[str, HeldOut]) -> AssaysAlone | None:
    """With the default method, or else with the first that worked."""
    method = str(search.strategy.default_method)
    method = method if method in by_method else next(iter(by_method), "")
    if not method:
        return None
    contests = {
        name: [
            replace(candidate, transforms=(Preprocess(scoped(ONLY, name)), *candidate.transforms))
            for candidate in search.plan.by_method[method]
        ]
        for name in search.prepared.parts
    }
    contests[_BEST_ALONE] = [candidate for grid in contests.values() for candidate in grid]
    strategy = Strategy(search.strategy.metric, calibrator=search.strategy.calibrator)
    each = nested(search.engine, search.splits.outer, contests, strategy, "each matrix alone")
    best = each.pop(_BEST_ALONE, None)
    return AssaysAlone(method, by_method[method], each, best)


def assay_entries(search: Search, alone: AssaysAlone | None) -> Summary:
    """For summary.json. A matrix is scored on the samples that have it."""
    if alone is None:
        return {"by_assay": None, "assays_together": None}
    together = alone.together.estimate
    n_samples = search.engine.samples.shape[0]
    by_assay = {}
    for name, (part, rows) in search.prepared.parts.items():
        entry: Summary = dict.fromkeys(["score", "low", "high", "gain"])
        has_it = np.isin(np.arange(n_samples), rows)
        by_itself = alone.each[name].estimate.among(has_it) if name in alone.each else None
        if by_itself is not None and not np.isnan(by_itself.score()):
            entry = asdict(by_itself.interval()) | {
                "gain": asdict(together.among(has_it).minus(by_itself))
            }
        by_assay[name] = entry | {"n_features": part.samples.shape[1], "n_samples": len(rows)}
    best = alone.best and alone.best.estimate
    return {
        "by_assay": by_assay,
        "assays_together": asdict(together.interval())
        | {
            "method": alone.method,
            "best_alone": best and asdict(best.interval()) | {"gain": asdict(together.minus(best))},
        },
    }
