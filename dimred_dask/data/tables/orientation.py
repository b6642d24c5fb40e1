"""Whether a table's samples are its rows or its columns."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dimred_dask.data.contents import Request
from dimred_dask.data.matching import Match, match_features, match_samples
from dimred_dask.data.names import names_features, names_samples, positions_of
from dimred_dask.data.tables.layouts import SUMMARY_ROWS
from dimred_dask.errors import InputError, listing

_SAMPLE_ACCESSION = re.compile(
    r"(GSM|[SED]R[RXS]|SAM[NED][A-Z]?)\d+|(TCGA|TARGET|GTEX)[-.]|(?i:.*\.(bam|cel)(\.gz)?$)"
    r"|[ACGT]{14,16}[-.]\d"
)
_FEATURE_ACCESSION = re.compile(
    r"ENS[A-Z]*[GTP]\d{11}|[NX][MRP]_\d+|.*_at$|ILMN_\d+|cg\d{8}|hsa-(mir|miR|let)-|FBgn\d+"
)
_LIPID_OR_TAXON = re.compile(
    r"[A-Za-z]\w*[ (]+[OPdt]?-?\d\d?:\d\b|[dkpcofgs]__|(?i:otu|asv)_?\d|HMDB\d"
)
_NUMBERED_SAMPLE = re.compile(r"(?i)(sample|patient|subject|mouse)[ ._-]?\d")
# Genes that every cell expresses, and so every table of symbols holds.
_HOUSEKEEPING = ("ACTB", "GAPDH", "B2M", "HPRT1", "PPIA", "TBP", "UBC", "RPLP0", "PGK1", "TUBB")
_NAMES_JUDGED = 200


@dataclass(frozen=True, eq=False)
class Axes:
    """What a table shows of its two axes."""

    shape: tuple[int, int]
    row_ids: np.ndarray | None
    column_names: np.ndarray | None
    id_heading: str
    has_label_column: bool
    has_label_row: bool
    # Where the ids are absent or numbers, a column of distinct words may say what rows are.
    row_words: np.ndarray | None = None
    words_heading: str = ""


def samples_in(axes: Axes, request: Request) -> tuple[str, bool]:
    """Take the strongest evidence that points one way, or ask. Say too if that left no doubt."""
    if request.options.samples_in:
        return request.options.samples_in, True
    for evidence in _EVIDENCE:
        for_rows, for_columns = evidence(axes, request)
        if for_rows != for_columns:
            is_sure = evidence in (_by_known_features, _by_sheet_ids, _by_rewritten_names)
            return "rows" if for_rows > for_columns else "columns", is_sure
    if axes.row_ids is None:
        return "rows", False
    raise _undecided(axes, request)


def are_named_sideways(axes: Axes) -> bool:
    """Whether the rows are named as features are, or the columns as samples are."""
    rows = () if axes.row_ids is None else axes.row_ids[:_NAMES_JUDGED]
    columns = () if axes.column_names is None else axes.column_names[:_NAMES_JUDGED]
    return bool(
        _kinds(axes.row_ids)[1]
        or _kinds(axes.column_names)[0]
        or 2 * sum(bool(_LIPID_OR_TAXON.match(name)) for name in rows) > len(rows)
        or 2 * sum(bool(_NUMBERED_SAMPLE.match(name)) for name in columns) > len(columns)
    )


def _by_labels(axes: Axes, request: Request) -> tuple[int, int]:
    return axes.has_label_column, axes.has_label_row


def _by_known_features(axes: Axes, request: Request) -> tuple[int, int]:
    known = request.known_features
    return _n_shared(axes.column_names, known), max(
        _n_shared(axes.row_ids, known), _n_shared(axes.row_words, known)
    )


def _by_sheet_ids(axes: Axes, request: Request) -> tuple[float, float]:
    """Compare shares, not counts: genes numbered 1, 2, 3... match any numbered samples."""
    listed = request.listed_ids
    (n_rows, n_columns) = axes.shape
    in_rows, in_columns = (_n_shared(names, listed) for names in (axes.row_ids, axes.column_names))
    return in_rows / n_rows, in_columns / n_columns


def _by_rewritten_names(axes: Axes, request: Request) -> tuple[float, float]:
    """As the first two, for names that a tool has changed. Few are tried, as that is slower."""

    def mostly_match(match: Callable[..., Match], names: Any, known: Any) -> bool:
        some = () if names is None or known is None else names[:_NAMES_JUDGED]
        return bool(len(some)) and 2 * match(some, known).count > len(some)

    def fit(samples: np.ndarray | None, features: np.ndarray | None) -> bool:
        return mostly_match(match_samples, samples, request.listed_ids) or mostly_match(
            match_features, features, request.known_features
        )

    return fit(axes.row_ids, axes.column_names), fit(axes.column_names, axes.row_ids)


def _by_accessions(axes: Axes, request: Request) -> tuple[int, int]:
    """Xena, for one, writes `sample` above its genes, so what names are outranks their heading."""
    samples_down, features_down = _kinds(axes.row_ids if axes.row_words is None else axes.row_words)
    samples_across, features_across = _kinds(axes.column_names)
    return samples_down + features_across, samples_across + features_down


def _kinds(names: np.ndarray | None) -> tuple[int, int]:
    """Whether these are the names of samples, and whether of features."""
    if names is None:
        return 0, 0
    some = names[:_NAMES_JUDGED]
    samples, features = (
        2 * sum(kind.match(name) is not None for name in some) > len(some)
        for kind in (_SAMPLE_ACCESSION, _FEATURE_ACCESSION)
    )
    tallies = any(map(SUMMARY_ROWS.fullmatch, (*names[:5], *names[-5:])))
    return samples, features or tallies or _n_shared(np.array(_HOUSEKEEPING, object), names) > 2


def _by_heading(axes: Axes, request: Request) -> tuple[int, int]:
    numbered = axes.id_heading == "column 0"
    if names_features(axes.id_heading) or (numbered and names_features(axes.words_heading)):
        return 0, 1
    chosen = request.options.id_column is not None and request.sheet is None
    return chosen or names_samples(axes.id_heading), 0


def _by_label_count(axes: Axes, request: Request) -> tuple[int, int]:
    sheet = request.sheet or request.shares
    if sheet is None or axes.row_ids is None:
        return 0, 0
    return sheet.fits(axes.shape[0]), sheet.fits(axes.shape[1])


_EVIDENCE = (
    _by_known_features,
    _by_sheet_ids,
    _by_labels,
    _by_rewritten_names,
    _by_accessions,
    _by_heading,
    _by_label_count,
)


def _n_shared(names: np.ndarray | None, others: np.ndarray | None) -> int:
    if names is None or others is None:
        return 0
    return int((positions_of(names, others) >= 0).sum())


def _undecided(axes: Axes, request: Request) -> InputError:
    rows, columns = (
        listing(names, 3) if names is not None else "no names"
        for names in (axes.row_ids, axes.column_names)
    )
    sheet = request.sheet
    hint = "or name the column of labels with --label-column"
    if sheet is not None and (candidates := sheet.id_candidates()):
        hint = f"and make the ids in {sheet.path} ({listing(sheet.ids(candidates[0]), 3)}) match"
    return InputError(
        f"Cannot tell whether the samples of {request.path} are its rows ({rows}) or its columns "
        f"({columns}). Pass --samples-in rows or --samples-in columns, {hint}."
    )
