"""The tables of a run folder."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from dimred_dask.commands.common.panel import chosen_shares, panel, rankings_table
from dimred_dask.commands.search.summary import Findings
from dimred_dask.data.dataset import sample_names
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.steps.registry import portable
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.splits import Splits


def tables(findings: Findings) -> dict[str, pd.DataFrame]:
    contests = findings.overall, *findings.by_method.values()
    return {
        "results": results_table(
            findings.engine, findings.splits, findings.plan.candidates, contests
        ),
        "predictions": _predictions(findings),
        "features": _features(findings),
        "panel": _panel(findings),
        "choices": _choices(findings),
    }


def results_table(
    engine: Engine, splits: Splits, candidates: list[Candidate], contests: Sequence[HeldOut] = ()
) -> pd.DataFrame:
    """A row for each grid point on each inner fold, and for each choice on its outer fold."""
    nests, rows = (*splits.outer, splits.final), []
    chosen = {(choice.fold, choice.candidate) for held in contests for choice in held.choices}
    for fold in dict.fromkeys(fold for nest in nests for fold in (*nest.inner, nest.fold)):
        known, place = engine.fold_results.get(fold, {}), (fold.repeat, fold.outer, fold.inner)
        for number, candidate in enumerate(candidates):
            fold_result = known.get(candidate.key)
            # An earlier run with another grid may have judged points that this one did not.
            if fold_result and (
                fold.inner is not None or (fold, candidate) in chosen or fold_result.score is None
            ):
                status = "failed" if fold_result.score is None else "ok"
                figures = (
                    fold_result.score,
                    round(fold_result.seconds, 6),
                    status,
                    fold_result.message,
                )
                rows.append((number, *place, *figures))
    columns = "number repeat outer_fold inner_fold score seconds status message"
    table = pd.DataFrame(rows, columns=columns.split())
    params, numbers = [portable(c.params) for c in candidates], table.pop("number")
    texts = [json.dumps(own, sort_keys=True) for own in params]
    points = pd.DataFrame({"method": [c.name for c in candidates], "params": texts})
    spread = pd.DataFrame([{f"param_{k}": _cell(v) for k, v in own.items()} for own in params])
    parts = [frame.take(numbers).reset_index(drop=True) for frame in (points, spread)]
    table = pd.concat([parts[0], table, parts[1]], axis=1)
    return table.astype({"outer_fold": "Int64", "inner_fold": "Int64", "score": float})


def _choices(findings: Findings) -> pd.DataFrame:
    """What each method's inner folds chose, on each outer fold."""
    return pd.DataFrame(
        {
            "method": name,
            "params": json.dumps(portable(choice.candidate.params), sort_keys=True),
            "repeat": choice.fold.repeat,
            "fold": choice.fold.outer,
            "score": choice.fold_result.score,
            "n_dimensions": choice.fold_result.width,
            "fit_seconds": round(choice.fold_result.fit_seconds, 6),
        }
        for name, held in (findings.by_method or {findings.best.name: findings.overall}).items()
        for choice in held.choices
    )


def _cell(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _predictions(findings: Findings) -> pd.DataFrame:
    """The whole procedure's prediction for each sample, from the fold that had not seen it."""
    samples, parts = findings.engine.samples, []
    for choice in findings.overall.choices:
        rows, fold, predictions = choice.fold.test, choice.fold, choice.fold_result.predictions
        assert predictions is not None
        part = {
            "sample": sample_names(findings.data, rows),
            "repeat": fold.repeat,
            "fold": fold.outer,
            "label": pd.Categorical.from_codes(samples.y[rows], samples.classes),
            "predicted": pd.Categorical.from_codes(predictions.labels, samples.classes),
        }
        if predictions.probabilities is not None:
            shares = zip(samples.classes, predictions.probabilities.T, strict=True)
            part |= {f"probability_{name}": column for name, column in shares}
        parts.append(pd.DataFrame(part, index=rows + fold.repeat * len(samples.y)))
    table = pd.concat(parts).sort_index()
    if findings.spoiled is not None:
        table["spoiled"] = findings.spoiled.rows[table.index % len(samples.y)]
    return table.reset_index(drop=True)


def _features(findings: Findings) -> pd.DataFrame:
    """Each ranking method's features, with the share of outer folds that chose them."""
    judged = (name for name in findings.models if name in findings.by_method)
    return rankings_table(
        (findings.models[name], findings.by_method[name].fold_results) for name in judged
    )


def _panel(findings: Findings) -> pd.DataFrame:
    """Folds are those of the winning method: the others' features would say nothing of its own."""
    model, train = findings.models[findings.best.name], findings.splits.final.fold.train
    held = findings.by_method.get(findings.best.name, findings.overall)
    return panel(
        model,
        findings.engine.samples.take(train),
        findings.data,
        chosen_shares(held.fold_results, model.n_features),
    )
