"""How well a saved model's labels match those that a cohort came with."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.data.dataset import Dataset
from dimred_dask.data.missing import column_without
from dimred_dask.data.names import as_categories, as_text, in_natural_order, positions_of
from dimred_dask.data.samples.columns import role_columns
from dimred_dask.errors import InputError, listing
from dimred_dask.metrics.metric import METRICS
from dimred_dask.model.cohort import Cohort
from dimred_dask.model.labelling import Labelling
from dimred_dask.model.model import Model
from dimred_dask.model.overlap import seen_by_format_2
from dimred_dask.progress import warn_user
from dimred_dask.refusals import Guard
from dimred_dask.settings.base import ModelUse
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.by_class import fixed_by_class
from dimred_dask.validation.intervals import fixed_interval
from dimred_dask.validation.leakage.subjects import find_subjects, tell_the_label

_MUCH_OVERLAP = 0.05


def true_labels(model: Model, data: Dataset, settings: ModelUse) -> np.ndarray | None:
    """Those that the user names, or else those in the column that training had; in its spelling."""
    labels = data.labels
    if settings.label_column is None and (settings.labels is None or labels is None):
        own = {role: name for role, name in model._roles.items() if role == "label"}
        if (found := role_columns(data, own).get("label")) is not None:
            codes = (*data.origin.missing_values, *model._missing_values)
            labels = as_categories(column_without(as_text(found), codes, of_labels=True))
    if labels is None:
        return None
    codes, names = pd.factorize(labels)
    known = positions_of(list(names), model.classes)
    spelt = [name if at < 0 else model.classes[at] for name, at in zip(names, known, strict=True)]
    return np.array([*spelt, None], dtype=object)[codes]


@dataclass(frozen=True, eq=False)
class Scored:
    """A cohort's true classes, and the samples by which a model can be judged."""

    samples: Samples
    rows: np.ndarray
    strangers: np.ndarray  # a mask of those whose class the model does not know
    trained_on: np.ndarray  # and of those that were left out, since the model learnt from them


def scored_samples(
    model: Model, data: Dataset, cohort: Cohort, truth: np.ndarray, guard: Guard, notes: list[str]
) -> Scored:
    y = pd.Index(model.classes, dtype=object).get_indexer(truth)
    strangers = (y < 0) & pd.notna(truth)
    warn_user(notes, *_class_notes(model, truth, strangers))
    trained_on = _left_out_as_seen(model, cohort, y >= 0, guard, notes)
    groups = _groups(data, y)
    columns = {} if groups is None else {"group": pd.factorize(groups)[0]}
    samples = Samples(cohort.reduced.matrix, y, classes=tuple(model.classes), columns=columns)
    return Scored(samples, np.flatnonzero((y >= 0) & ~trained_on), strangers, trained_on)


def scorecard(scored: Scored, cohort: Cohort, labelling: Labelling, scoring: str) -> dict[str, Any]:
    """The model is fixed, so each sample or group counts in full. An unknown sample is an error."""
    metric, samples, rows, y = METRICS[scoring], scored.samples, scored.rows, scored.samples.y
    if not metric.defined_on(y[rows]):
        raise InputError(f"{metric.wording} needs two classes, and the cohort holds one.")
    predictions = labelling.predictions
    if predictions.probabilities is not None:
        predictions = replace(predictions, probabilities=np.nan_to_num(predictions.probabilities))
    shown = predictions.take(rows)
    if metric.needs_probabilities:
        predictions = replace(predictions, probabilities=predictions.shares(len(samples.classes)))
    counts = np.bincount(y[rows], minlength=len(samples.classes)).tolist()
    classes = {name: count for name, count in zip(samples.classes, counts, strict=True) if count}
    by_batch, rejected = None, None
    if (batches := cohort.reduced.columns.get("batch")) is not None:
        by_batch = {}
        for name in in_natural_order(set(batches[rows])):
            members = rows[batches[rows] == name]
            score = metric(y[members], predictions.take(members))
            by_batch[name] = None if np.isnan(score) else score
    if labelling.confidence is not None:
        is_unknown = predictions.labels < 0
        strangers = float(is_unknown[scored.strangers].mean()) if scored.strangers.any() else None
        rejected = {"known": float(is_unknown[rows].mean()), "strangers": strangers}
    estimate = fixed_interval(metric(y[rows], predictions.take(rows)), metric, samples, rows)
    return {
        "scoring": scoring,
        "estimate": asdict(estimate),
        "chance": metric.chance(y[rows]) if len(classes) > 1 else 1 / len(samples.classes),
        "n_scored": len(rows),
        "classes": classes,
        "by_class": fixed_by_class(samples, rows, shown),
        "by_batch": by_batch,
        "rejected": rejected,
    }


def _groups(data: Dataset, y: np.ndarray) -> np.ndarray | None:
    """A patient's samples of one class are not so many independent tests."""
    if data.groups is not None:
        return data.groups
    subjects = find_subjects(data, y)
    if subjects is None or len(np.unique(y[y >= 0])) < 2 or not tell_the_label(subjects.codes, y):
        return None
    return subjects.codes


def _class_notes(model: Model, truth: np.ndarray, strangers: np.ndarray) -> list[str]:
    """Refuse what may be one class under two names."""
    present, unknown = set(truth), listing(pd.unique(truth[strangers]))
    absent = [name for name in model.classes if name not in present]
    if len(absent) == len(model.classes):
        raise InputError(
            f"None of the labels ({unknown}) is one of the model's classes, "
            f"{listing(model.classes)}. Check --label-column, or rename them."
        )
    if absent and strangers.any():
        raise InputError(
            f"The cohort has no {listing(absent)}, but has {unknown}, which the model does not "
            "know. If they are the same class, spell it as the model does. If not, leave the "
            "unknown ones out of the score by naming them in --missing-values."
        )
    if absent:
        return [f"The cohort has no {listing(absent)}, so the score says nothing of that."]
    if strangers.any():
        return [
            f"{np.count_nonzero(strangers):,} sample(s) have a class that the model does not know, "
            f"and are left out of the score: {unknown}."
        ]
    return []


def _left_out_as_seen(
    model: Model, cohort: Cohort, labelled: np.ndarray, guard: Guard, notes: list[str]
) -> np.ndarray:
    """A mask of the model's own training samples, unless the user wants them scored."""
    profile, match, nobody = model._profile, cohort.match, np.zeros(len(labelled), dtype=bool)
    if profile is None or not match.present.all():
        return nobody
    if model._seen is not None:
        seen, share = model._seen.among(match.view(match.needed), profile), model._seen.share
    elif profile.signatures is not None:
        seen, share = seen_by_format_2(match.view(match.needed), profile), profile.signed_share
    else:
        return nobody
    seen &= labelled & cohort.usable
    if not seen.any():
        return nobody
    count, total = np.count_nonzero(seen), np.count_nonzero(labelled)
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
