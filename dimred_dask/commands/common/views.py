"""Gather what a report shows of the data itself, so that it can be drawn again without it."""

import base64
import io

import numpy as np
from PIL import Image

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.dataset import Dataset, sample_names
from dimred_dask.data.images.pictures import Corrupted, Pictures
from dimred_dask.kernels.sampling import evenly_spaced, stratified_sample
from dimred_dask.kernels.totals import reciprocal
from dimred_dask.targets.classes import Classes

_HEAT_ROWS = 300
_MOST_MISTAKEN = 40
_MOST_COMPARED = 50
_THUMBNAIL = (96, 96)


def mistaken_pictures(
    data: Dataset,
    classes: Classes,
    tested: np.ndarray,
    predicted: np.ndarray,
    corrupted: Corrupted | None = None,
) -> list[dict[str, str]]:
    """Some pictures that were labelled wrong, each with the nearest of the class it was given."""
    if data.image_shape is None and data.origin.pictures is None:
        return []
    is_wrong = classes.known[tested] & (predicted != classes.codes[tested])
    wrong = np.flatnonzero(is_wrong & np.isin(predicted, classes.present_strata))
    wrong = evenly_spaced(wrong, _MOST_MISTAKEN)
    clean = as_matrix(data.X)
    as_tested = clean if corrupted is None else corrupted.matrix
    tested_pictures = data.origin.pictures if corrupted is None else corrupted.pictures
    pairs = []
    for row, code in zip(tested[wrong], predicted[wrong], strict=True):
        others = np.flatnonzero(classes.codes == code)[:_MOST_COMPARED]
        (values,) = np.nan_to_num(as_tested.take(np.r_[row]).collect())
        rest = np.nan_to_num(clean.take(others).collect())
        nearest = np.argmax(rest @ values * reciprocal(np.linalg.norm(rest, axis=1)))
        pairs.append(
            {
                "sample": str(sample_names(data, np.r_[row])[0]),
                "other_sample": str(sample_names(data, others[[nearest]])[0]),
                "label": classes.names[classes.codes[row]],
                "predicted": classes.names[code],
                "picture": _thumbnail(values, data, tested_pictures, row),
                "other": _thumbnail(rest[nearest], data, data.origin.pictures, others[nearest]),
            }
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


def heat_of(matrix: Matrix, y: np.ndarray, names: dict[str, np.ndarray]) -> dict[str, list]:
    """Some samples of each class, in deviations from each feature's mean."""
    rows = stratified_sample(y, _HEAT_ROWS, 0)
    values = matrix.collect()[rows]
    values = (values - values.mean(axis=0)) * reciprocal(values.std(axis=0))
    return as_lists(
        {key: text[rows] for key, text in names.items()} | {"values": values.T.round(2)}
    )


def as_lists(columns: dict[str, np.ndarray]) -> dict[str, list]:
    return {name: values.tolist() for name, values in columns.items()}
