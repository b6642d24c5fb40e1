"""A pretrained network that turns pictures into features: finding its files, and running it.

Only settings and weights are read, as JSON and as safetensors or ONNX. No code of a model's is run.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from dimred_dask.errors import InputError
from dimred_dask.storage.fingerprints import digest

_SETTINGS = ("config.json", "preprocessor_config.json", "processor_config.json")
# The first kind of which a model has any is used.
_WEIGHTS = (
    ("model*.safetensors", "model.safetensors.index.json"),
    ("model.onnx*", "onnx/model.onnx*"),
)
_OUTPUTS = ("image_embeds", "pooler_output", "last_hidden_state")
_NO_CODE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


@dataclass(frozen=True)
class Network:
    name: str  # on the Hugging Face hub, or a folder
    revision: str | None  # the hub's commit
    fingerprint: str  # of its settings and weights

    @classmethod
    def find(cls, name: str, revision: str | None = None, *, download: bool) -> Self:
        _require_extra()
        if (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.absolute()), None, _fingerprint(folder))
        folder = _from_hub(name, revision, download)
        return cls(name, folder.name, _fingerprint(folder))

    def __str__(self) -> str:
        return self.name if self.revision is None else f"{self.name} (at {self.revision[:8]})"

    def find_again(self, given: str | None) -> "Network":
        """The same weights on this machine: where they were, or where the user now says."""
        name = given or self.name
        found = self.find(name, self.revision if name == self.name else None, download=bool(given))
        self.require_same(found)
        return found

    def require_same(self, other: "Network") -> None:
        if other.fingerprint != self.fingerprint:
            raise InputError(
                f"The features were made by the network {self}, and {other} has other weights or "
                "settings. Give --embed the first, or start again from the pictures."
            )

    def features(self, images: Sequence[Any], *, download: bool) -> np.ndarray:
        """A row for each of these RGB images, after the network's own preprocessing."""
        prepare, run = _loaded(self, download)
        with _blamed_on(self.name):
            # One at a time, so that no picture's features depend on the others' sizes.
            rows = [run(prepare(image, return_tensors="np")["pixel_values"]) for image in images]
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
        prepare = AutoImageProcessor.from_pretrained(folder, backend="pil", **_NO_CODE)
        first = _weights(folder)[0]
        return prepare, _onnx(first) if first.suffix == ".onnx" else _safetensors(folder)


def _safetensors(folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    import torch
    from transformers import AutoModel

    model, loading = AutoModel.from_pretrained(
        folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **_NO_CODE
    )
    # A layer that the file lacks gets random weights. Classifiers' files often lack the pooler.
    if others := [key for key in loading["missing_keys"] if "pooler" not in key]:
        raise ValueError(f"its file lacks the weights {min(others)}")
    wanted = _OUTPUTS[-1:] if loading["missing_keys"] else _OUTPUTS
    vision = getattr(model, "vision_model", model).eval()

    def run(pixels: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            outputs = vision(pixel_values=torch.as_tensor(pixels))
        return _pooled({name: outputs[name].numpy() for name in wanted if name in outputs})

    return run


def _onnx(file: Path) -> Callable[[np.ndarray], np.ndarray]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    given = session.get_inputs()[0].name
    names = [output.name for output in session.get_outputs()]
    return lambda pixels: _pooled(
        dict(zip(names, session.run(names, {given: pixels.astype(np.float32)}), strict=True))
    )


def _pooled(outputs: Mapping[str, np.ndarray]) -> np.ndarray:
    """The network's own summary of a picture; or else its class token, or its maps' means."""
    values = outputs[next((name for name in _OUTPUTS if name in outputs), None) or min(outputs)]
    return values[:, 0] if values.ndim == 3 else values.mean(axis=tuple(range(2, values.ndim)))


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
