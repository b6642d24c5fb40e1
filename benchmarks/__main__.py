"""Run the benchmarks, and print their rows as Markdown. A wrong answer stops the run."""

import warnings
from argparse import ArgumentParser
from importlib import import_module

from benchmarks.inputs import DATA
from benchmarks.measure import Row
from dimred_dask import DimredWarning

# Each part, and whether it reads the public data sets.
_PARTS = {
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


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(_PARTS)}")
    parser.add_argument("--tiny", action="store_true", help="check the answers only, in minutes")
    options = parser.parse_args()
    if unknown := set(options.parts) - _PARTS.keys():
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore", DimredWarning)
    # Peers warn by the thousand of constant genes and degenerate paths; printing would slow them.
    warnings.filterwarnings("ignore", module="sklearn")
    print("| Work | Measure | Figure | Target | Detail |\n|---|---|---|---|---|")
    for part in options.parts or _PARTS:
        if _PARTS[part] and not DATA.is_dir():
            print(f"| {part} | skipped: set DIMRED_DATA to the folder of public sets | | | |")
            continue
        for row in import_module(f"benchmarks.{part}").run(options.tiny):
            print(
                f"| {row.work} | answers agree | | | |" if options.tiny else _line(row), flush=True
            )


def _line(row: Row) -> str:
    bounds = [("at least", row.at_least), ("at most", row.at_most)]
    target = " ".join(f"{word} {bound:.4g}" for word, bound in bounds if bound is not None)
    verdict = target if row.met else f"{target}: **missed**"
    return f"| {row.work} | {row.measure} | {row.value:.3g} | {verdict} | {row.detail} |"


if __name__ == "__main__":
    main()
