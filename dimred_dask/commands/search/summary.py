"""What a finished search found, and the summary of it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.commands.common.preparation import Preparation
from dimred_dask.commands.common.roles import covariate_names
from dimred_dask.commands.search.corruption import Corrupted
from dimred_dask.commands.search.plan import Plan
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.names import in_natural_order
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN
from dimred_dask.model.model import Model
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.registry import BASELINES, COVARIATES, portable
from dimred_dask.storage.fingerprints import versions
from dimred_dask.storage.manifests import KINDS
from dimred_dask.validation.by_class import nested_by_class
from dimred_dask.validation.held_out import HeldOut
from dimred_dask.validation.intervals import difference, indistinguishable, interval
from dimred_dask.validation.selection.strategies import Strategy, fold_scores
from dimred_dask.validation.splits import Splits

_MAX_LISTED_GROUPS, _MAX_LISTED_BATCHES = 12, 1000


@dataclass(frozen=True, eq=False)
class Findings:
    """Everything that the steps of a search have established."""

    data_name: str
    data: Dataset
    splits: Splits
    plan: Plan
    engine: Engine
    overall: HeldOut  # with the method chosen too
    by_method: dict[str, HeldOut]
    best: Candidate
    finalists: dict[str, Candidate]  # each method's choice in the last search
    models: dict[str, Model]  # of the best, and of finalists that have something to show
    null_scores: list[float]
    notes: list[str]
    spoiled: Corrupted | None
    prepared: Preparation


def summary(findings: Findings, results: pd.DataFrame) -> dict[str, Any]:
    """The content of summary.json."""
    samples, study, in_use = findings.engine.samples, findings.plan.study, findings.splits.in_use
    estimate = interval(findings.overall)
    counts = np.bincount(samples.y[in_use] + 1, minlength=len(samples.classes) + 1).tolist()
    computed = min(findings.engine.n_computed, len(results))
    return {
        "format": KINDS["run"].format,
        "n_samples": int(in_use.sum()),
        "n_features": samples.shape[1],
        "n_unlabelled": counts[0],
        "n_groups": None if samples.groups is None else len(np.unique(samples.groups[in_use])),
        "classes": {name: n for name, n in zip(samples.classes, counts[1:], strict=True) if n},
        "scoring": study.scoring,
        "estimate": asdict(estimate),
        "chance": findings.overall.chance(),
        "permutation": _permutation(findings.null_scores, estimate.score),
        "best": _summary_entry(findings.best) | {"preprocess": findings.best.preprocess},
        "ties": [_summary_entry(candidate) for candidate in _ties(findings)],
        "methods": {name: _method(findings, name) for name in findings.plan.by_method},
        "folds": {
            "outer": len(findings.splits.outer) // study.validation.repeats,
            "inner": min(len(nest.inner) for nest in findings.splits.outer),
            "repeats": study.validation.repeats,
        },
        "fits": {
            "computed": computed,
            "reused": len(results) - computed,
            "failed": int((results["status"] == "failed").sum()),
        },
        "alarms": findings.prepared.guard.alarms,
        "allow": study.allow,
        "notes": findings.notes,
        "fingerprint": samples.fingerprint,
        "versions": versions(),
        "design": _design(findings),
        "by_fold": _by_fold(findings),
        "by_group": _by_part(findings, _group_names(findings), _MAX_LISTED_GROUPS),
        "by_batch": _by_part(findings, samples.columns.get("batch"), _MAX_LISTED_BATCHES),
        "by_class": None if findings.overall.metric.clusters else nested_by_class(findings.overall),
        "confounders": findings.prepared.confounders,
        "versus_covariates": _versus_covariates(findings),
        "tied_by_order": _tied_by_order(findings),
        "approximations": _approximations(findings),
        "corruption": _corruption(findings),
        "network": findings.data.origin.network and asdict(findings.data.origin.network),
    }


def _approximations(findings: Findings) -> dict[str, Any]:
    """By method: those of its fit on all samples if one was made, and else of an outer fold."""
    on_folds = {
        name: rough
        for name, held in findings.by_method.items()
        for choice in reversed(held.choices)
        if (rough := choice.fold_result.approximation)
    }
    last = {name: model.diagnostics.get("approximation") for name, model in findings.models.items()}
    return on_folds | {name: rough for name, rough in last.items() if rough}


def _corruption(findings: Findings) -> dict[str, Any] | None:
    """How samples were spoiled, and the whole search's score on those and on the others."""
    study = findings.plan.study
    if findings.spoiled is None or study.corrupt is None:
        return None
    parts = {"spoiled_score": findings.spoiled.rows, "clean_score": ~findings.spoiled.rows}
    scores = {name: _none_if_nan(findings.overall.score(rows)) for name, rows in parts.items()}
    return {"corrupt": study.corrupt, "corrupt_in": study.corrupt_in, **scores}


def _versus_covariates(findings: Findings) -> dict[str, Any] | None:
    """What the features add: the whole search, less the covariates alone."""
    if (alone := findings.by_method.get(COVARIATES)) is None:
        return None
    return asdict(difference(findings.overall, alone)) | {"alone": alone.score()}


def _design(findings: Findings) -> dict[str, Any]:
    """How the samples were split, and on how many labelled ones each fit trained."""
    samples, validation = findings.engine.samples, findings.plan.study.validation
    labelled = samples.y >= 0
    nests = (*findings.splits.outer, findings.splits.final)
    *n_train, n_model = (np.count_nonzero(labelled & (n.fold.roles == TRAIN)) for n in nests)
    grouping = findings.prepared.grouping
    shared = grouping and grouping.shared
    return {
        "kind": findings.splits.design,
        "group_column": grouping and grouping.column,
        "shared_subjects": shared
        and {"column": shared.column, "count": len(np.unique(shared.codes))},
        "n_train": round(np.mean(n_train)),
        "n_test": len(findings.overall.first_tested),
        "n_model": int(n_model),
        "test_where": validation.test_where,
        "train_per_class": validation.train_per_class,
        "fold_column": findings.data.origin.roles.get("fold"),
        "classifier": findings.best.classifier.described(),
        "incumbent": findings.plan.study.incumbent,
        "prefer": findings.plan.study.prefer,
        "strategy": findings.plan.study.strategy,
        "n_used": len(used_columns(findings.models[findings.best.name]._steps, samples.shape[1])),
        "covariates": covariate_names(findings.data, findings.plan.study),
        "images": findings.data.image_shape is not None,
        "calibrated": findings.models[findings.best.name]._calibration is not None,
    }


def _by_fold(findings: Findings) -> list[dict[str, Any]]:
    folds, labelled = findings.engine.samples.columns.get("fold"), findings.engine.samples.y >= 0
    return [
        {
            "repeat": choice.fold.repeat,
            "fold": choice.fold.outer,
            "score": _none_if_nan(choice.fold_result.score),
            "n_train": int(labelled[choice.fold.train].sum()),
            "n_test": len(choice.fold.test),
            "method": choice.candidate.name,
            "classifier": choice.candidate.classifier.name,
        }
        | ({} if folds is None else {"name": folds[choice.fold.test[0]]})
        for choice in findings.overall.choices
    ]


def _group_names(findings: Findings) -> np.ndarray | None:
    """The column of groups, if it names one for every sample."""
    grouping = findings.prepared.grouping
    names = findings.data.columns.get(grouping.column) if grouping and grouping.column else None
    return None if names is None or pd.isna(names).any() else names


def _by_part(findings: Findings, parts: np.ndarray | None, most: int) -> dict[str, Any] | None:
    """Each group's or batch's own score, where they are few and large, as studies or sites are."""
    if parts is None:
        return None
    names = pd.unique(parts[np.concatenate([rows for rows, _ in findings.overall.parts])])
    if len(names) > most:
        return None
    return {
        name: _none_if_nan(findings.overall.score(parts == name))
        for name in in_natural_order(names)
    }


def _none_if_nan(score: float | None) -> float | None:
    return None if score is None or np.isnan(score) else score


def _summary_entry(candidate: Candidate) -> dict[str, Any]:
    params = portable(candidate.params)
    return {"method": candidate.name, "params": params, "classifier": candidate.classifier.name}


def _method(findings: Findings, name: str) -> dict[str, Any]:
    """A method's nested score; all None if in some fold none of its points worked."""
    finalist, held = findings.finalists.get(name), findings.by_method.get(name)
    entry: dict[str, Any] = dict.fromkeys(["score", "low", "high", "params", "classifier"])
    if finalist is not None:
        entry |= {"params": portable(finalist.params), "classifier": finalist.classifier.name}
        entry["preprocess"] = finalist.preprocess
    entry["folds_won"] = sum(choice.candidate.name == name for choice in findings.overall.choices)
    if held is not None:
        entry |= asdict(interval(held))
        entry["chosen"] = [portable(choice.candidate.params) for choice in held.choices]
        for baseline in sorted({*BASELINES, "lda"} & findings.by_method.keys() - {name}):
            entry[f"versus_{baseline}"] = asdict(difference(held, findings.by_method[baseline]))
    return entry


def _ties(findings: Findings) -> list[Candidate]:
    """The other settings that neither inner nor outer folds tell from the best, strongest first."""
    y, metric, candidates = (
        findings.engine.samples.y,
        findings.overall.metric,
        findings.plan.candidates,
    )
    # Halving keeps other settings in each nest.
    folds = (
        findings.splits.inner_folds
        if findings.plan.study.strategy == "full"
        else findings.splits.final.inner
    )
    folds = [fold for fold in folds if metric.defined_on(y[fold.test])]
    candidates = [
        c for c in candidates if all(c.key in findings.engine.fold_results[f] for f in folds)
    ]
    if len(folds) < 2:
        return []
    scores = fold_scores(findings.engine, folds, candidates)
    ratio = len(folds[0].test) / len(folds[0].train)
    tied = indistinguishable(scores, scores[candidates.index(findings.best)], ratio)
    best = findings.by_method.get(findings.best.name)
    rivals = {c.name for c, is_tied in zip(candidates, tied, strict=True) if is_tied}
    rivals &= findings.by_method.keys() - {findings.best.name}
    beaten = {name for name in rivals if best and _differ(findings.by_method[name], best)}
    order = (candidates[i] for i in np.argsort(-scores.mean(axis=1), kind="stable") if tied[i])
    return [c for c in order if c is not findings.best and c.name not in beaten]


def _tied_by_order(findings: Findings) -> list[str]:
    """The methods that lost to the best only by standing after it."""
    best, study, size = findings.best, findings.plan.study, findings.engine.samples.size
    if best.name == study.incumbent:
        return []
    rivals = [
        own for own in findings.finalists.values() if own.name not in (best.name, study.incumbent)
    ]
    rivals = [c for c in rivals if study.prefer == "best" or c.n_used(size) == best.n_used(size)]
    folds = findings.splits.final.inner
    own, *means = Strategy(findings.overall.metric).means(findings.engine, folds, [best, *rivals])
    return [c.name for c, mean in zip(rivals, means, strict=True) if abs(mean - own) < 1e-12]


def _differ(held: HeldOut, other: HeldOut) -> bool:
    gap = difference(held, other)
    return gap.high < 0 or gap.low > 0


def _permutation(null_scores: list[float], score: float) -> dict[str, Any] | None:
    if not null_scores:
        return None
    as_good = sum(null >= score - 1e-12 for null in null_scores)
    return {"p_value": (1 + as_good) / (1 + len(null_scores)), "scores": null_scores}
