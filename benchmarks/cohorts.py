"""A model on other data: a second cohort, values on another scale, batches, and novel classes."""

import tempfile
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.accuracy import arena_file
from benchmarks.inputs import DATA
from benchmarks.measure import Row
from dimred_dask import InputError, fit, load_model, read, search
from dimred_dask.model.model import Model

_COHORTS = DATA / "cohorts"
_SHARE = 0.05


def run(tiny: bool) -> list[Row]:
    if tiny:
        return _golub(methods=["fisher+lda"])
    return _golub() + _false_alarms()


def batches_and_novel_classes(tiny: bool) -> list[Row]:
    return [] if tiny else _batches() + _novel_classes()


def _golub(**settings: Any) -> list[Row]:
    sheet = {"labels": _COHORTS / "golub_sheet.csv", "label_column": "cancer"}
    summary, model = _searched(
        _COHORTS / "golub_train.tsv.gz", prefer="smallest", **sheet, **settings
    )
    test = read(_COHORTS / "golub_test.tsv.gz", **sheet)
    untouched = 100 * balanced_accuracy_score(test.labels, model.predict(test))
    detail = f"{summary['design']['n_used']} probes; {_said(model, test)}"
    rows = [Row("Golub's second cohort", "balanced accuracy", untouched, 85, None, detail)]
    changes = {
        "logged": np.log2(np.maximum(test.X, 1)),
        "z-scored": (test.X - test.X.mean(axis=0)) / test.X.std(axis=0),
        "halved": test.X / 2,
    }
    for name, X in changes.items():
        changed = replace(test, X=X)
        plain, mended = (
            100
            * balanced_accuracy_score(
                test.labels, model.predict(changed, rescale=how, allow=[] if how else "shift")
            )
            for how in (None, "cohort")
        )
        detail = f"{_said(model, changed)}; {plain:.1f} as it is"
        rows.append(
            Row(
                f"The same, {name} and rescaled",
                "balanced accuracy",
                mended,
                untouched - 7,
                None,
                detail,
            )
        )
    return rows


def _false_alarms() -> list[Row]:
    """Each outer fold of each set, under a model of all features and one of ten."""
    models = {"ridge": {}, "fisher+lda": {"n_features_to_select": 10}}
    tries, unknown, centred = [], [], []
    for name in pd.read_csv(DATA / "arena" / "peers.csv", index_col=0).index:
        data = read(arena_file(name))
        X, y = np.asarray(data.X, dtype=float), data.labels.astype(str)
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
            for method, params in models.items():
                model = _fitted(X[train], y[train], data.image_shape, method=method, params=params)
                cohorts = X[test], X[test[:1]], X[test] / 2, (X[test] - X.mean()) / X.std()
                tries.append([_is_refused(model, cohort) for cohort in cohorts])
                unknown.append(not tries[-1][0] and model.predict(X[test]) == "unknown")
                centred.append(_is_refused_as_one_class(model, X[test], y[test]))
    fold, single, halved, scaled = 100 * np.mean(tries, axis=0)
    detail = (
        f"{len(tries)} tries; one sample {single:.1f}, halved {halved:.0f}, z-scored {scaled:.0f}"
    )
    lost = np.hstack(unknown)
    mixed, pure = 100 * np.nanmean(centred, axis=0)
    return [
        Row("A held-out fold of the arena", "percent refused", fold, None, 0, detail),
        Row(
            "Its samples",
            "percent unknown",
            100 * lost.mean(),
            None,
            1,
            f"{lost.sum()} of {len(lost)}",
        ),
        Row(
            "The fold, rescaled",
            "percent refused",
            mixed,
            None,
            None,
            f"its largest class alone {pure:.0f}",
        ),
    ]


def _is_refused_as_one_class(model: Model, X: np.ndarray, y: np.ndarray) -> list[float]:
    """For the whole fold and for its largest class; NaN where they are too few to rescale."""
    cohorts = X, X[y == pd.Series(y).mode()[0]]
    return [
        _is_refused(model, rows, rescale="cohort") if len(rows) >= 10 else np.nan
        for rows in cohorts
    ]


def _batches() -> list[Row]:
    sheet = pd.read_csv(_COHORTS / "stem_sheet.csv")
    studies = dict.fromkeys(["group_column", "fold_column", "batch_column"], "study")

    def score(labels: pd.DataFrame, *steps: str) -> float:
        settings = {"labels": labels, "label_column": "celltype", "preprocess": ["auto", *steps]}
        summary = _searched(_COHORTS / "stem.csv.gz", **settings, **studies)[0]
        return 100 * float(np.mean(list(summary["by_batch"].values())))

    plain, corrected = score(sheet), score(sheet, "correct_batches")
    by_study, nulls = sheet.groupby("study")["celltype"], []
    for seed in range(10):
        shuffled = by_study.transform(np.random.default_rng(seed).permutation)
        nulls.append(score(sheet.assign(celltype=shuffled), "correct_batches"))
    detail = (
        f"chance is 33.3; standard error {pd.Series(nulls).sem():.1f} over {len(nulls)} shuffles"
    )
    measure = "mean score of the studies"
    return [
        Row("stem, corrected", measure, corrected, plain, None, "the target is without correction"),
        Row(
            "The same, shuffled within studies", measure, float(np.mean(nulls)), None, None, detail
        ),
    ]


def _novel_classes() -> list[Row]:
    cells, faces = read(_COHORTS / "kang.h5ad", label_column="cell_type"), read(DATA / "ORL.mat")
    people = np.unique(faces.labels)
    halves = [np.random.default_rng(seed).permutation(people)[:20] for seed in range(5)]
    designs = {
        "kang, each cell type": (cells, [[name] for name in np.unique(cells.labels)]),
        "ORL, half the people": (faces, halves),
    }
    rows = []
    for work, (data, choices) in designs.items():
        shares = 100 * np.array([_rejected(data, np.isin(data.labels, own)) for own in choices])
        lost, caught, plain = shares.mean(axis=0)
        each = ", ".join(f"{share:.0f}" for share in shares[:, 1])
        detail = f"each {each}; the target is a probability threshold that loses as many"
        rows += [
            Row(
                f"{work} left out",
                "percent of known lost",
                lost,
                None,
                10,
                f"at most {shares[:, 0].max():.1f}",
            ),
            Row(f"{work} left out", "percent of novel samples caught", caught, plain, None, detail),
        ]
    return rows


def _rejected(data: Any, strange: np.ndarray) -> tuple[float, float, float]:
    """A default search on 70% of the known samples. The threshold is set on the test samples."""
    trains = ~strange & (pd.Series(data.labels).groupby(data.labels).cumcount() % 10 < 7).to_numpy()

    def part(rows: np.ndarray) -> Any:
        kept = {"feature_names": data.feature_names, "image_shape": data.image_shape}
        return type(data)(data.X[rows], data.labels[rows], image_order=data.image_order, **kept)

    model = _searched(part(np.flatnonzero(trains)))[1]
    known, others = part(np.flatnonzero(~strange & ~trains)), part(np.flatnonzero(strange))
    lost, caught = (np.mean(model.predict(X, reject=_SHARE) == "unknown") for X in (known, others))
    sure, unsure = (model.predict_proba(X).max(axis=1) for X in (known, others))
    return lost, caught, float(np.mean(unsure < np.quantile(sure, lost)))


def _searched(data: Any, **settings: Any) -> tuple[dict[str, Any], Model]:
    with tempfile.TemporaryDirectory() as out:
        return search(data, out=out, **settings), load_model(out)


def _fitted(X: np.ndarray, y: np.ndarray, shape: Any, **settings: Any) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := f"{folder}/data.npz", X=X, y=y)
        out = f"{folder}/model"
        return fit(data=file, out=out, image_shape=shape, **settings)


def _is_refused(model: Model, X: Any, **options: Any) -> bool:
    try:
        model.transform(X, **options)
    except InputError:
        return True
    return False


def _said(model: Model, X: Any) -> str:
    return "refused" if _is_refused(model, X) else "not refused"
