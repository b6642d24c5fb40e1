"""How often a check fires on good data, and what it leaves of a score that is false."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy import arena_file
from benchmarks.inputs import DATA
from benchmarks.measure import Row
from dimred_dask import InputError, Study, search
from dimred_dask.commands.search.forecast import run as forecast

Draw = Callable[[np.random.Generator], pd.DataFrame]

_COHORTS, _FORMATS, _ASSAYS = DATA / "cohorts", DATA / "formats", DATA / "assays"
_LABELS = np.repeat(["a", "b"], 30)
_IS_B = _LABELS == "b"


def run(tiny: bool) -> Iterator[Row]:
    studies = list(_public_studies())[:2] if tiny else list(_public_studies())
    refused = [study["data"].name for study in studies if _is_refused(study)]
    detail = f"of {len(studies)}: {', '.join(refused)}"
    yield Row("Public sets", "refused", len(refused), None, None, detail)


def simulated(tiny: bool) -> Iterator[Row]:
    n_draws = 1 if tiny else 40
    for name, draw in _SOUND.items():
        share = np.mean([_searched(draw, seed) is None for seed in range(n_draws)])
        yield Row(f"A sound study: {name}", "share refused", share, None, 0.05)
    for name, draw in _NOISE.items():
        found = [_searched(draw, seed) for seed in range(n_draws)]
        scores = [summary["estimate"] for summary in found if summary]
        share = sum(estimate["low"] > 0.5 for estimate in scores) / n_draws
        detail = f"{n_draws - len(scores)} of {n_draws} refused"
        if scores:
            detail += f"; the rest score {np.mean([each['score'] for each in scores]):.1%}"
        yield Row(f"Noise: {name}", "share that beat chance", share, None, 0.05, detail)


def _public_studies() -> Iterator[dict[str, Any]]:
    arena = pd.read_csv(DATA / "arena" / "peers.csv")["set"]
    files = {*map(arena_file, arena), *DATA.glob("*.mat"), *DATA.glob("*.csv")}
    files |= {_FORMATS / name for name in ("faces", "ionosphere.arff", "Data_Cortex_Nuclear.xlsx")}
    files |= set(_FORMATS.glob("*.mat"))
    yield from ({"data": file} for file in sorted(files))
    sheets = {
        _COHORTS / "golub_train.tsv.gz": (_COHORTS / "golub_sheet.csv", "cancer"),
        _COHORTS / "golub_test.tsv.gz": (_COHORTS / "golub_sheet.csv", "cancer"),
        _COHORTS / "gse5859.tsv.gz": (_COHORTS / "gse5859_sheet.csv", "sex"),
        _COHORTS / "stem.csv.gz": (_COHORTS / "stem_sheet.csv", "celltype"),
        _FORMATS / "gct/Leukemia_hgu95av2.gct": (_FORMATS / "gct/Leukemia.cls", None),
        _FORMATS / "rnaseq/pasilla_gene_counts.tsv": (_FORMATS / "rnaseq/samples.csv", "condition"),
        _FORMATS / "GSE285754_series_matrix.txt.gz": (None, "strain"),
    }
    for file in sorted(_ASSAYS.glob("*/*.csv")):
        if file.name != "sheet.csv":
            sheet = file.with_name("sheet.csv")
            sheets[file] = sheet, pd.read_csv(sheet).columns[1]
    for file, (sheet, column) in sheets.items():
        yield {"data": file, "labels": sheet, "label_column": column}
    for column in ("cell_type", "stim", "donor"):
        yield {"data": _COHORTS / "kang.h5ad", "label_column": column}
    small = {"label_column": "clusters", "validation": {"drop_small_classes": True}}
    yield {"data": _FORMATS / "dentate_gyrus_100.h5ad", **small}
    wisconsin = {"header": False, "label_column": 10, "id_column": 0}
    yield {"data": _FORMATS / "breast-cancer-wisconsin.data", **wisconsin}


def _is_refused(settings: dict[str, Any]) -> bool:
    """A dry run makes every check."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            forecast(Study(out=f"{folder}/run", **settings))
        except InputError:
            return True
    return False


def _searched(draw: Draw, seed: int) -> dict[str, Any] | None:
    """The default method's search, or None if it is refused."""
    frame = draw(np.random.default_rng([25, seed]))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return search(frame, methods=["ridge"], out=folder)
        except InputError:
            return None


def _frame(X: np.ndarray, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("g").assign(label=_LABELS, **columns)


def _batches(agreement: float, shift: float) -> Draw:
    """Two batches, each of which holds this share of one class on average."""

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        batch = _IS_B ^ (rng.random(60) > agreement)
        X = rng.normal(size=(60, 200)) + 0.6 * rng.normal(size=(2, 200))[batch.astype(int)]
        X[_IS_B, :10] += shift
        return _frame(X, batch=np.where(batch, "x", "y"))

    return draw


def _counts(level: float, depth: float, fold: float) -> Draw:
    def draw(rng: np.random.Generator) -> pd.DataFrame:
        rates = rng.lognormal(level, 1.4, 600) * rng.lognormal(0, 0.3, (60, 600))
        rates[_IS_B, :30] *= fold
        depths = rng.lognormal(0, 0.2, 60) * np.where(_IS_B, depth, 1)
        return _frame(rng.poisson(rates * depths[:, None]))

    return draw


def _replicates(noise: float) -> Draw:
    def draw(rng: np.random.Generator) -> pd.DataFrame:
        return _frame(rng.normal(size=(20, 200)).repeat(3, 0) + noise * rng.normal(size=(60, 200)))

    return draw


_SOUND = {
    "batches assigned at random": _batches(0.5, 1.0),
    "counts whose classes differ in depth too": _counts(2, 0.5, 2),
}
_NOISE = {
    "70% of a class in one batch": _batches(0.7, 0),
    "85% of a class in one batch": _batches(0.85, 0),
    "filtered counts at half the depth": _counts(6, 0.5, 1),
    "sparse counts at half the depth": _counts(-0.5, 0.5, 1),
    "unnamed replicates, at a tenth of the noise": _replicates(0.1),
    "unnamed replicates, at 0.7 of the noise": _replicates(0.7),
}
