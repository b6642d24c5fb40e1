"""A pretrained network that turns pictures into features: finding its files, and running it.

Only settings and weights are read, as JSON and as safetensors or ONNX. No code of a model's is run.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from dimred_dask.errors import InputError
from dimred_dask.storage.fingerprints import digest

_SETTINGS = ("config.json", "preprocessor_config.json", "processor_config.json")
# The first kind of which a model has any is used.
_WEIGHTS = (
    ("model*.safetensors", "model.safetensors.index.json"),
    ("model.onnx*", "onnx/model.onnx*"),
)
_PROJECTED = "image_embeds"
_TOKENS = "last_hidden_state"
_POOLED = "pooler_output"
_MOST_LEADING_TOKENS = 16  # of class, distillation and registers
_NO_CODE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}

Outputs = Mapping[str, np.ndarray]
Pooling = Literal["projection", "patch mean", "pooler"]


@dataclass(frozen=True)
class Network:
    name: str  # on the Hugging Face hub, or a folder
    revision: str | None  # the hub's commit
    fingerprint: str  # of its settings and weights
    pooling: Pooling = "pooler"  # Stores and models that name none have this one.

    @classmethod
    def find(cls, name: str, revision: str | None = None, *, download: bool) -> Self:
        """`name` may end in @ and a commit, branch or tag on the hub."""
        _require_extra()
        if (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.absolute()), None, _fingerprint(folder), _pooling_for(folder))
        name, _, asked = name.partition("@")
        folder = _from_hub(name, asked or revision, download)
        return cls(name, folder.name, _fingerprint(folder), _pooling_for(folder))

    @property
    def key(self) -> str:
        """Equal for networks that give the same features."""
        return digest(self.fingerprint, self.pooling)

    def __str__(self) -> str:
        return self.name if self.revision is None else f"{self.name} (at {self.revision[:8]})"

    def find_again(self, given: str | None) -> "Network":
        """The same weights on this machine: where they were, or where the user now says."""
        name = given or self.name
        found = self.find(name, self.revision if name == self.name else None, download=bool(given))
        found = replace(found, pooling=self.pooling)
        self.require_same(found)
        return found

    def require_same(self, other: "Network") -> None:
        if other.fingerprint != self.fingerprint:
            raise InputError(
                f"The features were made by the network {self}, and {other} has other weights or "
                "settings. Give --embed the first, or start again from the pictures."
            )
        if other.pooling != self.pooling:
            raise InputError(
                f"The network's {self.pooling} made some of these features, and its "
                f"{other.pooling} the others. Start again from the pictures."
            )

    def features(self, images: Sequence[Any], *, download: bool) -> np.ndarray:
        """A row for each of these RGB images, after the network's own preprocessing."""
        prepare, run = _loaded(self, download)
        with _blamed_on(self.name):
            # One at a time, so that no picture's features depend on the others' sizes.
            rows = [run(prepare(image)) for image in images]
        return np.concatenate(rows).astype(np.float32)


def _require_extra() -> None:
    if not all(map(find_spec, ("transformers", "torch", "onnxruntime"))):
        raise InputError('A network needs more packages: pip install "dimred-dask[embed]".')


def _from_hub(name: str, revision: str | None, download: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    options: dict[str, Any] = {"revision": revision, "local_files_only": not download}
    try:
        with disable_progress_bars():
            for patterns in _WEIGHTS:
                wanted = [*_SETTINGS, *patterns]
                if _weights(
                    folder := Path(snapshot_download(name, allow_patterns=wanted, **options))
                ):
                    break
    except Exception as error:  # The hub's client has errors of several unrelated types.
        if not download:
            raise InputError(
                f"The network {name} is not on this machine. Give --embed {name} to download it, "
                "or --embed with a folder that holds it."
            ) from error
        raise InputError(
            f"{name} is no folder, and the Hugging Face hub did not give it: {_first_line(error)} "
            "Check the name, such as facebook/dinov2-small, and the connection."
        ) from error
    return folder


def _weights(folder: Path) -> list[Path]:
    kinds = (
        sorted(file for pattern in patterns for file in folder.glob(pattern))
        for patterns in _WEIGHTS
    )
    return next(filter(None, kinds), [])


def _fingerprint(folder: Path) -> str:
    if not (weights := _weights(folder)):
        raise InputError(
            f"{folder} holds no model.safetensors or model.onnx. Weights in other formats can run "
            "code, so they are not read: convert them."
        )
    hashes = []
    for file in filter(Path.is_file, [*(folder / name for name in _SETTINGS), *weights]):
        with file.open("rb") as stream:
            hashes.append(hashlib.file_digest(stream, "sha256").digest())
    return digest(hashes)


@lru_cache(maxsize=1)
def _loaded(network: Network, download: bool) -> tuple[Callable, Callable]:
    """The preprocessing and the network. A worker finds the files for itself."""
    _require_extra()
    from PIL import Image
    from transformers.models.auto.image_processing_auto import AutoImageProcessor
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    folder = Path(network.name)
    if network.revision is not None:
        folder = _from_hub(network.name, network.revision, download)
    elif not folder.is_dir():
        raise InputError(f"A worker cannot see {folder}. Put the network where all workers can.")
    with _blamed_on(network.name):
        # Pillow is there on every machine, and the other backend resizes a little differently.
        processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **_NO_CODE)
        first = _weights(folder)[0]
        outputs = _onnx(first) if first.suffix == ".onnx" else _safetensors(folder, network.pooling)

        def prepare(image: Any) -> np.ndarray:
            return processor(image, return_tensors="np")["pixel_values"]

        def run(pixels: np.ndarray) -> np.ndarray:
            return _pooled(outputs(pixels), network.pooling, _n_patches(config, pixels))

        config = _config(folder)
        noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)
        once, again = (run(prepare(Image.fromarray(noise))) for _ in range(2))
    if not np.allclose(once, again, rtol=1e-4, atol=1e-5 * np.abs(once).max()):
        raise InputError(
            f"{network.name} gives one picture two different answers, so its features would be "
            "noise. Use another network; or for a saved model, fit it again."
        )
    return prepare, run


def _config(folder: Path) -> dict[str, Any]:
    file = folder / "config.json"
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _pooling_for(folder: Path) -> Pooling:
    """A network that was trained beside a text encoder has its features in a projection."""
    first = _weights(folder)[0]
    with _blamed_on(str(folder)):
        if first.suffix == ".onnx":
            projects = _PROJECTED in [output.name for output in _session(first).get_outputs()]
        else:
            config = _config(folder)
            projects = "text_config" in config or bool(_class_with_projection(config))
    return "projection" if projects else "patch mean"


def _class_with_projection(config: dict[str, Any]) -> str | None:
    names = config.get("architectures") or ()
    return next((name for name in names if name.endswith("VisionModelWithProjection")), None)


def _safetensors(folder: Path, pooling: Pooling) -> Callable[[np.ndarray], Outputs]:
    import torch
    import transformers

    config = _config(folder)
    own_class = _class_with_projection(config) if pooling == "projection" else None
    # A masked autoencoder hides patches at random, even out of training.
    unmasked = {"mask_ratio": 0.0} if "mask_ratio" in config and pooling != "pooler" else {}
    model, loading = getattr(transformers, own_class or "AutoModel").from_pretrained(
        folder,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
        **unmasked,
        **_NO_CODE,
    )
    # A layer that the file lacks gets random weights. Classifiers' files often lack the pooler.
    if others := [key for key in loading["missing_keys"] if "pooler" not in key]:
        raise ValueError(f"its file lacks the weights {min(others)}")
    wanted = [_TOKENS] if loading["missing_keys"] else [_PROJECTED, _POOLED, _TOKENS]
    model.eval()

    def run(pixels: np.ndarray) -> Outputs:
        inputs = {"pixel_values": torch.as_tensor(pixels)}
        if unmasked:  # Its patches then keep their order.
            inputs["noise"] = torch.arange(float(_n_patches(config, pixels)))[None]
        with torch.inference_mode():
            if pooling == "projection" and not own_class:
                features = model.get_image_features(**inputs)
                return {_PROJECTED: getattr(features, _POOLED, features).numpy()}
            outputs = (model if own_class else getattr(model, "vision_model", model))(**inputs)
        return {name: outputs[name].numpy() for name in wanted if name in outputs}

    return run


def _session(file: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The workers fill the cores.
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def _onnx(file: Path) -> Callable[[np.ndarray], Outputs]:
    session = _session(file)
    given = session.get_inputs()[0].name
    names = [output.name for output in session.get_outputs()]
    return lambda pixels: dict(
        zip(names, session.run(names, {given: pixels.astype(np.float32)}), strict=True)
    )


def _n_patches(config: dict[str, Any], pixels: np.ndarray) -> int:
    """0 if the network names no size of patch."""
    side = config.get("vision_config", config).get("patch_size")
    return (pixels.shape[-2] // side) * (pixels.shape[-1] // side) if isinstance(side, int) else 0


def _pooled(outputs: Outputs, pooling: Pooling, n_patches: int) -> np.ndarray:
    """A pooler may be untrained, and a first token only a corner. A mean is right for all."""
    order = (
        (_PROJECTED, _POOLED, _TOKENS) if pooling == "pooler" else (_PROJECTED, _TOKENS, _POOLED)
    )
    values = outputs[next((name for name in order if name in outputs), min(outputs))]
    if values.ndim != 3:
        return values.mean(axis=tuple(range(2, values.ndim)))
    if pooling == "pooler":
        return values[:, 0]
    n_leading = values.shape[1] - n_patches
    leads = n_patches and 0 < n_leading <= _MOST_LEADING_TOKENS
    return values[:, n_leading if leads else 0 :].mean(axis=1)


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot use {name} on pictures: {_first_line(error)} It must be an image model that "
            "the transformers library knows, with its preprocessor_config.json."
        ) from error


def _first_line(error: Exception) -> str:
    return f"{(str(error).strip() or type(error).__name__).splitlines()[0].rstrip('. ')}."
