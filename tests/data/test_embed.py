"""Pictures through a real pretrained network, and through small ones that the tests make."""

import json
import shutil
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from dimred_dask import InputError, load_model, read, search
from dimred_dask.data.images import networks
from dimred_flows.cli import main
from tests.needs import missing

pytestmark = pytest.mark.slow

DINO = "facebook/dinov2-small"
QUICK = {"methods": {"lda": {"reg": 1.0}}, "validation": {"outer": 2, "inner": 1}}


@pytest.fixture(scope="module")
def transformers():
    if not find_spec("transformers"):
        missing("The extra called embed is not installed.")
    import transformers

    return transformers


@pytest.fixture(scope="module")
def tiny(transformers, tmp_path_factory):
    """A classifier's file, which like most has no weights for the pooler."""
    import torch

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 16, "patch_size": 8}
    config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    folder = tmp_path_factory.mktemp("tiny")
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture
def colours(tmp_path):
    """Two classes that are equally grey, in pictures of all sizes."""
    rng = np.random.default_rng(0)
    for name, colour in {"red": (200, 50, 50), "green": (50, 126, 50)}.items():
        (folder := tmp_path / "pictures" / name).mkdir(parents=True)
        for number in range(6):
            pixels = colour + rng.integers(-20, 20, (20 + number, 30 - number, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
    return tmp_path / "pictures"


def test_a_real_network_on_a_cluster_labels_new_faces(
    transformers, shared_data, scheduler_address, tmp_path, monkeypatch, no_report
):
    import torch

    monkeypatch.chdir(tmp_path)
    faces, whole = shared_data / "formats" / "faces", shutil.ignore_patterns
    shutil.copytree(faces, "old", ignore=whole("[6-9].pgm", "10.pgm"))
    shutil.copytree(faces, "new", ignore=whole("[1-8].pgm"))
    where = ["--scheduler", scheduler_address, "--no-tracking"]
    assert main(["ingest", "old", "--embed", DINO, "--out", "store", *where]) == 0
    network = search("store", out="run", **QUICK)["network"]
    assert (network["name"], len(network["revision"])) == (DINO, 40)
    assert main(["apply", "run", "new", "--out", "labelled.csv"]) == 0
    said = pd.read_csv("labelled.csv")
    assert list(said["predicted"]) == list(said["sample"].str.partition("/")[0])

    stored = read("store")
    processor = transformers.models.auto.image_processing_auto.AutoImageProcessor
    prepare, model = processor.from_pretrained(DINO), transformers.AutoModel.from_pretrained(DINO)
    picture = Image.open(f"old/{stored.sample_ids[7]}").convert("RGB")
    with torch.no_grad():
        theirs = model(**prepare(picture, return_tensors="pt")).last_hidden_state[0, 1:]
    assert_allclose(stored.X[7], theirs.mean(axis=0), atol=1e-3)
    pinned = read("new", embed=f"{DINO}@{network['revision']}").origin.network
    assert (pinned.name, pinned.revision) == (DINO, network["revision"])


def test_colour_is_kept_and_each_picture_is_embedded_once(tiny, colours, tmp_path, monkeypatch):
    def counted(self, images, **options):
        seen.extend(images)
        return features(self, images, **options)

    seen, features = [], networks.Network.features
    monkeypatch.setattr(networks.Network, "features", counted)
    settings = QUICK | {"embed": tiny, "out": tmp_path / "run"}
    assert search(colours, **settings)["estimate"]["score"] == 1
    assert len(seen) == 12
    summary = search(colours, **settings, corrupt="occlusion:0.5:1")
    assert [np.any(image) for image in seen[12:]] == [False] * 6
    assert summary["corruption"]["clean_score"] == 1 > summary["corruption"]["spoiled_score"]
    assert "data:image/png" in (tmp_path / "run" / "report.html").read_text()
    assert set(load_model(tmp_path / "run").predict(read(colours / "red", embed=tiny))) == {"red"}


def test_rows_of_pixels_equal_their_files(tiny, tmp_path):
    from scipy.io import savemat

    grey = np.random.default_rng(0).integers(0, 256, (12, 20), np.uint8)
    Image.fromarray(grey).save(tmp_path / "one.png")
    savemat(tmp_path / "rows.mat", {"fea": np.tile(grey.ravel("F"), (3, 1))})
    rows = read(tmp_path / "rows.mat", image_shape="12x20", embed=tiny)
    assert_allclose(rows.X[:1], read(tmp_path / "one.png", embed=tiny).X)
    with pytest.raises(InputError, match="Give --image-shape"):
        read(tmp_path / "rows.mat", embed=tiny)


def test_a_model_insists_on_its_own_weights_and_downloads_nothing_unasked(
    tiny, colours, tmp_path, monkeypatch, capsys
):
    def applied(*flags):
        status = main(["apply", "model", str(colours), "--out", "o.csv", "--overwrite", *flags])
        return status, capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny, "net")
    flags = ["--method", "lda", "--embed", "net", "--out", "model", "--no-tracking"]
    assert main(["fit", str(colours), *flags]) == 0
    assert applied()[0] == 0
    (tmp_path / "net/config.json").write_text((tiny / "config.json").read_text() + " ")
    assert "has other weights or settings" in applied()[1]
    shutil.rmtree("net")
    assert "not on this machine" in applied()[1]
    assert applied("--embed", str(tiny))[0] == 0
    with pytest.raises(InputError, match="The model takes pictures"):
        load_model("model").predict(np.ones((2, 400)))


def test_no_code_and_no_pickle_of_a_models_is_run(tiny, colours, tmp_path):
    folder, proof = shutil.copytree(tiny, tmp_path / "net"), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(proof)!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(InputError, match="Cannot use"):
        read(colours, embed=folder)
    assert not proof.exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="Weights in other formats can run code"):
        read(colours, embed=folder)


def test_onnx_weights_are_run_after_the_networks_preprocessing(tiny, colours, tmp_path):
    import onnx.parser

    (folder := tmp_path / "net").mkdir()
    shutil.copy(tiny / "preprocessor_config.json", folder)
    graph = """<ir_version: 8, opset_import: ["" : 17]>
        means (float[1, 3, 16, 16] pixel_values) => (float[1, 3, 1, 1] pooler_output)
        { pooler_output = GlobalAveragePool(pixel_values) }"""
    onnx.save(onnx.parser.parse_model(graph), folder / "model.onnx")
    red = read(colours / "red", embed=folder).X
    assert_allclose(red.mean(axis=0), np.array([200, 50, 50]) / 127.5 - 1, atol=0.02)


VISION = {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 16, "patch_size": 4}
SIZES = {"hidden_size": 16, "intermediate_size": 16}


def saved(model, tiny, folder):
    model.eval().save_pretrained(folder)
    shutil.copy(tiny / "preprocessor_config.json", folder)
    return folder


@pytest.mark.parametrize("kind", ["ViT", "ViTMAE", "IJepa", "CLIP", "CLIPVision"])
def test_each_kind_is_pooled_by_its_own_rule(transformers, tiny, tmp_path, kind):
    import torch

    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "one.png")
    given = torch.as_tensor(pixels / 127.5 - 1, dtype=torch.float32).permute(2, 0, 1)[None]
    settings = VISION | SIZES
    if kind == "CLIP":
        text = SIZES | {"num_hidden_layers": 1, "num_attention_heads": 2}
        settings = {"vision_config": settings, "text_config": text, "projection_dim": 5}
    name = "CLIPVisionModelWithProjection" if kind == "CLIPVision" else f"{kind}Model"
    model = getattr(transformers, name)(getattr(transformers, f"{kind}Config")(**settings))
    data = read(tmp_path / "one.png", embed=saved(model, tiny, tmp_path / "net"))
    with torch.no_grad():
        if kind.startswith("CLIP"):
            expected = model.visual_projection(model.vision_model(given).pooler_output)
        else:
            model.config.mask_ratio = 0.0
            expected = model(given).last_hidden_state[:, -16:].mean(axis=1)
    assert_allclose(data.X, expected, atol=1e-4)
    assert data.origin.network.pooling == ("projection" if "CLIP" in kind else "patch mean")


def test_a_stored_network_keeps_its_pooler_unless_that_is_random(transformers, tiny, tmp_path):
    import torch

    def as_stored(model, name):
        found = networks.Network.find(str(saved(model, tiny, tmp_path / name)), download=False)
        return networks.Network(found.name, None, found.fingerprint).find_again(None)

    white = [Image.new("RGB", (16, 16), "white")]
    model = transformers.ViTModel(transformers.ViTConfig(**VISION | SIZES))
    features = as_stored(model, "vit").features(white, download=False)
    with torch.no_grad():
        assert_allclose(features, model(torch.ones(1, 3, 16, 16)).pooler_output, atol=1e-5)
    masked = transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION | SIZES))
    with pytest.raises(InputError, match="two different answers"):
        as_stored(masked, "mae").features(white, download=False)
