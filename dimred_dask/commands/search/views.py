"""What a search's report shows of the samples themselves."""

from typing import Any

import numpy as np

from dimred_dask.commands.common.forecast import fold_seconds
from dimred_dask.commands.common.panel import panel_columns
from dimred_dask.commands.common.reasons import wrong_because
from dimred_dask.commands.common.views import heat_of, mistaken_pictures
from dimred_dask.commands.search.findings import Findings
from dimred_dask.commands.search.scatter import held_out_scatter
from dimred_dask.data.dataset import sample_names
from dimred_dask.engine.folds import TRAIN
from dimred_dask.kernels.moments import column_moments
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.controls import is_control
from dimred_dask.model.model import Model
from dimred_dask.report.views import Views
from dimred_dask.steps.covariates import WithCovariates
from dimred_dask.steps.lineage import n_unmixed, used_columns
from dimred_dask.steps.reductions import Project
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.paths import last_part
from dimred_dask.targets.classes import ClassPrediction

_PLOTTED_ROWS = 1500
_PLOTTED_VALUES = 2**24
_HEAT_FEATURES = 25
_QUICK_SECONDS = 2
_BASIS_IMAGES = 6


def search_views(findings: Findings) -> Views:
    search = findings.search
    samples = search.engine.samples.as_classes()
    data = search.prepared.data
    model = findings.finalists.model
    trained = np.where(search.splits.final.fold.roles == TRAIN, samples.y, -1)
    count = min(_PLOTTED_ROWS, max(50, _PLOTTED_VALUES // model.n_features))
    rows = stratified_sample(trained, count, 0)
    some = samples.take(rows).materialized()
    names = {
        "sample": np.array(list(map(str, sample_names(data, rows))), dtype=object),
        "label": np.array(samples.classes.names, dtype=object)[some.y],
    }
    tested, prediction = findings.judged.overall.by_repeat()[0]
    mistaken = []
    if isinstance(prediction, ClassPrediction):
        labels = prediction.labels
        mistaken = mistaken_pictures(data, samples.classes, tested, labels, search.corrupted)
    return Views(
        data_name=last_part(search.prepared.name),
        image_shape=data.image_shape and list(data.image_shape),
        image_order=data.image_order,
        **held_out_scatter(findings),
        heat=None if data.image_shape else _heat(model, some, names),
        mistaken=mistaken,
        reasons=_reasons(findings),
        diagnostics={
            name: _diagnostics(fitted) for name, fitted in findings.finalists.models.items()
        },
    )


def _reasons(findings: Findings) -> dict[str, str]:
    """Each fold's model is fitted again, if that is quick: the saved one has seen these samples."""
    search = findings.search
    samples = search.engine.samples
    data = search.prepared.data
    if not samples.has_classes or samples.pools or samples.corruption or data.image_shape:
        return {}
    reasons: dict[str, str] = {}
    for choice in findings.judged.overall.choices:
        fold = choice.fold
        result: Any = choice.fold_result
        is_quick = fold_seconds(samples, [choice.candidate], len(fold.train)) < _QUICK_SECONDS
        if fold.repeat or choice.candidate.stand_in or not is_quick:
            continue
        if samples.classes.take(fold.test).hits(result.prediction).all():
            continue
        if isinstance(model := search.fits.model(fold, choice.candidate), Model):
            early = model._steps[: n_unmixed(model._steps)]
            centre = column_moments(samples.take(fold.train).through(early).matrix).mean
            unmixed = samples.take(fold.test).through(early)
            reasons |= wrong_because(
                model, centre, unmixed, result.prediction.labels, data, fold.test
            )
    return reasons


def _heat(model: Model, some: Samples, names: dict[str, np.ndarray]) -> dict[str, list] | None:
    """The head of the panel, as the model prepares it."""
    assert model._shift.profile is not None
    if not len(columns := panel_columns(model)[0][:_HEAT_FEATURES]):
        return None
    steps = model._steps[: model._shift.profile.level]
    places = used_columns(steps, model.n_features).searchsorted(columns)
    return heat_of(some.through(steps).matrix.take(columns=places), some.y, names)


def _diagnostics(model: Model) -> dict[str, Any]:
    """For images, with the method's ranking of the pixels, and its basis images."""
    diagnostics = dict(model.diagnostics)
    if model.image_shape is None or is_control(model.method):
        return diagnostics
    if model._ranked is not None:
        diagnostics["pixels"] = model._ranked.columns.tolist()
    directions = _first_directions(model)
    if directions is not None:
        basis = np.zeros((len(directions), model.n_features))
        basis[:, used_columns(model._steps, model.n_features)] = directions
        basis *= 99 * reciprocal(np.abs(basis).max(axis=1, keepdims=True))
        diagnostics["basis"] = basis.round().astype(int).tolist()
    return diagnostics


def _first_directions(model: Model) -> np.ndarray | None:
    """Of a projection, as rows of weights on the pixels that reach it; None if it is no such."""
    steps = model._steps[n_unmixed(model._steps) :]
    width = len(used_columns(model._steps, model.n_features))
    directions = None
    for step in (step for step in steps if not isinstance(step, WithCovariates)):
        owner = step.result if isinstance(step, Project) else getattr(step, "estimator", None)
        components: Any = getattr(owner, "components", getattr(owner, "components_", None))
        if np.ndim(components) != 2 or components.shape[1] != width:
            return None
        directions = components if directions is None else components @ directions
        width = len(components)
    return None if directions is None else np.asarray(directions[:_BASIS_IMAGES], dtype=float)
