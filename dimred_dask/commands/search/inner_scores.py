"""The grid's points, as results.csv tells of them."""

import json

import pandas as pd


def deciding_scores(results: pd.DataFrame) -> pd.DataFrame:
    """Each point's method, params and mean score on the folds that chose the saved model."""
    rows = results[results["outer_fold"].isna() & results["inner_fold"].notna()]
    n_folds = rows.groupby(["method", "params"])["inner_fold"].transform("nunique")
    return mean_scores(rows[n_folds == n_folds.max()] if len(rows) else rows)  # Halving drops some.


def mean_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Of the points that have a score in each of their rows."""
    scores = rows.groupby(["method", "params"], sort=False)["score"]
    grid = scores.mean()[scores.count() == scores.size()].reset_index()
    return grid.assign(params=[json.loads(text) for text in grid["params"]])
