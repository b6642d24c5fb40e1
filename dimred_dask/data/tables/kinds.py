"""A table of no known tool whose columns are plainly of several kinds, of which few are samples."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.names import letters, names_features, names_matching
from dimred_dask.data.samples.subsets import only_samples
from dimred_dask.data.tables.numerals import matches
from dimred_dask.data.tables.orientation import Axes, are_named_sideways
from dimred_dask.errors import InputError, listing, unknown

# These patterns are for a heading as `letters` gives it.
_MASS = (
    r"(row|average|avg|mean|precursor|calc)?(m/?z|masstocharge|(neutral|exact|monoisotopic)mass)"
    r"(med|min|max|da)?"
)
_TIME = (
    r"(row|average|avg|mean)?(rt|ret(ention)?time)(med|min|max)?"
    r"\[?(min|mins|minutes|s|sec|seconds)?\]?"
)
_OF_A_FEATURE = (
    f"{_MASS}|{_TIME}"
    r"|mass|charge|npeaks|molecularweight|mw(\[?kda\]?)?|(gene|transcript|effective|protein)?length"
    r"|gc(content)?|start|end|position|mapinfo|(ncbi)?tax(onomy)?id|confidence|coverage(\[%\])?"
    r"|(adj|adjusted|anova)?[pq]val(ue)?|padj|fdr|log2?(fc|foldchange)|foldchange|aveexpr|basemean"
    r"|mean|average|median|sd|stdev|variance|total|sum|chr(om)?|(unique|razor)?peptides|psms"
)
# Such as `Mean treated` and `treated_log2FC`; this one is for a heading as it stands.
_STATISTIC = r"(?i)(^|[ ._(])(mean|average|avg|median|stdev|log2?fc|padj|fdr)($|[ ._():])"
_KIND_OF_FEATURE = re.compile(
    r"(lipid|metabolite|compound|molecule|analyte|otu|asv|taxon|taxa|peak)s?(id|name|species|ion)?"
)
_RANKS = {"kingdom", "phylum", "order", "family", "genus"}

_QUALITY = (
    r"detection([ ._]?p[ ._-]?val(ue)?)?|p[ ._-]?val(ue)?|(avg[ ._])?nbeads([ ._][ab])?"
    r"|det[ ._]?p(val)?|(bead|array)[ ._]std(err|ev)|narrays"
)
_QUANTITY = (
    r"(avg[ ._])?beta|(un)?methylated([ ._]signal)?|signal[ ._][ab]|(avg[ ._])?signal|intensity"
    r"|tpm|[fr]pkm|cpm|((raw|read|expected)[ ._])?counts?|(peak[ ._])?(area|height)"
)
_MEASURE = f"{_QUALITY}|{_QUANTITY}"
# R and pandas number a heading that repeats.
_MEASURE_LAST = re.compile(rf"(?i)(?:(?P<sample>.+?)[ ._:|-]+)??(?P<measure>{_MEASURE})(\.\d+)?")
_MEASURE_FIRST = re.compile(rf"(?i)(?P<measure>{_MEASURE})[ ._:|-]+(?P<sample>.+)")
_PLAIN = "values"  # the measure of a column whose heading is only the sample's name


def with_one_kind_of_column(contents: Contents, request: Request) -> Contents:
    """For a table whose samples are columns. A sheet that lists them leaves nothing in doubt."""
    ids = contents.sample_ids
    if ids is None or request.listed(ids).any():
        return contents
    of_features = names_matching(ids, _OF_A_FEATURE)
    statistics = matches(pa.array(ids, pa.string()), _STATISTIC)
    if (
        2 * statistics.sum() <= len(ids)
        and not matches(pa.array(ids[statistics], pa.string()), f"(?i){_MEASURE}").any()
    ):
        of_features = of_features | statistics
    if of_features.any() and not request.has_sample_sheet:
        flags = ",".join(ids[of_features])
        raise InputError(
            f"In {request.path}, the columns {listing(ids[of_features])} seem to describe the "
            f"features, and are no samples. Leave out all such, as with --drop-columns {flags!r}; "
            "or list the samples in a sheet, given as --labels."
        )
    return _with_one_measure(contents, ids, request)


def require_rows_of_samples(axes: Axes, headings: list[str], request: Request) -> None:
    """Ask, if rows were taken for samples on weak evidence and look like lipids, taxa or peaks."""
    names = np.array(headings, dtype=object)
    plain = set(map(letters, headings[:50] + headings[-50:]))
    sign = None
    if names_matching(names, _MASS).any() and names_matching(names, _TIME).any():
        sign = "masses and retention times, as a table of peaks has"
    elif "class" in plain and not request.roles:
        heading = letters(axes.id_heading or headings[0])
        is_of_features = _KIND_OF_FEATURE.fullmatch(heading) or names_features(heading)
        if is_of_features or len(plain & _RANKS) > 1 or are_named_sideways(axes):
            sign = "a column of classes that may be those of its lipids, taxa or other features"
    if sign is not None:
        raise InputError(
            f"{request.path} has {sign}. If its rows are features, pass --samples-in columns; if "
            "they are samples, --samples-in rows."
        )


def _with_one_measure(contents: Contents, ids: np.ndarray, request: Request) -> Contents:
    """Of several columns for each sample take the one quantity, or the one that is asked for."""
    if matches(pa.array(ids, pa.string()), f"(?i){_MEASURE}").sum() < 2:
        return contents
    measures: dict[str, dict[int, str]] = {}
    for at, heading in enumerate(ids):
        found = _MEASURE_LAST.fullmatch(heading) or _MEASURE_FIRST.fullmatch(heading)
        measure = re.sub("[._]", " ", found["measure"].lower()) if found else _PLAIN
        measures.setdefault(measure, {})[at] = (found["sample"] or "") if found else heading
    measures = {name: columns for name, columns in measures.items() if len(columns) > 1}
    quantities = [name for name in measures if not re.fullmatch(_QUALITY, name)]
    samples = [name for kind in quantities for name in set(measures[kind].values())]
    has_several = len(quantities) < len(measures) or len(set(samples)) < len(samples)
    if not quantities or not has_several:
        return contents
    if len(measures.get(_PLAIN, ())) < max(map(len, measures.values())) and _PLAIN in quantities:
        quantities.remove(_PLAIN)
    wanted = None if contents.format == "workbook" else request.options.matrix
    if wanted is None and len(quantities) != 1:
        raise InputError(
            f"{request.path} has several measures of each sample: {listing(measures)}. Choose one "
            "with --matrix; or list the samples' columns in a sheet, given as --labels."
        )
    by_letters = {letters(name): name for name in measures}
    chosen = by_letters.get(letters(wanted or quantities[0]))
    if chosen is None:
        raise InputError(f"{request.path}: {unknown('--matrix', str(wanted), measures)}")
    keep = np.isin(np.arange(len(ids)), list(measures[chosen]))
    names = [name or ids[at] for at, name in measures[chosen].items()]
    contents = only_samples(contents, keep, "is another measure than the one that is read")
    return replace(contents, sample_ids=np.array(names, dtype=object)).noting(
        f"Read the samples' {chosen!r}, and left out the columns {listing(ids[~keep], 4)}."
    )
