"""Score a saved model on a labelled cohort, and write the report."""

import json
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.blocks.scratch import workspace
from dimred_dask.data.dataset import sample_names
from dimred_dask.data.output import csv_bytes
from dimred_dask.errors import InputError
from dimred_dask.jobs.applying import read_cohort
from dimred_dask.jobs.scorecard import scorecard, true_labels
from dimred_dask.jobs.settings import Evaluation
from dimred_dask.jobs.views import mistaken_pictures, views_text
from dimred_dask.model.files import load_model
from dimred_dask.model.labelling import label_cohort
from dimred_dask.report.evidence import VIEWS, Views
from dimred_dask.report.page import write_report
from dimred_dask.storage.fingerprints import versions
from dimred_dask.storage.manifests import KINDS, WORK
from dimred_dask.storage.paths import last_part, locate, remove, write_atomically
from dimred_dask.storage.publishing import holding

KIND = "evaluation"


def evaluate(settings: Evaluation) -> dict[str, Any]:
    """Write the evaluation's folder, and return the content of its summary.json."""
    settings = settings.anchored()
    model, notes = load_model(settings.model, trust=settings.trust), list[str]()
    with holding(locate(settings.out), KIND, settings._inputs()) as folder:
        with workspace(work := folder.path / WORK):
            data, cohort = read_cohort(model, settings, work, notes)
            if (truth := true_labels(model, data, settings)) is None:
                raise InputError(
                    f"{settings.data} has no labels to score by. Give a sheet with --labels, or "
                    "name their column with --label-column."
                )
            labelling = label_cohort(model, cohort.unmixed, cohort.reduced, settings.reject)
            scores = scorecard(model, data, cohort, labelling, truth, settings.scoring, notes)
            rows, y = np.arange(len(truth)), pd.Index(model.classes).get_indexer(pd.Index(truth))
            pictures = mistaken_pictures(data, y, rows, labelling.predictions.labels, model.classes)
        remove(work)
        columns = {"sample": sample_names(data, rows), "label": truth} | labelling.columns(rows)
        predictions = pd.DataFrame(columns)
        summary = {
            "format": KINDS[KIND].format,
            "data": settings.data,
            "model": {"path": settings.model, "method": model.method, "params": model.params},
            "n_samples": len(truth),
            **scores,
            **settings.model_dump(include={"rescale", "missing", "reject"}),
            "notes": notes,
            "versions": versions(),
        }
        with folder.publishing() as draft:
            write_atomically(draft.path / "predictions.csv", csv_bytes(predictions))
            write_atomically(draft.path / "summary.json", json.dumps(summary, indent=1))
            views = Views(last_part(settings.data), mistaken=pictures)
            write_atomically(draft.path / VIEWS, views_text(views))
            write_report(draft.path)
    return summary
