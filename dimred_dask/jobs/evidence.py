"""Gather what the report shows from a finished search."""

from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.engine.folds import TRAIN
from dimred_dask.jobs.findings import Findings
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.methods.catalogue import METHODS, PCA
from dimred_dask.report.evidence import Embedding, Evidence
from dimred_dask.report.page import Figures, render
from dimred_dask.validation.strategies import Strategy

_PLOTTED_ROWS, _PLOTTED_VALUES = 2000, 2**24


def report_page(
    found: Findings, summary: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> tuple[str, Figures]:
    """The text of report.html, and its figures."""
    parts = dict.fromkeys(part for name in found.plan.by_method for part in name.split("+"))
    evidence = Evidence(
        data_name=found.data_name.rstrip("/").rpartition("/")[2],
        summary=summary,
        grid=_grid(found),
        results=tables["results"],
        predictions=tables["predictions"],
        features=tables["features"],
        panel=tables["panel"],
        embedding=_embedding(found),
        pixel_maps=_pixel_maps(found),
        diagnostics={name: model.diagnostics for name, model in found.models.items()},
        citations={p: METHODS[p]._citation for p in parts if p in METHODS and METHODS[p]._citation},
    )
    return render(evidence)


def _grid(found: Findings) -> pd.DataFrame:
    """Each grid point's mean inner score, and how many dimensions it leaves."""
    candidates, size = found.plan.candidates, found.engine.samples.size
    return pd.DataFrame(
        {
            "method": [candidate.name for candidate in candidates],
            "params": [candidate.params for candidate in candidates],
            "dimensions": [candidate.sizes(size)[-1].n_features for candidate in candidates],
            "score": Strategy(found.overall.metric).means(
                found.engine, found.splits.inner_folds, candidates
            ),
        }
    )


def _embedding(found: Findings) -> Embedding:
    """Some samples as the saved model sees them, in its first principal directions."""
    samples, model = found.engine.samples, found.models[found.best.name]
    labels = np.where(found.splits.final.fold.roles == TRAIN, samples.y, -1)
    count = min(_PLOTTED_ROWS, max(50, _PLOTTED_VALUES // model.n_features))
    rows = stratified_sample(labels, count, 0)
    Z = samples.take(rows).materialized().through(model._steps).matrix.collect()
    if Z.shape[1] > 2 and np.ptp(Z, axis=0).any():
        Z = PCA().fit(Z).transform(Z)
    return Embedding(Z[:, :2], np.array(samples.classes, dtype=object)[labels[rows]])


def _pixel_maps(found: Findings) -> dict[str, np.ndarray]:
    """For images: each method's ranking of the pixels, from 1 for the best down to 0."""
    shape, maps = found.data.image_shape, {}
    for name, model in found.models.items():
        if shape is not None and model._ranked is not None:
            merit = np.zeros(model.n_features)
            merit[model._ranked.columns] = np.linspace(1, 0, len(model._ranked.columns))
            maps[name] = merit.reshape(shape, order=found.data.image_order)
    return maps
