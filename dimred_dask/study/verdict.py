"""What a finished search found, as the summary and the tables of its run folder."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.blocks.folders import FORMATS
from dimred_dask.data.dataset import Dataset
from dimred_dask.study.applying import sample_names
from dimred_dask.study.engine import Engine
from dimred_dask.study.fitting import feature_table
from dimred_dask.study.folds import TRAIN, Splits
from dimred_dask.study.model import Model
from dimred_dask.study.plan import Plan
from dimred_dask.study.recipes import NO_REDUCTION, Recipe, params_text, portable
from dimred_dask.study.scoring import chance_level
from dimred_dask.study.selection import Choice, inner_scores
from dimred_dask.study.uncertainty import Judge, indistinguishable

_PACKAGES = ("dimred-dask", "numpy", "scipy", "scikit-learn", "numba", "dask", "zarr")
_FEATURE_COLUMNS = ["method", "feature", "rank", "score", "frequency"]


@dataclass(frozen=True, eq=False)
class Findings:
    """Everything that the steps of a search have established."""

    data: Dataset
    splits: Splits
    plan: Plan
    engine: Engine
    overall: list[Choice]  # with the method chosen too
    by_method: dict[str, list[Choice]]
    best: Recipe
    finalists: dict[str, Recipe]  # each method's choice on all the data
    models: dict[str, Model]  # of the best, and of finalists that have something to show
    null_scores: list[float]
    notes: list[str]


def summary(found: Findings, results: pd.DataFrame) -> dict[str, Any]:
    """The content of summary.json."""
    samples, scoring = found.engine.samples, found.plan.study.scoring
    judge = Judge(samples, scoring, found.overall)
    estimate, in_use = judge.interval(found.overall), found.splits.final.fold.roles == TRAIN
    counts = np.bincount(samples.y[in_use] + 1, minlength=len(samples.classes) + 1).tolist()
    computed = min(found.engine.n_computed, len(results))
    first_repeat = [choice.fold.test for choice in found.overall if choice.fold.repeat == 0]
    return {
        "format": FORMATS["run"],
        "n_samples": int(in_use.sum()),
        "n_features": samples.size.n_features,
        "n_unlabelled": counts[0],
        "n_groups": None if samples.groups is None else len(np.unique(samples.groups[in_use])),
        "classes": {name: n for name, n in zip(samples.classes, counts[1:], strict=True) if n},
        "scoring": scoring,
        "estimate": asdict(estimate),
        "chance": _chance(scoring, samples.y, first_repeat),
        "permutation": _permutation(found.null_scores, estimate.score),
        "best": _described(found.best) | {"preprocess": list(found.best.preprocess)},
        "ties": [_described(recipe) for recipe in _ties(found)],
        "methods": {name: _method(found, judge, name) for name in found.plan.recipes},
        "folds": {
            "outer": len(first_repeat),
            "inner": min(len(nest.inner) for nest in found.splits.outer),
            "repeats": found.plan.study.validation.repeats,
        },
        "fits": {
            "computed": computed,
            "reused": len(results) - computed,
            "failed": int((results["status"] == "failed").sum()),
        },
        "notes": found.notes,
        "fingerprint": samples.fingerprint,
        "versions": {package: version(package) for package in _PACKAGES},
    }


def results_table(found: Findings) -> pd.DataFrame:
    """A row for each grid point on each inner fold, and for each choice on its outer fold."""
    recipes, rows = found.plan.all_recipes, []
    texts = {recipe: params_text(recipe.params) for recipe in recipes}
    chosen = {(c.fold, c.recipe) for choices in found.by_method.values() for c in choices}
    chosen |= {(choice.fold, choice.recipe) for choice in found.overall}
    for nest in (*found.splits.outer, found.splits.final):
        for fold in (*nest.inner, nest.fold):
            known = found.engine.outcomes.get(fold, {})
            for recipe in recipes:
                outcome = known.get(recipe.key)
                # An earlier run with another grid may have judged points that this one did not.
                if outcome and (
                    fold.inner is not None or (fold, recipe) in chosen or outcome.score is None
                ):
                    place = fold.repeat, fold.outer, fold.inner
                    status = "failed" if outcome.score is None else "ok"
                    figures = outcome.score, round(outcome.seconds, 6), status, outcome.message
                    rows.append((recipe.name, texts[recipe], *place, *figures))
    columns = "method params repeat outer_fold inner_fold score seconds status message"
    table = pd.DataFrame(rows, columns=columns.split())
    return table.astype({"outer_fold": "Int64", "inner_fold": "Int64", "score": float})


def predictions_table(found: Findings) -> pd.DataFrame:
    """The whole procedure's prediction for each sample, from the fold that had not seen it."""
    samples, parts = found.engine.samples, []
    for choice in found.overall:
        rows, fold = choice.fold.test, choice.fold
        part = {
            "sample": sample_names(found.data, rows),
            "repeat": fold.repeat,
            "fold": fold.outer,
            "label": pd.Categorical.from_codes(samples.y[rows], samples.classes),
            "predicted": pd.Categorical.from_codes(
                choice.outcome.arrays["predicted"], samples.classes
            ),
        }
        parts.append(pd.DataFrame(part, index=rows + fold.repeat * len(samples.y)))
    return pd.concat(parts).sort_index().reset_index(drop=True)


def features_table(found: Findings) -> pd.DataFrame:
    """Each ranking method's features, with the share of outer folds that chose them."""
    tables = []
    for name, model in found.models.items():
        if model._ranked is not None and name in found.by_method:
            chosen = [choice.outcome.arrays["chosen"] for choice in found.by_method[name]]
            counts = np.bincount(np.concatenate(chosen), minlength=model.n_features)
            table = feature_table(name, model._ranked, model.feature_names)
            tables.append(table.assign(frequency=counts[model._ranked.columns] / len(chosen)))
    return (
        pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_FEATURE_COLUMNS)
    )


def _described(recipe: Recipe) -> dict[str, Any]:
    return {
        "method": recipe.name,
        "params": portable(recipe.params),
        "classifier": recipe.classifier,
    }


def _method(found: Findings, judge: Judge, name: str) -> dict[str, Any]:
    """A method's nested score; all None if in some fold none of its points worked."""
    finalist, choices = found.finalists.get(name), found.by_method.get(name)
    entry: dict[str, Any] = dict.fromkeys(["score", "low", "high", "params", "classifier"])
    if finalist is not None:
        entry |= {"params": portable(finalist.params), "classifier": finalist.classifier}
    entry["folds_won"] = sum(choice.recipe.name == name for choice in found.overall)
    if choices is not None:
        entry |= asdict(judge.interval(choices))
        for baseline in sorted({NO_REDUCTION, "lda"} & found.by_method.keys() - {name}):
            entry[f"versus_{baseline}"] = asdict(
                judge.difference(choices, found.by_method[baseline])
            )
    return entry


def _ties(found: Findings) -> list[Recipe]:
    """The other settings that the inner folds cannot tell from the best, strongest first."""
    folds, recipes = found.splits.inner_folds, found.plan.all_recipes
    scores = inner_scores(found.engine, folds, recipes)
    ratio = len(folds[0].test) / len(folds[0].train)
    tied = indistinguishable(scores, scores[recipes.index(found.best)], ratio)
    order = np.argsort(-scores.mean(axis=1), kind="stable")
    return [recipes[i] for i in order if tied[i] and recipes[i] is not found.best]


def _chance(scoring: str, y: np.ndarray, tests: list[np.ndarray]) -> float:
    if scoring in ("accuracy", "balanced_accuracy"):
        tests = [np.concatenate(tests)]
    return float(np.mean([chance_level(scoring, y[rows]) for rows in tests]))


def _permutation(null_scores: list[float], score: float) -> dict[str, Any] | None:
    if not null_scores:
        return None
    as_good = sum(null >= score - 1e-12 for null in null_scores)
    return {"p_value": (1 + as_good) / (1 + len(null_scores)), "scores": null_scores}
