"""Score a saved model on a labelled cohort, and write the report."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.blocks.scratch import workspace
from dimred_dask.commands.base import StepRunner, directly
from dimred_dask.commands.common.new_samples import read_cohort
from dimred_dask.commands.common.reasons import reasons_in_cohort
from dimred_dask.commands.common.scorecard import (
    judged_cohort,
    true_labels,
)
from dimred_dask.commands.common.views import mistaken_pictures
from dimred_dask.commands.common.workplace import workplace
from dimred_dask.commands.evaluate.result import EvaluationResult
from dimred_dask.data.dataset import require_unchanged, sample_names
from dimred_dask.data.memory import Given
from dimred_dask.data.output import csv_bytes
from dimred_dask.errors import InputError
from dimred_dask.model.cohort import first_of_each_group
from dimred_dask.model.estimating import Estimates
from dimred_dask.model.files import load_model
from dimred_dask.model.labelling import Labelling, predict_cohort
from dimred_dask.model.model import Model
from dimred_dask.refusals import Guard
from dimred_dask.report.views import Views
from dimred_dask.settings.model_use import Evaluation
from dimred_dask.storage.fingerprints import digest, versions
from dimred_dask.storage.paths import last_part, remove


def run(
    settings: Evaluation,
    step: StepRunner = directly,
    given: Given | None = None,
    model: Model | None = None,
) -> EvaluationResult:
    """`given` and `model` stand for their paths, if a program holds them in memory."""
    settings = settings._with_its_run()
    return step("score the model", _evaluate, settings, given or Given(settings.data), model)


def _evaluate(settings: Evaluation, given: Given, held: Model | None) -> EvaluationResult:
    model = held or load_model(settings.model, trust=settings.trust)
    guard = Guard(settings.allow)
    with workplace(settings.out, "evaluation", settings._inputs()) as place:
        with _emptied(place.work) as work, workspace(work):
            data, cohort = read_cohort(
                model, given, settings, work, place.notes, measures_shift=True
            )
            truth = true_labels(model, data, settings, given)
            if truth is None:
                raise InputError(
                    f"{given.name} has no labels to score by. Give a sheet with --labels, or name "
                    "their column with --label-column."
                )
            labelling = predict_cohort(
                model, cohort, settings.reject, settings.prevalence, settings.horizon
            )
            place.note(*labelling.notes)
            scored, scores = judged_cohort(
                model, data, cohort, truth, labelling, settings, guard, place.notes
            )
            pictures = []
            reasons = {}
            if isinstance(labelling, Labelling):
                predicted = labelling.predictions.labels[scored.rows]
                pictures = mistaken_pictures(data, scored.samples.classes, scored.rows, predicted)
                reasons = reasons_in_cohort(model, data, cohort, scored, predicted)
        rows = np.arange(len(truth))
        columns = {"sample": sample_names(data, rows), "label": truth} | labelling.columns(rows)
        if isinstance(labelling, Estimates):
            known = scored.samples.target.columns(labelling.predictions)
            columns = {"sample": columns["sample"]} | known
        predictions = pd.DataFrame(columns)
        if scored.trained_on.any():
            predictions["in_training"] = scored.trained_on
        if cohort.groups is not None:
            shown = np.union1d(scored.rows, first_of_each_group(cohort))
            shown = shown[np.argsort(~np.isin(shown, scored.rows), kind="stable")]
            predictions = predictions.assign(sample=cohort.groups).take(shown)
            predictions = predictions.drop_duplicates("sample").sort_index(ignore_index=True)
        summary = {
            "data": settings.data if given.is_file else given.name,
            "model": {
                "path": None if held else settings.model,
                "method": model.method,
                "params": model.params,
            },
            "n_samples": len(truth),
            **scores,
            **settings.model_dump(include={"rescale", "missing", "reject", "prevalence", "allow"}),
            "alarms": [*cohort.alarms, *guard.alarms],
            "notes": place.notes,
            "versions": versions(),
        }
        require_unchanged(data)
        recipe = digest(csv_bytes(predictions), scores)
        views = Views(last_part(given.name), mistaken=pictures, reasons=reasons)
        result = EvaluationResult.publish(
            place.folder, recipe, summary, views, {"predictions.csv": predictions}
        )
    result.predictions = predictions
    return result


@contextmanager
def _emptied(work: UPath) -> Iterator[UPath]:
    """The copy of a cohort goes, however the job ends."""
    try:
        yield work
    finally:
        remove(work)
