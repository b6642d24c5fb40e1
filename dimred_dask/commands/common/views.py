"""Gather what a report shows of the data itself, so that it can be drawn again without it."""

import base64
import io
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.commands.common.panel import panel_columns
from dimred_dask.commands.search.corruption import Corrupted
from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.data.images.pictures import Pictures
from dimred_dask.engine.folds import TRAIN
from dimred_dask.kernels.sampling import stratified_sample
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.methods.fisher.pca import PCA
from dimred_dask.model.model import Model
from dimred_dask.report.evidence import Views
from dimred_dask.report.method_names import is_control
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.paths import last_part

if TYPE_CHECKING:
    from dimred_dask.commands.search.summary import Findings

_PLOTTED_ROWS, _PLOTTED_VALUES = 1500, 2**24
_HEAT_ROWS, _HEAT_FEATURES = 300, 25
_MOST_MISTAKEN, _MOST_COMPARED, _THUMBNAIL = 30, 50, (96, 96)


def views_text(views: Views) -> str:
    return json.dumps(asdict(views))


def search_views(findings: "Findings") -> Views:
    samples, data, model = (
        findings.engine.samples,
        findings.data,
        findings.models[findings.best.name],
    )
    labels = np.where(findings.splits.final.fold.roles == TRAIN, samples.y, -1)
    count = min(_PLOTTED_ROWS, max(50, _PLOTTED_VALUES // model.n_features))
    rows = stratified_sample(labels, count, 0)
    some = samples.take(rows).materialized()
    names = {
        "sample": np.array(list(map(str, sample_names(data, rows))), dtype=object),
        "label": np.array(samples.classes, dtype=object)[labels[rows]],
    }
    tested, predicted = findings.overall.repeats()[0]
    return Views(
        last_part(findings.data_name),
        data.image_shape and list(data.image_shape),
        data.image_order,
        _as_lists(names | _directions(model, some)),
        None if data.image_shape else _heat(model, some, names),
        mistaken_pictures(
            data, samples.y, tested, predicted.labels, list(samples.classes), findings.spoiled
        ),
        {name: _diagnostics(own) for name, own in findings.models.items()},
    )


def mistaken_pictures(
    data: Dataset,
    y: np.ndarray,
    tested: np.ndarray,
    predicted: np.ndarray,
    classes: list[str],
    spoiled: Corrupted | None = None,
) -> list[dict[str, str]]:
    """Some pictures that were labelled wrong, each with the nearest of the class it was given."""
    if data.image_shape is None and data.origin.pictures is None:
        return []
    wrong = np.flatnonzero(
        (y[tested] >= 0) & (predicted != y[tested]) & np.isin(predicted, y[y >= 0])
    )
    wrong, matrix, pairs = wrong[:: max(1, -(-len(wrong) // _MOST_MISTAKEN))], as_matrix(data.X), []
    for row, code in zip(tested[wrong], predicted[wrong], strict=True):
        others = np.flatnonzero(y == code)[:_MOST_COMPARED]
        (own,) = np.nan_to_num((spoiled.matrix if spoiled else matrix).take(np.r_[row]).collect())
        rest = np.nan_to_num(matrix.take(others).collect())
        nearest = np.argmax(rest @ own * reciprocal(np.linalg.norm(rest, axis=1)))
        names = (str(sample_names(data, np.r_[r])[0]) for r in (row, others[nearest]))
        pairs.append(
            dict(zip(("sample", "other_sample"), names, strict=True))
            | {"label": classes[y[row]], "predicted": classes[code]}
            | {"picture": _thumbnail(own, data, (spoiled or data.origin).pictures, row)}
            | {"other": _thumbnail(rest[nearest], data, data.origin.pictures, others[nearest])}
        )
    return pairs


def _thumbnail(values: np.ndarray, data: Dataset, pictures: Pictures | None, row: int) -> str:
    if pictures is None:
        assert data.image_shape is not None
        grey = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
        image = Image.fromarray(grey.reshape(data.image_shape, order=data.image_order))
    else:
        image = pictures.read(range(row, row + 1))[0].in_colour()
    image.thumbnail(_THUMBNAIL)
    image.save(content := io.BytesIO(), "png")
    return base64.b64encode(content.getvalue()).decode()


def _directions(model: Model, some: Samples) -> dict[str, np.ndarray]:
    """The samples as the model sees them, in their first principal directions."""
    Z = some.through(model._steps).matrix.collect()
    if Z.shape[1] > 2 and np.ptp(Z, axis=0).any():
        Z = PCA().fit(Z).transform(Z)
    return dict(zip("xy", Z.T, strict=False))


def _heat(model: Model, some: Samples, names: dict[str, np.ndarray]) -> dict[str, list] | None:
    """The head of the panel, as the model prepares it."""
    assert model._profile is not None
    if not len(columns := panel_columns(model)[0][:_HEAT_FEATURES]):
        return None
    steps = model._steps[: model._profile.level]
    places = used_columns(steps, model.n_features).searchsorted(columns)
    return heat_of(some.through(steps).matrix.take(columns=places), some.y, names)


def heat_of(matrix: Matrix, y: np.ndarray, names: dict[str, np.ndarray]) -> dict[str, list]:
    """Some samples of each class, in deviations from each feature's mean."""
    rows = stratified_sample(y, _HEAT_ROWS, 0)
    values = matrix.collect()[rows]
    values = (values - values.mean(axis=0)) * reciprocal(values.std(axis=0))
    return _as_lists({key: own[rows] for key, own in names.items()} | {"values": values.T.round(2)})


def _diagnostics(model: Model) -> dict[str, Any]:
    """For images, with the method's ranking of the pixels."""
    if model.image_shape is None or model._ranked is None or is_control(model.method):
        return model.diagnostics
    return model.diagnostics | {"pixels": model._ranked.columns.tolist()}


def _as_lists(columns: dict[str, np.ndarray]) -> dict[str, list]:
    return {name: values.tolist() for name, values in columns.items()}
