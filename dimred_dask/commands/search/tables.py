"""The tables of a run folder."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.commands.common.panel import panel, rankings_table
from dimred_dask.commands.common.preparation import Preparation
from dimred_dask.commands.search.findings import Findings, Judged
from dimred_dask.data.dataset import sample_names
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.model.formula import formula_files
from dimred_dask.report.score_figures import drawn_classes
from dimred_dask.steps.registry import portable
from dimred_dask.targets.target import Target
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.splits import Splits

MOST_LISTED_CLASSES = 100
_MOST_PROBABILITIES = 10**6
_FIT_COLUMNS = ["repeat", "outer_fold", "inner_fold", "score", "seconds", "status", "message"]


def run_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """By the name of their file."""
    search = findings.search
    contests = [findings.judged.overall, *findings.judged.by_method.values()]
    return {
        "results.csv": results_table(
            search.engine, search.splits, search.plan.candidates, contests
        ),
        "predictions.csv": _predictions(findings),
        "features.csv": _features(findings),
        "panel.csv": _panel(findings),
        "choices.csv": _choices(findings),
        **formula_files(findings.finalists.model),
        **({} if findings.stable is None else {"stable.csv": findings.stable}),
    }


def results_table(
    engine: Engine, splits: Splits, candidates: list[Candidate], contests: Sequence[HeldOut] = ()
) -> pd.DataFrame:
    """A row for each grid point on each inner fold, and for each choice on its outer fold."""
    chosen = {(choice.fold, choice.candidate) for held in contests for choice in held.choices}
    nests = [*splits.outer, splits.final]
    numbers = []
    rows = []
    subsamples = [fold for fold in engine.fold_results if fold.is_subsample]
    sizes = []
    for fold in dict.fromkeys(
        [*subsamples, *(f for nest in nests for f in (*nest.inner, nest.fold))]
    ):
        size = len(fold.train) if fold.is_subsample else None
        known = engine.fold_results.get(fold, {})
        for number, candidate in enumerate(candidates):
            result = known.get(candidate.key)
            if result is None:
                continue
            # An earlier run with another grid may have judged points that this one did not.
            if fold.inner is not None or (fold, candidate) in chosen or result.score is None:
                status = "failed" if result.score is None else "ok"
                seconds = round(result.seconds, 6)
                numbers.append(number)
                sizes.append(size)
                rows.append(
                    (
                        fold.repeat,
                        fold.outer,
                        fold.inner,
                        result.score,
                        seconds,
                        status,
                        result.message,
                    )
                )
    fits = pd.DataFrame(rows, columns=_FIT_COLUMNS)
    fits = fits.astype({"outer_fold": "Int64", "inner_fold": "Int64", "score": float})
    if subsamples:
        fits.insert(3, "subsample", pd.array(sizes, "Int64"))
    points = [portable(candidate.params) for candidate in candidates]
    texts = [json.dumps(point, sort_keys=True) for point in points]
    names = pd.DataFrame({"method": [c.name for c in candidates], "params": texts})
    spread = pd.DataFrame([{f"param_{k}": _cell(v) for k, v in point.items()} for point in points])
    before = names.take(numbers).reset_index(drop=True)
    after = spread.take(numbers).reset_index(drop=True)
    return pd.concat([before, fits, after], axis=1)


def _choices(findings: Findings) -> pd.DataFrame:
    """What each method's inner folds chose, on each outer fold."""
    by_method = findings.judged.by_method or {findings.finalists.best.name: findings.judged.overall}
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
        for name, held in by_method.items()
        for choice in held.choices
    )


def _cell(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _predictions(findings: Findings) -> pd.DataFrame:
    """The whole procedure's prediction for each sample, from the fold that had not seen it."""
    search = findings.search
    target = search.engine.samples.target
    listed = _listed_classes(findings.judged)
    parts = []
    for choice in findings.judged.overall.choices:
        fold = choice.fold
        part = {
            "sample": unit_names(search.prepared, fold.test),
            "repeat": fold.repeat,
            "fold": fold.outer,
            **_columns(target.take(fold.test), choice.fold_result.prediction, listed),
        }
        parts.append(pd.DataFrame(part, index=fold.test + fold.repeat * len(target)))
    table = pd.concat(parts).sort_index()
    if search.corrupted is not None:
        table["spoiled"] = search.corrupted.rows[table.index % len(target)]
    return table.reset_index(drop=True)


def unit_names(prepared: Preparation, rows: np.ndarray) -> np.ndarray:
    if prepared.samples.pools and prepared.grouping is not None:
        return prepared.data.columns[str(prepared.grouping.column)][rows]
    return sample_names(prepared.data, rows)


def _listed_classes(judged: Judged) -> set[str] | None:
    """Of very many classes, those whose ROC curves are drawn; or None for all."""
    target = judged.overall.samples.target
    n_classes = target.prediction_width
    if n_classes <= MOST_LISTED_CLASSES or n_classes * len(target) <= _MOST_PROBABILITIES:
        return None
    return set(drawn_classes(judged.by_class))


def _columns(tested: Target, prediction: Any, listed: set[str] | None) -> dict[str, Any]:
    columns = tested.columns(prediction)
    if listed is None or prediction.probabilities is None:
        return columns
    rows = np.arange(len(tested))
    unlisted = {f"probability_{name}" for name in set(tested.stratum_names) - listed}
    return {name: values for name, values in columns.items() if name not in unlisted} | {
        "predicted_probability": prediction.probabilities[rows, prediction.labels],
        "label_probability": prediction.probabilities[rows, tested.strata],
    }


def _features(findings: Findings) -> pd.DataFrame:
    """Each ranking method's features, with the share of outer folds that chose them."""
    by_method = findings.judged.by_method
    return rankings_table(
        (model, by_method[name].fold_results)
        for name, model in findings.finalists.models.items()
        if name in by_method
    )


def _panel(findings: Findings) -> pd.DataFrame:
    search = findings.search
    model = findings.finalists.model
    train = search.engine.samples.take(search.splits.final.fold.train)
    stability = findings.stability
    frequencies = np.full(model.n_features, np.nan) if stability is None else stability.frequencies
    return panel(model, train, search.prepared.data, frequencies)
