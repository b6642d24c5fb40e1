"""Tables of a method's score against its two weightiest parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_MIN_SWAY = 0.005  # A map whose scores differ by less says nothing.


@dataclass(frozen=True)
class SettingsMap:
    row_parameter: str
    column_parameter: str
    columns: list[str]
    rows: dict[str, list[tuple[str, float]]]  # each cell's text, and its shade from 0 to 1


def settings_maps(grid: pd.DataFrame) -> dict[str, SettingsMap]:
    """For each method, the best score at each pair of values, with the others at their best."""
    low, maps = grid["score"].min(), {}
    reach = max(grid["score"].max() - low, _MIN_SWAY)
    for name, points in grid.dropna().groupby("method", sort=False):
        table = _parameter_table(points)
        if table is None or np.nanmax(table) - np.nanmin(table) < _MIN_SWAY:
            continue
        rows = {
            str(row): [
                ("", 0.0) if np.isnan(s) else (f"{100 * s:.0f}", (s - low) / reach) for s in scores
            ]
            for row, scores in zip(table.index, table.to_numpy(), strict=True)
        }
        axes = str(table.index.name or ""), str(table.columns.name)
        maps[str(name)] = SettingsMap(*axes, list(table.columns), rows)
    return maps


def _parameter_table(points: pd.DataFrame) -> pd.DataFrame | None:
    values = pd.DataFrame([{k: str(v) for k, v in params.items()} for params in points["params"]])
    scores = pd.Series(points["score"].to_numpy())
    sway = {
        key: np.ptp(scores.groupby(values[key]).max())
        for key in values
        if values[key].nunique() > 1
    }
    keys: list[Any] = []
    for key in sorted(sway, key=lambda key: (key == "classifier", -sway[key])):
        # A parameter that moves in step with another would only draw a diagonal.
        if not keys or len(values[[keys[0], key]].drop_duplicates()) > values[key].nunique():
            keys.append(key)
    if not keys:
        return None
    columns, rows = (
        values[keys[0]],
        values[keys[1]] if len(keys) > 1 else pd.Series("", scores.index),
    )
    table = scores.groupby([rows, columns]).max().unstack()
    return table.reindex(
        index=rows.dropna().unique(), columns=columns.dropna().unique()
    ).rename_axis(index=rows.name, columns=columns.name)
