"""Whether a table's samples are its rows or its columns."""

from dataclasses import dataclass

import numpy as np

from dimred_dask.data.contents import Request
from dimred_dask.data.names import names_features, names_samples, positions_of
from dimred_dask.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Axes:
    """What a table shows of its two axes."""

    shape: tuple[int, int]
    row_ids: np.ndarray | None
    column_names: np.ndarray | None
    id_heading: str
    has_label_column: bool
    has_label_row: bool


def samples_in(axes: Axes, request: Request) -> str:
    """Take the strongest evidence that points one way, or ask."""
    if request.options.samples_in:
        return request.options.samples_in
    for evidence in (_by_known_features, _by_sheet_ids, _by_labels, _by_heading, _by_label_count):
        for_rows, for_columns = evidence(axes, request)
        if for_rows != for_columns:
            return "rows" if for_rows > for_columns else "columns"
    if axes.row_ids is None:
        return "rows"
    raise _undecided(axes, request)


def _by_labels(axes: Axes, request: Request) -> tuple[int, int]:
    return axes.has_label_column, axes.has_label_row


def _by_known_features(axes: Axes, request: Request) -> tuple[int, int]:
    known = request.known_features
    return _shared(axes.column_names, known), _shared(axes.row_ids, known)


def _by_sheet_ids(axes: Axes, request: Request) -> tuple[float, float]:
    """Compare shares, not counts: genes numbered 1, 2, 3... match any numbered samples."""
    listed, (n_rows, n_columns) = request.listed_ids(), axes.shape
    return _shared(axes.row_ids, listed) / n_rows, _shared(axes.column_names, listed) / n_columns


def _by_heading(axes: Axes, request: Request) -> tuple[int, int]:
    if names_features(axes.id_heading):
        return 0, 1
    chosen = request.options.id_column is not None and request.sheet is None
    return chosen or names_samples(axes.id_heading), 0


def _by_label_count(axes: Axes, request: Request) -> tuple[int, int]:
    sheet = request.sheet or request.shares
    if sheet is None or axes.row_ids is None:
        return 0, 0
    return sheet.fits(axes.shape[0]), sheet.fits(axes.shape[1])


def _shared(names: np.ndarray | None, others: np.ndarray | None) -> int:
    if names is None or others is None:
        return 0
    return int((positions_of(names, others) >= 0).sum())


def _undecided(axes: Axes, request: Request) -> InputError:
    rows, columns = (
        listing(names, 3) if names is not None else "no names"
        for names in (axes.row_ids, axes.column_names)
    )
    sheet, hint = request.sheet, "or name the column of labels with --label-column"
    if sheet is not None and (candidates := sheet.id_candidates()):
        hint = f"and make the ids in {sheet.path} ({listing(sheet.ids(candidates[0]), 3)}) match"
    return InputError(
        f"Cannot tell whether the samples of {request.path} are its rows ({rows}) or its columns "
        f"({columns}). Pass --samples-in rows or --samples-in columns, {hint}."
    )
