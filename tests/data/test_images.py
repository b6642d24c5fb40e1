"""Folders of images as face sets come."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from dimred_dask import read

PIXELS = np.random.default_rng(2).integers(0, 256, (4, 6, 5), dtype=np.uint8)


@pytest.fixture
def saved(tmp_path):
    def saved(names, pixels=PIXELS, **options):
        for name, image in zip(names, pixels, strict=False):
            (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(tmp_path / "set" / name, **{"format": "PNG"} | options)
        return tmp_path / "set"

    return saved


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        "ann/1.png ann/2.png bob/1.png bob/2.png",
        "all/faces/ann/1.png all/faces/ann/2.png all/faces/bob/1.png all/faces/bob/2.png",
        "Test/ann/1.png Train/ann/1.png Train/bob/1.png val/bob/1.png",
        "ann/test/1.png ann/train/1.png bob/test/1.png bob/train/1.png",
        "ann/may/1.png ann/may/2.png bob/june/1.png bob/may/1.png",
        "ann.glasses ann.sad bob.glasses.png bob.sad",
    ],
)
def test_the_classes_are_the_people(names, zipped, saved):
    folder = saved(names.split())
    data = read(shutil.make_archive(folder, "zip", folder) if zipped else folder)
    assert_array_equal(data.X, PIXELS.reshape(4, -1))
    assert list(data.labels) == ["ann", "ann", "bob", "bob"]
    assert ("split" in data.columns) == ("rain" in names)


def test_frames_that_yale_b_sets_aside_are_no_faces(saved):
    data = read(saved(["p/p_A+005.pgm", "p/p_P00_Ambient.pgm", "p/p_A+010.pgm.bad"], format="PPM"))
    assert list(data.sample_ids) == ["p/p_A+005.pgm"]
    assert "Ambient" in data.notes[0]


@pytest.mark.parametrize("format", ["TIFF", "PNG"])
def test_a_turned_image_keeps_its_proportions(format, saved):
    exif = Image.Exif()
    exif[0x0112] = 8
    data = read(saved([f"a.{format}"], format=format, exif=exif))
    assert_array_equal(data.X.reshape(data.image_shape), np.rot90(PIXELS[0]))


def test_depths_transparency_and_pages_are_told(saved):
    ink = np.zeros((6, 5, 4), np.uint8)
    ink[0, 0, 3] = 255
    saved(["1.png", "2.png"], [ink, PIXELS[0].astype(np.uint16) * 200])
    data = read(
        saved(["3.tif"], format="TIFF", save_all=True, append_images=[Image.new("L", (5, 6))])
    )
    assert list(data.X[0, :2]) == [0, 255]
    for words in ("8 bits a pixel", "first page of '3.tif'", "transparent parts of '1.png'"):
        assert any(words in note for note in data.notes)


def test_links_give_no_image_twice(saved):
    folder = saved(["ann/1.png", "bob/1.png"])
    (folder / "ann" / "up").symlink_to(folder)
    (folder / "alias").symlink_to(folder / "bob")
    data = read(folder)
    assert list(data.sample_ids) == ["ann/1.png", "bob/1.png"]
    assert "Did not follow" in data.notes[-1]
