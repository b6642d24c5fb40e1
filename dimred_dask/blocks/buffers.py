"""Arrays that a pass writes block by block: one Zarr chunk, and so one writer, per block."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import zarr
from upath import UPath

from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.sources import Index, MemorySource, Source, selector
from dimred_dask.storage.paths import write_atomically, zarr_store

_DTYPE = "<f8"


@dataclass(frozen=True, eq=False)
class Blocking:
    """The blocks of a pass along `axis`, with `width` values for each row (or column)."""

    axis: int
    edges: np.ndarray
    width: int

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def largest(self) -> int:
        """The number of values in the largest block; at least 1, as a Zarr chunk must hold."""
        return max(1, int(np.diff(self.edges).max()) * self.width)

    def shape(self, length: int) -> tuple[int, int]:
        return (length, self.width) if self.axis == ROWS else (self.width, length)

    def block_shape(self, number: int) -> tuple[int, int]:
        return self.shape(int(self.edges[number + 1] - self.edges[number]))


class MemoryBuffer:
    """Blocks in a list."""

    def __init__(self, blocking: Blocking) -> None:
        self.blocking = blocking
        self.blocks: list[Any] = [None] * len(blocking)

    def get(self, number: int) -> np.ndarray:
        return self.blocks[number]

    def put(self, number: int, block: np.ndarray) -> None:
        self.blocks[number] = block

    def as_source(self) -> Source:
        return MemorySource(np.concatenate(self.blocks, axis=self.blocking.axis))


@dataclass(frozen=True, eq=False)
class ZarrBuffer:
    """Blocks of unequal length, each flattened into its own row of an uncompressed Zarr array.

    A chunk's file is then just its numbers. Moving it directly spares the copies that Zarr makes,
    and a lost chunk cannot pass for zeros.
    """

    blocking: Blocking
    path: UPath
    owner: object = None  # keeps a temporary folder alive
    in_memory: ClassVar[bool] = False
    density: ClassVar[None] = None

    @classmethod
    def create(cls, path: UPath, blocking: Blocking, owner: object = None) -> Self:
        shape = len(blocking), blocking.largest
        zarr.create_array(
            zarr_store(path), shape=shape, chunks=(1, shape[1]), dtype=_DTYPE, compressors=None
        )
        return cls(blocking, path, owner)

    def get(self, number: int) -> np.ndarray:
        block = np.empty(self.blocking.block_shape(number), _DTYPE)
        n_read = 0
        with suppress(FileNotFoundError), self._chunk(number).open("rb") as file:
            n_read = file.readinto(block.ravel().view(np.uint8).data)  # type: ignore[attr-defined]
        if n_read != block.nbytes:
            raise OSError(f"Block {number} of {self.path} is missing or cut short.")
        return block

    def put(self, number: int, block: np.ndarray) -> None:
        flat = block.astype(_DTYPE, copy=False).ravel()
        if flat.size < self.blocking.largest:
            flat = np.pad(flat, (0, self.blocking.largest - flat.size))
        write_atomically(self._chunk(number), flat.view(np.uint8).data)

    def _chunk(self, number: int) -> UPath:
        return self.path / f"c/{number}/0"

    def as_source(self) -> Source:
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocking.shape(int(self.blocking.edges[-1]))

    def chunk_edges(self, axis: int) -> np.ndarray:
        return self.blocking.edges if axis == self.blocking.axis else np.zeros(1, dtype=int)

    def read(self, rows: Index, columns: Index) -> np.ndarray:
        by_rows = self.blocking.axis == ROWS
        along, across = (rows, columns) if by_rows else (columns, rows)
        along = np.arange(along.start, along.stop) if isinstance(along, range) else along
        numbers = np.searchsorted(self.blocking.edges, along, side="right") - 1
        lines = np.empty((len(along), len(across)))
        for number in np.unique(numbers):
            block = self.get(number) if by_rows else self.get(number).T
            inside = numbers == number
            lines[inside] = block[along[inside] - self.blocking.edges[number]][:, selector(across)]
        return lines if by_rows else lines.T
