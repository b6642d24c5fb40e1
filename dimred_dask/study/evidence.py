"""Gather what the report shows from a finished search."""

from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.methods import METHODS, PCA
from dimred_dask.report.evidence import Embedding, Evidence
from dimred_dask.report.page import render
from dimred_dask.study.folds import TRAIN
from dimred_dask.study.model import Model
from dimred_dask.study.recipes import chain_of
from dimred_dask.study.selection import inner_scores
from dimred_dask.study.verdict import Findings

_PLOTTED_ROWS, _PLOTTED_VALUES = 2000, 2**24


def report_page(
    found: Findings,
    summary: dict[str, Any],
    *,
    results: pd.DataFrame,
    predictions: pd.DataFrame,
    features: pd.DataFrame,
) -> str:
    """The text of report.html."""
    parts = dict.fromkeys(part for name in found.plan.recipes for part in chain_of(name))
    evidence = Evidence(
        data_name=found.plan.study.data.rstrip("/").rpartition("/")[2],
        summary=summary,
        grid=_grid(found),
        results=results,
        predictions=predictions,
        features=features,
        embedding=_embedding(found),
        pixel_maps=_pixel_maps(found),
        diagnostics={name: model.diagnostics for name, model in found.models.items()},
        citations={part: METHODS[part]._citation for part in parts if METHODS[part]._citation},
    )
    return render(evidence)


def _grid(found: Findings) -> pd.DataFrame:
    """Each grid point's mean inner score, and how many dimensions it leaves."""
    recipes, size = found.plan.all_recipes, found.engine.samples.size
    return pd.DataFrame(
        {
            "method": [recipe.name for recipe in recipes],
            "params": [recipe.params for recipe in recipes],
            "dimensions": [recipe.sizes(size)[-1].n_features for recipe in recipes],
            "score": inner_scores(found.engine, found.splits.inner_folds, recipes).mean(axis=1),
        }
    )


def _embedding(found: Findings) -> Embedding:
    """Some samples as the saved model sees them, in its first principal directions."""
    samples, model = found.engine.samples, found.models[found.best.name]
    labels = np.where(found.splits.final.fold.roles == TRAIN, samples.y, -1)
    count = min(_PLOTTED_ROWS, max(50, _PLOTTED_VALUES // model.n_features))
    rows = stratified_sample(labels, count, 0)
    Z = _reduced(model, Matrix.holding(samples.matrix.take(rows).collect()))
    if Z.shape[1] > 2 and np.ptp(Z, axis=0).any():
        Z = PCA().fit(Z).transform(Z)
    return Embedding(Z[:, :2], np.array(samples.classes, dtype=object)[labels[rows]])


def _reduced(model: Model, matrix: Matrix) -> np.ndarray:
    for step in model._steps:
        matrix = step.apply(matrix)
    return matrix.read()


def _pixel_maps(found: Findings) -> dict[str, np.ndarray]:
    """For images: each method's ranking of the pixels, from 1 for the best down to 0."""
    shape, maps = found.data.image_shape, {}
    for name, model in found.models.items():
        if shape is not None and model._ranked is not None:
            merit = np.zeros(model.n_features)
            merit[model._ranked.columns] = np.linspace(1, 0, len(model._ranked.columns))
            maps[name] = merit.reshape(shape, order=found.data.image_order)
    return maps
