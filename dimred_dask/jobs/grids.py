"""The quick and the papers' grids, sized to the data."""

from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.sizes import Size
from dimred_dask.steps.reducers import Reducer, defaults
from dimred_dask.steps.registry import Table


def default_grid(parts: list[str], kind: str, size: Size) -> list[Table]:
    """The grid of a chain of methods, as a list of tables. A user's estimator adds nothing."""
    tables: list[tuple[Table, Size]] = [({}, size)]
    for part in (part for part in parts if part in METHODS):
        prefix = f"{part}__" if len(parts) > 1 else ""
        tables = [
            (table | {prefix + key: values for key, values in own.items()}, leaving)
            for table, arriving in tables
            for own, leaving in _step_tables(part, kind, arriving, last=part == parts[-1])
        ]
    return [table for table, _ in tables]


def _step_tables(part: str, kind: str, size: Size, *, last: bool) -> list[tuple[Table, Size]]:
    """A step's tables, each with the size of its output. What follows is sized to each width."""
    method = METHODS[part]
    grid = method._quick_grid(size) if kind == "quick" else method._paper_grid(size)
    variants = method._quick_variants() if kind == "quick" else [{}]
    tables = [grid | {key: [value] for key, value in variant.items()} for variant in variants]
    if last:
        return [(table, size) for table in tables]
    key = method._width_parameter
    if key not in defaults(method):
        return [(table, size.with_features(Reducer(method, {}).width(size))) for table in tables]
    return [
        (table | {key: [width]}, size.with_features(Reducer(method, {key: width}).width(size)))
        for table in tables
        for width in table.get(key, [None])[-3:]
    ]
