"""How well a saved model's labels match those that a cohort came with."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.data.columns import role_columns
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.names import in_natural_order, positions_of
from dimred_dask.errors import InputError, listing
from dimred_dask.jobs.settings import ModelUse
from dimred_dask.model.cohort import Cohort
from dimred_dask.model.labelling import Labelling
from dimred_dask.model.model import Model
from dimred_dask.model.profile import signatures_of
from dimred_dask.progress import warn_user
from dimred_dask.steps.samples import Samples
from dimred_dask.validation.by_class import by_class
from dimred_dask.validation.intervals import fixed_interval
from dimred_dask.validation.metrics import METRICS

_MUCH_OVERLAP = 0.05


def true_labels(model: Model, data: Dataset, settings: ModelUse) -> np.ndarray | None:
    """Those that the user names, or else those in the column that training had; in its spelling."""
    labels = data.labels
    if settings.label_column is None and (settings.labels is None or labels is None):
        own = {role: name for role, name in model._roles.items() if role == "label"}
        labels = role_columns(data, own).get("label", labels)
    if labels is None:
        return None
    codes, names = pd.factorize(labels)
    known = positions_of(list(names), model.classes)
    spelt = [name if at < 0 else model.classes[at] for name, at in zip(names, known, strict=True)]
    return np.array([*spelt, None], dtype=object)[codes]


def scorecard(
    model: Model,
    data: Dataset,
    cohort: Cohort,
    labelling: Labelling,
    truth: np.ndarray,
    scoring: str,
    notes: list[str],
) -> dict[str, Any]:
    """The model is fixed, so each sample or group counts in full. A rejected sample is an error."""
    metric, y = METRICS[scoring], pd.Index(model.classes, dtype=object).get_indexer(truth)
    rows, strangers = np.flatnonzero(y >= 0), (y < 0) & pd.notna(truth)
    if not len(rows):
        raise InputError(
            f"None of the labels ({listing(pd.unique(truth[strangers]))}) is one of the model's "
            f"classes, {listing(model.classes)}. Check --label-column, or rename them."
        )
    if not metric.defined_on(y[rows]):
        raise InputError(f"{metric.wording} needs two classes, and the cohort holds one.")
    groups = {} if data.groups is None else {"group": pd.factorize(data.groups)[0]}
    samples = Samples(cohort.reduced.matrix, y, classes=tuple(model.classes), columns=groups)
    predictions, rejected = labelling.predictions, labelling.predictions.labels < 0
    if metric.needs_probabilities and predictions.probabilities is None:
        predictions = replace(predictions, probabilities=predictions.shares(len(model.classes)))
    warn_user(notes, *_class_notes(model, truth, strangers), *_overlap_notes(model, cohort))
    counts = Counter(truth[rows])
    return {
        "scoring": scoring,
        "estimate": asdict(
            fixed_interval(metric(y[rows], predictions.take(rows)), metric, samples, rows)
        ),
        "chance": metric.chance(y[rows]) if len(counts) > 1 else 1 / len(model.classes),
        "n_scored": len(rows),
        "classes": {name: counts[name] for name in model.classes if name in counts},
        "by_class": by_class(samples, [(rows, labelling.predictions.take(rows))], 1),
        "by_batch": None
        if (batches := cohort.reduced.columns.get("batch")) is None
        else {
            name: None if np.isnan(score := metric(y[own], predictions.take(own))) else score
            for name in in_natural_order(set(batches[rows]))
            for own in [rows[batches[rows] == name]]
        },
        "rejected": None
        if labelling.confidence is None
        else {
            "known": float(rejected[rows].mean()),
            "strangers": float(rejected[strangers].mean()) if strangers.any() else None,
        },
    }


def _class_notes(model: Model, truth: np.ndarray, strangers: np.ndarray) -> list[str]:
    notes, present = [], set(truth)
    if strangers.any():
        notes.append(
            f"{np.count_nonzero(strangers):,} sample(s) have a class that the model does not know, "
            f"and are left out of the score: {listing(pd.unique(truth[strangers]))}."
        )
    if absent := [name for name in model.classes if name not in present]:
        notes.append(f"The cohort has no {listing(absent)}, so the score says nothing of that.")
    return notes


def _overlap_notes(model: Model, cohort: Cohort) -> list[str]:
    profile, match = model._profile, cohort.match
    if profile is None or profile.signatures is None or not match.present.all():
        return []
    seen = np.isin(signatures_of(match.view(match.needed)), profile.signatures)
    if (share := min(1, seen.mean() / profile.signed_share)) < _MUCH_OVERLAP or seen.sum() < 2:
        return []
    return [
        f"About {share:.0%} of these samples were in the training data, which flatters the score."
    ]
