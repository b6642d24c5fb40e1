"""Replace each picture by a network's features, in batches on the workers, and only once."""

import io
import uuid
from dataclasses import replace
from functools import partial

import numpy as np
from upath import UPath

from dimred_dask.blocks.cluster import current_client, task_slots
from dimred_dask.blocks.execution import run_jobs
from dimred_dask.blocks.standby import scale_out
from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.images.networks import Network
from dimred_dask.data.images.pictures import Pictures, RawImage
from dimred_dask.data.values import values_of
from dimred_dask.errors import InputError
from dimred_dask.progress import report_progress
from dimred_dask.storage.arrays import DAMAGE
from dimred_dask.storage.paths import entries, write_atomically

_BATCH = 16
_BATCHES_PER_SLOT = 3
_SECONDS_A_PICTURE = 0.05  # for a small network, on one core


def embedded(contents: Contents, request: Request, kept: UPath | None) -> Contents:
    """The contents with features for pictures, if the user or a saved model names a network."""
    named = request.options.embed
    known = request.known_network
    pictures = contents.pictures
    if pictures is None and contents.image_shape is not None:
        pictures = Pictures.in_rows(contents.values, contents.image_shape, contents.image_order)
    if pictures is None and contents.network is None and named:
        raise InputError(
            f"--embed takes pictures, and the rows of {request.path} are not marked as such. Give "
            "--image-shape, such as 32x32, or a folder of images."
        )
    if not (named or (known and pictures)):
        return contents
    network = known.find_again(named) if known else Network.find(str(named), download=True)
    if pictures is None:
        assert contents.network is not None
        contents.network.require_same(network)
        return contents
    features = embeddings_of(pictures, network, kept, download=bool(named))
    names = np.array([f"embedding_{n + 1}" for n in range(features.shape[1])], dtype=object)
    described = replace(contents, feature_names=names, annotation={}, image_shape=None)
    return replace(
        described, values=values_of(features), image_order="C", network=network, pictures=pictures
    )


def embeddings_of(
    pictures: Pictures, network: Network, kept: UPath | None, *, download: bool
) -> np.ndarray:
    """A row for each picture. Those that the folder `kept` has seen are not computed again."""
    folder = None if kept is None else kept / network.key
    known = {} if folder is None else _recalled(folder)
    keys = list[str]()
    scale_out(_SECONDS_A_PICTURE * (pictures.count - len(known)))
    step = _BATCH * _BATCHES_PER_SLOT * task_slots()
    for start in range(0, pictures.count, step):
        some = pictures.read(range(start, min(start + step, pictures.count)))
        keys += [picture.key for picture in some]
        new = {
            key: picture
            for key, picture in zip(keys[start:], some, strict=True)
            if key not in known
        }
        if new:
            waiting = list(new.values())
            batches = (waiting[at : at + _BATCH] for at in range(0, len(waiting), _BATCH))
            jobs = [partial(_batch, network, download, batch) for batch in batches]
            rows = np.concatenate(run_jobs(jobs, here=current_client() is None))
            known.update(zip(new, rows, strict=True))
            _keep(folder, list(new), rows)
        report_progress("embedding the pictures", len(keys), pictures.count)
    return np.array([known[key] for key in keys])


def _batch(network: Network, download: bool, pictures: list[RawImage]) -> np.ndarray:
    return network.features([picture.in_colour() for picture in pictures], download=download)


def _keep(folder: UPath | None, keys: list[str], rows: np.ndarray) -> None:
    if folder is not None:
        np.savez(content := io.BytesIO(), keys=keys, rows=rows)
        write_atomically(folder / f"{uuid.uuid4().hex[:16]}.npz", content.getvalue())


def _recalled(folder: UPath) -> dict[str, np.ndarray]:
    known: dict[str, np.ndarray] = {}
    for file in (file for file in entries(folder) if file.suffix == ".npz"):
        try:
            saved = np.load(io.BytesIO(file.read_bytes()))
            known.update(zip(saved["keys"].tolist(), saved["rows"], strict=True))
        except DAMAGE:
            continue  # Its pictures are embedded again.
    return known
