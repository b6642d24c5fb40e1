"""How much sooner whole commands end on more workers, where the machine has a core for each."""

from collections.abc import Iterator

from dask.system import CPU_COUNT

from benchmarks import inputs
from benchmarks.commands import command
from benchmarks.measure import Row
from benchmarks.speed import FEW_FOLDS, FIVE_GRIDS, scores_of, temporary_folder

_CORES = 16
_TOO_FEW_CORES = Row("Real time", f"cores, of the {_CORES} that it needs", CPU_COUNT)


def cells(tiny: bool) -> Iterator[Row]:
    if CPU_COUNT < _CORES:
        yield _TOO_FEW_CORES
        return
    with temporary_folder() as folder:
        few = inputs.write_counts(folder / "few.h5ad", *inputs.counts(16_000, 5000))
        command("search", few, "--out", folder / "compiles")
        yield _sooner("Default search of 16,000 x 5,000 counts", 1, 8, few)
        many = inputs.write_counts(folder / "many.h5ad", *inputs.counts(100_000, 20_000))
        yield _sooner("Default search of 100,000 x 20,000 counts", 4, 16, many)


def grids(tiny: bool) -> Iterator[Row]:
    if CPU_COUNT < _CORES:
        yield _TOO_FEW_CORES
        return
    search = inputs.DATA / "Yale.mat", *FIVE_GRIDS, *FEW_FOLDS
    with temporary_folder() as folder:
        command("search", *search, "--strategy", "halving", "--out", folder / "compiles")
    yield _sooner("The papers' grids on Yale, with few folds", 2, 16, *search)


def _sooner(work: str, few: int, many: int, *arguments: object) -> Row:
    """Each command starts its own cluster."""
    usages, scores = [], []
    for count in (many, few):
        with temporary_folder() as folder:
            cluster = "--workers", count, "--memory-limit", "2GiB"
            usages.append(command("search", *arguments, *cluster, "--out", folder / "run"))
            scores.append(scores_of(folder / "run"))
    assert scores[0] == scores[1]
    fast, slow = usages
    measure = f"wall time on {few} worker(s) over that on {many}"
    return Row(work, measure, slow.wall / fast.wall, detail=f"{slow}; {fast}")
