"""How well a saved model's labels match those that a cohort came with."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.commands.common.outcome import numeric_target
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.memory import Given
from dimred_dask.data.missing import column_without
from dimred_dask.data.names import as_categories, as_text, folded, positions_of
from dimred_dask.data.samples.columns import role_columns
from dimred_dask.data.samples.outcomes import events_in
from dimred_dask.errors import InputError, listing
from dimred_dask.metrics.metric import Metric
from dimred_dask.metrics.scorers import metric_of_outcome, require_scorable
from dimred_dask.model.cohort import Cohort
from dimred_dask.model.estimating import Estimates
from dimred_dask.model.labelling import Labelling
from dimred_dask.model.model import Model
from dimred_dask.model.shift.overlap import seen_by_format_2
from dimred_dask.progress import warn_user
from dimred_dask.refusals import Guard
from dimred_dask.settings.model_use import ModelUse
from dimred_dask.settings.outcome import EVENT, event_value
from dimred_dask.steps.samples import Samples
from dimred_dask.targets.classes import Classes, ClassPrediction
from dimred_dask.targets.survival import Survival
from dimred_dask.targets.target import Target
from dimred_dask.validation.by_class import fixed_by_class
from dimred_dask.validation.estimates import HeldOutScore
from dimred_dask.validation.leakage.subjects import find_subjects, tell_the_label
from dimred_dask.validation.operating_point import two_class_facts
from dimred_dask.validation.outcome_facts import outcome_facts

_MUCH_OVERLAP = 0.05
_LEAST_SCORED = 5


def true_labels(model: Model, data: Dataset, settings: ModelUse, given: Given) -> np.ndarray | None:
    """Those that the user names, or else those in the column that training had; in its spelling."""
    labels = data.labels
    has_sheet = settings.labels is not None or given.labels is not None
    if settings.label_column is None and (not has_sheet or labels is None):
        label_role = {role: name for role, name in model._roles.items() if role == "label"}
        if (found := role_columns(data, label_role).get("label")) is not None:
            codes = (*data.origin.missing_values, *model._missing_values)
            labels = as_categories(column_without(as_text(found), codes, of_labels=True))
    if labels is None or not model.classes:
        return labels
    codes, names = pd.factorize(labels)
    contrast = model.subset.get("classes", {})
    merged = {folded(label): name for name, members in contrast.items() for label in members}
    names = [merged.get(folded(name), name) for name in names]
    known = positions_of(list(names), model.classes)
    spelt = [name if at < 0 else model.classes[at] for name, at in zip(names, known, strict=True)]
    return np.array([*spelt, None], dtype=object)[codes]


@dataclass(frozen=True, eq=False)
class Scored:
    """A cohort's true classes, and the samples by which a model can be judged."""

    samples: Samples
    rows: np.ndarray
    novel: np.ndarray  # a mask of those whose class the model does not know
    trained_on: np.ndarray  # and of those that were left out, since the model learnt from them


def scored_samples(
    model: Model, data: Dataset, cohort: Cohort, truth: np.ndarray, guard: Guard, notes: list[str]
) -> Scored:
    target = Classes(pd.Index(model.classes, dtype=object).get_indexer(truth), tuple(model.classes))
    novel = ~target.known & pd.notna(truth)
    warn_user(notes, *_class_notes(model, truth, novel))
    trained_on = _left_out_as_seen(model, cohort, target.known, guard, notes)
    training_shares = getattr(model._calibration, "training_shares", None)
    target = target.with_positive_class(
        target.shares if training_shares is None else training_shares
    )
    if model.positive is not None:
        target = replace(target, positive=model.classes.index(model.positive))
    samples = Samples(cohort.reduced.matrix, target, columns=_groups(data, target))
    return Scored(
        samples, _one_for_each_group(cohort, target, target.known & ~trained_on), novel, trained_on
    )


def judged_cohort(
    model: Model,
    data: Dataset,
    cohort: Cohort,
    truth: np.ndarray,
    found: Labelling | Estimates,
    settings: ModelUse,
    guard: Guard,
    notes: list[str],
) -> tuple[Scored, dict[str, Any]]:
    """The samples that are scored, and the scores."""
    metric = metric_of_outcome(getattr(settings, "scoring", None), str(model.outcome))
    if isinstance(found, Labelling):
        scored = scored_samples(model, data, cohort, truth, guard, notes)
        scores = scorecard(scored, cohort, found, metric)
        tested = scored.samples.classes.take(scored.rows)
        prediction = found.predictions.take(scored.rows)
        scores["outcome_facts"] = {"column": model._roles.get("label")}
        return scored, scores | two_class_facts(
            tested, prediction, scores["by_class"], found.calibration
        )
    target = numeric_target(data, truth, _events(model, data, settings), found.horizon)
    trained_on = _left_out_as_seen(model, cohort, target.known, guard, notes)
    rows = _one_for_each_group(cohort, target, target.known & ~trained_on & cohort.usable)
    if count := np.count_nonzero(target.known & ~cohort.usable):
        warn_user(notes, f"{count:,} sample(s) have no prediction, and are left out of the score.")
    samples = Samples(cohort.reduced.matrix, target, columns=_groups(data, target))
    scored = Scored(samples, rows, np.zeros(len(target), dtype=bool), trained_on)
    require_scorable(metric, target)
    if len(rows) < _LEAST_SCORED or not metric.defined_on(target.take(rows)):
        raise InputError(
            f"The cohort's {len(rows):,} labelled sample(s) are too few, or too much alike, to "
            f"have a {metric.scale().title}."
        )
    estimate = HeldOutScore(samples, metric, [(rows, found.predictions.take(rows))])
    facts = {"column": model._roles.get("label")} | outcome_facts(estimate)
    return scored, _scores(estimate, cohort) | {"outcome_facts": facts}


def _one_for_each_group(cohort: Cohort, target: Target, scorable: np.ndarray) -> np.ndarray:
    """The scorable rows; or, where a group has one prediction, one row of each."""
    if cohort.groups is None:
        return np.flatnonzero(scorable)
    if pd.Series(target.identities[scorable]).groupby(cohort.groups[scorable]).nunique().max() > 1:
        raise InputError("A group has several labels, but one prediction. Give --score-by sample.")
    rows = np.flatnonzero(scorable)
    rows = rows[np.argsort(~cohort.usable[rows], kind="stable")]
    return np.sort(rows[~pd.Index(cohort.groups[rows]).duplicated()])


def _events(model: Model, data: Dataset, settings: ModelUse) -> np.ndarray | None:
    if model.outcome != Survival.outcome:
        return None
    column = data.origin.roles.get(EVENT) or model._roles[EVENT]
    text = role_columns(data, {EVENT: column}).get(EVENT)
    if text is None:
        raise InputError(f"The cohort has no column {column!r}. Name its own with --event-column.")
    return events_in(text, column, event_value(settings.event_column) or model._event_value)


def _scores(estimate: HeldOutScore, cohort: Cohort) -> dict[str, Any]:
    """What every outcome has, and blanks for the rest."""
    batches = cohort.reduced.columns.get("batch")
    return {
        "outcome": estimate.tested.outcome,
        "score_by": "sample" if cohort.groups is None else "group",
        "operating_point": None,
        "verification": None,
        "calibration": None,
        "scoring": estimate.metric.name,
        "scale": asdict(estimate.metric.scale(estimate.tested)),
        "estimate": asdict(estimate.interval()),
        "chance": estimate.chance(),
        "n_scored": len(estimate.tested),
        "classes": {},
        "by_class": None,
        "by_batch": None if batches is None else estimate.by_part(batches),
        "rejected": None,
    }


def scorecard(
    scored: Scored, cohort: Cohort, labelling: Labelling, metric: Metric
) -> dict[str, Any]:
    """The model is fixed, so each sample or group counts in full. An unknown sample is an error."""
    samples = scored.samples
    tested = samples.classes.take(scored.rows)
    scale = metric.scale(tested)
    require_scorable(metric, tested)
    if not metric.defined_on(tested):
        raise InputError(f"{scale.title} needs two classes, and the cohort holds one.")
    prediction = labelling.predictions.take(scored.rows)
    if metric.judges_calibration and prediction.probabilities is None:
        raise InputError(f"{scale.title} judges probabilities, and this model gives none.")
    # A sample that was set aside has no probabilities. It ranks last, and is a blind guess.
    ranked = _with_probabilities(prediction, 0.0)
    judged = _with_probabilities(prediction, tested.shares) if metric.judges_calibration else ranked
    estimate = HeldOutScore(samples, metric, [(scored.rows, judged)])
    sizes = zip(tested.names, tested.stratum_sizes.tolist(), strict=True)
    classes = {name: size for name, size in sizes if size}
    return _scores(estimate, cohort) | {
        "chance": estimate.chance() if len(classes) > 1 else _chance_among_all(metric, tested),
        "classes": classes,
        "by_class": fixed_by_class(samples, scored.rows, ranked),
        "rejected": _rejected(scored, labelling),
    }


def _with_probabilities(
    prediction: ClassPrediction, stand_in: np.ndarray | float
) -> ClassPrediction:
    shares = prediction.probabilities
    if shares is None:
        return prediction
    return replace(prediction, probabilities=np.where(np.isnan(shares), stand_in, shares))


def _chance_among_all(metric: Metric, tested: Classes) -> float:
    """For a cohort of one class: a guess knows only that the model has so many."""
    return metric.chance(replace(tested, codes=np.arange(len(tested.names))))


def _rejected(scored: Scored, labelling: Labelling) -> dict[str, float | None] | None:
    if labelling.confidence is None:
        return None
    is_unknown = labelling.predictions.is_unknown
    return {
        "known": float(is_unknown[scored.rows].mean()),
        "strangers": float(is_unknown[scored.novel].mean()) if scored.novel.any() else None,
    }


def _groups(data: Dataset, target: Target) -> dict[str, np.ndarray]:
    """The column of groups, if any: a patient's samples are not so many independent tests."""
    if data.groups is not None:
        return {"group": pd.factorize(data.groups)[0]}
    subjects = find_subjects(data, uses_labels=isinstance(target, Classes))
    if subjects is None or len(target.present_strata) < 2:
        return {}
    return (
        {"group": pd.factorize(subjects.codes)[0]} if tell_the_label(subjects.codes, target) else {}
    )


def _class_notes(model: Model, truth: np.ndarray, novel: np.ndarray) -> list[str]:
    """Refuse what may be one class under two names."""
    present = set(truth)
    unknown = listing(pd.unique(truth[novel]))
    absent = [name for name in model.classes if name not in present]
    if len(absent) == len(model.classes):
        raise InputError(
            f"None of the labels ({unknown}) is one of the model's classes, "
            f"{listing(model.classes)}. Check --label-column, or rename them."
        )
    if absent and novel.any():
        raise InputError(
            f"The cohort has no {listing(absent)}, but has {unknown}, which the model does not "
            "know. If they are the same class, spell it as the model does. If not, leave the "
            "unknown ones out of the score by naming them in --missing-values."
        )
    if absent:
        return [f"The cohort has no {listing(absent)}, so the score says nothing of that."]
    if novel.any():
        return [
            f"{np.count_nonzero(novel):,} sample(s) have a class that the model does not know, "
            f"and are left out of the score: {unknown}."
        ]
    return []


def _left_out_as_seen(
    model: Model, cohort: Cohort, labelled: np.ndarray, guard: Guard, notes: list[str]
) -> np.ndarray:
    """A mask of the model's own training samples, unless the user wants them scored."""
    profile = model._shift.profile
    match = cohort.match
    nobody = np.zeros(len(labelled), dtype=bool)
    if profile is None or not match.present.all():
        return nobody
    if model._shift.seen is not None:
        seen = model._shift.seen.among(match.view(match.needed), profile)
        share = model._shift.seen.share
    elif profile.signatures is not None:
        seen = seen_by_format_2(match.view(match.needed), profile)
        share = profile.signed_share
    else:
        return nobody
    seen &= labelled & cohort.usable
    if not seen.any():
        return nobody
    count = np.count_nonzero(seen)
    total = np.count_nonzero(labelled)
    # Where only a part of the training samples has a hash, the rest cannot be left out.
    is_hopeless = count == total or (share < 1 and count / share > _MUCH_OVERLAP * total)
    if is_hopeless or "overlap" in guard.allowed:
        guard.refuse(
            "overlap",
            f"About {min(1, count / share / total):.0%} of these samples were in the training "
            "data, which flatters the score.",
            "Score the model on other samples; a search's own report has the held-out score.",
        )
        return nobody
    warn_user(
        notes,
        f"{count:,} of {total:,} samples were in the training data, and are left out of the score.",
    )
    return seen
