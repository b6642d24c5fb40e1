"""Reading any input into a `Dataset`, and saying what was understood."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from dimred_dask.blocks.cluster import machine_memory
from dimred_dask.blocks.layout import is_small
from dimred_dask.data.assembly import NOTHING_KNOWN, Known, as_dataset, open_input
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.memory import Given, take_given
from dimred_dask.data.spill import in_threads
from dimred_dask.data.values import Values, Window
from dimred_dask.errors import InputError
from dimred_dask.settings.reading import Column, ReadOptions
from dimred_dask.storage.paths import Location


def read(
    path: Any,
    *,
    labels: Any = None,
    groups: Any = None,
    label_column: Column | None = None,
    group_column: Column | None = None,
    id_column: Column | None = None,
    fold_column: Column | None = None,
    drop_columns: Sequence[Column] = (),
    missing_values: Sequence[str | float] = (),
    samples_in: Literal["rows", "columns"] | None = None,
    header: bool = True,
    memberships: Location | None = None,
    matrix: str | None = None,
    duplicate_features: Literal["error", "sum", "mean", "max"] = "error",
    image_shape: str | tuple[int, int] | None = None,
    decimal: Literal[".", ","] | None = None,
    similar_labels: Literal["error", "merge", "keep"] = "error",
    features_from: Column | None = None,
    encoding: str | None = None,
    embed: Location | None = None,
    unlisted: Literal["drop", "keep"] = "drop",
    long: str | Sequence[Column] | None = None,
    where: str | Sequence[str] | Mapping[str, Any] = (),
    classes: str | Sequence[str] | Mapping[str, Any] = (),
) -> Dataset:
    """Read a data file or an object in memory, with its labels, into samples by features.

    A column is given by its name, in any letter case, or by its position from 0. A Zarr array or
    a dataset store stays where it is; any other input is loaded into memory, sparse if it was.

    Parameters
    ----------
    path : path, URL, array, sparse matrix, DataFrame, AnnData or Dataset
        A file or folder in any layout of the manual's page on inputs, or `sample:NAME`. A dict of
        those, or MuData, is several matrices of the same samples.
    labels : path, URL, DataFrame or array, optional
        A sample sheet, joined by id; or a CLS file, a list of labels or an array, paired by
        position. A Series with the samples' own index is joined by that.
    groups : array, optional
        Each sample's group, in place of `group_column`.
    label_column : str or int, optional
        Where the classes are. By default, the column called label or class.
    group_column, id_column, fold_column : str or int, optional
        Where each sample's group (such as its patient), id and fold are.
    drop_columns : sequence of str or int
        Columns or features to leave out.
    missing_values : sequence of str or float
        Further codes for a missing value or label, such as -999.
    samples_in : {"rows", "columns"}, optional
        Needed only where neither the format nor the ids show it.
    header : bool
        Whether a table starts with column names.
    memberships : path or URL, optional
        A table with a column of shares for each class.
    matrix : str, optional
        Which Excel sheet, AnnData layer, MATLAB variable or measure (such as TPM) to read.
    duplicate_features : {"error", "sum", "mean", "max"}
        How features that share a name are combined.
    image_shape : str or (height, width), optional
        Marks the rows as images, such as "32x32", or resizes the images of a folder.
    decimal : {".", ","}, optional
        The decimal mark, where numbers such as 1,250 leave it in doubt.
    similar_labels : {"error", "merge", "keep"}
        How labels that differ only in letter case or a final period are treated.
    features_from : str or int, optional
        The column that names the features. By default, the first that tells them all apart.
    encoding : str, optional
        Of all text files, such as "cp1252". By default UTF-8.
    embed : str or path, optional
        A network, by its Hugging Face name or its folder, whose features replace each picture.
    unlisted : {"drop", "keep"}
        Whether samples that the sheet does not list are left out, or kept without a label.
    long : sequence of three str or int, optional
        The columns of the sample, the feature and the value, in a table with a row for each value.
    where : str, sequence of str or dict
        Conditions such as "stage=I,II". Only the samples that meet them all are read.
    classes : str, sequence of str or dict
        The classes to read, such as ["A", "B"]; or merged, as {"case": ["A", "B"], "control": "C"}.

    Returns
    -------
    Dataset

    Raises
    ------
    InputError
        If the input cannot be used. The message names the file, the place and the fix.

    Examples
    --------
    >>> from dimred_dask import read
    >>> data = read("sample:wine")
    >>> data.X.shape, data.labels[0], data.feature_names[0]
    ((178, 13), 'class_0', 'alcohol')
    """
    settings = {name: value for name, value in locals().items() if name != "path"}
    given = take_given(path, settings)
    try:
        options = ReadOptions(**settings)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]}={problem['input']!r}: {problem['msg']}") from None
    return read_with(given, options)


def read_with(given: Given, options: ReadOptions, known: Known = NOTHING_KNOWN) -> Dataset:
    """Do what `read` does. What a model knows can show which way round a table is."""
    contents = open_input(given, options, known)
    values = contents.values
    if values.stored is not None:
        return as_dataset(contents, values.stored)
    if not is_small(*values.shape) and values.nbytes > machine_memory() / 2:
        raise InputError(
            f"{given.name} would take {values.nbytes / 2**30:.1f} GiB, over half of this machine's "
            "memory. Convert it with `dimred ingest`, and read the store."
        )
    return as_dataset(contents, values.read())


def describe(path: Location, options: ReadOptions) -> dict[str, Any]:
    """Say what was understood of an input, in terms that JSON can hold."""
    contents = open_input(path, options)
    data = as_dataset(contents, None)
    values = contents.values
    counts = Counter(() if data.labels is None else data.labels)
    n_unlabelled = values.shape[0] if data.labels is None else counts.pop(None, 0)
    roles = data.origin.roles
    return {
        "format": data.origin.format,
        "layout": data.origin.layout or data.origin.format,
        "n_samples": values.shape[0],
        "n_features": values.shape[1],
        "orientation": f"samples_in_{data.origin.samples_in}",
        "values": "counts" if contents.holds_counts else None,
        "sparse": values.indptr is not None,
        "n_missing": _count_missing(values),
        "class_counts": None if data.labels is None else dict(counts),
        "n_unlabelled": n_unlabelled,
        "n_groups": None if data.groups is None else len(set(data.groups)),
        **{f"{role}_column": roles.get(role) for role in ("label", "id", "group", "fold")},
        "other_columns": [name for name in data.origin.columns if name not in roles.values()],
        "first_samples": _first_three(data.sample_ids),
        "first_features": _first_three(data.feature_names),
        "feature_annotation": list(data.annotation),
        "image_shape": list(data.image_shape) if data.image_shape else None,
        "assays": list(data.origin.assays),
        "left_out": data.origin.left_out,
        "network": data.origin.network and str(data.origin.network),
        "notes": list(data.notes),
    }


def _first_three(names: np.ndarray | None) -> list[str] | None:
    return None if names is None else names[:3].tolist()


def _count_missing(values: Values) -> int:
    def count(window: Window) -> int:
        block = values.read(*window)
        return int(np.isnan(block if values.indptr is None else block.data).sum())

    return sum(in_threads(count, values.windows())) if values.dtype.kind == "f" else 0
