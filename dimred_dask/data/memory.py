"""Data that a program already holds: an array, a DataFrame, an AnnData or a `Dataset`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from upath import UPath

from dimred_dask.blocks.arrays import as_dask_array, is_anndata, is_streamed, unwrapped
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.formats.arrays import array_contents
from dimred_dask.data.formats.tabular import read_table
from dimred_dask.data.names import as_categories, as_names, as_text, find_column
from dimred_dask.data.samples.sheets import Sheet, sheet_of
from dimred_dask.data.tables.columnar import frame_table
from dimred_dask.data.values import values_of
from dimred_dask.errors import InputError, unknown
from dimred_dask.settings.outcome import EVENT


@dataclass(frozen=True, eq=False)
class Given:
    """Data or its path, with whatever describes the samples from memory and not from a file."""

    data: Any
    labels: Any = None  # one for each sample, or a DataFrame as the sample sheet
    groups: Any = None

    @property
    def name(self) -> str:
        return str(self.data) if is_path(self.data) else f"the {type(self.data).__name__}"

    @property
    def is_file(self) -> bool:
        """Whether a study file can name all of it."""
        return is_path(self.data) and self.labels is None and self.groups is None

    @property
    def sheet(self) -> Sheet | None:
        is_sheet = isinstance(self.labels, pd.DataFrame) and self.labels.shape[1] > 1
        return sheet_of(frame_table(UPath("the sheet"), self.labels)) if is_sheet else None

    def with_columns(self, contents: Contents) -> Contents:
        """Add the labels and groups."""
        arrays = {"label": None if self.sheet else self.labels, "group": self.groups}
        fields: Any = getattr(getattr(self.labels, "dtype", None), "names", None) or ()
        if len(fields) == 2 and self.labels.dtype[0].kind == "b":  # as scikit-survival has them
            arrays |= {EVENT: self.labels[fields[0]], "label": self.labels[fields[1]]}
        for role, values in arrays.items():
            if values is not None:
                name = f"given {role}" if role in contents.columns else role
                column = {name: as_text(self._in_order(values, role, contents))}
                roles = contents.roles | {role: name}
                contents = replace(contents, columns=contents.columns | column, roles=roles)
        return contents

    def _in_order(self, values: Any, role: str, contents: Contents) -> Any:
        """By position, unless a Series has the samples' own index in another order."""
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else values
        if not isinstance(values, pd.Series):
            array = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
            values = array[:, 0] if array.shape[1:] == (1,) else array
        n_samples, n_features = contents.values.shape
        if values.shape != (n_samples,):
            turn = ""
            if values.shape == (n_features,):
                turn = ' If they are its columns, pass samples_in="columns".'
            raise InputError(
                f"The {role}s have shape {values.shape}, but {self.name} has {n_samples:,} "
                f"samples. Give one for each.{turn}"
            )
        by_rows = isinstance(self.data, pd.DataFrame) and contents.samples_in == "rows"
        ids = self.data.index if by_rows else contents.sample_ids
        if ids is None or not (isinstance(values, pd.Series) and values.index.is_unique):
            return values
        return values.loc[ids] if set(values.index) == set(ids) else values


def take_given(data: Any, settings: dict[str, Any]) -> Given:
    """Take the labels and groups that are in memory out of a function's keywords."""
    labels = None if is_path(settings.get("labels")) else settings.pop("labels", None)
    groups = settings.pop("groups", None)
    for role, values in (("label", labels), ("group", groups)):
        is_sheet = role == "label" and isinstance(values, pd.DataFrame)
        if is_path(values):
            raise InputError(
                f"groups takes an array. To name a column, give group_column={values!r}."
            )
        if values is not None and settings.get(f"{role}_column") is not None and not is_sheet:
            raise InputError(f"Both {role}s and {role}_column are given. Keep one.")
    return Given(data, labels, groups)


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike | UPath)


def read_object(data: Any, request: Request) -> Contents:
    """Read it as the file would be that holds the same."""
    if isinstance(data, Dataset):
        return _dataset_contents(data)
    if is_anndata(data):
        contents = _array_contents("AnnData", _layer(data, request), request)
        var = data.raw.var if (request.options.matrix or "").lower() == "raw" else data.var
        columns = {str(name): as_text(data.obs[name]) for name in data.obs}
        names = {"sample_ids": as_names(data.obs_names), "feature_names": as_names(var.index)}
        return replace(contents, columns=columns, annotation=annotation_of(var), **names)  # type: ignore[arg-type]
    if not isinstance(data, pd.DataFrame):
        return _array_contents("array", data, request)
    usually_in = "rows" if request.sheet is None else None
    return read_table(frame_table(request.path, data), request, usually_in)


def as_new_samples(X: Any, described_by: Iterable[str] = ()) -> Dataset:
    """New samples for a model: the numbers, any features' names, and those columns if there."""
    if isinstance(X, Dataset):
        return X
    if is_anndata(X):
        others = {name: as_names(text) for name, text in annotation_of(X.var).items()}
        names = as_names(X.var_names)
        columns = _columns_of(X.obs, described_by)
        ids: np.ndarray | None = as_names(X.obs_names)
        return Dataset(
            unwrapped(X), sample_ids=ids, feature_names=names, annotation=others, columns=columns
        )
    if isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns):
        numbers = X.select_dtypes(["number", "bool"])
        values = numbers.to_numpy(float, na_value=np.nan)
        columns = _columns_of(X, described_by)
        ids = (
            None
            if isinstance(X.index, pd.RangeIndex)
            else as_names(X.index.to_flat_index().to_series())
        )
        return Dataset(
            values, sample_ids=ids, feature_names=as_names(numbers.columns), columns=columns
        )
    X = X if is_streamed(X) or sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2:
        raise InputError(f"X must have samples in rows, but its shape is {X.shape}.")
    return Dataset(X)


def _columns_of(frame: pd.DataFrame, wanted: Iterable[str]) -> dict[str, np.ndarray]:
    names = list(map(str, frame.columns))
    places = {name: find_column(name, names, by_position=False) for name in wanted}
    found = {name: frame.iloc[:, at] for name, at in places.items() if at is not None}
    return {name: as_categories(as_text(values)) for name, values in found.items()}


def annotation_of(var: pd.DataFrame) -> dict[str, Any]:
    """AnnData's columns of text about the features. Its statistics are left behind."""
    return {str(name): as_text(var[name]) for name in var.select_dtypes(exclude=[float, bool])}


def _layer(data: Any, request: Request) -> Any:
    names = ["X", *(["raw"] if data.raw is not None else []), *data.layers]
    position = find_column(wanted := request.options.matrix or "X", names, by_position=False)
    if position is None:
        raise unknown("matrix", wanted, names)
    if names[position] in data.layers:
        return data.layers[names[position]]
    return unwrapped(data) if position == 0 else data.raw.X[:]


def _array_contents(format: str, X: Any, request: Request) -> Contents:
    if hasattr(X, "compute_chunk_sizes"):
        X = as_dask_array(X)
    return array_contents(
        format, X if is_streamed(X) or sparse.issparse(X) else np.asarray(X), request
    )


def _dataset_contents(data: Dataset) -> Contents:
    columns = {name: as_text(values) for name, values in data.columns.items()}
    roles = {role: name for role, name in data.origin.roles.items() if name in columns}
    for role, values in (("label", data.labels), ("group", data.groups), ("fold", data.folds)):
        if values is None:
            roles.pop(role, None)
        else:
            columns[roles.setdefault(role, role)] = as_text(values)
    return Contents(
        data.origin.format,
        values_of(data.X),
        sample_ids=None if data.sample_ids is None else as_names(data.sample_ids),
        feature_names=None if data.feature_names is None else as_names(data.feature_names),
        columns=columns,
        annotation={name: as_text(values) for name, values in data.annotation.items()},
        roles=roles,
        left_out=data.origin.left_out,
        memberships=data.memberships,
        membership_classes=data.membership_classes,
        image_shape=data.image_shape,
        image_order=data.image_order,
        notes=data.notes,
        checked=True,
        network=data.origin.network,
        pictures=data.origin.pictures,
        holds_counts=data.origin.holds_counts,
        missing_values=data.origin.missing_values,
        subset=data.origin.subset,
        assays=data.origin.assays,
    )
