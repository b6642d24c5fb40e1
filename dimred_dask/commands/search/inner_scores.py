"""The grid's points, as results.csv tells of them."""

import json

import pandas as pd


def deciding_scores(results: pd.DataFrame) -> pd.DataFrame:
    """Each point's method, params and mean score on the folds that chose the saved model."""
    rows = _of_the_last_search(results)
    rows = rows[rows["subsample"].isna()] if "subsample" in rows else rows
    n_folds = rows.groupby(["method", "params"])["inner_fold"].transform("nunique")
    return mean_scores(rows[n_folds == n_folds.max()] if len(rows) else rows)  # Halving drops some.


def first_round_scores(results: pd.DataFrame) -> pd.DataFrame:
    """The same in a race, on the one fold or subsample that all points met."""
    rows = _of_the_last_search(results)
    if "subsample" in rows and rows["subsample"].notna().any():
        rows = rows[rows["subsample"] == rows["subsample"].min()]
    return mean_scores(rows[rows["inner_fold"] == rows["inner_fold"].min()])


def _of_the_last_search(results: pd.DataFrame) -> pd.DataFrame:
    return results[results["outer_fold"].isna() & results["inner_fold"].notna()]


def mean_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Of the points that have a score in each of their rows."""
    scores = rows.groupby(["method", "params"], sort=False)["score"]
    grid = scores.mean()[scores.count() == scores.size()].reset_index()
    return grid.assign(params=[json.loads(text) for text in grid["params"]])
