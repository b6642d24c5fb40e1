"""The benchmarks' parts, and each one's rows as Markdown."""

import warnings
from importlib import import_module

from benchmarks.inputs import DATA
from benchmarks.measure import Row
from dimred_dask import DimredWarning

# Each part, and whether it reads the public data sets.
PARTS = {
    "passes": False,
    "rssdaie": False,
    "neighbors": False,
    "near_enough": True,
    "selectors": True,
    "grids": True,
    "scaling": True,
    "large": False,
    "axes": True,
    "folds": True,
    "approximations": True,
    "tall_and_wide": True,
    "big_grids": True,
    "forecasts": True,
    "ingest": False,
    "startup": False,
    "accuracy": True,
    "accuracy_elsewhere": True,
    "shuffled": True,
    "cohorts": True,
    "clusters": True,
    "embedding": True,
    "coverage": False,
    "coverage_of_clusters": False,
}


def print_rows(part: str, tiny: bool) -> None:
    warnings.simplefilter("ignore", DimredWarning)
    # Peers warn by the thousand of constant genes and degenerate paths; printing would slow them.
    warnings.filterwarnings("ignore", module="sklearn")
    if PARTS[part] and not DATA.is_dir():
        print(f"| {part} | skipped: set DIMRED_DATA to the folder of public sets | | | |")
        return
    for row in import_module(f"benchmarks.{part}").run(tiny):
        print(f"| {row.work} | answers agree | | | |" if tiny else _line(row), flush=True)


def _line(row: Row) -> str:
    bounds = [("at least", row.at_least), ("at most", row.at_most)]
    target = " ".join(f"{word} {bound:.4g}" for word, bound in bounds if bound is not None)
    verdict = target if row.met else f"{target}: **missed**"
    return f"| {row.work} | {row.measure} | {row.value:.3g} | {verdict} | {row.detail} |"
