"""What gets shared holds no patient's data that cannot be seen in it."""

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from dimred_dask import fit, load_model, search
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.prototypes import Prototypes, cells_of
from tests.studies import table, two_classes

POINTS = np.random.default_rng(0).normal(size=(200, 3))
IN_A_CORNER = POINTS[:, 0] * POINTS[:, 1] > 0


def nearest_row(folder, rows):
    """The least distance from any of these rows to a row of any array of the model."""
    arrays = (array[...] for _, array in zarr.open_group(folder / "arrays.zarr", mode="r").arrays())
    tables = [array for array in arrays if array.shape[1:] == rows.shape[1:]]
    centre = load_model(folder)._classifier.state().get("centre", 0)
    return min(cdist(rows, held + shift).min() for held in tables for shift in (0, centre))


@pytest.mark.parametrize("classifiers", [None, ["knn"]])
def test_a_model_holds_samples_only_if_asked_to_and_then_says_so(classifiers, study, tmp_path):
    summary = study(POINTS, labels=IN_A_CORNER, methods=["none"], classifiers=classifiers)
    assert summary["estimate"]["score"] > 0.85
    reduced = load_model(tmp_path / "run").transform(POINTS)
    is_named = classifiers is not None
    assert (nearest_row(tmp_path / "run/model", reduced) < 1e-6) == is_named
    assert ("holds 200 training samples" in " ".join(summary["notes"])) == is_named


def test_a_default_fit_holds_no_sample(tmp_path):
    values, labels = two_classes(30)
    table(values, label=labels).to_csv(tmp_path / "x.csv", index=False)
    model = fit(data=tmp_path / "x.csv", method="none", out=tmp_path / "model")
    assert nearest_row(tmp_path / "model", model.transform(table(values))) > 1


@pytest.mark.parametrize("shape", [(200, 3), (40, 300), (7, 1)])
def test_prototypes_are_means_of_three_to_five_samples_and_vote_by_their_kernels(shape):
    Z, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2
    fitted, cells = Prototypes(ClassifierOptions()).learn(Z, y, 3), cells_of(Z, y)
    assert set(np.bincount(cells)) <= {3, 4, 5}
    means = np.array([Z[cells == cell].mean(axis=0) for cell in range(cells.max() + 1)])
    assert cdist(means, fitted.prototypes + fitted.centre).min(axis=1).max() < 1e-9
    squares = cdist(Z, means[cells], "sqeuclidean")
    kernels = np.exp((squares.min(axis=1, keepdims=True) - squares) / fitted.width)
    densities = np.column_stack([kernels[:, y == 0].mean(1), kernels[:, y == 1].mean(1), 0 * y])
    odds = densities**fitted.sharpness
    assert_allclose(fitted.label(Z).probabilities, odds / odds.sum(1, keepdims=True), atol=1e-9)
    assert np.median(np.abs(np.log(odds[:, 0] / odds[:, 1]))) == pytest.approx(4, abs=0.5)


@pytest.mark.slow
def test_figure_files_name_no_sample_and_no_unused_column_is_copied(tmp_path):
    values, labels = two_classes(30)
    ids = [f"biopsy-{number}" for number in range(30)]
    frame = table(values, sample=ids, label=labels, address=[f"{n} Elm Road" for n in range(30)])
    search(frame, methods=["lda"], out=tmp_path)
    figures = [*tmp_path.glob("figures/*.svg"), *tmp_path.glob("figures/*.pdf")]
    assert len(figures) > 10
    assert [file.name for file in figures if b"biopsy" in file.read_bytes()] == []
    assert "biopsy-7: case" in (tmp_path / "report.html").read_text()
    assert set(pd.read_parquet(tmp_path / "work/data/samples.parquet")) == {"sample", "label"}
