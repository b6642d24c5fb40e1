"""Several matrices of the same samples, side by side. A feature is named MATRIX:FEATURE.

A sample that one matrix lacks has missing values throughout that one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dimred_dask.data.contents import Contents
from dimred_dask.data.formats.annotated import modalities_of
from dimred_dask.data.matching import Match, match_features, match_samples
from dimred_dask.data.memory import Given, is_path
from dimred_dask.data.samples.subsets import fetch_rows
from dimred_dask.data.values import Values
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.reading import ReadOptions, assay_name, named_assays

Part = tuple[Given, ReadOptions]
_JOINT = ":"


def is_several(data: Any) -> bool:
    """Whether this is a dict of matrices, or MuData."""
    return isinstance(getattr(data, "mod", data), Mapping)


def parts_of_input(given: Given, options: ReadOptions) -> dict[str, Part]:
    """Each matrix with the options for reading it; nothing, if the input is one matrix."""
    shared = options.model_copy(update={"drop_columns": []})
    if options.assays:
        parts = {}
        for name, assay in options.assays.items():
            overrides = assay.model_dump(exclude={"data", "preprocess"}, exclude_none=True)
            parts[name] = Given(assay.data), shared.model_copy(update=overrides)
        return parts
    if is_several(given.data):
        matrices = named_assays(dict(getattr(given.data, "mod", given.data)))
        if not matrices:
            raise InputError("The dict of matrices is empty.")
        return {name: (Given(table["data"]), shared) for name, table in matrices.items()}
    if is_path(given.data) and not options.matrix and len(names := modalities_of(given.data)) > 1:
        return {assay_name(n): (given, shared.model_copy(update={"matrix": n})) for n in names}
    return {}


def assays_of(feature_names: Sequence[str] | np.ndarray) -> np.ndarray:
    """Each feature's matrix."""
    return np.array([name.partition(_JOINT)[0] for name in feature_names], dtype=object)


def own_names(feature_names: Sequence[str] | np.ndarray) -> np.ndarray:
    """Each feature's name in its own file."""
    return np.array([name.partition(_JOINT)[2] for name in feature_names], dtype=object)


def as_in_training(parts: dict[str, Contents], known_features: np.ndarray) -> dict[str, Contents]:
    """Give new matrices the names of a model's: their own, or those whose features they have."""
    assays = assays_of(known_features)
    known = {name: own_names(known_features[assays == name]) for name in pd.unique(assays)}
    renamed: dict[str, Contents] = {}
    for name, part in parts.items():
        found = _names(part)
        shares = {a: match_features(names, found).count / len(names) for a, names in known.items()}
        fitting = [assay for assay, share in shares.items() if share > max(shares.values()) / 2]
        if len(fitting) > 1:
            fitting = [assay for assay in fitting if assay in name] or fitting
        assay = name if name in fitting else fitting[0] if len(fitting) == 1 else None
        if assay is None or assay in renamed:
            raise InputError(
                f"The model takes the matrices {listing(known)}, and the features of {name!r} do "
                f"not show which that is. Name each, as in {next(iter(known))}=FILE."
            )
        names = found.copy()
        places = match_features(known[assay], found).positions
        names[places[places >= 0]] = known[assay][places >= 0]
        renamed[assay] = replace(part, feature_names=names)
    return renamed


def side_by_side(parts: dict[str, Contents]) -> Contents:
    """Join by sample id. The samples are those of any matrix, in the order in which they come."""
    ids, places, notes = _joined_ids(parts)
    columns: dict[str, pa.Array] = {}
    roles: dict[str, str] = {}
    for name, part in parts.items():
        rows = pa.array(places[name], mask=places[name] < 0)
        for heading, text in part.columns.items():
            taken = text.take(rows).fill_null("")
            earlier = columns.get(heading, taken)
            columns[heading] = pc.if_else(pc.equal(earlier, ""), taken, earlier)
        roles = {role: h for role, h in part.roles.items() if h in part.columns} | roles
        notes += [f"{name}: {note}" for note in part.notes]
    names = [f"{name}{_JOINT}" + _names(part) for name, part in parts.items()]
    return Contents(
        "several matrices",
        _joined_values([(part.values, places[name]) for name, part in parts.items()]),
        sample_ids=ids,
        feature_names=np.concatenate(names),
        columns=columns,
        roles=roles,
        left_out={k: why for part in parts.values() for k, why in part.left_out.items()},
        notes=tuple(notes),
        annotation=_joined_annotation(list(parts.values())),
        assays={name: part.holds_counts for name, part in parts.items()},
    )


def _names(part: Contents) -> np.ndarray:
    if part.feature_names is None:
        return np.arange(part.values.shape[1]).astype(str).astype(object)
    return part.feature_names


def _joined_ids(
    parts: dict[str, Contents],
) -> tuple[np.ndarray | None, dict[str, np.ndarray], list[str]]:
    """All ids; each sample's row in each matrix, or -1; and notes."""
    lengths = {part.values.shape[0] for part in parts.values()}
    if all(part.sample_ids is None for part in parts.values()) and len(lengths) == 1:
        note = "The matrices have no sample ids, so their rows are paired by position."
        return None, dict.fromkeys(parts, np.arange(lengths.pop())), [note] * (len(parts) > 1)
    ids = np.zeros(0, dtype=object)
    positions = {}
    notes = []
    for name, part in parts.items():
        part_ids = part.sample_ids
        if part_ids is None or not pd.Index(part_ids).is_unique:
            raise InputError(
                f"Matrices are joined by sample id, and {name!r} does not give each sample one of "
                "its own. Add them, or name their column with --id-column."
            )
        match = match_samples(part_ids, ids) if len(ids) else Match(np.full(len(part_ids), -1))
        if len(ids) and (not match.count or match.clash):
            raise InputError(
                f"The samples of {name!r} ({listing(match.clash or part_ids, 3)}) do not pair with "
                "those "
                f"of the matrices before it ({listing(ids, 3)}). Check their ids, and --samples-in."
            )
        notes += [f"The samples of {name!r} were matched {how}." for how in match.how]
        is_new = match.positions < 0
        positions[name] = np.where(is_new, len(ids) + is_new.cumsum() - 1, match.positions)
        ids = np.concatenate([ids, part_ids[is_new]])
    everyone = np.arange(len(ids))
    return ids, {name: pd.Index(at).get_indexer(everyone) for name, at in positions.items()}, notes


def _joined_annotation(parts: list[Contents]) -> dict[str, pa.Array]:
    def column(part: Contents, heading: str) -> pa.Array:
        empty = pa.array([""] * part.values.shape[1])
        return part.annotation.get(heading, empty).cast(pa.string())

    headings = dict.fromkeys(heading for part in parts for heading in part.annotation)
    return {h: pa.concat_arrays([column(part, h) for part in parts]) for h in headings}


def _joined_values(parts: list[tuple[Values, np.ndarray]]) -> Values:
    """Sparse if any is. All entries of a dense matrix are then stored, as are missing ones."""
    shape = len(parts[0][1]), sum(values.shape[1] for values, _ in parts)
    dtype = np.result_type(np.float32, *(values.dtype for values, _ in parts))
    indptr = None
    if any(values.indptr is not None for values, _ in parts):
        counts = np.zeros(shape[0], dtype=np.int64)
        for values, rows in parts:
            stored = values.shape[1] if values.indptr is None else np.diff(values.indptr)[rows]
            counts += np.where(rows < 0, values.shape[1], stored)
        indptr = np.r_[0, counts.cumsum()]
    portable = all(values.portable for values, _ in parts)
    return Values(shape, dtype, partial(_fetch, parts, indptr is not None), indptr, portable)


def _fetch(
    parts: list[tuple[Values, np.ndarray]], is_sparse: bool, rows: slice, columns: slice
) -> Any:
    blocks = []
    start = 0
    for values, places in parts:
        within = slice(max(columns.start - start, 0), min(columns.stop - start, values.shape[1]))
        start += values.shape[1]
        if within.start < within.stop:
            blocks.append(_gathered(values, places[rows], within, is_sparse))
    return sparse.hstack(blocks, format="csr") if is_sparse else np.hstack(blocks)


def _gathered(values: Values, places: np.ndarray, columns: slice, is_sparse: bool) -> Any:
    """These rows in this order, with missing values for each that is -1."""
    wanted = np.sort(places[places >= 0])
    found = fetch_rows(values, wanted, slice(None), columns)
    gap = np.full((1, columns.stop - columns.start), np.nan)
    order = np.where(places < 0, len(wanted), wanted.searchsorted(places))
    if not is_sparse:
        return np.vstack([found, gap])[order]
    return sparse.vstack([_all_stored(found), _all_stored(gap)], format="csr")[order]


def _all_stored(block: Any) -> sparse.csr_array:
    if sparse.issparse(block):
        return block
    height, width = block.shape
    indices = np.tile(np.arange(width), height)
    return sparse.csr_array((block.ravel(), indices, width * np.arange(height + 1)), block.shape)
