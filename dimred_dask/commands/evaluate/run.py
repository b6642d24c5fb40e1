"""Score a saved model on a labelled cohort, and write the report."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.blocks.scratch import workspace
from dimred_dask.commands.apply.run import read_cohort
from dimred_dask.commands.common.views import mistaken_pictures, views_text
from dimred_dask.commands.evaluate.scorecard import scorecard, scored_samples, true_labels
from dimred_dask.data.dataset import require_unchanged, sample_names
from dimred_dask.data.output import csv_bytes
from dimred_dask.errors import InputError
from dimred_dask.model.files import load_model
from dimred_dask.model.labelling import label_cohort
from dimred_dask.progress import warn_user
from dimred_dask.refusals import Guard, sound
from dimred_dask.report.evidence import VIEWS, Views
from dimred_dask.report.page import write_report
from dimred_dask.settings.base import Evaluation
from dimred_dask.storage.fingerprints import digest, versions
from dimred_dask.storage.manifests import KINDS, WORK
from dimred_dask.storage.paths import last_part, locate, remove, write_atomically
from dimred_dask.storage.publishing import holding

KIND = "evaluation"


def evaluate(settings: Evaluation) -> dict[str, Any]:
    """Write the evaluation's folder, and return the content of its summary.json."""
    settings = settings.anchored()
    model, notes = load_model(settings.model, trust=settings.trust), list[str]()
    with holding(locate(settings.out), KIND, settings._inputs()) as folder:
        with _emptied(folder.path / WORK) as work, workspace(work):
            data, cohort = read_cohort(model, settings, work, notes, measures_shift=True)
            if (truth := true_labels(model, data, settings)) is None:
                raise InputError(
                    f"{settings.data} has no labels to score by. Give a sheet with --labels, or "
                    "name their column with --label-column."
                )
            labelling = label_cohort(model, cohort, settings.reject, settings.prevalence)
            warn_user(notes, *labelling.notes)
            guard = Guard(settings.allow)
            scored = scored_samples(model, data, cohort, truth, guard, notes)
            scores = scorecard(scored, cohort, labelling, settings.scoring)
            predicted = labelling.predictions.labels[scored.rows]
            pictures = mistaken_pictures(
                data, scored.samples.y, scored.rows, predicted, model.classes
            )
        rows = np.arange(len(truth))
        columns = {"sample": sample_names(data, rows), "label": truth} | labelling.columns(rows)
        predictions = pd.DataFrame(columns)
        if scored.trained_on.any():
            predictions["in_training"] = scored.trained_on
        summary = {
            "format": KINDS[KIND].format,
            "data": settings.data,
            "model": {"path": settings.model, "method": model.method, "params": model.params},
            "n_samples": len(truth),
            **scores,
            **settings.model_dump(include={"rescale", "missing", "reject", "prevalence", "allow"}),
            "alarms": [*cohort.alarms, *guard.alarms],
            "notes": notes,
            "versions": versions(),
        }
        table = csv_bytes(predictions)
        require_unchanged(data)
        with folder.publishing(digest(table, scores)) as draft:
            write_atomically(draft.path / "predictions.csv", table)
            write_atomically(draft.path / "summary.json", json.dumps(summary, indent=1))
            views = Views(last_part(settings.data), mistaken=pictures)
            write_atomically(draft.path / VIEWS, views_text(views))
            write_report(draft.path)
    sound(summary["alarms"])
    return summary


@contextmanager
def _emptied(work: UPath) -> Iterator[UPath]:
    """The copy of a cohort goes, however the job ends."""
    try:
        yield work
    finally:
        remove(work)
