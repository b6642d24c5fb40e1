"""Knowing a long table, which has a row for each sample and feature."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from dimred_dask.data.contents import Request
from dimred_dask.data.names import (
    as_text,
    letters,
    names_features,
    names_ids,
    names_samples,
    require_column,
)
from dimred_dask.data.samples.headings import names_subjects
from dimred_dask.data.tables.columns import ColumnPlan
from dimred_dask.data.tables.parsing import Parsed
from dimred_dask.data.tables.sideways import has_words
from dimred_dask.data.tables.table import Table
from dimred_dask.errors import InputError

_FEATURE_HEADING = re.compile(
    r"(variable|analyte|assay|metabolite|compound|lipid|(bio)?marker|cytokine|taxon|otu|asv|peptide"
    r"|precursor|cpg|snp|mirna)s?(id|name|group)?|[pe]g(protein|gene|precursor).*"
)
# These head a column of a wide table as often, so they count only beside a few columns of numbers.
_VAGUE_HEADING = re.compile(r"(target|parameter|test|measure(ment)?|key|name)s?(id|name)?")
_FEW_VALUE_COLUMNS = 3
_RUN_HEADING = re.compile(r"r?(run|file|replicate)(name|id)?")
_VALUE_HEADING = r"values?|counts?|expression|expr|abundance|intensity|concentration"
_MOST_VALUE_COLUMNS = 100


@dataclass(frozen=True)
class LongLayout:
    name: str
    columns: tuple[str, str, str]  # of the sample, the feature and the value
    feature_names: str = ""  # a column of names that people know better
    only: Mapping[str, str] = field(default_factory=dict)  # rows with another entry are controls
    q_values: tuple[str, ...] = ()  # rows above 1% in any are not identified
    missing: tuple[str, ...] = ()


_OLINK_SAMPLES = {"SampleType": "sample", "AssayType": "assay"}
LONG_LAYOUTS = (
    LongLayout("Olink", ("SampleID", "OlinkID", "NPX"), "Assay", _OLINK_SAMPLES),
    LongLayout(
        "DIA-NN's report",
        ("Run", "Protein.Group", "PG.MaxLFQ"),
        q_values=("Q.Value", "Global.PG.Q.Value", "Lib.PG.Q.Value"),
        missing=("0",),
    ),
    LongLayout(
        "Spectronaut", ("R.FileName", "PG.ProteinGroups", "PG.Quantity"), missing=("Filtered",)
    ),
    LongLayout("phyloseq", ("Sample", "OTU", "Abundance")),
)


def long_layout(table: Table, request: Request) -> LongLayout | None:
    """The one that the user names, a tool's, or that of three plainly headed columns."""
    headings = table.headings
    if request.options.long is not None:
        places = [require_column(wanted, headings, table.path) for wanted in request.options.long]
        if len(set(places)) < 3:
            raise InputError("--long takes three different columns: sample, feature and value.")
        return LongLayout(
            "long table", (headings[places[0]], headings[places[1]], headings[places[2]])
        )
    if request.options.samples_in is not None or table.width > 10 * _MOST_VALUE_COLUMNS:
        return None
    plain = set(map(letters, headings))
    for layout in LONG_LAYOUTS:
        if plain.issuperset(map(letters, layout.columns)):
            return layout
    samples = [name for name in headings if names_samples(name)]
    features = [name for name in headings if names_features(name) or letters(name) == "variable"]
    values = [name for name in headings if re.fullmatch(_VALUE_HEADING, letters(name))]
    if len(samples) == len(features) == len(values) == 1:
        others = [at for at, name in enumerate(headings) if name not in (*samples, *values)]
        others = [at for at in others if table.names and table.names[at]]  # not an index, nor empty
        if all(has_words(table.head.text(np.array([at]))) for at in others):
            return LongLayout("long table", (samples[0], features[0], values[0]))
    return None


def require_wide(table: Table, plan: ColumnPlan, parsed: Parsed) -> None:
    """Refuse a table in which the rows are the pairs of some samples and some features."""
    n_rows, n_values = parsed.values.shape
    if n_values > _MOST_VALUE_COLUMNS:
        return
    headings = table.headings
    text = {at: cells for at, cells in parsed.text_columns.items() if at not in plan.described}
    for place, at in enumerate(plan.numeric):
        if names_subjects(headings[at]):
            text[at] = as_text(parsed.values.column(place))
    of_samples = [at for at in text if _is_sample_heading(headings[at])]
    if n_values <= _FEW_VALUE_COLUMNS:  # Then any heading may stand above the samples.
        others = [at for at in text if at not in of_samples]
        of_samples += sorted(others, key=lambda at: _is_feature_heading(headings[at], 2))
    if not of_samples:
        return
    codes = {at: cells.dictionary_encode() for at, cells in text.items()}
    codes = {at: found for at, found in codes.items() if 1 < len(found.dictionary) <= n_rows / 2}
    for sample in (at for at in of_samples if at in codes):
        for feature in (at for at in codes if at != sample):
            is_named = _is_feature_heading(headings[feature], n_values)
            if is_named and _are_crossed(codes[sample], codes[feature]):
                value = headings[plan.numeric[-1]] if n_values == 1 else "VALUE"
                columns = f"{headings[sample]},{headings[feature]},{value}"
                raise InputError(
                    f"{table.path} seems to be a long table, with a row for each "
                    f"{headings[sample]!r} and {headings[feature]!r}. Pivot it with --long "
                    f"{columns!r}, in the order SAMPLE,FEATURE,VALUE; or if each row is a sample, "
                    "pass --samples-in rows."
                )


def _is_feature_heading(heading: str, n_value_columns: int) -> bool:
    if (
        n_value_columns == 1
        or names_features(heading)
        or _FEATURE_HEADING.fullmatch(letters(heading))
    ):
        return True
    return n_value_columns <= _FEW_VALUE_COLUMNS and bool(
        _VAGUE_HEADING.fullmatch(letters(heading))
    )


def _is_sample_heading(heading: str) -> bool:
    is_id = names_ids(heading) and not names_features(heading)
    return is_id or names_subjects(heading) or bool(_RUN_HEADING.fullmatch(letters(heading)))


def _are_crossed(samples: pa.DictionaryArray, features: pa.DictionaryArray) -> bool:
    """Whether neither column follows from the other, and their pairs seldom repeat."""
    pairs = samples.indices.to_numpy().astype(np.int64) * len(features.dictionary)
    n_pairs = len(pd.unique(pairs + features.indices.to_numpy()))
    most_of_one = max(len(samples.dictionary), len(features.dictionary))
    return n_pairs >= 1.5 * most_of_one and n_pairs >= len(samples) / 4
