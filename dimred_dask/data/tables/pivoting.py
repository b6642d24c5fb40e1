"""From the rows of a long table to a matrix of samples by features."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.names import as_names, as_text, find_column, letters
from dimred_dask.data.tables.long import LongLayout
from dimred_dask.data.tables.numerals import NotANumberError, decimal_mark, to_numbers
from dimred_dask.data.tables.sideways import has_words
from dimred_dask.data.tables.table import Batch, Table, no_values
from dimred_dask.data.values import values_of
from dimred_dask.errors import InputError, listing

_MANY_CELLS = 2**25
_CELLS_A_ROW = 100


def pivoted(table: Table, layout: LongLayout, request: Request) -> Contents:
    """Samples and features stand in the order of their first rows."""
    headings = table.headings
    places = {letters(name): at for at, name in reversed(list(enumerate(headings)))}
    sample, feature, value = (places[letters(name)] for name in layout.columns)
    dropped = [find_column(wanted, headings) for wanted in request.options.drop_columns]
    others = [at for at in range(table.width) if at not in (sample, feature, value, *dropped)]
    samples = _Side(sample, others)
    features = _Side(feature, [at for at in others if has_words(table.head.text(np.array([at])))])
    mark = request.options.decimal or table.decimal or decimal_mark(_text(table.head, value))
    entries = []
    n_left_out = 0
    for whole in table.batches:
        batch = whole.take(np.flatnonzero(_are_measured(whole, layout, places, mark)))
        n_left_out += len(whole.lines) - len(batch.lines)
        if len(batch.lines):
            numbers = _numbers(table, batch, value, mark, layout)
            entries.append((samples.codes(batch, table), features.codes(batch, table), numbers))
    if not entries:
        raise no_values(table.path)
    rows, columns, numbers = map(np.concatenate, zip(*entries, strict=True))
    X, notes = _matrix(rows, columns, numbers, samples, features, request)
    if n_left_out:
        notes.append(
            f"Left out {n_left_out:,} rows: those of controls, or with a q-value above 1%."
        )
    described = {headings[at]: text for at, text in samples.constant.items()}
    for at in samples.constant.keys() & features.constant.keys():
        if letters(headings[at]) == "class":  # that of all the taxa or lipids
            del described[headings[at]]
    annotation = {
        headings[at]: text for at, text in features.constant.items() if at not in samples.constant
    }
    for wanted in request.roles.values():
        role = find_column(wanted, headings, by_position=False)
        if role in others and role not in samples.constant:
            raise InputError(
                f"In {table.path}, the rows of one sample differ in {wanted!r}. Correct that "
                "column, or give each sample a name of its own."
            )
    names = features.names
    names_heading = headings[feature]
    better = places.get(letters(layout.feature_names)) if layout.feature_names else None
    if better in features.constant and len(features.constant[better].unique()) == len(names):
        annotation[names_heading] = as_text(names)
        names_heading = headings[better]
        names = as_names(annotation.pop(names_heading))
    how = (
        f"Pivoted a long table: {headings[sample]!r} names the samples, {names_heading!r} the "
        f"features, and {headings[value]!r} holds the values."
    )
    return Contents(
        table.format,
        values_of(X),
        sample_ids=samples.names,
        feature_names=names,
        columns={headings[sample]: as_text(samples.names)} | described,
        roles={"id": headings[sample]},
        notes=(*table.notes, how, *notes),
        layout=layout.name,
        annotation=annotation,
        names_heading=names_heading,
    )


class _Side:
    """The samples or the features that have been met, and the columns that are constant in each."""

    def __init__(self, position: int, others: list[int]) -> None:
        self.position = position
        self.code_of: dict[str, int] = {}
        self.constant = {at: pa.array([], pa.string()) for at in others}

    @property
    def names(self) -> np.ndarray:
        return np.array(list(self.code_of), dtype=object)

    def codes(self, batch: Batch, table: Table) -> np.ndarray:
        """Number each row's sample or feature, and forget the columns that now vary within one."""
        encoded = _text(batch, self.position).dictionary_encode()
        in_batch = encoded.indices.to_numpy()
        names = as_names(encoded.dictionary)
        firsts = np.unique(in_batch, return_index=True)[1]
        if (names == "").any():
            raise InputError(
                f"{table.path}, {table.unit} {batch.lines[firsts[names == ''][0]]}: the column "
                f"{table.headings[self.position]!r} is empty. Complete or delete the row."
            )
        n_known = len(self.code_of)
        codes = np.array([self.code_of.setdefault(name, len(self.code_of)) for name in names])
        for at, known in list(self.constant.items()):
            cells = _text(batch, at)
            self.constant[at] = pa.concat_arrays([known, cells.take(firsts[codes >= n_known])])
            if not self.constant[at].take(codes[in_batch]).equals(cells):
                del self.constant[at]
        return codes[in_batch]


def _matrix(
    rows: np.ndarray,
    columns: np.ndarray,
    numbers: np.ndarray,
    samples: _Side,
    features: _Side,
    request: Request,
) -> tuple[np.ndarray | sparse.csr_array, list[str]]:
    """A pair may stand in several rows with one value, as a protein does beside its peptides."""
    shape = (len(samples.code_of), len(features.code_of))
    n_cells = shape[0] * shape[1]
    entries = pd.DataFrame({"place": rows * shape[1] + columns, "value": numbers})
    n_absent = n_cells - entries["place"].nunique()
    entries = entries.dropna().drop_duplicates()
    rows, columns = np.divmod(entries["place"].to_numpy(), shape[1])
    values = entries["value"].to_numpy()
    in_doubt = entries["place"].duplicated().to_numpy()
    ids = samples.names
    if request.options.unlisted == "drop" and (listed := request.listed(ids)).any():
        in_doubt = in_doubt & listed[rows]
    if in_doubt.any():
        at = in_doubt.argmax()
        raise InputError(
            f"{request.path} has several values of {listing([features.names[columns[at]]])} for "
            "the "
            f"sample {listing([ids[rows[at]]])}. Give replicates names of their own, or choose "
            "columns that tell the rows apart with --long."
        )
    are_counts_above_zero = len(values) and values.min() == 1 and not (values % 1).any()
    if n_absent and are_counts_above_zero and not np.isnan(numbers).any():
        note = f"The values are counts without a 0, so the {n_absent:,} pairs without a row are 0."
        return sparse.csr_array((values, (rows, columns)), shape), [note]
    if n_cells > max(_MANY_CELLS, _CELLS_A_ROW * len(numbers)):
        raise InputError(
            f"{request.path} would give {shape[0]:,} samples and {shape[1]:,} features, of which "
            f"under 1 cell in {_CELLS_A_ROW} has a value, which is the limit. Check --long."
        )
    X = np.full(shape, np.nan)
    X[rows, columns] = values
    note = f"{n_absent:,} pairs of a sample and a feature have no row, and are missing."
    return X, [note] if n_absent else []


def _are_measured(
    batch: Batch, layout: LongLayout, places: dict[str, int], mark: str | None
) -> np.ndarray:
    keep = np.ones(len(batch.lines), dtype=bool)
    for heading, entry in layout.only.items():
        if letters(heading) in places:
            cells = pc.utf8_lower(_text(batch, places[letters(heading)]))
            keep &= pc.is_in(cells, pa.array([entry, ""])).to_numpy(zero_copy_only=False)
    for heading in layout.q_values:
        if letters(heading) in places:
            keep &= ~(batch.numbers(np.array([places[letters(heading)]]), mark) > 0.01)
    return keep


def _numbers(
    table: Table, batch: Batch, position: int, mark: str | None, layout: LongLayout
) -> np.ndarray:
    try:
        if not layout.missing:
            return batch.numbers(np.array([position]), mark)
        cells = _text(batch, position)
        is_missing = pc.match_substring_regex(cells, rf"^({'|'.join(layout.missing)})(\.0*)?$")
        return to_numbers(pc.if_else(is_missing, "", cells), mark)
    except NotANumberError as error:
        raise InputError(
            f"{table.path}, {table.unit} {batch.lines[error.position]}, column "
            f"{table.headings[position]!r}: {error.advice(mark)}."
        ) from None


def _text(batch: Batch, position: int) -> pa.Array:
    return batch.text(np.array([position]))
