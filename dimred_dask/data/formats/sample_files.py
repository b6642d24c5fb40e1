"""A table for each sample, as HTSeq, STAR, salmon, kallisto and RSEM write them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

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
    index = pd.Index(first.feature_names)
    fill = next((k.unlisted_features for k in LAYOUTS if k.name == first.layout), None)
    if fill is not None:  # Each file lists only what was found in its sample.
        for name in names[1:]:
            found = _one_sample(request, folder / name).feature_names
            index = index.append(pd.Index(found).difference(index, sort=False))
        first = replace(first, feature_names=index.to_numpy(object), annotation={}, unmeasured={})

    def rows() -> Iterator[np.ndarray]:
        for number, name in enumerate(names):
            sample = first if number == 0 and fill is None else _one_sample(request, folder / name)
            if np.array_equal(sample.feature_names, index):  # type: ignore[arg-type]
                yield sample.values.read()
                continue
            others = pd.Index(sample.feature_names)
            if fill is not None and others.is_unique:
                yield (
                    pd.DataFrame(sample.values.read(), columns=others)
                    .reindex(columns=index, fill_value=fill)
                    .to_numpy()
                )
                continue
            if len(odd := index.symmetric_difference(others)) or not others.is_unique:
                raise InputError(
                    f"In {request.path}, {names[0]} and {name} do not list the same features "
                    f"({listing(odd, 4)}). Count all samples against one annotation."
                )
            yield sample.values.read()[:, others.get_indexer(index)]

    ids, folders = _sample_ids(names)
    labelled = bool(folders) and request.sheet is None
    return replace(
        first,
        format="a table for each sample",
        layout="names and values" if first.layout == "plain table" else first.layout,
        values=values_of(spill_rows(rows(), len(index))),
        sample_ids=as_names(ids),
        header=(),
        columns={"folder": as_text(folders)} if folders else {},
        roles={"label": "folder"} if labelled else {},
    ).noting(f"Read {len(names):,} files as a sample each: {listing(names, 3)}.")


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
