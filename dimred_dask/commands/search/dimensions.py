"""For pictures: each method's held-out score against its number of dimensions."""

from dataclasses import replace

import numpy as np

from dimred_dask.commands.common.forecast import fold_seconds
from dimred_dask.commands.search.setup import Search
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.report.wording import Summary
from dimred_dask.steps.reducers import Reducer
from dimred_dask.validation.held_out import Choice, HeldOut
from dimred_dask.validation.selection.strategies import requests_of

_N_WIDTHS = 8
_SPARE_SECONDS = 10
_SPARE_SHARE = 0.2  # of the search's time


def scores_by_dimension(search: Search, by_method: dict[str, HeldOut]) -> list[Summary]:
    """Each outer fold's choice is fitted again at other widths; the quickest methods first."""
    samples = search.engine.samples
    if search.strategy.metric.judges_calibration:
        return []
    wishes = {}
    seconds = {}
    for name, held in by_method.items():
        grid = search.plan.by_method[name]
        widest = max(choice.fold_result.width for choice in held.choices)
        wishes[name] = [([c.fold], _at_other_widths(c, grid, widest)) for c in held.choices]
        seconds[name] = sum(
            fold_seconds(samples, some, len(fold.train)) for (fold,), some in wishes[name]
        )
    spare = max(_SPARE_SECONDS, _SPARE_SHARE * search.plan.expected_seconds)
    order = sorted(wishes, key=seconds.__getitem__)
    ends = np.cumsum([seconds[name] for name in order])
    names = [name for name in wishes if ends[order.index(name)] <= spare]
    engine = Engine(samples, search.engine.trial, search.engine.work, search.engine.scratch)
    engine.run(requests_of(wish for name in names for wish in wishes[name]), "dimensions")
    points = []
    for name in names:
        by_width: dict[int, dict[int, float]] = {}
        for number, ((fold,), candidates) in enumerate(wishes[name]):
            for result in (engine.fold_result(fold, candidate) for candidate in candidates):
                if result.score is not None and not np.isnan(result.score):
                    by_width.setdefault(result.width, {})[number] = result.score
        points += [
            {"method": name, "dimensions": width, "score": float(np.mean([*scores.values()]))}
            for width, scores in sorted(by_width.items())
            if len(scores) == len(wishes[name])
        ]
    return points


def _at_other_widths(choice: Choice, grid: list[Candidate], widest: int) -> list[Candidate]:
    """Those in the grid; and where one solve serves them all, a ladder of narrower ones."""
    chosen = choice.candidate
    last = chosen.transforms[-1] if chosen.transforms else None
    if last is None or not last.may_mix:
        return []
    siblings = [c for c in grid if _but_for_width(c) == _but_for_width(chosen)]
    if not (isinstance(last, Reducer) and last.method._nested and "n_components" in last.params):
        return siblings if len(siblings) > 1 else []
    widths = {widest, *np.linspace(0, widest, _N_WIDTHS + 1)[1:].round().astype(int).tolist()}
    widths |= {sibling.transforms[-1].wanted for sibling in siblings}  # type: ignore[attr-defined]
    return [
        replace(chosen, transforms=(*chosen.transforms[:-1], last.with_width(width)))
        for width in sorted(filter(None, widths))
    ]


def _but_for_width(candidate: Candidate) -> dict:
    last = candidate.name.rpartition("+")[2]
    widths = ("n_components", f"{last}__n_components")
    return {key: value for key, value in candidate.params.items() if key not in widths}
