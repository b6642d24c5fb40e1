"""Label and reduce new samples with a saved model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.scratch import Temporary, workspace
from dimred_dask.commands.apply.gallery import named_after_gallery
from dimred_dask.commands.apply.result import Applied
from dimred_dask.commands.base import StepRunner, directly
from dimred_dask.commands.common.new_samples import read_cohort
from dimred_dask.commands.common.reasons import explanations
from dimred_dask.commands.common.scorecard import (
    judged_cohort,
    true_labels,
)
from dimred_dask.data.dataset import Dataset, require_unchanged, sample_names
from dimred_dask.data.memory import Given
from dimred_dask.data.output import check_output, write_predictions
from dimred_dask.errors import InputError
from dimred_dask.model.cohort import Cohort, first_of_each_group
from dimred_dask.model.estimating import Estimates
from dimred_dask.model.files import load_model
from dimred_dask.model.labelling import Labelling, predict_cohort
from dimred_dask.model.model import Model
from dimred_dask.progress import warn_user
from dimred_dask.refusals import Guard, sound
from dimred_dask.settings.model_use import Application
from dimred_dask.steps.covariates import WithCovariates
from dimred_dask.steps.lineage import used_columns
from dimred_dask.storage.paths import locate


def run(settings: Application, step: StepRunner = directly) -> Applied:
    return step("apply the model", _apply, settings._with_its_run())


def _apply(settings: Application) -> Applied:
    """Stream the input through the model into the output file."""
    check_output(settings.out, settings.data, *settings._inputs(), overwrite=settings.overwrite)
    model = load_model(settings.model, trust=settings.trust)
    out = locate(settings.out)
    if out.suffix.lower() == ".h5ad":  # It is a copy of the input, so it has every sample.
        settings = settings.model_copy(update={"unlisted": "keep"})
    given = Given(settings.data)
    notes: list[str] = []
    guard = Guard(settings.allow)
    # Workers can see the place of the output, and perhaps no other.
    with Temporary(out.parent) as scratch, workspace(scratch):
        data, cohort = read_cohort(model, given, settings, scratch, notes)
        labelling: Labelling | Estimates | None = None
        if settings.gallery:
            labelling, of_gallery = named_after_gallery(model, cohort, settings, scratch, notes)
            guard.alarms.extend(of_gallery)
            model = replace(model, classes=labelling.classes, outcome="classes", positive=None)
        elif model._classifier or settings.reject or settings.prevalence or settings.horizon:
            labelling = predict_cohort(
                model, cohort, settings.reject, settings.prevalence, settings.horizon
            )
            if model._match_thresholds is not None:
                warn_user(notes, "These are the classes of training. For others, give --gallery.")
        warn_user(notes, *(labelling.notes if labelling else ()))
        scores = None
        names_labels = settings.labels is not None or settings.label_column is not None
        truth = true_labels(model, data, settings, given) if labelling and names_labels else None
        if labelling and truth is not None:
            try:
                _, scores = judged_cohort(
                    model, data, cohort, truth, labelling, settings, guard, notes
                )
            except InputError as error:
                warn_user(notes, f"Nothing was scored. {error}")
        Z = cohort.reduced.matrix
        rows = first_of_each_group(cohort)
        explained = explanations(model, cohort, labelling, settings.explain)
        batches = _batches(model, data, Z, labelling, explained)
        if cohort.groups is not None and out.suffix.lower() != ".h5ad":
            batches = _by_group(batches, cohort, Z.shape[1])
        write_predictions(out, settings.data, batches, n_embedding_columns=Z.shape[1])
    alarms = [*cohort.alarms, *guard.alarms]
    sound(alarms)
    counts = labelling.counts(rows) if labelling else {}
    return Applied(
        str(out),
        len(rows),
        counts,
        notes,
        scores,
        alarms,
        "samples" if cohort.groups is None else "groups",
        settings.model,
    )


def _batches(
    model: Model,
    data: Dataset,
    Z: Matrix,
    labelling: Labelling | Estimates | None,
    explained: pd.DataFrame,
) -> Iterator[pd.DataFrame]:
    names = _output_names(model, Z.shape[1])
    for start, block in Z.row_blocks():
        rows = np.arange(start, start + len(block))
        columns = {"sample": sample_names(data, rows)} | (
            labelling.columns(rows) if labelling else {}
        )
        columns |= {str(name): column.to_numpy()[rows] for name, column in explained.items()}
        free = [f"feature_{name}" if name in columns else name for name in names]
        yield pd.concat([pd.DataFrame(columns), pd.DataFrame(block, columns=free)], axis=1)
    require_unchanged(data)


def _by_group(
    batches: Iterator[pd.DataFrame], cohort: Cohort, width: int
) -> Iterator[pd.DataFrame]:
    """A row for each group, under its name, with its samples' count and their mean embedding."""
    codes, names = pd.factorize(cohort.groups)
    firsts = first_of_each_group(cohort)
    counts = np.bincount(codes, cohort.usable)
    sums = np.zeros((len(names), width))
    kept = []
    start = 0
    for batch in batches:
        rows = np.arange(start, start + len(batch))
        start += len(batch)
        usable = cohort.usable[rows]
        np.add.at(sums, codes[rows][usable], batch.iloc[usable, -width:].to_numpy())
        kept.append(batch[np.isin(rows, firsts)])
    table = pd.concat(kept, ignore_index=True).assign(sample=names[codes[firsts]])
    table.iloc[:, -width:] = (sums / np.maximum(counts, 1)[:, None])[codes[firsts]]
    table.insert(1, "n_samples", counts[codes[firsts]].astype(int))
    yield table


def _output_names(model: Model, width: int) -> list[str]:
    steps = [step for step in model._steps if not isinstance(step, WithCovariates)]
    added = [n for s in model._steps if isinstance(s, WithCovariates) for n in s.output_names]
    if any(step.mixes for step in steps):
        return [f"component_{number + 1}" for number in range(width - len(added))] + added
    kept = used_columns(steps, model.n_features)[: width - len(added)]
    names = model.feature_names
    return [f"feature_{i}" if names is None else names[i] for i in kept] + added
