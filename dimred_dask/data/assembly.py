"""From a path and options to a data set: read the file, join its sheets, settle its features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.data.assays import Part, as_in_training, own_names, parts_of_input, side_by_side
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.dataset import Dataset, Origin
from dimred_dask.data.features.settling import settle_features
from dimred_dask.data.features.sheet_columns import without_sheet_columns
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
from dimred_dask.data.names import as_categories, as_names, as_text, folded
from dimred_dask.data.samples.labels import annotate
from dimred_dask.data.samples.sheets import read_sheet
from dimred_dask.data.tables.columns import ID_LIKE, NOT_MEASURED, ROW_NUMBERS, TEXT
from dimred_dask.data.tables.table import no_values
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.storage.paths import Location, data_stem, is_sample

Names = Sequence[str] | np.ndarray


@dataclass(frozen=True)
class Known:
    """What a saved model knows of the data that it takes."""

    features: Names | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    network: Network | None = None
    has_assays: bool = False


NOTHING_KNOWN: Known = Known()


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
    known: Known = NOTHING_KNOWN,
    embeddings: UPath | None = None,
) -> Contents:
    """Read all but the numbers of an input, and those too if its format leaves no choice.

    The folder `embeddings` keeps any network's features.
    """
    given = source if isinstance(source, Given) else Given(source)
    request = Request(
        file_of(given) or UPath(given.name, protocol=""),
        options,
        read_sheet(options.labels, options.encoding) if options.labels else given.sheet,
        read_sheet(options.memberships, options.encoding) if options.memberships else None,
        None if known.features is None else np.asarray(known.features, dtype=object),
        known.roles,
        known.network,
    )
    parts = parts_of_input(given, options)
    if parts or known.has_assays:
        contents = _several(parts, given, request, known)
        id_column = options.id_column if request.has_sample_sheet else None
        request = request.with_options(features_from=None, id_column=id_column)
        contents = settle_features(contents, request)
    else:
        contents = _one(given, request)
    contents = annotate(given.with_columns(contents), request)
    if 0 in contents.values.shape:
        raise no_values(request.path)
    notes = (*contents.notes, *_column_notes(contents, request))
    return embedded(replace(contents, notes=tuple(dict.fromkeys(notes))), request, embeddings)


def _one(given: Given, request: Request) -> Contents:
    """One matrix, with its features settled."""
    path = request.path
    with reading(path):
        if not is_path(given.data):
            contents = read_object(given.data, request)
        else:
            contents = (read_sample if is_sample(path) else reader_for(path))(request)
    if request.options.samples_in not in (None, contents.samples_in):
        raise InputError(
            f"{path} has its samples in {contents.samples_in}, as its format "
            f"({contents.format}) requires. Leave out --samples-in."
        )
    require_shape(path, contents.values.shape)
    if 0 in contents.values.shape:
        raise no_values(path)
    contents = _with_codes_missing(contents, request.options.missing_values)
    return contents if contents.pictures else settle_features(contents, request)


def _several(parts: dict[str, Part], given: Given, request: Request, known: Known) -> Contents:
    """For a model of several matrices, one file is one of those, unless it holds them all."""
    if request.options.embed:
        raise InputError("--embed takes pictures alone. Ingest them with it, and join the store.")
    features = request.known_features
    read = {}
    for name, (part, options) in (
        parts or {data_stem(given.name): (given, request.options)}
    ).items():
        part_settings = replace(
            request,
            path=file_of(part) or UPath(f"the matrix {name}", protocol=""),
            options=options,
            known_features=None if features is None else own_names(features),
        )
        contents = _one(part, part_settings)
        names = contents.feature_names
        if not parts and names is not None and pd.Index(names).isin(known.features or ()).any():
            return contents
        if part_settings.sheet is not None and part_settings.has_sample_sheet:
            contents = without_sheet_columns(
                contents, list(part_settings.sheet.columns), part_settings
            )
        read[name] = contents
    if features is not None and not known.has_assays:
        raise InputError("The model takes one matrix. Give only that, or choose it with --matrix.")
    contents = side_by_side(read if features is None else as_in_training(read, features))
    require_shape(request.path, contents.values.shape)
    shared = getattr(given.data, "obs", None)  # of MuData
    if shared is not None:
        shared = shared[~shared.index.duplicated()].reindex(contents.sample_ids)
        columns = {str(name): as_text(shared[name]) for name in shared}
        contents = replace(contents, columns=columns | contents.columns)
    return replace(contents, missing_values=tuple(request.options.missing_values))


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
            contents.subset,
            contents.assays,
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
