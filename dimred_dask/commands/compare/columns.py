"""Finished runs as the columns of a table: each is one data set under one design."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from upath import UPath

from dimred_dask.commands.common.folder_result import expecting_our_files
from dimred_dask.commands.search.result import SearchResult, read_study
from dimred_dask.data.corruption import Corruption
from dimred_dask.errors import InputError
from dimred_dask.metrics import metrics
from dimred_dask.metrics.accuracy import BALANCED_ACCURACY
from dimred_dask.metrics.scale import Scale
from dimred_dask.report.wording import scale_of
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.paths import data_stem, last_part
from dimred_dask.storage.publishing import Published, read_published
from dimred_dask.storage.upgrade import upgraded_choices
from dimred_dask.targets.classes import Classes

RunCell = dict[str, float | None]  # score, sd, n_dimensions and fit_seconds


@dataclass(frozen=True)
class RunColumn:
    runs: list[str]
    data: str  # its path, and once all are read, a name that it shares only with the same samples
    fingerprint: str
    scoring: str
    scale: Scale
    splits: str  # equal for the same labels in the same folds
    n_train: int
    train_per_class: int | None
    corrupt: str | None
    corrupt_in: str | None
    network: str | None
    cells: dict[str, RunCell]  # by method
    labels: dict[str, str] = field(default_factory=dict, repr=False)  # by sample, of those tested
    name: str = ""

    @property
    def is_verification(self) -> bool:
        return metrics().get(self.scoring, BALANCED_ACCURACY).matches

    @property
    def design(self) -> tuple:
        return self.fingerprint, self.splits, self.corrupt, self.corrupt_in


def columns_of(folders: Sequence[UPath]) -> list[RunColumn]:
    """Runs that tried other methods on the very same folds share a column."""
    columns: list[RunColumn] = []
    for folder in folders:
        new = read_published(folder, "run", _column)
        peer = next((old for old in columns if old.is_verification == new.is_verification), new)
        if new.scoring != peer.scoring:
            raise InputError(
                f"{peer.runs[0]} is scored by {peer.scoring}, and {new.runs[0]} by "
                f"{new.scoring}. Run one again with the other's --scoring, which costs few fits."
            )
        for at, old in enumerate(columns):
            if old.design == new.design and old.cells.keys().isdisjoint(new.cells):
                columns[at] = replace(old, runs=old.runs + new.runs, cells=old.cells | new.cells)
                break
        else:
            columns.append(new)
    return _with_names(_by_data_set(columns))


def _column(run: Published) -> RunColumn:
    with expecting_our_files(run.path):
        summary = SearchResult.read(run, run.path)
        study = read_study(run)
        corruption = summary["corruption"] or {}
        tested = summary._tables["predictions"]
        choices = upgraded_choices(summary._tables)
        labels = digest(tested["label"].tolist(), tested["fold"].tolist(), summary["classes"])
        return RunColumn(
            runs=[str(run.path)],
            data=study["data"],
            fingerprint=summary["fingerprint"],
            scoring=summary["scoring"],
            scale=scale_of(summary),
            splits=digest(study["validation"], summary["n_groups"], labels),
            n_train=summary["design"]["n_train"],
            train_per_class=summary["design"]["train_per_class"],
            corrupt=corruption.get("corrupt"),
            corrupt_in=corruption.get("corrupt_in"),
            network=(summary["network"] or {}).get("name"),
            cells={
                name: _cell(entry["score"], choices[choices["method"] == name])
                for name, entry in summary["methods"].items()
            },
            labels=dict(zip(tested["sample"], tested["label"], strict=True)),
        )


def _cell(score: float | None, folds: pd.DataFrame) -> RunCell:
    folds = folds[["score", "n_dimensions", "fit_seconds"]].astype(float)
    figures = {
        "score": score,
        "sd": folds["score"].std(),
        "n_dimensions": folds["n_dimensions"].quantile(0.5, "lower"),
        "fit_seconds": folds["fit_seconds"].quantile(0.5),
    }
    return {key: None if score is None or pd.isna(x) else float(x) for key, x in figures.items()}


def _by_data_set(columns: list[RunColumn]) -> list[RunColumn]:
    """The same values are one set, and so are a file's pixels and a network's features of them.

    Other labels of those values are another question, and so another set.
    """
    _, numbers = connected_components(
        np.array([[_same_samples(a, b) for a in columns] for b in columns])
    )
    sets: list[list[RunColumn]] = [[] for _ in range(numbers.max() + 1)]
    for column, number in zip(columns, numbers, strict=True):
        sets[number].append(column)
    firsts = [members[0] for members in sets]
    names = _distinct([_stem(first.data) for first in firsts], [first.runs[0] for first in firsts])
    return [
        replace(column, data=name)
        for name, members in zip(names, sets, strict=True)
        for column in sorted(members, key=_place)
    ]


def _same_samples(one: RunColumn, other: RunColumn) -> bool:
    if one.fingerprint != other.fingerprint and one.data != other.data:
        return False
    if one.splits == other.splits:
        return True
    shared = one.labels.keys() & other.labels.keys()
    pairs = {(one.labels[sample], other.labels[sample]) for sample in shared}
    if not issubclass(metrics().get(one.scoring, BALANCED_ACCURACY).target, Classes):
        return all(label == other_label for label, other_label in pairs)
    # A class that was only renamed is the same class.
    return len(pairs) == len(dict(pairs)) == len({name for _, name in pairs})


def _place(column: RunColumn) -> tuple:
    how = Corruption.parse(column.corrupt or "noise:0:0")
    corruption = bool(column.corrupt), how.kind, column.corrupt_in or "", how.share, how.amount
    return column.is_verification, column.network or "", *corruption, column.n_train


def _with_names(columns: list[RunColumn]) -> list[RunColumn]:
    names = []
    for column in columns:
        kind = column.data, column.is_verification
        sizes = {other.n_train for other in columns if (other.data, other.is_verification) == kind}
        size = f"{column.n_train:,} to train" if len(sizes) > 1 else ""
        size = f"{column.train_per_class} a class" if column.train_per_class else size
        names.append(", ".join(filter(None, [column.data, size, *conditions(vars(column))])))
    names = _distinct(names, [column.runs[0] for column in columns])
    return [replace(column, name=name) for column, name in zip(columns, names, strict=True)]


def conditions(column: dict[str, Any]) -> list[str]:
    """Any verification, network and corruption, in a few words each."""
    found = []
    if metrics().get(column["scoring"], BALANCED_ACCURACY).matches:
        found.append("unseen EER" if column["scoring"] == "eer" else "unseen rank 1")
    if column["network"]:
        found.append(last_part(column["network"]))
    if column["corrupt"]:
        found.append(column["corrupt"] + (" in all" if column["corrupt_in"] == "all" else ""))
    return found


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
