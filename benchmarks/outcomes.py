"""Continuous and survival outcomes, and several matrices: accuracy, coverage and cost."""

import tempfile
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.commands import command, on_two_workers
from benchmarks.inputs import DATA
from benchmarks.measure import Row
from benchmarks.searches import findings_of, on_workers
from dimred_dask.metrics.concordance import C_INDEX
from dimred_dask.metrics.regression import R2
from dimred_dask.targets.continuous import Continuous, MeasurePrediction
from dimred_dask.targets.survival import RiskPrediction, Survival

_ASSAYS = {
    "breast_tcga": "subtype",
    "nutrimouse": "diet",
    "prism_ibd": "Diagnosis",
    "surgery_ssi": "infection",
}
_SURVIVAL = {"label_column": "time", "event_column": "event"}
_FEW_METHODS = ["ridge", "pls"]
_ANY = "shift,position"


def run(tiny: bool) -> Iterator[Row]:
    """The default search on each set's own folds, beside the best of the peers' means."""
    for kind, clinical, at_least in [
        ("continuous", False, 0.575),
        ("survival", False, 0.685),
        ("survival", True, 0.715),
    ]:
        peers = pd.read_csv(DATA / "outcomes" / f"peers_{kind}.csv", index_col="set")
        with_columns = peers.filter(like="clinical").dropna()
        peers = with_columns if clinical else peers.drop(columns=with_columns.columns)
        scores = pd.DataFrame(on_workers(partial(_public_scores, clinical, False), peers.index))
        scores.index = peers.index
        detail = f"{peers.mean().idxmax()} has {peers.mean().max():.3f}; "
        detail += f"{scores['search'].round(3).to_dict()}; {scores.mean().round(3).to_dict()}"
        work = f"{len(peers)} {kind} sets"
        if clinical:
            work += " with clinical columns"
        yield Row(work, "mean score", scores["search"].mean(), at_least, None, detail)


def shuffled(tiny: bool) -> Iterator[Row]:
    for kind, chance in (("continuous", 0), ("survival", 0.5)):
        names = pd.read_csv(DATA / "outcomes" / f"peers_{kind}.csv")["set"]
        scores = pd.DataFrame(on_workers(partial(_public_scores, False, True), names))
        detail = f"standard error {scores['search'].sem():.3f}; "
        detail += f"{(scores['low'] > chance).sum()} of {len(names)} beat chance"
        gain = scores["search"].mean() - chance
        yield Row(f"Shuffled {kind} outcomes", "mean score above chance", gain, None, 0.03, detail)


def coverage(tiny: bool) -> Iterator[Row]:
    """Each set has 80 samples, and 200 features with heavy tails that are correlated in tens."""
    for kind in ("continuous", "survival"):
        for name, strength in {"no": 0.0, "weak": 0.7, "strong": 2.0}.items():
            found = on_workers(partial(_covered, kind, strength), range(2 if tiny else 100))
            score, low, high, truth, held = np.array(found).T
            detail = f"mean estimate {score.mean():.3f}, truth {truth.mean():.3f}"
            if kind == "continuous":
                detail += f"; prediction intervals hold {held.mean():.1%} of fresh values"
            share = 100 * np.mean((low <= truth) & (truth <= high))
            yield Row(f"A {kind} outcome, {name} signal", "coverage, %", share, 90, None, detail)


def cost(tiny: bool) -> Iterator[Row]:
    """Whole commands, on one matrix."""
    X, sheet, _ = _public("nki295")
    sheet["measure"] = np.log(sheet["time"] + 0.5)
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder) / "X.npy", X)
        sheet.to_csv(labels := Path(folder) / "sheet.csv", index=False)

        def cpu(*flags: str) -> float:
            outs = (tempfile.mkdtemp(dir=folder) for _ in range(2))
            search = "search", data, "--labels", labels, "--label-column", *flags
            return min(command(*search, "--out", out).cpu for out in outs)

        of_classes = cpu("event", "--outcome", "classes")
        for kind, flags in {
            "continuous": ["measure"],
            "survival": ["time", "--event-column", "event"],
        }.items():
            ratio = cpu(*flags) / of_classes
            detail = f"classes take {of_classes:.1f} s"
            yield Row(
                f"A {kind} search of nki295",
                "CPU time over that of classes",
                ratio,
                None,
                1,
                detail,
            )


def many_cells(tiny: bool) -> Iterator[Row]:
    X, types = inputs.counts(100_000, 20_000)
    rng = np.random.default_rng(0)
    outcome = rng.normal(size=types.max() + 1)[types] + 0.5 * rng.normal(size=len(types))
    with tempfile.TemporaryDirectory() as folder:
        data = inputs.write_counts(Path(folder) / "cells.h5ad", X, outcome)
        del X
        usage, spills = on_two_workers("2GiB", "search", data, "--out", Path(folder) / "run")
    verdict = next(line for line in usage.result.splitlines() if line.startswith("whole search"))
    detail = f"{usage}; {' '.join(verdict.split())}, of at most {1 - 0.25 / outcome.var():.3f}"
    yield Row(
        "100,000 x 20,000 counts with a continuous outcome", "spills", spills, None, 0, detail
    )


def assays(tiny: bool) -> Iterator[Row]:
    scores = 100 * pd.DataFrame(on_workers(_assay_scores, _ASSAYS), index=list(_ASSAYS))
    for rival in ("best alone", "concatenated"):
        gain = (scores["together"] - scores[rival]).mean()
        yield Row(
            "Several matrices",
            f"points above: {rival}",
            gain,
            0,
            None,
            str(scores.round(1).to_dict()),
        )


def _public(name: str) -> tuple[np.ndarray, pd.DataFrame, list[str]]:
    stored = np.load(DATA / "outcomes" / f"{name}.npz")
    sheet = pd.DataFrame(
        {k: stored[k] for k in ("fold", "y", "time", "event", "group") if k in stored}
    )
    clinical = list(map(str, stored.get("clinical_names", ())))
    if clinical:
        sheet[clinical] = stored["clinical"]
    return stored["X"], sheet, clinical


def _public_scores(uses_clinical: bool, is_shuffled: bool, name: str) -> dict[str, float]:
    X, sheet, clinical = _public(name)
    settings = {"fold_column": "fold", "covariates": clinical if uses_clinical else []}
    settings |= {"label_column": "y", "outcome": "continuous"} if "y" in sheet else _SURVIVAL
    settings |= {"group_column": "group"} if "group" in sheet else {}
    if is_shuffled:
        order = np.random.default_rng(0).permutation(len(sheet))
        for column in sheet.columns.intersection(["y", "time", "event"]):
            sheet[column] = sheet[column].to_numpy()[order]
    judged = findings_of(X, sheet, **settings).judged
    interval = judged.overall.estimate.interval()
    scores = {method: held.estimate.score() for method, held in judged.by_method.items()}
    return {"search": interval.score, "low": interval.low} | scores


def _covered(kind: str, strength: float, seed: int) -> tuple[float, ...]:
    rng = np.random.default_rng([seed, round(10 * strength)])

    def draw(count: int) -> tuple[np.ndarray, pd.DataFrame]:
        X = rng.standard_t(5, (count, 200)) + rng.normal(size=(count, 20)).repeat(10, axis=1)
        signal = strength * X[:, :30].mean(axis=1) / 0.62
        times = rng.weibull(1.5, count) * np.exp(-signal / 1.5)
        ends = rng.uniform(0, 2.5, count)
        columns = {"time": np.minimum(times, ends).round(2), "event": times < ends}
        return X, pd.DataFrame(columns | {"y": signal + rng.standard_t(6, count)})

    settings = _SURVIVAL if kind == "survival" else {"label_column": "y"}
    found = findings_of(*draw(80), methods=_FEW_METHODS, **settings)
    X, fresh = draw(4000)
    predicted = found.finalists.model.predictions(X, allow=_ANY)
    if kind == "survival":
        truth = Survival.of(fresh["time"].to_numpy(), fresh["event"].to_numpy())
        score = C_INDEX(truth, RiskPrediction(predicted["risk"].to_numpy()))
        return *astuple(found.judged.overall.estimate.interval()), score, np.nan
    score = R2(
        Continuous.of(fresh["y"].to_numpy()), MeasurePrediction(predicted["predicted"].to_numpy())
    )
    held = fresh["y"].between(predicted["low"], predicted["high"]).mean()
    return *astuple(found.judged.overall.estimate.interval()), score, held


def _assay_scores(name: str) -> dict[str, float]:
    """Over three repeats. The single matrix is chosen on inner folds, for the default method."""
    folder = DATA / "assays" / name
    files = sorted(str(file) for file in folder.glob("*.csv") if file.stem != "sheet")
    settings = {"labels": str(folder / "sheet.csv"), "label_column": _ASSAYS[name], "repeats": 3}
    joined = findings_of(files, None, **settings)
    plain = findings_of(files, None, preprocess="impute,standardize", **settings)
    return {
        "together": joined.judged.overall.estimate.score(),
        "ridge together": joined.alone.together.estimate.score(),
        "best alone": joined.alone.best.estimate.score(),
        "concatenated": plain.judged.overall.estimate.score(),
    }
