"""The features of an input: those that are no measurements, dropped, or of one name; and pixels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.features.naming import settle_names, unnamed
from dimred_dask.data.features.regrouping import only_features, regrouped
from dimred_dask.data.names import as_names, as_text, find_column, names_matching, require_column
from dimred_dask.data.samples.headings import SUBJECT_FEATURE, TECHNICAL_FEATURE
from dimred_dask.data.tables.columns import DROPPED, ID_LIKE
from dimred_dask.data.tables.layouts import SUMMARY_ROWS
from dimred_dask.data.tables.numerals import matches
from dimred_dask.errors import InputError, listing, unknown
from dimred_dask.settings.reading import parse_image_shape

_GENES = "Gene Expression"  # among Cell Ranger's feature types
_MOST_ZEROS = 0.75


def settle_features(contents: Contents, request: Request) -> Contents:
    """Name, drop and merge features, and check them against the shape of an image."""
    if contents.feature_names is None:  # Tallies are known by their names.
        contents = _without_unmeasured(settle_names(contents, request), request)
    else:
        contents = settle_names(_without_unmeasured(contents, request), request)
    contents = _merge_duplicates(_drop(_without_unnamed(contents), request), request)
    contents = _without_design_columns(contents, request)
    if request.options.image_shape is None:
        return contents
    height, width = parse_image_shape(request.options.image_shape)
    if height * width != contents.values.shape[1]:
        raise InputError(
            f"An image of {height}x{width} has {height * width:,} pixels, but {request.path} has "
            f"{contents.values.shape[1]:,} features. Correct --image-shape."
        )
    return replace(contents, image_shape=(height, width))


def _without_unmeasured(contents: Contents, request: Request) -> Contents:
    """Leave out tallies, flagged rows and other assays; but not what a model was trained on."""
    if (names := contents.feature_names) is None:
        return contents
    tallies = matches(pa.array(names, pa.string()), f"^({SUMMARY_ROWS.pattern})$")
    if "no_feature" in names[tallies]:  # Early HTSeq wrote no underscores.
        tallies = tallies | (names == "ambiguous")
    if contents.checked:  # It was saved with them, and opens whole.
        advice = "which are tallies of reads and no genes. Leave them out with --drop-columns."
        note = f"The data holds {listing(names[tallies])}, {advice}"
        return contents.noting(note) if tallies.any() else contents
    kinds = {"tallies of reads that belong to no gene": tallies} | contents.unmeasured
    drop = np.zeros(len(names), dtype=bool)
    known = request.known_features
    for kind, marked in (kinds | _other_assays(contents, request)).items():
        if known is not None and marked.any():
            marked = marked & ~pd.Index(names).isin(known)
        if marked.any():
            contents = contents.noting(f"Left out the {kind}: {listing(names[marked], 5)}.")
            drop |= marked
    return only_features(contents, ~drop) if drop.any() else contents


def _other_assays(contents: Contents, request: Request) -> dict[str, np.ndarray]:
    """Antibodies, hashtags and peaks, which Cell Ranger lists among the genes."""
    if (column := contents.annotation.get("feature_types")) is None:
        return {}
    types = as_names(column)
    is_tenx = contents.format.startswith("10x")
    present = list(pd.unique(types))
    wanted = request.options.matrix if is_tenx else None
    position = find_column(wanted or _GENES, [*present, "all"], by_position=False)
    if position is None and wanted:
        raise InputError(f"{request.path}: {unknown('--matrix', wanted, [*present, 'all'])}")
    if position is None or position == len(present):
        return {}
    way = " (--matrix all keeps them)" if is_tenx else ""
    others = (kind for kind in present if kind != present[position])
    return {f"features of the type {kind!r}{way}": types == kind for kind in others}


def _without_unnamed(contents: Contents) -> Contents:
    if contents.feature_names is None or contents.checked:
        return contents
    nameless = unnamed(contents.feature_names)
    if not 0 < 2 * nameless.sum() < len(nameless):
        return contents
    return only_features(contents, ~nameless).noting(
        f"Left out {nameless.sum():,} feature(s) that have no name. To keep them, name a column "
        "that they all have with --features-from."
    )


def _drop(contents: Contents, request: Request) -> Contents:
    """Drop the features that a table's reader has not already left out."""
    described = request.sheet.columns if request.sheet else ()
    handled = (*contents.header, *contents.columns, *contents.left_out, *described)
    pending = [
        wanted
        for wanted in request.options.drop_columns
        if find_column(wanted, contents.header) is None
        and find_column(wanted, handled, by_position=False) is None
        and (contents.checked or not SUMMARY_ROWS.fullmatch(str(wanted)))
    ]
    if not pending:
        return contents
    names = contents.feature_names
    headings = names if names is not None else np.arange(contents.values.shape[1]).astype(str)
    dropped = [headings[require_column(w, headings.tolist(), request.path)] for w in pending]
    left_out = contents.left_out | dict.fromkeys(map(str, dropped), DROPPED)
    return replace(only_features(contents, ~np.isin(headings, dropped)), left_out=left_out)


def _without_design_columns(contents: Contents, request: Request) -> Contents:
    """Codes under a name such as `donor` or `batch` are no features, unless a model needs them."""
    names = contents.feature_names
    if names is None:
        return contents
    known = () if request.known_features is None else request.known_features
    moved = {}
    for at in np.flatnonzero(names_matching(names, f"({SUBJECT_FEATURE}|{TECHNICAL_FEATURE})")):
        numbers = contents.values.column(int(at))
        is_whole = np.array_equal(numbers, np.round(numbers), equal_nan=True)
        is_mostly_zero = np.mean(numbers == 0) > _MOST_ZEROS  # as the count of a word is
        if is_whole and not is_mostly_zero and names[at] not in known:
            moved[names[at]] = as_text(numbers)
    if not moved:
        return contents
    contents = only_features(contents, ~np.isin(names, list(moved)))
    left_out = contents.left_out | dict.fromkeys(moved, ID_LIKE)
    return replace(contents, columns=moved | contents.columns, left_out=left_out)


def _merge_duplicates(contents: Contents, request: Request) -> Contents:
    names = contents.feature_names
    rule = request.options.duplicate_features
    if names is None:
        return contents
    if (names == "").any():
        raise InputError(
            f"{request.path}: feature {int((names == '').argmax()) + 1} (counting from 1) has no "
            "name. Name it or delete it."
        )
    targets, distinct = pd.factorize(names)
    if len(distinct) == len(names):
        return contents
    repeated = listing(distinct[np.bincount(targets) > 1])
    if rule == "error":
        raise InputError(
            f"{request.path} has several features called {repeated}. If they are different ones, "
            "rename them. Only if each name is one gene or quantity, combine them with "
            "--duplicate-features sum, mean or max."
        )
    firsts = np.unique(targets, return_index=True)[1]
    return replace(
        contents.noting(f"Features of one name were combined by their {rule}: {repeated}."),
        values=regrouped(contents.values, targets, rule),
        feature_names=distinct,
        annotation={key: text.take(firsts) for key, text in contents.annotation.items()},
    )
