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
from dimred_dask.errors import InputError, listing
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
    summary = _summary(columns_of(folders))
    tests = pd.DataFrame(summary["tests"], columns=_TEST_COLUMNS.split())
    files: Files = {
        "table.csv": wording.table(summary),
        "table.tex": latex_tables(summary),
        "tests.csv": tests.astype({"wins": "Int64", "losses": "Int64"}),
    }
    views = Views("Methods by data set")
    with holding(locate(settings.out), "comparison", folders) as folder:
        return ComparisonResult.publish(folder, digest(summary["columns"]), summary, views, files)


def _summary(columns: list[RunColumn]) -> Summary:
    """Runs of one data set are not independent, so their mean counts once in ranks and tests."""
    scale = columns[0].scale
    if len({column.scale for column in columns}) > 1:  # Each names its own positive class.
        scale = metric_for(columns[0].scoring).scale()
    scores = [{name: cell["score"] for name, cell in column.cells.items()} for column in columns]
    by_column = pd.DataFrame(scores).astype(float)
    by_set = by_column.dropna(axis=1).groupby([c.data for c in columns], sort=False).mean().T
    notes: list[str] = []
    lacking = [name for name in by_column if name not in by_set.index]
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
        "columns": [_entry(column) for column in columns],
        "n_sets": by_set.shape[1],
        "sets_needed": rank_tests.sets_needed(len(ranks)),
        "mean_ranks": ranks.to_dict(),
        "tests": rank_tests.tests(merits),
        "curves": list(curves_of(columns)),
        "notes": notes,
    }


def _entry(column: RunColumn) -> Summary:
    return {name: value for name, value in vars(column).items() if name not in ("labels", "scale")}
