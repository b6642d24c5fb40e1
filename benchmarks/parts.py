"""The benchmarks' parts, and each one's rows as Markdown."""

import warnings
from importlib import import_module

from benchmarks.inputs import DATA
from benchmarks.measure import Row
from dimred_dask import DimredWarning

# A part is a module's `run`, or another of its functions.
GENERATED = [
    "passes",
    "rssdaie",
    "neighbors",
    "ingest",
    "startup",
    "large.longest",
    "large",
    "scaling.rows",
    "scaling.columns",
    "coverage",
    "coverage.grouped",
    "coverage.of_clusters",
    "coverage.within_donors",
    "coverage.of_the_jackknife",
    "outcomes.coverage",
    "signatures.thresholds",
    "signatures.decoys",
    "faces.coverage",
    "refusals.simulated",
]
PUBLIC = [  # These read the public data sets.
    "selectors",
    "grids",
    "grids.rssdaie",
    "grids.ispca",
    "scaling.workers",
    "approximate_neighbors",
    "axes",
    "folds",
    "approximations",
    "speed.cells",
    "speed.many_cells",
    "speed.grids",
    "speed.tumours",
    "speed.people",
    "real_time.cells",
    "real_time.grids",
    "tall_and_wide.cells",
    "tall_and_wide.faces",
    "big_grids.halving",
    "big_grids.halving_in_score",
    "big_grids.beside_the_baseline",
    "big_grids.budgets",
    "forecasts",
    "accuracy",
    "accuracy_elsewhere",
    "shuffled",
    "outcomes",
    "outcomes.shuffled",
    "outcomes.cost",
    "outcomes.many_cells",
    "outcomes.assays",
    "signatures.panels",
    "faces.few_pictures",
    "faces.other_pictures",
    "faces.unseen",
    "faces.crowd",
    "cohorts",
    "cohorts.batches_and_novel_classes",
    "clusters",
    "embedding",
    "refusals",
]
PARTS = GENERATED + PUBLIC
# These compare their answers with a peer's, a dense formula's or an exact route's.
COMPARING = [
    "passes",
    "rssdaie",
    "neighbors",
    "selectors",
    "grids",
    "grids.rssdaie",
    "grids.ispca",
    "scaling.workers",
    "approximate_neighbors",
    "axes",
    "folds",
    "approximations",
]


def print_rows(part: str, tiny: bool) -> None:
    warnings.simplefilter("ignore", DimredWarning)
    # Peers warn by the thousand of constant genes and degenerate paths; printing would slow them.
    warnings.filterwarnings("ignore", module="sklearn")
    if part in PUBLIC and not DATA.is_dir():
        print(f"| {part} | skipped: set DIMRED_DATA to the folder of public sets | | | |")
        return
    module, _, function = part.partition(".")
    for row in getattr(import_module(f"benchmarks.{module}"), function or "run")(tiny):
        if tiny:
            found = "answers agree" if part in COMPARING else "ran; nothing was compared"
            print(f"| {row.work} | {found} | | | |", flush=True)
        else:
            print(_line(row), flush=True)


def _line(row: Row) -> str:
    bounds = [("at least", row.at_least), ("at most", row.at_most)]
    target = " ".join(f"{word} {bound:.4g}" for word, bound in bounds if bound is not None)
    verdict = target if row.met else f"{target}: **missed**"
    return f"| {row.work} | {row.measure} | {row.value:.3g} | {verdict} | {row.detail} |"
