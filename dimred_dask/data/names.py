"""Names as people type them: of columns, samples and classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dimred_dask.errors import InputError, listing, unknown
from dimred_dask.settings.reading import Column

LABEL_NAMES = ("label", "class")
_SAMPLES_SHOWN = 8

# Not "n/a" or "None", which are the names of control groups in published studies.
_NO_LABEL = pa.array(["", "?", "NA", "NaN", "nan", "#N/A", "<NA>"])
# What TCGA and cBioPortal, the GDC, sequence archives and CMap write for a missing entry.
_MISSING_CODES = (
    r"(?i)^(\[(not (available|applicable|evaluated)|unknown|discrepancy|pending)\]|'--"
    r"|not[ _](available|reported|collected|provided|allowed to collect)|restricted[ _]access"
    r"|missing ?:.*|-666)$"
)
_SAMPLE_ID = re.compile(
    r"(sample|subject|patient|specimen|barcode)s?(id|name|no|number|code)?"
    r"|(cell|mouse|animal|donor|case|image)(id|name|barcode)"
)
_FEATURE_ID = re.compile(
    r"(ensembl|entrez|external)?(gene|probe|probeset|feature|transcript|protein)s?(id|name|symbol)?"
    r"|(ensembl|entrez)(id)?|(hgnc|hugo|mgi)?symbol|idref"
)
_ANY_ID = re.compile(f"{_SAMPLE_ID.pattern}|{_FEATURE_ID.pattern}")
_SPACERS = re.compile(r"[ _.#()-]")
_OTHER_ID = re.compile(r"(.*[ _.-])?id|unnamed: 0|__index_level_\d+__")


def as_text(values: Any) -> pa.Array:
    """Write values of any type as trimmed text, with "" where one is missing."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        series = pd.Series(values)
        if series.dtype == object:  # which may mix types, as Arrow does not
            series = series.map(lambda v: v if isinstance(v, bytes) else str(v), na_action="ignore")
        values = pa.array(series, from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_floating(values.type):
        values = _whole_if_possible(values)
    return pc.utf8_trim_whitespace(values.cast(pa.string()).fill_null(""))


def as_names(values: Any) -> np.ndarray:
    """Write values as an object array of text, with accents in one encoding."""
    return _composed(as_text(values)).to_numpy(zero_copy_only=False)


def as_categories(text: pa.Array) -> np.ndarray:
    """Turn text into labels that share their `str` objects, with None where there is no label."""
    encoded = text.dictionary_encode()
    names = pc.replace_substring_regex(_composed(encoded.dictionary), r"\s+", " ")
    # numpy.savetxt writes the class 1 as 1.000000000000000000e+00.
    scientific = pc.match_substring_regex(names, r"^-?\d\.\d+[eE][-+]\d\d$")
    names = pc.replace_with_mask(
        names, scientific, as_text(names.filter(scientific).cast("float64"))
    )
    names = pc.replace_substring_regex(names, r"^(-?\d+)[.,]0+$", r"\1")
    missing = pc.or_(pc.is_in(names, _NO_LABEL), pc.match_substring_regex(names, _MISSING_CODES))
    names = pc.if_else(missing, pa.scalar(None, pa.string()), names)
    return names.to_numpy(zero_copy_only=False)[encoded.indices.to_numpy()]


def settle_spellings(labels: np.ndarray, rule: str, where: str) -> np.ndarray:
    """Apply `rule` to labels such as `Tumour` and `tumour.`: a slip, or classes like Aa and AA."""
    if rule == "keep":
        return labels
    counts = Counter(labels)
    usual: dict[str, str] = {}
    renamed = {}
    for name in (name for name, _ in counts.most_common() if name is not None):
        renamed[name] = usual.setdefault(folded(name).rstrip("."), name)
        if renamed[name] != name and rule == "error":
            raise InputError(
                f"{where} has both {renamed[name]!r} (in {counts[renamed[name]]:,} samples) and "
                f"{name!r} (in {counts[name]:,}). Spell them alike, or pass --similar-labels merge "
                "if they are the same, or --similar-labels keep if they are not."
            )
    if len(usual) == len(renamed):
        return labels
    return np.array([renamed.get(name) for name in labels], dtype=object)


def rows_where(values: np.ndarray, wanted: str, column: str) -> np.ndarray:
    """A mask of the samples with this value in a column, in any letter case."""
    codes, names = pd.factorize(values)
    (wanted,) = as_categories(as_text([wanted]))
    exact = wanted is not None and [name for name in names if folded(name) == folded(wanted)]
    if not exact:
        raise unknown(f"value of the column {column!r}:", str(wanted), names)
    return np.isin(codes, [code for code, name in enumerate(names) if name in exact])


def some_samples(ids: np.ndarray | None, rows: np.ndarray) -> str:
    """Name the first few of these samples for a message, by id or else by number."""
    shown = rows[:_SAMPLES_SHOWN]
    names = ", ".join(str(row + 1) if ids is None else repr(ids[row]) for row in shown)
    rest = f" and {len(rows) - len(shown):,} more" if len(rows) > len(shown) else ""
    counting = " (counting from 1)" if ids is None else ""
    return f"{'samples' if len(rows) > 1 else 'sample'} {names}{rest}{counting}"


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort names that are numbers by value, ahead of the others, of which s2 comes before s10."""

    def key(name: str) -> tuple[int, float, str, str]:
        try:
            return 0, np.nan_to_num(float(name)), "", name
        except ValueError:
            padded = re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)
            return 1, 0.0, padded, name

    return sorted(names, key=key)


def folded(name: str) -> str:
    """The form in which names that differ only in case, width or padding are equal."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def positions_of(wanted: Sequence[str] | np.ndarray, names: Sequence[str] | np.ndarray) -> Any:
    """Where each wanted name is first found, or -1; in another case, if that leaves no doubt."""
    sought = pa.array(wanted, pa.string())
    known = pa.array(names, pa.string())
    found = pc.index_in(sought, known)
    if found.null_count:
        loose_sought = pc.utf8_lower(sought)
        loose_known = pc.utf8_lower(known)
        if _n_distinct(loose_sought, loose_known) == _n_distinct(sought, known):
            found = pc.index_in(loose_sought, loose_known)
    return found.fill_null(-1).to_numpy()


def find_column(wanted: Column, names: Sequence[str], *, by_position: bool = True) -> int | None:
    """Find a column by its name, or else by its position from 0."""
    if isinstance(wanted, str):
        if wanted in names:
            return names.index(wanted)
        key = folded(wanted)
        found = next((at for at, name in enumerate(names) if folded(name) == key), None)
        if found is not None or not key.isdecimal():
            return found
    return int(wanted) if by_position and 0 <= int(wanted) < len(names) else None


def require_column(wanted: Column, names: Sequence[str], where: object) -> int:
    """Like `find_column`, but say what there is to choose from."""
    found = find_column(wanted, names)
    if found is None:
        problem = unknown("column", str(wanted), names)
        counting = " Positions count from 0." if str(wanted).isdecimal() else ""
        raise InputError(f"{where}: {problem}{counting}")
    return found


def default_label_column(names: Sequence[str], where: object) -> str | None:
    """The column called label or class, if there is one."""
    found = [name for name in names if folded(name) in LABEL_NAMES]
    if len(found) > 1:
        raise InputError(
            f"{where} has the columns {listing(found)}. Say which one holds the labels with "
            "--label-column."
        )
    return found[0] if found else None


def names_samples(heading: str) -> bool:
    """Whether a heading, such as `Sample ID`, announces sample ids."""
    return _SAMPLE_ID.fullmatch(letters(heading)) is not None


def names_features(heading: str) -> bool:
    """Whether a heading, such as `gene_id`, announces feature names."""
    return _FEATURE_ID.fullmatch(letters(heading)) is not None


def names_ids(heading: str) -> bool:
    """Whether a heading announces ids of any kind."""
    return bool(_OTHER_ID.fullmatch(heading.lower()) or _ANY_ID.fullmatch(letters(heading)))


def letters(heading: str) -> str:
    """A heading as it stays when R or a person respells it."""
    return _SPACERS.sub("", heading.lower())


def names_matching(names: np.ndarray, pattern: str) -> np.ndarray:
    """Which of many names, each as `letters` gives it, match a pattern as a whole."""
    found = pc.match_substring_regex(_all_letters(names), f"^({pattern})$")
    return found.to_numpy(zero_copy_only=False)


def names_among(names: np.ndarray, others: list[str]) -> np.ndarray:
    """Which of many names, each as `letters` gives it, are one of these."""
    found = pc.is_in(_all_letters(names), pa.array(others, pa.string()))
    return found.to_numpy(zero_copy_only=False)


def _all_letters(names: np.ndarray) -> pa.Array:
    lower = pc.utf8_lower(pa.array(names, pa.string()))
    return pc.replace_substring_regex(lower, _SPACERS.pattern, "")


def _n_distinct(*arrays: pa.Array) -> list[int]:
    return [len(array.unique()) for array in arrays]


def _composed(text: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(text)).as_py() is not False:
        return text
    return pa.array([unicodedata.normalize("NFC", name) for name in text.to_pylist()], pa.string())


def _whole_if_possible(numbers: pa.Array) -> pa.Array:
    """Arrow writes large floats with an exponent, which would ruin an id."""
    try:
        return numbers.cast(pa.int64())
    except pa.ArrowInvalid:
        return numbers
