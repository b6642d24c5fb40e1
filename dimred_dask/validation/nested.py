"""The nested procedure: inner folds choose a setting, and the outer fold judges that choice."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import Nest
from dimred_dask.errors import InputError
from dimred_dask.steps.protocol import Failure
from dimred_dask.validation.held_out import Choice, HeldOut
from dimred_dask.validation.selection.strategies import Contests, Strategy, requests_of

T = TypeVar("T")

OVERALL = "all methods"  # the contest whose winner becomes the model


def nested(
    engine: Engine, nests: list[Nest], contests: Contests, strategy: Strategy, label: str
) -> dict[str, HeldOut]:
    """In each nest, pick the winner of each contest, and predict the outer fold with it.

    If a winner fails there, the runner-up takes its place. A contest in which some nest has no
    candidate left is absent from the result.
    """
    rankings = strategy.rank(engine, nests, contests, label)
    queues = {(name, nest.fold): order[::-1] for (name, nest), order in rankings.items()}
    pending = [key for key, queue in queues.items() if queue]
    while pending:
        requests = requests_of(([fold], queues[name, fold][-1:]) for name, fold in pending)
        winners = [(fold, queues[name, fold][-1:]) for name, fold in pending if name == OVERALL]
        if engine.lacks_room(requests):  # Only the winners' probabilities are shown.
            engine.start(winners, whole=True)
            engine.start(requests)
            engine.run(winners, "outer folds", whole=True)
        engine.run(requests, "outer folds")
        engine.run(winners, "outer folds", whole=True)
        failed = [
            key for key in pending if engine.fold_result(key[1], queues[key][-1]).score is None
        ]
        for key in failed:
            queues[key].pop()
        pending = [key for key in failed if queues[key]]

    calibrated = [name for name in contests if _is_shown(name, strategy) and strategy.calibrator]
    wishes = (
        (strategy.calibration_folds(engine.samples, nest), queues[name, nest.fold][-1:])
        for name in calibrated
        for nest in nests
    )
    engine.run(requests_of(wishes), "calibration", whole=True)

    def choice(name: str, nest: Nest) -> Choice:
        winner = queues[name, nest.fold][-1]
        fold_result = engine.fold_result(nest.fold, winner)
        calibration = strategy.calibration(engine, nest, winner) if name in calibrated else None
        if calibration is not None:
            raw: Any = fold_result.prediction
            prediction = calibration(raw)
            score = strategy.metric(engine.samples.target.take(nest.fold.test), prediction)
            fold_result = replace(fold_result, score=score, prediction=prediction)
        return Choice(nest.fold, winner, fold_result)

    def held_out(name: str) -> HeldOut:
        choices = [choice(name, nest) for nest in nests]
        return HeldOut(engine.samples, strategy.metric, choices)

    return {name: held_out(name) for name in contests if all(queues[name, n.fold] for n in nests)}


def _is_shown(name: str, strategy: Strategy) -> bool:
    """Calibration can move an AUC, and a method's must be the one that the search has with it."""
    moves_labels = strategy.calibrator is not None and strategy.calibrator.goal is not None
    return name == OVERALL or strategy.metric.needs_probabilities or moves_labels


def refit(
    order: Sequence[Candidate], fit: Callable[[Candidate], T | Failure]
) -> tuple[Candidate, T, list[str]]:
    """The best candidate that `fit` can fit, with its result; and a note if it is not the first."""
    reason = ""
    for candidate in order:
        if not isinstance(result := fit(candidate), Failure):
            note = f"The best setting, of {order[0].name}, failed in the last fit: {reason} "
            return candidate, result, [f"{note}The next best is used."] if reason else []
        reason = reason or result.message
    raise InputError(f"No setting could be fitted on all samples: {reason}")


def all_failed(engine: Engine, candidates: Sequence[Candidate]) -> InputError:
    """The error for a search in which nothing worked, with the first reason."""
    name, fold_result = next(
        (candidate.name, fold_results[candidate.key])
        for candidate in candidates
        for fold_results in engine.fold_results.values()
        if candidate.key in fold_results and fold_results[candidate.key].score is None
    )
    return InputError(f"Every grid point failed. The first, of {name}: {fold_result.message}")
