"""Arrays that a pass writes block by block: one Zarr chunk, and so one writer, per block."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import zarr
from upath import UPath

from dimred_dask.blocks.layout import ROWS
from dimred_dask.blocks.sources import Index, MemorySource, Source, selector


@dataclass(frozen=True, eq=False)
class Blocking:
    """The blocks of a pass along `axis`, with `width` values for each row (or column)."""

    axis: int
    edges: np.ndarray
    width: int

    def __len__(self) -> int:
        return len(self.edges) - 1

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
    """Blocks of unequal length, each flattened into its own row of a Zarr array."""

    blocking: Blocking
    array: zarr.Array
    owner: object = None  # keeps a temporary folder alive
    in_memory: ClassVar[bool] = False
    density: ClassVar[None] = None

    @classmethod
    def create(cls, path: UPath, blocking: Blocking, owner: object = None) -> Self:
        size = max(1, int(np.diff(blocking.edges).max()) * blocking.width)
        array = zarr.create_array(
            str(path),
            shape=(len(blocking), size),
            chunks=(1, size),
            dtype="float64",
            compressors=None,
            fill_value=np.nan,  # A lost chunk must not pass for zeros.
            config={"write_empty_chunks": True},
        )
        return cls(blocking, array, owner)

    def get(self, number: int) -> np.ndarray:
        n_rows, n_columns = self.blocking.block_shape(number)
        flat = np.asarray(self.array[number : number + 1]).ravel()
        if np.isnan(flat[0]):
            raise OSError(f"Block {number} of {self.array.store_path} is missing.")
        return flat[: n_rows * n_columns].reshape(n_rows, n_columns)

    def put(self, number: int, block: np.ndarray) -> None:
        # Zarr would read the old chunk first to serve a partial write.
        flat = block.ravel()
        if flat.size < self.array.shape[1]:
            flat = np.pad(flat, (0, self.array.shape[1] - flat.size))
        self.array[number : number + 1] = flat[None]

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
