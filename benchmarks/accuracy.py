"""The default search on five sets that played no part in choosing its defaults."""

import json
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import inputs
from benchmarks.measure import Row, measure

_SETS = ["ALLAML.mat", "GLIOMA.mat", "Prostate-GE.mat", "ORL.mat", "waveform.csv"]


def run(tiny: bool) -> list[Row]:
    rows, gaps, variances = [], [], []
    for name in ["GLIOMA.mat"] if tiny else _SETS:
        with tempfile.TemporaryDirectory() as out:
            command = [
                sys.executable,
                "-m",
                "dimred_flows.cli",
                "search",
                inputs.DATA / name,
                "--out",
                out,
            ]
            command += ["--methods", "lda", "--no-tracking"] if tiny else []
            usage = measure(lambda: subprocess.run(command, capture_output=True, check=True))  # noqa: B023
            predictions = pd.read_csv(f"{out}/predictions.csv")
            with open(f"{out}/summary.json") as file:
                best = json.load(file)["best"]["method"]
        ours, theirs = _fold_scores(inputs.public(name)[0], predictions).T
        gaps.append(np.mean(ours - theirs))
        variances.append(np.var(ours - theirs, ddof=1) / len(ours))
        detail = f"ours {ours.mean():.1%} ({best}), scikit-learn's {theirs.mean():.1%}; {usage}"
        rows.append(Row(f"Default search on {name}", "wall seconds", usage.wall, None, 180, detail))
    error = np.sqrt(np.sum(variances)) / len(gaps)
    measured = "balanced accuracy above a nested scikit-learn search, points"
    detail = f"paired standard error {100 * error:.2f}"
    return [*rows, Row("Mean of those sets", measured, 100 * np.mean(gaps), 0, None, detail)]


def _fold_scores(X: np.ndarray, predictions: pd.DataFrame) -> np.ndarray:
    """Our score and scikit-learn's on each of our outer folds."""
    y, scores = predictions["label"].to_numpy(), []
    for _, part in predictions.groupby("fold"):
        train = predictions.index.difference(part.index)
        peer = _peer(2 * len(train) // 3, X.shape[1]).fit(X[train], y[train])
        guesses = part["predicted"], peer.predict(X[part.index])
        scores.append([balanced_accuracy_score(part["label"], guess) for guess in guesses])
    return np.array(scores)


def _peer(n_train: int, n_features: int) -> GridSearchCV:
    counts = [k for k in (5, 10, 20, 50, 200, 500) if k < n_features]
    widths = [d for d in (2, 5, 10, 20, 50, 100) if d < min(n_train - 5, n_features)]
    pca = {"first": [PCA(svd_solver="full")], "first__n_components": widths}
    grid = [
        {"first": [SelectKBest()], "first__k": counts},
        pca,
        pca | {"second": [LinearDiscriminantAnalysis()]},
    ]
    steps = [("scale", StandardScaler()), ("first", "passthrough"), ("second", "passthrough")]
    pipeline = Pipeline([*steps, ("nearest", KNeighborsClassifier(1))])
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return GridSearchCV(pipeline, grid, cv=folds, scoring="balanced_accuracy")
