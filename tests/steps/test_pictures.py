import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.metrics.pairwise import cosine_similarity

from dimred_dask import InputError
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.steps.predictors.classifier import ClassifierOptions
from dimred_dask.steps.predictors.nearest import Cosine
from dimred_dask.steps.preprocessing import pictures
from dimred_dask.steps.preprocessing.automatic import Reading, expanded
from dimred_dask.steps.preprocessing.transforms import Preprocess, checked_steps
from dimred_dask.steps.samples import PixelGrid, Samples
from dimred_dask.targets.classes import Classes

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 9, 7)).astype(float)


def samples_of(images, order):
    rows = np.array([image.ravel(order) for image in images])
    target = Classes.numbered(np.arange(len(images)) % 2)
    return Samples(Matrix.holding(rows), target, pixel_grid=PixelGrid(*images.shape[1:], order))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("is_held", [True, False])
def test_only_training_gets_shifted_and_mirrored_copies(order, is_held, monkeypatch):
    monkeypatch.setattr(pictures, "is_small", lambda *shape: is_held)
    train = samples_of(IMAGES, order)
    step = Preprocess("augment").fit(train)
    copies = step.for_training(train)
    assert_array_equal(copies.y, train.y.repeat(10))
    padded = np.pad(IMAGES[2], 1, "edge")
    shifted = [padded[r : r + 9, c : c + 7] for r, c in [(1, 1), (0, 1), (2, 1), (1, 0), (1, 2)]]
    expected = [image.ravel(order) for image in shifted + [np.fliplr(s) for s in shifted]]
    assert_array_equal(copies.matrix.take(slice(20, 30)).read(), expected)
    assert_array_equal(
        copies.matrix.take(np.r_[27, 21], np.r_[5, 2]).read()[0], expected[7][[5, 2]]
    )
    assert step.apply(train) is train.matrix


@pytest.mark.parametrize("order", "CF")
def test_illumination_is_that_of_tan_and_triggs(order):
    image = gaussian_filter(IMAGES[0] ** 0.2, 0.5) - gaussian_filter(IMAGES[0] ** 0.2, 2)
    image /= np.mean(np.abs(image) ** 0.1) ** 10
    image /= np.mean(np.minimum(np.abs(image), 10) ** 0.1) ** 10
    rows = samples_of(np.array([IMAGES[0], 3 * IMAGES[0], np.full((9, 7), 5.0)]), order)
    lit = Preprocess("illumination").fit(rows).apply(rows).collect()
    assert_allclose(lit[:2], [10 * np.tanh(image / 10).ravel(order)] * 2, atol=1e-9)
    assert not lit[2].any()


@pytest.mark.parametrize("asked", ["auto,augment", "augment,auto"])
def test_they_precede_the_scaling_of_auto(asked):
    reading = Reading(["impute", "unit_rows"])
    assert expanded(checked_steps(asked), reading) == ["impute", "augment", "unit_rows"]


def test_they_need_whole_pictures():
    whole = samples_of(IMAGES, "C")
    with pytest.raises(InputError, match="Give a folder of images"):
        Preprocess("augment").fit(Samples(whole.matrix))
    with pytest.raises(InputError, match="needs whole pictures"):
        Preprocess("illumination").fit(whole.with_matrix(whole.matrix.take(columns=slice(5))))
    with pytest.raises(InputError, match="before standardize"):
        checked_steps("standardize,augment")


def test_cosine_names_the_most_similar_about_the_mean():
    rng = np.random.default_rng(0)
    Z, new = rng.normal(3, size=(30, 5)), rng.normal(3, size=(20, 5))
    y = rng.choice([0, 1, 3], 30)
    found = Cosine(ClassifierOptions()).learn(Z, y, 4).label(new)
    similarities = cosine_similarity(new - Z.mean(axis=0), Z - Z.mean(axis=0))
    assert_array_equal(found.labels, y[similarities.argmax(axis=1)])
    assert_array_equal(found.labels, found.probabilities.argmax(axis=1))
    assert not found.probabilities[:, 2].any()
