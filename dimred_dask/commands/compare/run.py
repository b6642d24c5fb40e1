"""Table several runs."""

from dataclasses import asdict

import pandas as pd

from dimred_dask.commands.base import StepRunner, directly
from dimred_dask.commands.common.folder_result import Files
from dimred_dask.commands.compare import rank_tests, wording
from dimred_dask.commands.compare.columns import RunColumn, columns_of
from dimred_dask.commands.compare.curves import curves_of
from dimred_dask.commands.compare.latex import latex_tables
from dimred_dask.commands.compare.result import ComparisonResult
from dimred_dask.errors import InputError, listing, unknown
from dimred_dask.metrics.scorers import metric_for
from dimred_dask.progress import warn_user
from dimred_dask.report.views import Views
from dimred_dask.report.wording import Summary
from dimred_dask.settings.lookups import Comparison
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.paths import followed, locate
from dimred_dask.storage.publishing import holding

MOST_RUNS = 1000
_TEST_COLUMNS = "test method other n_sets wins losses mean_difference statistic p_value p_holm"


def run(settings: Comparison, step: StepRunner = directly) -> ComparisonResult:
    if len(settings.runs) > MOST_RUNS:
        raise InputError(f"These are {len(settings.runs):,} runs, and the limit is {MOST_RUNS:,}.")
    places = dict.fromkeys(map(locate, settings.runs))
    folders = [followed(place) for place in places if place != locate(settings.out)]
    if not folders:
        raise InputError("--out is the only run that is named. Choose another folder.")
    summary = _summary(columns_of(folders), settings.against)
    tests = pd.DataFrame(summary["tests"], columns=_TEST_COLUMNS.split())
    files: Files = {
        "table.csv": wording.table(summary),
        "table-text.csv": wording.pasted_table(summary),
        "table.tex": latex_tables(summary),
        "tests.csv": tests.astype({"wins": "Int64", "losses": "Int64"}),
    }
    views = Views("Methods by data set")
    with holding(locate(settings.out), "comparison", folders) as folder:
        return ComparisonResult.publish(
            folder, digest(summary["columns"], settings.against), summary, views, files
        )


def _summary(all_columns: list[RunColumn], against: str | None) -> Summary:
    """Runs of one data set are not independent, so their mean counts once in ranks and tests."""
    columns = [column for column in all_columns if not column.is_verification] or all_columns
    scale = columns[0].scale
    if len({column.scale for column in columns}) > 1:  # Each names its own positive class.
        scale = metric_for(columns[0].scoring).scale()
    scores = [{name: cell["score"] for name, cell in column.cells.items()} for column in columns]
    by_column = pd.DataFrame(scores).astype(float)
    by_set = by_column.dropna(axis=1).groupby([c.data for c in columns], sort=False).mean().T
    notes: list[str] = []
    everyone = dict.fromkeys(name for column in all_columns for name in column.cells)
    lacking = [name for name in everyone if name not in by_set.index]
    if against in lacking:
        raise InputError(f"{against} lacks a score in some run, so nothing can be paired with it.")
    if against is not None and against not in everyone:
        raise unknown("method", against, everyone)
    if len(columns) < len(all_columns):
        warn_user(notes, "The columns of unseen classes play no part in ranks, tests and curves.")
    if lacking:
        note = "These methods lack a score somewhere, and so have no rank and no test"
        warn_user(notes, f"{note}: {listing(lacking)}.")
    if len(columns) > by_set.shape[1]:
        warn_user(notes, "Runs of one data set are averaged, and count once in ranks and tests.")
    merits = scale.sign * by_set
    ranks = rank_tests.mean_ranks(merits)
    return {
        "scoring": columns[0].scoring,
        "scale": asdict(scale),
        "methods": [*ranks.index, *lacking],
        "columns": [_entry(column) for column in all_columns],
        "n_sets": by_set.shape[1],
        "sets_needed": rank_tests.sets_needed(len(rank_tests.pairs_of(ranks.index, against))),
        "against": against,
        "mean_ranks": ranks.to_dict(),
        "tests": rank_tests.tests(merits, against),
        "curves": list(curves_of(columns)),
        "notes": notes,
    }


def _entry(column: RunColumn) -> Summary:
    return {name: value for name, value in asdict(column).items() if name != "labels"}
