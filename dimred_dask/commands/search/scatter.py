"""Where held-out samples lie. Training samples would always look perfectly parted."""

from typing import Any

import numpy as np

from dimred_dask.commands.common.forecast import fold_seconds
from dimred_dask.commands.common.views import as_lists
from dimred_dask.commands.search.findings import Findings
from dimred_dask.commands.search.tables import unit_names
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.methods.fisher.pca import PCA
from dimred_dask.model.model import Model
from dimred_dask.targets.classes import Classes, ClassPrediction

_MOST_ROWS = 1500
_MOST_VALUES = 2**24
_MOST_CLASSES = 10
_QUICK_SECONDS = 5
_LEAST_PROBABILITY = 1e-9


def held_out_scatter(findings: Findings) -> dict[str, Any]:
    """The fields of `Views`: by all folds' probabilities, or else in the first fold's reduction."""
    search = findings.search
    samples = search.engine.samples
    overall = findings.judged.overall
    if not samples.has_classes:
        return {}
    first = overall.choices[0]
    predictions = [choice.fold_result.prediction for choice in overall.choices]
    if all(getattr(prediction, "probabilities", None) is not None for prediction in predictions):
        tested, prediction = overall.by_repeat()[0]
        assert isinstance(prediction, ClassPrediction)
        truth = samples.classes.take(tested)
        codes, places = _shown(truth, ~truth.hits(prediction), _MOST_ROWS)
        shares = prediction.take(places).shares(len(truth.names))[:, codes]
        logs = np.log(np.maximum(shares, _LEAST_PROBABILITY))
        Z = logs[:, 1:] - logs[:, :1] if len(codes) == 2 else logs - logs.mean(axis=1)[:, None]
        if len(codes) == 2 and truth.positive == codes[0]:
            Z = -Z
        return _fields(findings, tested[places], Z, "probabilities")
    if (
        samples.pools
        or fold_seconds(samples, [first.candidate], len(first.fold.train)) > _QUICK_SECONDS
    ):
        return {}
    model = search.fits.model(first.fold, first.candidate)
    if not isinstance(model, Model):
        return {}
    truth = samples.classes.take(first.fold.test)
    said = predictions[0]
    is_wrong = ~truth.hits(said) if isinstance(said, ClassPrediction) else truth.known
    count = min(_MOST_ROWS, max(50, _MOST_VALUES // model.n_features))
    rows = first.fold.test[_shown(truth, is_wrong, count)[1]]
    Z = samples.take(rows).materialized().through(model._steps).matrix.collect()
    return _fields(findings, rows, Z, "fold")


def _shown(truth: Classes, is_wrong: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes with most errors, and the places of some of their samples."""
    present = truth.present_strata
    n_errors = np.bincount(truth.codes, is_wrong)[present]
    codes = np.sort(present[np.argsort(-n_errors, kind="stable")[:_MOST_CLASSES]])
    return codes, stratified_sample(
        np.where(np.isin(truth.codes, codes), truth.codes, -1), count, 0
    )


def _fields(findings: Findings, rows: np.ndarray, Z: np.ndarray, kind: str) -> dict[str, Any]:
    prepared = findings.search.prepared
    classes = prepared.samples.classes
    if Z.shape[1] > 2 and np.ptp(Z, axis=0).any():
        Z = PCA().fit(Z).transform(Z)
    columns = {
        "sample": np.array(list(map(str, unit_names(prepared, rows))), dtype=object),
        "label": np.array(classes.names, dtype=object)[classes.codes[rows]],
    }
    return {"embedding": as_lists(columns | dict(zip("xy", Z.T, strict=False))), "embedded": kind}
