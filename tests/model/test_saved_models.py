"""Fit, save, and apply to next month's samples."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from dimred_dask import InputError, fit, load_model, read
from dimred_dask.commands.apply.run import run as apply_model
from dimred_dask.model import profiling
from dimred_dask.model.shift import overlap
from dimred_dask.settings.model_use import Application
from tests.samples import blobs, write_table

X, Y = blobs(90, 8)
X += 8
TRAIN, NEW = slice(0, None, 2), slice(1, None, 2)
FRAME = pd.DataFrame(X[NEW], columns=[f"g{j}" for j in range(8)])


@pytest.fixture
def fitted(tmp_path):
    def fitted(method, X=X[TRAIN], y=Y[TRAIN], **settings):
        data = write_table(tmp_path / "train.csv", X, y)
        return fit(data=data, method=method, out=tmp_path / "model", **settings)

    return fitted


@pytest.fixture
def applied(tmp_path):
    def applied(frame):
        frame.to_csv(tmp_path / "new.csv", index=False)
        paths = {
            "model": tmp_path / "model",
            "data": tmp_path / "new.csv",
            "out": tmp_path / "out.csv",
        }
        result = apply_model(Application(**paths, overwrite=True))
        return pd.read_csv(tmp_path / "out.csv"), result.notes

    return applied


@pytest.mark.parametrize("classifier", ["1nn", "knn", "centroid", "logistic"])
def test_a_saved_model_equals_the_fitted_one_and_holds_no_pickle(classifier, fitted, tmp_path):
    steps = "impute,log1p,log_cpm,top_variance:7,standardize,unit_rows"
    model = fitted(
        "fisher+rssdaie",
        params={"n_features_to_select": 5},
        preprocess=steps,
        classifier=classifier,
    )
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.transform(FRAME), model.transform(FRAME))
    assert_array_equal(loaded.predict(FRAME), model.predict(X[NEW]))
    names = {path.name for path in (tmp_path / "model").iterdir()} - {".lock"}
    assert names == {"dimred.json", "model.json", "arrays.zarr", "features.csv"}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_equal_scikit_learns(n_classes, fitted, applied, tmp_path):
    y = Y[TRAIN] % n_classes
    Z, new = ((A - X[TRAIN].mean(axis=0)) / X[TRAIN].std(axis=0) for A in (X[TRAIN], X[NEW]))
    peers = {
        "1nn": KNeighborsClassifier(1),
        "centroid": NearestCentroid(),
        "knn": KNeighborsClassifier(5),
        "logistic": LogisticRegression(class_weight="balanced"),
    }
    for name, peer in peers.items():
        fitted("none", y=y, classifier=name)
        table = applied(FRAME)[0]
        if name in ("knn", "logistic"):  # Calibration changes how sure they are, and no label.
            shares = load_model(tmp_path / "model")._classifier.label(new).probabilities
            assert_allclose(shares, peer.fit(Z, y).predict_proba(new), atol=0.02)
        else:
            assert_array_equal(table["predicted"], peer.fit(Z, y).predict(new))


def test_features_are_matched_by_name_and_a_missing_one_is_named(fitted, applied):
    fitted("lda")
    plain, notes = applied(FRAME)
    shares = [f"probability_{code}" for code in range(3)]
    assert list(plain) == ["sample", "predicted", *shares, "component_1", "component_2"]
    assert (plain["predicted"] == Y[NEW]).mean() > 0.8
    assert notes == []
    assert applied(FRAME.iloc[:, ::-1].assign(extra=np.nan))[0].equals(plain)
    with pytest.raises(InputError, match=r"lacks 1 of the 8 features.*'g3'"):
        applied(FRAME.drop(columns="g3"))


def test_a_selector_needs_only_its_features_unless_a_step_sums_over_rows(fitted, applied):
    fitted("fisher", params={"n_features_to_select": 2})
    plain = applied(FRAME)[0]
    assert applied(FRAME[plain.columns[-2:]])[0].equals(plain)
    fitted("fisher", params={"n_features_to_select": 2}, preprocess="log_cpm")
    with pytest.raises(InputError, match="lacks 6 of the 8"):
        applied(FRAME[plain.columns[-2:]])


def test_samples_on_another_scale_are_refused(fitted, applied):
    fitted("lda")
    with pytest.raises(InputError, match="do not fit the training data"):
        applied(2**FRAME)


def test_an_unsupervised_fit_needs_no_labels_and_writes_its_ranking(fitted, applied, tmp_path):
    model = fitted("variance", y=None, params={"n_features_to_select": 3})
    ranking = pd.read_csv(tmp_path / "model" / "features.csv")
    assert ranking["feature"].tolist() == [f"g{j}" for j in np.argsort(-X[TRAIN].var(axis=0))]
    assert set(applied(FRAME)[0]) == {"sample", *ranking["feature"][:3]}
    with pytest.raises(InputError, match="without labels"):
        model.predict(FRAME)


def test_a_model_does_not_grow_past_its_gallery(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(profiling, "_MAX_ROWS", 100)
    monkeypatch.setattr(overlap, "MOST_REMEMBERED", 100)
    sizes = []
    for n_samples in (500, 5000):
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        settings = {"max_gallery": 100, "classifier": "knn", "params": {"max_iter": 2}}
        model = fitted("rssdaie", *blobs(n_samples, 4), **settings)
        arrays = (tmp_path / "model").rglob("*")
        sizes.append(
            sum(f.stat().st_size for f in arrays if f.is_file() and "strange" not in str(f))
        )
    assert sizes[1] < 1.05 * sizes[0]
    assert "of the 5,000 labelled rows" in " ".join(model.diagnostics["notes"])


def test_a_damaged_or_newer_model_is_refused(fitted, tmp_path):
    fitted("pca")
    next(tmp_path.glob("model/arrays.zarr/step1_components/c/*/*")).unlink()
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "model")
    manifest = tmp_path / "model" / "dimred.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize(("trained_on", "new"), [("faces", "faces.mat"), ("faces.mat", "big")])
def test_images_are_matched_across_formats_and_sizes(trained_on, new, tmp_path):
    images = np.random.default_rng(0).integers(256, size=(9, 4, 3), dtype=np.uint8)
    people = np.arange(9) // 3
    savemat(tmp_path / "faces.mat", {"fea": images.reshape(9, -1, order="F"), "gnd": people})
    for folder, zoom in (("faces", 1), ("big", 5)):
        for number, image in enumerate(images):
            (person := tmp_path / folder / str(people[number])).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.repeat(zoom, 0).repeat(zoom, 1)).save(person / f"{number}.png")
    model, out = tmp_path / "model", tmp_path / "out.csv"
    fit(
        data=tmp_path / trained_on,
        method="none",
        image_shape="4x3",
        classifier="1nn",
        out=model,
    )
    apply_model(Application(model=model, data=tmp_path / new, out=out))
    assert_array_equal(pd.read_csv(out)["predicted"], people)
    with pytest.raises(InputError, match="images of 4x3, and these are 3x4"):
        load_model(model).predict(read(tmp_path / "faces", image_shape="3x4"))
