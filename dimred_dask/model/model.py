"""A fitted model: preprocessing, reduction and classifier, and its use on new samples."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.data.alignment import align_features
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.memory import features_of
from dimred_dask.data.survey import survey
from dimred_dask.errors import DimredWarning, InputError
from dimred_dask.steps.calibration import Calibration
from dimred_dask.steps.checks import logged_value_notes, require_usable
from dimred_dask.steps.features import needed_columns
from dimred_dask.steps.protocol import Fitted, Predictions, RankedFeatures
from dimred_dask.steps.samples import Samples


@dataclass(frozen=True, eq=False)
class Extent:
    """A ball around the reduced training samples."""

    centre: np.ndarray
    radius: float


@dataclass(frozen=True, eq=False)
class Model:
    """What `load_model` returns.

    `X` may be an array with the training features in their order; or a DataFrame, AnnData or
    `Dataset`, whose features are matched by name and need include only those that the model uses.

    Attributes
    ----------
    method : str
    params : dict
    classes : list of str
    feature_names : list of str or None
        Those of the training data.
    image_shape : [height, width] or None
        Of the training images. `image_order` says how they were flattened, as in `Dataset`.
    """

    method: str
    params: dict[str, Any]
    preprocess: list[str]
    classes: list[str]
    n_features: int
    feature_names: list[str] | None
    diagnostics: dict[str, Any]  # notes, and what iterative and subclass methods report
    _steps: tuple[Fitted, ...]
    _classifier: Fitted | None
    _extent: Extent
    _ranked: RankedFeatures | None
    image_shape: list[int] | None = None
    image_order: Literal["C", "F"] = "C"
    _calibration: Calibration | None = None

    def transform(self, X: Any) -> np.ndarray:
        """Return the reduced samples."""
        return self._reduced(X).matrix.collect()

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's class, as text."""
        return np.array(self.classes, dtype=object)[self._predictions(X).labels]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each sample's probabilities, with a column for each of `classes`."""
        if (probabilities := self._predictions(X).probabilities) is None:
            raise InputError(
                f"This model's classifier, {self.diagnostics['classifier']}, gives no "
                "probabilities. Fit it again with one that does, such as logistic."
            )
        return probabilities

    def _predictions(self, X: Any) -> Predictions:
        if self._classifier is None:
            raise InputError("This model was fitted without labels, so it can only transform.")
        return classified(self, self._reduced(X))

    def _reduced(self, X: Any) -> Samples:
        rows, notes = aligned(self, features_of(X), "X")
        for note in notes:
            warnings.warn(note, DimredWarning, stacklevel=3)
        return reduced(self, rows)


def aligned(model: Model, data: Dataset, name: str) -> tuple[Samples, list[str]]:
    """New samples with the model's features in its order, and their values checked."""
    needed = needed_columns(model._steps, model.n_features)
    names = None if model.feature_names is None else [model.feature_names[i] for i in needed]
    found = align_features(names, needed, model.n_features, data)
    columns = found.columns
    if names is None or data.feature_names is None:
        columns = _same_pixels(model, data, columns)
    matrix = as_matrix(data.X)
    if not np.array_equal(columns, np.arange(matrix.shape[1])):
        matrix = matrix.take(columns=columns)
    require_usable(values := survey(matrix), matrix, data, model.preprocess, name)
    notes = [*found.notes, *logged_value_notes(values, matrix.shape[1], model.preprocess)]
    if len(needed) < model.n_features:
        # Steps are lazy, so any column can stand in for a feature that a selection will drop.
        stand_ins = np.zeros(model.n_features, dtype=int)
        stand_ins[needed] = np.arange(len(needed))
        matrix = matrix.take(columns=stand_ins)
    return Samples(matrix, classes=tuple(model.classes)), notes


def reduced(model: Model, rows: Samples) -> Samples:
    for step in model._steps:
        rows = rows.with_matrix(step.apply(rows))
    return rows


def classified(model: Model, rows: Samples) -> Predictions:
    """Label reduced samples."""
    assert model._classifier is not None
    predictions = model._classifier.predict(rows)
    return predictions if model._calibration is None else model._calibration(predictions)


def feature_table(model: Model) -> pd.DataFrame:
    """The features of a model that ranks them, best first, by name or else by position from 0."""
    assert model._ranked is not None
    columns, names = model._ranked.columns, model.feature_names
    features = columns if names is None else np.array(names, dtype=object)[columns]
    ranks, scores = np.arange(1, len(columns) + 1), model._ranked.scores
    return pd.DataFrame(
        {"method": model.method, "feature": features, "rank": ranks, "score": scores}
    )


def _same_pixels(model: Model, data: Dataset, columns: np.ndarray) -> np.ndarray:
    """MATLAB files hold an image column by column, and all others row by row."""
    if model.image_shape is None or (data.image_shape is None and data.image_order == "C"):
        return columns
    shape = tuple(model.image_shape)
    if data.image_shape not in (None, shape):
        raise InputError(
            "The model was trained on images of {}x{}, and these are {}x{}. Give --image-shape as "
            "height, then width.".format(*shape, *data.image_shape)
        )
    pixels = np.unravel_index(columns, shape, order=model.image_order)
    return np.ravel_multi_index(pixels, shape, order=data.image_order)
