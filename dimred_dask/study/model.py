"""A fitted model: preprocessing, reduction and classifier, saved as JSON and Zarr."""

import json
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import pandas as pd
import zarr
from upath import UPath

from dimred_dask.blocks.arrays import as_matrix, is_streamed
from dimred_dask.blocks.folders import (
    Location,
    claim,
    locate,
    manifest_of,
    mark,
    remove,
    require,
    write_atomically,
)
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data import preprocess
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.output import align_features
from dimred_dask.data.survey import require_usable, survey
from dimred_dask.errors import InputError
from dimred_dask.methods.results import Projection, Ranking
from dimred_dask.study.chains import Fitted
from dimred_dask.study.classifiers import Classifier, Softmax, Vote, predict_all
from dimred_dask.study.features import RankedFeatures, surviving_columns


@dataclass(frozen=True, eq=False)
class Extent:
    """A ball around the reduced training samples."""

    centre: np.ndarray
    radius: float


# These names, and the fields of these classes, are the file format.
_KINDS: dict[str, type] = {
    "impute": preprocess.Impute,
    "log1p": preprocess.Log1p,
    "log_cpm": preprocess.LogCPM,
    "standardize": preprocess.Standardize,
    "unit_rows": preprocess.UnitRows,
    "keep_columns": preprocess.KeepColumns,
    "projection": Projection,
    "ranking": Ranking,
    "vote": Vote,
    "softmax": Softmax,
    "extent": Extent,
    "ranked_features": RankedFeatures,
}
_NOT_SAVED = ("details", "notes", "spectrum")
_PARTS = ("classifier", "extent", "ranked")


@dataclass(frozen=True, eq=False)
class Model:
    """What `load_model` returns.

    `X` may be an array with the training features in their order; or a DataFrame or `Dataset`,
    whose features are matched by name and need include only those that the model uses.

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
    _classifier: Classifier | None
    _extent: Extent
    _ranked: RankedFeatures | None
    image_shape: list[int] | None = None
    image_order: Literal["C", "F"] = "C"

    def transform(self, X: Any) -> np.ndarray:
        """Return the reduced samples."""
        return reduce_samples(self, _as_dataset(X), "X").collect()

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's class, as text."""
        if self._classifier is None:
            raise InputError("This model was fitted without labels, so it can only transform.")
        codes = predict_all(self._classifier, reduce_samples(self, _as_dataset(X), "X"))[0]
        return np.array(self.classes, dtype=object)[codes]


def reduce_samples(model: Model, data: Dataset, name: str) -> Matrix:
    """Align new samples with the model's features, check their values, and reduce them."""
    needed = surviving_columns(model._steps, model.n_features)
    names = None if model.feature_names is None else [model.feature_names[i] for i in needed]
    found = align_features(names, needed, model.n_features, data)
    if names is None or data.feature_names is None:
        found = _same_pixels(model, data, found)
    matrix = as_matrix(data.X)
    if not np.array_equal(found, np.arange(matrix.shape[1])):
        matrix = matrix.take(columns=found)
    require_usable(survey(matrix), matrix, data, model.preprocess, name)
    if len(needed) < model.n_features:
        # Steps are lazy, so any column can stand in for a feature that a selection will drop.
        stand_ins = np.zeros(model.n_features, dtype=int)
        stand_ins[needed] = np.arange(len(needed))
        matrix = matrix.take(columns=stand_ins)
    for step in model._steps:
        matrix = step.apply(matrix)
    return matrix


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


def save_model(model: Model, folder: UPath) -> None:
    claim(folder, "model")
    mark(folder, "model", complete=False)
    remove(folder / "arrays.zarr")
    group = zarr.create_group(str(folder / "arrays.zarr"))
    content = {f.name: getattr(model, f.name) for f in fields(model) if not f.name.startswith("_")}
    content["steps"] = [_saved(step, group, f"step{i}") for i, step in enumerate(model._steps)]
    content |= {name: _saved(getattr(model, f"_{name}"), group, name) for name in _PARTS}
    write_atomically(folder / "model.json", json.dumps(content, indent=1))
    mark(folder, "model", complete=True)


def load_model(path: Location) -> Model:
    """Open the model in a folder written by `dimred fit`, or in a run folder.

    Nothing in it is a pickle, so opening a model runs no code from it.
    """
    folder = locate(path)
    if (manifest_of(folder) or {}).get("kind") == "run":
        require(folder, "run")
        folder = folder / "model"
    require(folder, "model")
    try:
        content = json.loads((folder / "model.json").read_bytes())
        group = zarr.open_group(str(folder / "arrays.zarr"), mode="r")
        steps = tuple(_loaded(entry, group) for entry in content.pop("steps"))
        parts = {f"_{name}": _loaded(content.pop(name), group) for name in _PARTS}
        return Model(**content, _steps=steps, **parts)
    except (FileNotFoundError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The model in {folder} is damaged ({error!r}). Copy the whole folder, or fit it again."
        ) from error


def _saved(part: Any, group: zarr.Group, prefix: str) -> dict[str, Any] | None:
    if part is None:
        return None
    entry: dict[str, Any] = {"kind": next(k for k, kind in _KINDS.items() if type(part) is kind)}
    for name in (f.name for f in fields(part) if f.name not in _NOT_SAVED):
        value = getattr(part, name)
        if isinstance(value, np.ndarray):
            path = f"{prefix}_{name}"
            group.create_array(path, data=value, config={"write_empty_chunks": True})
            value = {"array": path}
        entry[name] = value
    return entry


def _loaded(entry: dict[str, Any] | None, group: zarr.Group) -> Any:
    if entry is None:
        return None
    kind = _KINDS[entry.pop("kind")]
    return kind(
        **{k: _array(group, v["array"]) if isinstance(v, dict) else v for k, v in entry.items()}
    )


def _array(group: zarr.Group, path: str) -> np.ndarray:
    array = group[path]
    assert isinstance(array, zarr.Array)
    if array.nchunks_initialized < array.nchunks:  # Zarr would read the rest as zeros.
        raise FileNotFoundError(f"a chunk of {path}")
    return np.asarray(array[...])


def _as_dataset(X: Any) -> Dataset:
    if isinstance(X, Dataset):
        return X
    if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
        numbers = X.select_dtypes(["number", "bool"])
        return Dataset(
            numbers.to_numpy(float, na_value=np.nan), feature_names=numbers.columns.to_numpy(object)
        )
    X = X if is_streamed(X) or hasattr(X, "tocsr") else np.asarray(X)
    if X.ndim != 2:
        raise InputError(f"X must have samples in rows, but its shape is {X.shape}.")
    return Dataset(X)
