"""`dimred compare`: one table of methods by data set from several runs, with ranks and tests."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from dimred_dask.commands.common.views import views_text
from dimred_dask.commands.compare import rank_tests as across_sets
from dimred_dask.commands.compare import wording as comparison
from dimred_dask.commands.compare.columns import Column, columns_of, conditions
from dimred_dask.commands.compare.latex import latex_tables
from dimred_dask.data.corruption import Corruption
from dimred_dask.data.output import csv_bytes
from dimred_dask.errors import InputError, listing
from dimred_dask.progress import warn_user
from dimred_dask.report.evidence import VIEWS, Views
from dimred_dask.report.page import write_report
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.manifests import KINDS
from dimred_dask.storage.paths import Location, followed, locate, write_atomically
from dimred_dask.storage.publishing import holding

KIND = "comparison"
MOST_RUNS = 1000
_TEST_COLUMNS = "test method other n_sets wins losses mean_difference statistic p_value p_holm"


def compare(runs: Sequence[Location], out: Location) -> dict[str, Any]:
    """Write the comparison's folder, and return the content of its summary.json."""
    if len(runs) > MOST_RUNS:
        raise InputError(f"These are {len(runs):,} runs, and the limit is {MOST_RUNS:,}.")
    places = (locate(run) for run in runs)
    folders = [followed(own) for own in dict.fromkeys(places) if own != locate(out)]
    if not folders:
        raise InputError("--out is the only run that is named. Choose another folder.")
    summary = _summary(columns_of(folders))
    tests = pd.DataFrame(summary["tests"], columns=_TEST_COLUMNS.split())
    tests = tests.astype({"wins": "Int64", "losses": "Int64"})
    with (
        holding(locate(out), KIND, folders) as folder,
        folder.publishing(digest(summary["columns"])) as draft,
    ):
        write_atomically(draft.path / "table.csv", csv_bytes(comparison.table(summary)))
        write_atomically(draft.path / "table.tex", latex_tables(summary))
        write_atomically(draft.path / "tests.csv", csv_bytes(tests))
        write_atomically(draft.path / "summary.json", json.dumps(summary, indent=1))
        write_atomically(draft.path / VIEWS, views_text(Views("Methods by data set")))
        write_report(draft.path)
    return summary


def _summary(columns: list[Column]) -> dict[str, Any]:
    """Runs of one data set are not independent, so their mean counts once in ranks and tests."""
    by_column = pd.DataFrame([{m: own["score"] for m, own in c.cells.items()} for c in columns])
    by_column, notes = by_column.astype(float), list[str]()
    by_set = by_column.dropna(axis=1).groupby([c.data for c in columns], sort=False).mean().T
    if lacking := [name for name in by_column if name not in by_set.index]:
        note = "These methods lack a score somewhere, and so have no rank and no test"
        warn_user(notes, f"{note}: {listing(lacking)}.")
    if len(columns) > by_set.shape[1]:
        warn_user(notes, "Runs of one data set are averaged, and count once in ranks and tests.")
    ranks = across_sets.mean_ranks(by_set)
    return {
        "format": KINDS[KIND].format,
        "scoring": columns[0].scoring,
        "methods": [*ranks.index, *lacking],
        "columns": [_without_labels(column) for column in columns],
        "n_sets": by_set.shape[1],
        "sets_needed": across_sets.sets_needed(len(ranks)),
        "mean_ranks": ranks.to_dict(),
        "tests": across_sets.tests(by_set),
        "curves": list(_curves(columns)),
        "notes": notes,
    }


def _without_labels(column: Column) -> dict[str, Any]:
    return {name: value for name, value in vars(column).items() if name != "labels"}


def _curves(columns: list[Column]) -> Iterator[dict[str, Any]]:
    """Each family of columns that differ in one amount alone, as that amount by column."""
    by_size = list(_by_size(columns))
    yield from by_size
    drawn = {name for curve in by_size for name in curve["points"]}
    for curve in sorted(_by_damage(columns), key=lambda curve: -len(curve["points"])):
        if len(curve["points"]) > 2 or not drawn >= curve["points"].keys():
            drawn |= curve["points"].keys()
            yield curve


def _by_size(columns: list[Column]) -> Iterator[dict[str, Any]]:
    families: dict[str, list[Column]] = {}
    for column in columns:
        families.setdefault(", ".join([column.data, *conditions(vars(column))]), []).append(column)
    for title, own in families.items():
        per_class = all(column.train_per_class for column in own)
        sizes = {c.name: c.train_per_class if per_class else c.n_train for c in own}
        yield from _curve(title, "training samples" + " a class" * per_class, sizes)


def _by_damage(columns: list[Column]) -> Iterator[dict[str, Any]]:
    """A clean run of the same folds stands at 0."""
    clean = {(c.fingerprint, c.splits): c.name for c in columns if c.corrupt is None}
    families: dict[tuple, dict[str, float]] = {}
    for c in (column for column in columns if column.corrupt):
        how, folds = Corruption.parse(str(c.corrupt)), (c.fingerprint, c.splits)
        amount = "noise, in standard deviations" if how.kind == "noise" else "share of area hidden"
        for axis, value, pattern in [
            (amount, how.amount, f"{how.kind}:{how.share:g}:*"),
            ("share of samples spoiled", how.share, f"{how.kind}:*:{how.amount:g}"),
        ]:
            family = (c.name.replace(str(c.corrupt), pattern), axis, folds)
            start = {clean[folds]: 0.0} if folds in clean else {}
            families.setdefault(family, start)[c.name] = value
    for (title, axis, _), points in families.items():
        yield from _curve(title, axis, points)


def _curve(title: str, axis: str, points: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Two columns at one amount differ in something else, and so lie on no one curve."""
    if 1 < len(points) == len(set(points.values())):
        yield {"title": title, "axis": axis, "points": points}
