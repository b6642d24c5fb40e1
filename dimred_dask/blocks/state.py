"""Per-block state that an iterative solver keeps between passes."""

import io
import logging
import shutil
import uuid
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from upath import UPath

from dimred_dask.blocks.buffers import Blocking, MemoryBuffer, ZarrBuffer
from dimred_dask.blocks.cluster import task_memory
from dimred_dask.blocks.layout import ROWS, is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.scratch import Temporary, checkpoint_folder
from dimred_dask.errors import NoSpaceError
from dimred_dask.storage.arrays import DAMAGE, open_whole
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.paths import is_local, remove, write_atomically

T = TypeVar("T")
Buffer = MemoryBuffer | ZarrBuffer

_HELD_SHARE = 0.05  # of a task's memory; a solver may have several such arrays

logger = logging.getLogger(__name__)


class BlockState:
    """An array with `width` values for each row (or column) of a matrix; zeros at first.

    On Zarr a pass reads one buffer and writes another, and they swap only when the pass has ended.
    Dask may run a task twice, so an update in place would give wrong numbers with no error.

    With a `key` (whatever determines the iterates), and inside a workspace, `commit` and `restore`
    carry a solver across a crash. Use it as a context manager: success deletes the checkpoint.
    """

    def __init__(
        self,
        matrix: Matrix,
        axis: int,
        width: int,
        *,
        key: tuple | None = None,
        keep_sparse: bool = False,
    ) -> None:
        self.matrix = matrix
        self.keep_sparse = keep_sparse
        self.blocking = Blocking(axis, matrix.edges(axis, keep_sparse=keep_sparse), width)
        self.current: Buffer | None = None
        self._previous: Buffer | None = None
        self._buffers: list[Buffer] = []
        self._folder: UPath | None = None
        self._is_held = matrix.is_read_here and can_hold(matrix, width, axis)
        if key is not None and not self._is_held:
            self._folder = checkpoint_folder(digest(self.blocking.edges, width, *key)[:12])

    def __enter__(self) -> "BlockState":
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if error_type is None and self._folder is not None:
            remove(self._folder)

    def advance(self, func: Callable[..., tuple], *aligned: Any) -> Any:
        """Run `func(block, state, *aligned) -> (new state, result)`, and merge the results.

        `func` may change `state` in place, unless the solver needs `undo`.
        """
        target = self._spare_buffer()
        result = self._pass(func, aligned, target)
        self._previous = self.current
        self.current = target
        return result

    def undo(self) -> None:
        """Go back to the state before the last `advance`."""
        self.current = self._previous

    def inspect(self, func: Callable[..., T], *aligned: Any) -> T:
        """Merge `func(block, state, *aligned)` over the blocks, leaving the state as it is."""
        return self._pass(func, aligned, None)

    def derive(self, width: int, func: Callable[..., np.ndarray], *aligned: Any) -> Matrix:
        """Return the matrix whose blocks are `func(block, state, *aligned)`, `width` across."""
        blocking = replace(self.blocking, width=width)
        is_held = self.matrix.is_read_here and can_hold(self.matrix, width, blocking.axis)
        target = MemoryBuffer(blocking) if is_held else _new_zarr_buffer(blocking)
        self._pass(partial(_without_result, func), aligned, target)
        view = Matrix.of(target.as_source())
        return Matrix.holding(view.collect()) if is_small(*view.shape) else view

    def commit(self, iterate: Any) -> None:
        """Record a dataclass of arrays and numbers, with the state that belongs to it.

        The buffer named by a checkpoint is overwritten by the second pass after it, so a solver
        with a key commits after every `advance`.
        """
        if self._folder is None:
            return
        assert isinstance(self.current, ZarrBuffer)
        content = io.BytesIO()
        values = {field.name: getattr(iterate, field.name) for field in fields(iterate)}
        np.savez(content, _buffer=self.current.path.name, **values)
        write_atomically(self._folder / "checkpoint.npz", content.getvalue())

    def restore(self, kind: type[T]) -> T | None:
        """Go back to the last commit of an earlier process, if there is one."""
        if self._folder is None or not (self._folder / "checkpoint.npz").exists():
            return None
        try:
            saved = dict(np.load(io.BytesIO((self._folder / "checkpoint.npz").read_bytes())))
            buffer = ZarrBuffer(self.blocking, self._folder / (name := saved.pop("_buffer").item()))
            open_whole(buffer.path)
        except DAMAGE:
            logger.info("The last checkpoint is damaged, so this fit starts again.")
            remove(self._folder)
            return None
        self.current = buffer
        for entry in self._folder.iterdir():
            if entry.name not in (name, "checkpoint.npz"):
                remove(entry)
        logger.info("Resuming from the last finished iteration.")
        return kind(
            **{key: value.item() if value.ndim == 0 else value for key, value in saved.items()}
        )

    def _spare_buffer(self) -> Buffer:
        if self._is_held:
            self._previous = None  # frees its blocks before new ones are made
            return MemoryBuffer(self.blocking)
        if len(self._buffers) < 2:
            self._buffers.append(_new_zarr_buffer(self.blocking, self._folder))
        return next(buffer for buffer in self._buffers if buffer is not self.current)

    def _pass(self, func: Callable, aligned: tuple, target: Buffer | None) -> Any:
        visit = partial(_visit, func, self.blocking, self.current, target)
        axis = self.blocking.axis
        edges = self.blocking.edges
        return self.matrix.reduce(
            axis, visit, range(edges[-1]), *aligned, edges=edges, keep_sparse=self.keep_sparse
        )


def can_hold(matrix: Matrix, width: int, axis: int = ROWS) -> bool:
    """Whether an array with `width` values for each row (or column) is kept in memory."""
    length = matrix.shape[axis]
    if matrix.is_held_dense or is_small(length, width):
        return True
    return matrix.is_read_here and 8 * length * width <= _HELD_SHARE * task_memory()


def _new_zarr_buffer(blocking: Blocking, folder: UPath | None = None) -> ZarrBuffer:
    """Create a buffer in `folder`, or else in a temporary one, if the disk has room for it."""
    owner = None
    if folder is None:
        owner = Temporary()
        folder = owner.path
    # A fresh name for each attempt: a task of a dead process may still write to the old ones.
    buffer = ZarrBuffer.create(folder / uuid.uuid4().hex[:8], blocking, owner)
    need = 8 * len(blocking) * blocking.largest
    if is_local(folder) and (free := shutil.disk_usage(folder.path).free) < need:
        raise NoSpaceError(
            f"A working array needs {need / 2**30:.1f} GiB in {folder}, but only "
            f"{free / 2**30:.1f} GiB are free. Free some space, or write to a larger disk."
        )
    return buffer


def _visit(
    func: Callable,
    blocking: Blocking,
    source: Buffer | None,
    target: Buffer | None,
    block: np.ndarray,
    positions: range,
    *aligned: Any,
) -> Any:
    number = int(np.searchsorted(blocking.edges, positions.start))
    state = (
        np.zeros(blocking.block_shape(number), block.dtype)
        if source is None
        else source.get(number)
    )
    result = func(block, state, *aligned)
    if target is not None:
        new_state, result = result
        target.put(number, new_state)
    return result


def _without_result(func: Callable, *args: Any) -> tuple[np.ndarray, int]:
    return func(*args), 0
