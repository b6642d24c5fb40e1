"""Before work starts: check that every worker can take part in it, and have them load it."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from upath import UPath

from dimred_dask.blocks.cluster import current_client, present_workers
from dimred_dask.blocks.scratch import Temporary
from dimred_dask.errors import InputError
from dimred_dask.storage.manifests import MANIFEST
from dimred_dask.storage.paths import Location, is_local, locate, write_atomically

if TYPE_CHECKING:
    from distributed import Client

_PACKAGE = "dimred-dask"
_NAMED_WORKERS = 5


def check_workers(data: Location, out: Location) -> None:
    """Refuse workers that run another version, or do not share the input and the output's place."""
    if (client := current_client()) is None:
        return
    from distributed import LocalCluster

    if isinstance(client.cluster, LocalCluster):
        return  # Its workers are this process's children.
    workers = present_workers(client)
    _refuse(dict(_other_versions(client)), workers, "Install the same version on every worker.")
    source = locate(data)
    place = _nearest_folder(locate(out))
    with Temporary(place) as probe:
        try:
            write_atomically(probe / "driver", b"")
        except (PermissionError, FileNotFoundError) as error:
            raise InputError(f"Cannot write to {place}: {error}. Choose another --out.") from error
        read = source if _workers_read(source, place) else None
        answers = client.run(_ask, read, probe, on_error="ignore")
    problems = {address: problem for address, problem in answers.items() if problem}
    _refuse(problems, workers, "Mount it there at the same path, or use an object store.")


@contextmanager
def importing_on_workers(*modules: str) -> Iterator[None]:
    """Have the present workers import these meanwhile. That takes each a second or two."""
    futures = []
    if (client := current_client()) is not None:
        for address in client.nthreads():
            place = {"workers": [address], "allow_other_workers": True}
            futures.append(client.submit(_import_all, modules, pure=False, **place))
    try:
        yield
    finally:
        for future in futures:
            future.release()


def _import_all(modules: tuple[str, ...]) -> None:
    for module in modules:
        import_module(module)


def _nearest_folder(out: UPath) -> UPath:
    """The output may be a file, or not exist yet; a bucket always does."""
    return next((folder for folder in (out, *out.parents) if folder.is_dir()), out.parent)


def _workers_read(source: UPath, place: UPath) -> bool:
    """A local file bound for an object store is uploaded from here; Zarr is read where it lies."""
    if is_local(source) and not is_local(place):
        return any((source / name).exists() for name in (MANIFEST, "zarr.json", ".zarray"))
    return source.exists()


def _other_versions(client: "Client") -> Iterator[tuple[str, str]]:
    # Dask's own request, since a worker without our package could run no function of ours.
    versions: Any = client.get_versions(packages=[_PACKAGE])
    for address, found in versions["workers"].items():
        theirs = found["packages"][_PACKAGE]
        ours = version(_PACKAGE)
        if theirs != ours:
            has = f"has {_PACKAGE} {theirs}" if theirs else f"has no {_PACKAGE}"
            yield address, f"{has}, and this run uses {ours}"


async def _ask(source: UPath | None, probe: UPath) -> str | None:
    # In a thread: a slow mount must not stop the worker's heartbeat.
    return await asyncio.to_thread(_problem, source, probe)


def _problem(source: UPath | None, probe: UPath) -> str | None:
    try:
        if source is not None and not source.exists():
            return f"cannot see the data, {source}"
        if not (probe / "driver").exists():
            return f"cannot see the output folder, {probe.parent}"
        (probe / uuid.uuid4().hex).write_bytes(b"\0")
    except Exception as error:  # Object stores raise errors of their own, such as for no keys.
        return f"cannot read the data or write to {probe.parent} ({error})"
    return None


def _refuse(problems: dict[str, str], workers: dict[str, Any], advice: str) -> None:
    if not problems:
        return
    lines = [
        f"Worker {_worker_name(address, workers)} {problem}."
        for address, problem in sorted(problems.items())[:_NAMED_WORKERS]
    ]
    if len(problems) > _NAMED_WORKERS:
        lines.append(f"So do {len(problems) - _NAMED_WORKERS} more.")
    raise InputError(" ".join([*lines, advice]))


def _worker_name(address: str, workers: dict[str, Any]) -> str:
    name = workers.get(address, {}).get("name", address)
    return address if name == address else f"{name} at {address}"
