"""Figures on real data, measured independently of this implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.pipeline import Pipeline

from dimred_dask import METHODS, PCA, GridSearch, read

# Accuracy in percent on Yale and ORL: 20 splits, PCA to full rank, defaults, d = classes - 1.
FACES = [
    ("dagda", {}, 80.3, 95.7),
    ("slda", {}, 71.6, 92.8),
    ("slda", {"reg": 0}, 38.3, 81.9),
    ("dagdne", {}, 75.5, 96.8),
    ("dne", {}, 66.2, 94.5),
    ("lpp", {}, 46.6, 87.1),
    ("npe", {}, 47.6, 88.4),
    ("udp", {}, 54.6, 91.2),
    ("pca", {}, 60.8, 90.9),
    ("none", {}, 62.9, 91.1),
    ("lda", {}, 84.8, 97.8),
]


@pytest.mark.filterwarnings("ignore::dimred_dask.errors.DimredWarning")
@pytest.mark.parametrize(("file", "n_train", "column"), [("Yale.mat", 7, 2), ("ORL.mat", 6, 3)])
def test_face_accuracies_are_within_three_standard_errors(file, n_train, column, shared_data):
    data, rng = read(shared_data / file), np.random.default_rng(0)
    people = [np.flatnonzero(data.labels == person) for person in np.unique(data.labels)]
    drawn = [rng.permuted(people, axis=1) for _ in range(20)]
    splits = [(rows[:, :n_train].ravel(), rows[:, n_train:].ravel()) for rows in drawn]
    steps = [
        METHODS[name](n_components=len(people) - 1, **params) if name != "none" else "passthrough"
        for name, params, *_ in FACES
    ]
    pipeline = Pipeline([("full", PCA()), ("method", "passthrough")])
    results = (
        GridSearch(pipeline, {"method": steps}, cv=splits).fit(data.X, data.labels).cv_results_
    )
    ours, theirs = 100 * results["mean_test_score"], np.array([row[column] for row in FACES])
    # Both figures are means of 20 other splits, so their difference has sqrt(2) times the error.
    error = np.sqrt(2) * 100 * results["std_test_score"] / np.sqrt(19)
    assert (np.abs(ours - theirs) <= 3 * error).all()


@pytest.mark.parametrize(
    ("name", "params", "scores", "tolerance", "order"),
    [
        ("variance", {}, [0.68112, 0.18871, 3.09550, 0.57713], 1e-5, [3, 1, 4, 2]),
        (
            "lowrank",
            {"error_weight": 1.6},
            [3.60684, 4.10945, 1.88862, 1.87455],
            1e-5,
            [4, 3, 1, 2],
        ),
        ("sparse", {}, [0.50864, 0.51308, 0.05684, 0.04017], 1e-5, [4, 3, 1, 2]),
        # Iris has tied distances, which rounding settles.
        ("laplacian", {"metric": "cosine"}, [0.366, 0.383, 0.045, 0.039], 1e-3, [4, 3, 1, 2]),
        ("laplacian", {}, [0.027, 0.100, 0.005, 0.020], 1e-3, [3, 4, 1, 2]),
        ("fisher", {}, [1.62265, 0.66884, 16.05661, 13.06132], 1e-5, [3, 4, 1, 2]),
    ],
)
def test_iris_scores(name, params, scores, tolerance, order):
    selector = METHODS[name](**params).fit(*load_iris(return_X_y=True))
    assert_allclose(np.abs(selector.scores_), scores, atol=tolerance)
    assert (selector.order_ + 1).tolist() == order
