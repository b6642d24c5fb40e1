"""Families of runs that differ in one amount alone, which can be drawn as a curve."""

from collections.abc import Iterator
from typing import Any

from dimred_dask.commands.compare.columns import RunColumn, conditions
from dimred_dask.data.corruption import Corruption


def curves_of(columns: list[RunColumn]) -> Iterator[dict[str, Any]]:
    """Each family of columns that differ in one amount alone, as that amount by column."""
    by_size = list(_by_size(columns))
    yield from by_size
    drawn = {name for curve in by_size for name in curve["points"]}
    for curve in sorted(_by_corruption(columns), key=lambda curve: -len(curve["points"])):
        if len(curve["points"]) > 2 or not drawn >= curve["points"].keys():
            drawn |= curve["points"].keys()
            yield curve


def _by_size(columns: list[RunColumn]) -> Iterator[dict[str, Any]]:
    families: dict[str, list[RunColumn]] = {}
    for column in columns:
        families.setdefault(", ".join([column.data, *conditions(vars(column))]), []).append(column)
    for title, members in families.items():
        per_class = all(column.train_per_class for column in members)
        sizes = {c.name: c.train_per_class if per_class else c.n_train for c in members}
        yield from _curve(
            title, "training samples a class" if per_class else "training samples", sizes
        )


def _by_corruption(columns: list[RunColumn]) -> Iterator[dict[str, Any]]:
    """A clean run of the same folds stands at 0."""
    clean = {(c.fingerprint, c.splits): c.name for c in columns if c.corrupt is None}
    families: dict[tuple, dict[str, float]] = {}
    for c in (column for column in columns if column.corrupt):
        how = Corruption.parse(str(c.corrupt))
        folds = (c.fingerprint, c.splits)
        amount = "noise, in standard deviations" if how.kind == "noise" else "share of area hidden"
        for axis, value, pattern in [
            (amount, how.amount, f"{how.kind}:{how.share:g}:*"),
            ("share of samples corrupted", how.share, f"{how.kind}:*:{how.amount:g}"),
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
