"""Tables of a method's score against its two most influential parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dimred_dask.methods.controls import is_control
from dimred_dask.metrics.scale import Scale
from dimred_dask.report.method_names import parameter_title

_MIN_SWAY = 0.02  # A map whose scores differ by less says nothing.
# So that a map fits a phone:
_MOST_COLUMNS = 6
_MOST_ROWS = 14


@dataclass(frozen=True)
class MapCell:
    text: str
    shade: float  # from 0 to 1
    chosen: bool


@dataclass(frozen=True)
class SettingsMap:
    row_parameter: str
    column_parameter: str
    columns: list[str]
    rows: dict[str, list[MapCell]]

    @property
    def has_chosen(self) -> bool:
        return any(cell.chosen for cells in self.rows.values() for cell in cells)


def settings_maps(grid: pd.DataFrame, best: dict[str, Any], scale: Scale) -> dict[str, SettingsMap]:
    """For each method, the best score at each pair of values. The saved model's comes first."""
    merits = grid.assign(score=scale.sign * grid["score"])
    maps = {}
    for name in dict.fromkeys([best["method"], *grid["method"]]):
        table = _parameter_table(merits[merits["method"] == name])
        if table is None or is_control(name):
            continue
        if (reach := np.nanmax(table) - (low := np.nanmin(table))) < _MIN_SWAY * (
            abs(low) if scale.has_units else 1
        ):
            continue
        params = best["params"] if name == best["method"] else {}
        chosen = tuple(_value_text(params.get(axis.name, "")) for axis in table.axes)
        if table.shape[1] > max(len(table), _MOST_COLUMNS):
            table = table.T
            chosen = chosen[::-1]
        table = table.loc[_around_best(table, chosen[0], _MOST_ROWS)]
        table = table[_around_best(table.T, chosen[1], _MOST_COLUMNS)]
        rows = {
            str(row): [
                MapCell("", 0, False)
                if np.isnan(score)
                else MapCell(
                    _text(scale.sign * score, scale), (score - low) / reach, (row, column) == chosen
                )
                for column, score in scores.items()
            ]
            for row, scores in table.iterrows()
        }
        down, across = (parameter_title(str(axis.name or "")) for axis in table.axes)
        maps[str(name)] = SettingsMap(down, across, list(table.columns), rows)
    return maps


def _value_text(value: Any) -> str:
    """Of preprocessing steps for pictures, only those that differ."""
    if not isinstance(value, list):
        return str(value)
    return "+".join(str(step) for step in value if step != "unit_rows") or "plain"


def _text(score: float, scale: Scale) -> str:
    if scale.has_units:
        return scale.number(score)
    return f"{100 * score:.0f}" if scale.is_percentage else f"{score:z.2f}"


def _around_best(table: pd.DataFrame, chosen: str, most: int) -> pd.Index:
    """Evenly spaced rows, among them the best and any chosen one."""
    if len(table) <= most:
        return table.index
    spaced = table.index[np.linspace(0, len(table) - 1, most - 2).astype(int)]
    return table.index[table.index.isin([*spaced, chosen, table.max(axis=1).idxmax()])]


def _parameter_table(points: pd.DataFrame) -> pd.DataFrame | None:
    values = pd.DataFrame(
        [{k: _value_text(v) for k, v in params.items()} for params in points["params"]]
    )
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
    columns = values[keys[0]]
    rows = values[keys[1]] if len(keys) > 1 else pd.Series("", scores.index)
    table = scores.groupby([rows, columns]).max().unstack()
    return table.reindex(
        index=rows.dropna().unique(), columns=columns.dropna().unique()
    ).rename_axis(index=rows.name, columns=columns.name)
