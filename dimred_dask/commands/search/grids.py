"""The quick and the papers' grids, sized to the data."""

from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.base import Selector, defaults, feature_count
from dimred_dask.methods.core.sizes import Size
from dimred_dask.settings.fields import ParameterTable
from dimred_dask.steps.reducers import Reducer

_PANELS = (3, 5, 10, 20)


def default_grid(
    parts: list[str], kind: str, size: Size, *, panels: bool = False, panel_size: int | None = None
) -> list[ParameterTable]:
    """The grid of a chain of methods, as a list of tables. A user's estimator adds nothing.

    With `panels`, selectors reach down to a handful of features. With a `panel_size`, a leading
    one takes just so many.
    """
    tables: list[tuple[ParameterTable, Size]] = [
        ({}, size.with_features(panel_size) if panel_size else size)
    ]
    for part in (part for part in parts if part in METHODS):
        prefix = f"{part}__" if len(parts) > 1 else ""
        if panel_size and part == parts[0] and issubclass(METHODS[part], Selector):
            tables = [({f"{prefix}n_features_to_select": [panel_size]}, tables[0][1])]
            continue
        tables = [
            (table | {prefix + key: values for key, values in step_table.items()}, leaving)
            for table, arriving in tables
            for step_table, leaving in _step_tables(part, kind, arriving, part == parts[-1], panels)
        ]
    return [table for table, _ in tables]


def _step_tables(
    part: str, kind: str, size: Size, last: bool, panels: bool
) -> list[tuple[ParameterTable, Size]]:
    """A step's tables, each with the size of its output. What follows is sized to each width."""
    method = METHODS[part]
    grid = method._quick_grid(size) if kind == "quick" else method._paper_grid(size)
    key = method._width_parameter
    if panels := panels and key == "n_features_to_select":
        counts = {feature_count(wanted, size.n_features) for wanted in grid[key]}
        grid[key] = sorted(counts | {count for count in _PANELS if count < size.n_features})
    variants = method._quick_variants() if kind == "quick" else [{}]
    tables = [grid | {key: [value] for key, value in variant.items()} for variant in variants]
    if last:
        return [(table, size) for table in tables]
    if key not in defaults(method):
        return [(table, size.with_features(Reducer(method, {}).width(size))) for table in tables]
    widths = [width for width in grid.get(key, []) if width is not None] or [None]
    return [
        (table | {key: [width]}, size.with_features(Reducer(method, {key: width}).width(size)))
        for table in tables
        for width in (widths if panels else widths[-3:])
    ]
