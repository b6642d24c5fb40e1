"""From a path and options to a data set: read the file, join its sheets, settle its features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.dataset import Dataset, Origin
from dimred_dask.data.features.settling import settle_features
from dimred_dask.data.files import existing, reading
from dimred_dask.data.formats.arrays import read_sample
from dimred_dask.data.formats.folders import holds_images, read_folder
from dimred_dask.data.formats.images import read_image
from dimred_dask.data.formats.registry import reader_for
from dimred_dask.data.images.embedding import embedded
from dimred_dask.data.images.networks import Network
from dimred_dask.data.limits import require_shape
from dimred_dask.data.memory import Given, is_path, read_object
from dimred_dask.data.missing import values_without
from dimred_dask.data.names import as_categories, as_names, folded
from dimred_dask.data.samples.labels import annotate
from dimred_dask.data.samples.sheets import read_sheet
from dimred_dask.data.tables.columns import ID_LIKE, NOT_MEASURED, ROW_NUMBERS, TEXT
from dimred_dask.data.tables.table import no_values
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.storage.paths import Location, is_sample

Names = Sequence[str] | np.ndarray


def file_of(source: Location | Given) -> UPath | None:
    """The file or folder that holds an input, if one does."""
    data = source.data if isinstance(source, Given) else source
    return existing(data) if is_path(data) and not is_sample(data) else None


def holds_image_files(location: Location) -> bool:
    """Whether this is an image or a folder of them, which can be read at any size."""
    if is_sample(location):
        return False
    with reading(path := existing(location)):
        reader = reader_for(path)
        return reader is read_image or (reader is read_folder and holds_images(path))


def open_input(
    source: Location | Given,
    options: ReadOptions,
    known_features: Names | None = None,
    known_roles: dict[str, str] | None = None,
    known_network: Network | None = None,
    embeddings: UPath | None = None,
) -> Contents:
    """Read all but the numbers of an input, and those too if its format leaves no choice.

    What is `known` is a saved model's. The folder `embeddings` keeps any network's features.
    """
    given = source if isinstance(source, Given) else Given(source)
    path = file_of(given) or UPath(given.name, protocol="")
    request = Request(
        path,
        options,
        read_sheet(options.labels, options.encoding) if options.labels else given.sheet,
        read_sheet(options.memberships, options.encoding) if options.memberships else None,
        None if known_features is None else np.asarray(known_features, dtype=object),
        known_roles or {},
        known_network,
    )
    with reading(path):
        if not is_path(given.data):
            contents = read_object(given.data, request)
        else:
            contents = (read_sample if is_sample(path) else reader_for(path))(request)
    if options.samples_in not in (None, contents.samples_in):
        raise InputError(
            f"{path} has its samples in {contents.samples_in}, as its format "
            f"({contents.format}) requires. Leave out --samples-in."
        )
    require_shape(path, contents.values.shape)
    if 0 not in contents.values.shape:
        contents = _with_codes_missing(contents, options.missing_values)
        contents = contents if contents.pictures else settle_features(contents, request)
        contents = annotate(given.with_columns(contents), request)
    if 0 in contents.values.shape:
        raise no_values(path)
    notes = (*contents.notes, *_column_notes(contents, request))
    return embedded(replace(contents, notes=tuple(dict.fromkeys(notes))), request, embeddings)


def as_dataset(contents: Contents, X: Any) -> Dataset:
    """Describe the numbers `X` by all else that `contents` holds."""
    columns = _Columns(contents.columns, as_categories)
    roles = {role: columns[name] for role, name in contents.roles.items() if role != "id"}
    labels = roles.get("label")
    if contents.memberships is not None and contents.membership_classes is not None:
        shares = contents.memberships
        classes = np.array([*contents.membership_classes, None])
        labels = classes[np.where(shares.any(axis=1), shares.argmax(axis=1), -1)]
    return Dataset(
        X,
        labels,
        contents.memberships,
        contents.membership_classes,
        roles.get("group"),
        roles.get("fold"),
        contents.sample_ids,
        contents.feature_names,
        contents.image_shape,
        contents.image_order,
        contents.notes,
        Origin(
            contents.format,
            contents.samples_in,
            contents.roles,
            contents.left_out,
            tuple(name for name in contents.columns if name != contents.roles.get("id")),
            contents.layout,
            contents.network,
            contents.pictures,
            contents.holds_counts,
            contents.missing_values,
        ),
        columns,
        _Columns(contents.annotation, as_names),
    )


def _with_codes_missing(contents: Contents, codes: list[str]) -> Contents:
    new = [code for code in codes if code not in contents.missing_values]
    values = values_without(contents.values, new)
    return replace(contents, values=values, missing_values=(*contents.missing_values, *new))


class _Columns(Mapping[str, np.ndarray]):
    """Made on request, since a column of ids takes far more room as Python's strings."""

    def __init__(self, text: dict[str, Any], convert: Callable[[Any], np.ndarray]) -> None:
        self._text = text
        self._convert = convert

    def __getitem__(self, name: str) -> np.ndarray:
        return self._convert(self._text[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._text)

    def __len__(self) -> int:
        return len(self._text)


def _column_notes(contents: Contents, request: Request) -> list[str]:
    read = {
        folded(name) for name in (contents.names_heading, *request.known_roles.values()) if name
    }
    left_out = {name: why for name, why in contents.left_out.items() if folded(name) not in read}
    kinds = {
        "of text or ids": (TEXT, ID_LIKE, NOT_MEASURED),
        "that only number the rows": (ROW_NUMBERS,),
    }
    return [
        f"Left out the columns {kind}: {listing(unasked)}."
        for kind, reasons in kinds.items()
        if (unasked := [name for name, why in left_out.items() if why in reasons])
    ]
