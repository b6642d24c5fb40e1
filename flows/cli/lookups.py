"""The commands that only look: `info`, `report`, `compare` and `methods`."""

import json
from typing import Any

from dimred_flows.cli.console import say, say_table

_EXAMPLE_SIZE = (100, 5000, 2)


def info(options: dict[str, Any]) -> None:
    from dimred_dask.data.reading import describe
    from dimred_dask.settings.base import as_input_error
    from dimred_dask.settings.reading import ReadOptions

    path, as_json = options.pop("data"), options.pop("json", False)
    with as_input_error(ReadOptions):
        found = describe(path, ReadOptions(**options))
    if as_json:
        print(json.dumps(found, indent=1))
        return
    shown = {key: value for key, value in found.items() if value not in (None, [], {})}
    rows = [{"key": key.replace("_", " "), "value": _plain(value)} for key, value in shown.items()]
    say_table(rows, header=False)


def report(options: dict[str, Any]) -> None:
    from dimred_dask.commands.report.run import redraw

    say(f"Report: {redraw(options['run'])}")


def compare(options: dict[str, Any]) -> None:
    from dimred_dask.commands.compare import run as comparing
    from dimred_flows.cli import terminal
    from dimred_flows.cli.live import live

    with live():
        summary = comparing.compare(options["runs"], options["out"])
    terminal.show_comparison(summary, options["out"])


def methods(options: dict[str, Any]) -> None:
    from dimred_dask.commands.search.grids import default_grid
    from dimred_dask.methods.catalogue import METHODS
    from dimred_dask.methods.core.base import Selector, defaults
    from dimred_dask.methods.core.sizes import Size
    from dimred_dask.report.wording import settings_text
    from dimred_dask.steps.predictors import classifiers
    from dimred_dask.steps.predictors.classifier import ClassifierOptions
    from dimred_dask.steps.registry import Registry

    for name in [
        part for given in options["names"] for part in Registry().chain(given.lower())
    ] or METHODS:
        method = METHODS[name]
        kind = "selector" if issubclass(method, Selector) else "projection"
        labels = "supervised" if method._supervised else "unsupervised"
        say(f"{name} ({method.__name__}): {labels} {kind}", style="bold")
        rows = {
            "": (method.__doc__ or "").splitlines()[0],
            "defaults": settings_text(defaults(method)),
        }
        for grid in ("quick", "paper"):
            rows[f"{grid} grid"] = "; ".join(
                map(settings_text, default_grid([name], grid, Size(*_EXAMPLE_SIZE)))
            )
        say_table([{"key": f"  {key}", "value": text} for key, text in rows.items()], header=False)
    say("\nclassifiers", style="bold")
    for name, classifier in classifiers().items():
        say(f"  {name}: {classifier(ClassifierOptions()).described()}")
    say(
        "\nnone means no reduction, and + chains methods, as in fisher+lda. Grids are sized to the "
        "data: these are for {} samples, {:,} features and {} classes.".format(*_EXAMPLE_SIZE)
    )


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        items = [f"{key}: {item}" for key, item in value.items()]
        return (", " if all(isinstance(item, int) for item in value.values()) else "\n").join(items)
    if isinstance(value, list):
        return ("\n" if any(" " in str(item) for item in value) else ", ").join(map(str, value))
    return f"{value:,}" if type(value) is int else str(value)
