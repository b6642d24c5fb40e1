"""The content of a search's summary.json. Its keys are a stored format."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from dimred_dask.commands.common.preparation import Preparation
from dimred_dask.commands.common.roles import covariate_names
from dimred_dask.commands.search.assays import assay_entries
from dimred_dask.commands.search.findings import Findings, Judged
from dimred_dask.commands.search.setup import Search
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.folds import Fold
from dimred_dask.report.wording import Summary
from dimred_dask.settings.outcome import EVENT
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.registry import BASELINES, COVARIATES, portable
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import versions
from dimred_dask.targets.classes import ClassPrediction
from dimred_dask.validation.by_class import ranks_within_folds
from dimred_dask.validation.estimates import none_if_nan
from dimred_dask.validation.held_out import Choice, HeldOut
from dimred_dask.validation.operating_point import two_class_facts
from dimred_dask.validation.outcome_facts import outcome_facts
from dimred_dask.validation.permutations import p_value
from dimred_dask.validation.selection.racing import Racing
from dimred_dask.validation.selection.ties import ties
from dimred_dask.validation.unseen_classes import verification_figures

_MOST_LISTED_GROUPS = 12
_MOST_LISTED_BATCHES = 1000


def search_summary(findings: Findings, tables: dict[str, pd.DataFrame]) -> Summary:
    results = tables["results.csv"]
    search = findings.search
    samples = search.engine.samples
    in_use = search.splits.in_use
    overall = findings.judged.overall
    best = findings.finalists.best
    estimate = overall.estimate.interval()
    used = samples.target.take(in_use)
    sizes = zip(used.stratum_names, used.stratum_sizes.tolist(), strict=True)
    n_computed = min(search.engine.n_computed, len(results))
    network = search.prepared.data.origin.network
    return {
        "n_samples": len(used),
        "n_features": samples.shape[1],
        "n_unlabelled": int(np.count_nonzero(~used.known)),
        "n_groups": None if samples.groups is None else len(np.unique(samples.groups[in_use])),
        "outcome": samples.target.outcome,
        "outcome_facts": _outcome_facts(findings),
        "classes": {name: size for name, size in sizes if size and samples.has_classes},
        "subset": search.prepared.data.origin.subset,
        "scoring": overall.metric.name,
        "scale": asdict(overall.metric.scale(samples.target)),
        "estimate": asdict(estimate),
        "chance": overall.estimate.chance(),
        "permutation": _permutation(findings, estimate.score),
        "best": _entry(best) | {"preprocess": best.preprocess},
        "ties": [_entry(candidate) for candidate in _ties(findings)],
        "methods": {name: _method(findings, name) for name in search.plan.by_method},
        "folds": {
            "outer": len(search.splits.outer) // search.study.validation.repeats,
            "inner": min(len(nest.inner) for nest in search.splits.outer),
            "repeats": search.study.validation.repeats,
        },
        "fits": {
            "computed": n_computed,
            "reused": len(results) - n_computed,
            "failed": int((results["status"] == "failed").sum()),
        },
        "alarms": search.prepared.guard.alarms,
        "allow": search.study.allow,
        "notes": search.prepared.notes,
        "fingerprint": samples.fingerprint,
        "versions": versions(),
        "design": _design(findings) | {"has_formula": "formula.csv" in tables},
        "by_fold": [_fold(choice, samples) for choice in overall.choices],
        "by_group": _by_part(overall, _group_names(search.prepared), _MOST_LISTED_GROUPS),
        "by_batch": _by_part(overall, samples.columns.get("batch"), _MOST_LISTED_BATCHES),
        "by_class": findings.judged.by_class,
        **assay_entries(search, findings.alone),
        "score_by": findings.finalists.model.score_by,
        **_of_two_classes(findings),
        **_of_the_features(findings),
        "learning_curve": findings.learning_curve,
        "by_dimension": findings.by_dimension,
        "verification": _verification(findings.judged),
        "confounders": search.prepared.confounders,
        "versus_covariates": _versus_covariates(findings.judged),
        "tied_by_order": _tied_by_order(findings),
        "approximations": _approximations(findings),
        "corruption": _corruption(search, overall),
        "network": network and asdict(network),
    }


def _outcome_facts(findings: Findings) -> Summary:
    roles = findings.search.prepared.data.origin.roles
    columns = {"column": roles.get("label"), "event_column": roles.get(EVENT)}
    return columns | outcome_facts(findings.judged.overall.estimate)


def _of_two_classes(findings: Findings) -> Summary:
    """The threshold is the saved model's. The rest is of each outer fold at its own."""
    overall = findings.judged.overall
    study = findings.search.study
    facts: Summary = {"operating_point": None, "calibration": None}
    rows, prediction = overall.by_repeat()[0]
    if isinstance(prediction, ClassPrediction):
        tested = overall.samples.classes.take(rows)
        calibration = findings.finalists.model._calibration
        facts = two_class_facts(tested, prediction, findings.judged.by_class, calibration)
    return facts | {
        "goal": study.model_dump(include={"sensitivity", "specificity"}, exclude_none=True) or None
    }


def _of_the_features(findings: Findings) -> Summary:
    study = findings.search.study
    entries: Summary = dict.fromkeys(["panel", "stability", "stable"])
    if study.panel_size:
        entries["panel"] = {"size": study.panel_size, "include": study.include}
    if findings.stability is not None:
        entries["stability"] = {
            k: v for k, v in vars(findings.stability).items() if k != "frequencies"
        }
    if findings.stable is not None:
        entries["stable"] = {"fdr": study.fdr, "n_selected": int(findings.stable["selected"].sum())}
    return entries


def _verification(judged: Judged) -> Summary | None:
    if not judged.overall.metric.matches:
        return None
    by_method = {name: verification_figures(held) for name, held in judged.by_method.items()}
    return verification_figures(judged.overall) | {"by_method": by_method}


def _permutation(findings: Findings, score: float) -> Summary | None:
    if not findings.null_scores:
        return None
    metric = findings.judged.overall.metric
    return {"p_value": p_value(score, findings.null_scores, metric), "scores": findings.null_scores}


def _entry(candidate: Candidate) -> Summary:
    params = portable(candidate.params)
    return {"method": candidate.name, "params": params, "classifier": candidate.classifier.name}


def _ties(findings: Findings) -> list[Candidate]:
    search = findings.search
    # Halving keeps other settings in each nest.
    is_full = search.study.strategy == "full"
    folds = search.splits.inner_folds if is_full else search.splits.final.inner
    best = findings.finalists.best
    return ties(search.engine, folds, search.plan.candidates, best, findings.judged.by_method)


def _method(findings: Findings, name: str) -> Summary:
    """A method's nested score; all None if in some fold none of its points worked."""
    by_method = findings.judged.by_method
    entry: Summary = dict.fromkeys(["score", "low", "high", "params", "classifier"])
    finalist = findings.finalists.by_method.get(name)
    if finalist is not None:
        entry["params"] = portable(finalist.params)
        entry["classifier"] = finalist.classifier.name
        entry["preprocess"] = finalist.preprocess
    choices = findings.judged.overall.choices
    entry["folds_won"] = sum(choice.candidate.name == name for choice in choices)
    entry["stopped"] = _how_far(findings.search, name)
    held = by_method.get(name)
    if held is not None:
        entry |= asdict(held.estimate.interval())
        entry["chosen"] = [portable(choice.candidate.params) for choice in held.choices]
        for baseline in sorted({*BASELINES, "lda"} & by_method.keys() - {name}):
            entry[f"versus_{baseline}"] = asdict(held.estimate.minus(by_method[baseline].estimate))
        chosen = by_method.get(findings.finalists.best.name, held)
        if chosen is not held:
            entry["versus_chosen"] = asdict(held.estimate.minus(chosen.estimate))
    return entry


def _how_far(search: Search, name: str) -> Summary | None:
    """Where a method's tuning stopped, in the outer fold where it got least far; or None."""
    if not isinstance(search.strategy, Racing):
        return None
    engine = search.engine
    nests = search.splits.outer
    ends = []
    for nest in nests:
        if last := search.strategy.last_rounds.get((nest, name)):
            ends.append((_n_taught(last[0], engine.samples), sum(not f.is_subsample for f in last)))
    if not ends:
        return None
    n_rows, n_folds = min(ends, key=lambda end: end[::-1])
    return {"n_nests": len(ends), "of_nests": len(nests), "n_train": n_rows, "n_folds": n_folds}


def _design(findings: Findings) -> Summary:
    """How the samples were split, and on how many labelled ones each fit trained."""
    search = findings.search
    study = search.study
    data = search.prepared.data
    samples = search.engine.samples
    overall = findings.judged.overall
    model = findings.finalists.model
    grouping = search.prepared.grouping
    shared = grouping and grouping.shared
    return {
        "kind": search.splits.design,
        "group_column": grouping and grouping.column,
        "shared_subjects": shared
        and {"column": shared.column, "count": len(np.unique(shared.codes))},
        "n_train": round(np.mean([_n_taught(n.fold, samples) for n in search.splits.outer])),
        "n_test": len(overall.estimate.tested_rows),
        "n_model": _n_taught(search.splits.final.fold, samples),
        "test_where": study.validation.test_where,
        "train_per_class": study.validation.train_per_class,
        "fold_column": data.origin.roles.get("fold"),
        "classifier": findings.finalists.best.classifier.described(),
        "incumbent": search.strategy.default_method,
        "prefer": study.prefer,
        "strategy": study.strategy,
        "n_used": len(used_columns(model._steps, samples.shape[1])),
        "covariates": covariate_names(data, study),
        "images": data.image_shape is not None,
        "calibrated": model._calibration is not None,
        "interval": overall.estimate.interval_method(),
        "auc_within_folds": samples.has_classes and ranks_within_folds(overall),
    }


def _n_taught(fold: Fold, samples: Samples) -> int:
    return int(samples.target.known[fold.train].sum())


def _fold(choice: Choice, samples: Samples) -> Summary:
    entry = {
        "repeat": choice.fold.repeat,
        "fold": choice.fold.outer,
        "score": none_if_nan(choice.fold_result.score),
        "n_train": _n_taught(choice.fold, samples),
        "n_test": len(choice.fold.test),
        "method": choice.candidate.name,
        "classifier": choice.candidate.classifier.name,
    }
    if "fold" in samples.columns:
        entry["name"] = samples.columns["fold"][choice.fold.test[0]]
    return entry


def _group_names(prepared: Preparation) -> np.ndarray | None:
    """The column of groups, if it names one for every sample."""
    if prepared.grouping is None or prepared.grouping.column is None:
        return None
    names = prepared.data.columns.get(prepared.grouping.column)
    return None if names is None or pd.isna(names).any() else names


def _by_part(overall: HeldOut, parts: np.ndarray | None, most: int) -> Summary | None:
    """Each group's or batch's own score, where they are few and large, as studies or sites are."""
    return None if parts is None else overall.estimate.by_part(parts, most)


def _versus_covariates(judged: Judged) -> Summary | None:
    """What the features add: the whole search, less the covariates alone."""
    alone = judged.by_method.get(COVARIATES)
    if alone is None:
        return None
    return asdict(judged.overall.estimate.minus(alone.estimate)) | {"alone": alone.estimate.score()}


def _tied_by_order(findings: Findings) -> list[str]:
    """The methods that lost to the best only by standing after it."""
    search = findings.search
    best = findings.finalists.best
    default_method = search.strategy.default_method
    if best.name == default_method:
        return []
    rivals = [
        c
        for c in findings.finalists.by_method.values()
        if c.name not in (best.name, default_method)
        and search.engine.has([(fold, [c]) for fold in search.splits.final.inner])
    ]
    if search.study.prefer == "smallest":
        size = search.engine.samples.size
        rivals = [rival for rival in rivals if rival.n_used(size) == best.n_used(size)]
    of_best, *merits = search.strategy.merits(
        search.engine, search.splits.final.inner, [best, *rivals]
    )
    return [c.name for c, merit in zip(rivals, merits, strict=True) if abs(merit - of_best) < 1e-12]


def _approximations(findings: Findings) -> Summary:
    """By method: those of its fit on all samples if one was made, and else of an outer fold."""
    approximations: Summary = {}
    for name, held in findings.judged.by_method.items():
        for result in held.fold_results:
            if result.approximation:
                approximations.setdefault(name, result.approximation)
    for name, model in findings.finalists.models.items():
        if model.diagnostics.get("approximation"):
            approximations[name] = model.diagnostics["approximation"]
    return approximations


def _corruption(search: Search, overall: HeldOut) -> Summary | None:
    """How samples were corrupted, and the whole search's score on those and on the others."""
    if search.corrupted is None:
        return None
    return {
        "corrupt": search.study.corrupt,
        "corrupt_in": search.study.corrupt_in,
        "spoiled_score": none_if_nan(overall.estimate.score(search.corrupted.rows)),
        "clean_score": none_if_nan(overall.estimate.score(~search.corrupted.rows)),
    }
