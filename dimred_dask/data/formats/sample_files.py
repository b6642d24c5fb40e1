"""A table for each sample, as HTSeq, STAR, salmon, kallisto and RSEM write them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import reading
from dimred_dask.data.formats.tabular import read_delimited
from dimred_dask.data.matching import file_stem
from dimred_dask.data.names import as_names, as_text
from dimred_dask.data.spill import spill_rows
from dimred_dask.data.tables.layouts import LAYOUTS
from dimred_dask.data.values import values_of
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.reading import ReadOptions

# A tool leaves logs and other tables beside these. Genes come before transcripts.
_KNOWN_NAMES = (
    r"ReadsPerGene\.out\.tab",
    r"star_gene_counts\.tsv",
    r"\.genes\.results",
    r"\.isoforms\.results",
    r"quant\.sf",
    r"abundance\.tsv",
    r"(^|/)protein\.tsv",
)
_TABLE = re.compile(r"(?i)\.(txt|tsv|csv|tab|counts?|htseq|out|bracken|profile)(\.gz|\.bz2|\.xz)?$")
_NO_SAMPLE = re.compile(r"(?i)(.*/)?(readme|licen[cs]e|manifest|filelist|annotations)\b|.*\.log\.")


@dataclass(frozen=True)
class SampleFiles:
    names: list[str]
    known: bool  # whether a tool's own file name marks them


def sample_files(names: list[str], request: Request) -> SampleFiles:
    """The files with a tool's own name, or else the tables with the commonest ending."""
    for pattern in _KNOWN_NAMES:
        if found := [name for name in names if re.search(pattern + r"(\.gz)?$", name)]:
            return SampleFiles(found, known=True)
    sheets = [sheet.path for sheet in (request.sheet, request.shares) if sheet]
    endings = {
        name: ending[1].lower()
        for name in names
        if (ending := _TABLE.search(name)) and not _NO_SAMPLE.match(name)
        if request.path / name not in sheets
    }
    usual = [ending for ending, _ in Counter(endings.values()).most_common(1)]
    return SampleFiles([name for name, ending in endings.items() if [ending] == usual], known=False)


def read_sample_files(request: Request, folder: UPath, names: list[str]) -> Contents:
    """Stack the files, whose features are matched by name."""
    first = _one_sample(request, folder / names[0])
    others = ((name, _one_sample(request, folder / name)) for name in names[1:])
    fill = next((k.unlisted_features for k in LAYOUTS if k.name == first.layout), None)
    if fill is None:
        rows = _aligned_rows(request, names[0], first, others)
    else:
        features, rows = _filled_rows(request, chain([(names[0], first)], others), fill)
        first = replace(first, feature_names=features, annotation={}, unmeasured={})
    ids, folders = _sample_ids(names)
    labelled = bool(folders) and request.sheet is None
    return replace(
        first,
        format="a table for each sample",
        layout="names and values" if first.layout == "plain table" else first.layout,
        values=values_of(spill_rows(rows, len(pd.Index(first.feature_names)))),
        sample_ids=as_names(ids),
        header=(),
        columns={"folder": as_text(folders)} if folders else {},
        roles={"label": "folder"} if labelled else {},
    ).noting(f"Read {len(names):,} files as a sample each: {listing(names, 3)}.")


def _aligned_rows(
    request: Request, first_name: str, first: Contents, others: Iterable[tuple[str, Contents]]
) -> Iterator[np.ndarray]:
    """Of files that each list every feature, in any order."""
    index = pd.Index(first.feature_names)
    yield first.values.read()
    for name, sample in others:
        listed = pd.Index(sample.feature_names)
        if listed.equals(index):
            yield sample.values.read()
            continue
        if len(odd := index.symmetric_difference(listed)) or not listed.is_unique:
            raise InputError(
                f"In {request.path}, {first_name} and {name} do not list the same features "
                f"({listing(odd, 4)}). Count all samples against one annotation."
            )
        yield sample.values.read()[:, listed.get_indexer(index)]


def _filled_rows(
    request: Request, samples: Iterable[tuple[str, Contents]], fill: float
) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """All the features, and the rows, of files that list only what was found in their sample."""
    place_of: dict[str, int] = {}
    entries = []
    for name, sample in samples:
        listed = pd.Index(sample.feature_names)
        if not listed.is_unique:
            repeated = listing(listed[listed.duplicated()], 4)
            raise InputError(
                f"In {request.path}, {name} lists {repeated} twice. Keep one row of each."
            )
        places = np.array([place_of.setdefault(feature, len(place_of)) for feature in listed])
        entries.append((places, sample.values.read()))

    def rows() -> Iterator[np.ndarray]:
        for places, values in entries:
            row = np.full((1, len(place_of)), fill, dtype=float)
            row[:, places] = values
            yield row

    return np.array(list(place_of), dtype=object), rows()


def _one_sample(request: Request, file: UPath) -> Contents:
    passed_on = {"matrix", "decimal", "encoding", "features_from", "missing_values"}
    given = request.options.model_dump(include=passed_on)
    options = ReadOptions(samples_in="columns", **given)
    with reading(file):
        contents = read_delimited(Request(file, options), one_sample=True)
    if contents.values.shape[0] != 1 or contents.feature_names is None:
        raise InputError(
            f"{file} is not one sample, with a column of names and a column of values. Move it "
            "out of the folder; or if it is all the data, give its own path."
        )
    return contents


def _sample_ids(names: list[str]) -> tuple[list[str], list[str]]:
    """The files' own names if they differ, or else their folders'; and any folders of classes."""
    paths = [name.split("/") for name in names]
    levels = [[path[-depth] for path in paths] for depth in range(1, min(map(len, paths)) + 1)]
    levels[0] = list(map(file_stem, levels[0]))
    if len(names) == 1 and levels[0][0] in ("quant", "abundance", "protein"):
        return levels[-1], []
    for depth, level in enumerate(levels):
        if len(set(level)) == len(names):
            shared = (above for above in levels[depth + 1 :] if 1 < len(set(above)) < len(names))
            return level, next(shared, [])
    return ["/".join([*path[:-1], file_stem(path[-1])]) for path in paths], []
