"""Finished runs as the columns of a table: each is one data set under one design."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from upath import UPath

from dimred_dask.data.corruption import Corruption
from dimred_dask.errors import InputError
from dimred_dask.report.evidence import Evidence, expecting_our_files, read_evidence
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.paths import data_stem, last_part
from dimred_dask.storage.publishing import Published, read_published

Cell = dict[str, float | None]  # score, sd, n_dimensions and fit_seconds


@dataclass(frozen=True)
class Column:
    runs: list[str]
    data: str  # its path, and once all are read, a name that it shares only with the same samples
    fingerprint: str
    scoring: str
    splits: str  # equal for the same labels in the same folds
    n_train: int
    train_per_class: int | None
    corrupt: str | None
    corrupt_in: str | None
    network: str | None
    cells: dict[str, Cell]  # by method
    labels: dict[str, str] = field(default_factory=dict, repr=False)  # by sample, of those tested
    name: str = ""

    @property
    def design(self) -> tuple:
        return self.fingerprint, self.splits, self.corrupt, self.corrupt_in


def columns_of(folders: Sequence[UPath]) -> list[Column]:
    """Runs that tried other methods on the very same folds share a column."""
    columns: list[Column] = []
    for new in (read_published(folder, "run", _column) for folder in folders):
        if columns and new.scoring != columns[0].scoring:
            raise InputError(
                f"{columns[0].runs[0]} is scored by {columns[0].scoring}, and {new.runs[0]} by "
                f"{new.scoring}. Run one again with the other's --scoring, which costs few fits."
            )
        fits = (c.design == new.design and c.cells.keys().isdisjoint(new.cells) for c in columns)
        if (at := next((at for at, does in enumerate(fits) if does), None)) is None:
            columns.append(new)
        else:
            old = columns[at]
            columns[at] = replace(old, runs=old.runs + new.runs, cells=old.cells | new.cells)
    return _with_names(_by_data_set(columns))


def _column(run: Published) -> Column:
    with expecting_our_files(run.path):
        evidence = read_evidence(run)
        summary, study = evidence.summary, tomllib.loads((run / "study.toml").read_text("utf-8"))
        damage, design = summary.get("corruption") or {}, summary["design"]
        tested = evidence.tables["predictions"]
        labels = digest(tested["label"].tolist(), tested["fold"].tolist(), summary["classes"])
        return Column(
            *([str(run.path)], study["data"], summary["fingerprint"], summary["scoring"]),
            digest(study["validation"], summary["n_groups"], labels),
            *(design["n_train"], design["train_per_class"]),
            *(damage.get("corrupt"), damage.get("corrupt_in")),
            (summary.get("network") or {}).get("name"),
            {name: _cell(evidence, name) for name in summary["methods"]},
            dict(zip(tested["sample"], tested["label"], strict=True)),
        )


def _cell(evidence: Evidence, method: str) -> Cell:
    """Format 1 kept neither widths nor times that could be told from other methods'."""
    if (folds := evidence.tables.get("choices")) is None:
        results = evidence.tables["results"]
        folds = results[results["inner_fold"].isna() & (results["status"] == "ok")]
        folds = folds.drop_duplicates(["method", "repeat", "outer_fold"])
    own, score = folds[folds["method"] == method], evidence.summary["methods"][method]["score"]
    own = own.reindex(columns=["score", "n_dimensions", "fit_seconds"]).astype(float)
    figures = {
        "score": score,
        "sd": own["score"].std(),
        "n_dimensions": own["n_dimensions"].quantile(0.5, "lower"),
        "fit_seconds": own["fit_seconds"].quantile(0.5),
    }
    return {key: None if score is None or pd.isna(x) else float(x) for key, x in figures.items()}


def _by_data_set(columns: list[Column]) -> list[Column]:
    """The same values are one set, and so are a file's pixels and a network's features of them.

    Other labels of those values are another question, and so another set.
    """
    _, numbers = connected_components(
        np.array([[_same_samples(a, b) for a in columns] for b in columns])
    )
    sets = [
        [c for c, n in zip(columns, numbers, strict=True) if n == own]
        for own in range(numbers.max() + 1)
    ]
    names = _distinct([_stem(own[0].data) for own in sets], [own[0].runs[0] for own in sets])
    return [
        replace(column, data=name)
        for name, own in zip(names, sets, strict=True)
        for column in sorted(own, key=_place)
    ]


def _same_samples(one: Column, other: Column) -> bool:
    if one.fingerprint != other.fingerprint and one.data != other.data:
        return False
    if one.splits == other.splits:
        return True
    shared = one.labels.keys() & other.labels.keys()
    pairs = {(one.labels[sample], other.labels[sample]) for sample in shared}
    # A class that was only renamed is the same class.
    return len(pairs) == len(dict(pairs)) == len({name for _, name in pairs})


def _place(column: Column) -> tuple:
    how = Corruption.parse(column.corrupt or "noise:0:0")
    damage = bool(column.corrupt), how.kind, column.corrupt_in or "", how.share, how.amount
    return column.network or "", *damage, column.n_train


def _with_names(columns: list[Column]) -> list[Column]:
    names = []
    for column in columns:
        sizes = {other.n_train for other in columns if other.data == column.data}
        size = f"{column.n_train:,} to train" * (len(sizes) > 1)
        size = f"{column.train_per_class} a class" if column.train_per_class else size
        names.append(", ".join(filter(None, [column.data, size, *conditions(vars(column))])))
    names = _distinct(names, [column.runs[0] for column in columns])
    return [replace(column, name=name) for column, name in zip(columns, names, strict=True)]


def conditions(column: dict[str, Any]) -> list[str]:
    """Any network and damage, in a few words each."""
    damage = column["corrupt"] and column["corrupt"] + " in all" * (column["corrupt_in"] == "all")
    return list(filter(None, [column["network"] and last_part(column["network"]), damage]))


def _stem(path: str) -> str:
    """A file's name; but data that was searched from memory is known by its run folder."""
    return data_stem(path.removesuffix("/work/data"))


def _distinct(names: list[str], runs: list[str]) -> list[str]:
    """Names that are alike get their run's name, or failing that its path."""
    for parts in (list(map(last_part, runs)), runs):
        longer = [
            f"{name} ({part})" if names.count(name) > 1 else name
            for name, part in zip(names, parts, strict=True)
        ]
        if len(set(longer)) == len(longer):
            break
    return longer
