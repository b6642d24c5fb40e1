"""The matrix view: the one object through which methods see data."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from dimred_dask.blocks.execution import add_jobs, makes_own_passes, run_jobs, spans
from dimred_dask.blocks.layout import (
    COLUMNS,
    ROWS,
    TILE,
    block_edges,
    block_length,
    is_small,
    is_tall,
    most_small_bytes,
    sparse_block_length,
)
from dimred_dask.blocks.sources import Block, Index, MemorySource, Source, with_type

T = TypeVar("T")

_VALUES_A_GATHER = 2**23  # stored ones, from among which a task picks some rows

# In a job that runs `together` with others: their source, and how to ask for a pass over it.
shared_passes: ContextVar[tuple[Any, Any]] = ContextVar("shared_passes", default=(None, None))


@dataclass(frozen=True, eq=False)
class Entrywise:
    """A map `func(values, *by_row, *by_column)` of single entries.

    Each entry sees only its own row's and column's parameters, so the map gives the same result on
    row blocks, on column blocks and on any subset. `func` must not change its arguments.
    """

    func: Callable[..., np.ndarray]
    by_row: tuple[np.ndarray, ...] = ()
    by_column: tuple[np.ndarray, ...] = ()
    keeps_zeros: bool = False

    def take(self, rows: Any, columns: Any) -> Self:
        by_row = tuple(values[rows] for values in self.by_row)
        return replace(self, by_row=by_row, by_column=tuple(v[columns] for v in self.by_column))

    def __call__(self, block: Block) -> Block:
        if sparse.issparse(block) and self.keeps_zeros:
            by_row = (np.repeat(values, np.diff(block.indptr)) for values in self.by_row)
            data = self.func(block.data, *by_row, *(v[block.indices] for v in self.by_column))
            return sparse.csr_array((data, block.indices, block.indptr), shape=block.shape)
        return self.func(_dense(block), *(v[:, None] for v in self.by_row), *self.by_column)


class Shift(Entrywise):
    """`(x - mean) * factor`, by column. Sparse kernels apply it to their sums, and keep zeros."""

    @property
    def factors(self) -> np.ndarray | float:
        return self.by_column[1] if len(self.by_column) > 1 else 1.0


@dataclass(frozen=True, eq=False)
class Matrix:
    """Some rows and columns of a source, seen through entrywise steps, in float64.

    A view holds no copy of the data. In memory its passes are loops; otherwise they are Dask tasks
    that each read a span of blocks. Functions given to a pass must leave their block unchanged.
    """

    source: Source
    rows: Index
    columns: Index
    steps: tuple[Entrywise, ...] = ()
    dtype: type = np.float64  # to which the steps' results are rounded

    @classmethod
    def of(cls, source: Source) -> Self:
        """View the whole of a source."""
        return cls(source, range(source.shape[0]), range(source.shape[1]))

    @classmethod
    def holding(cls, array: Block) -> Self:
        """View an array in memory."""
        return cls.of(MemorySource(array))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def nbytes(self) -> int:
        return 8 * len(self.rows) * len(self.columns)

    @property
    def in_memory(self) -> bool:
        return self.source.in_memory

    @property
    def is_read_here(self) -> bool:
        """Whether its passes are loops in this thread, and no Dask tasks."""
        return self.source.in_memory or makes_own_passes()

    @property
    def is_held_dense(self) -> bool:
        return self.source.in_memory and self.source.density is None

    @property
    def stored_values(self) -> float:
        """About how many of its source's stored values it covers."""
        return len(self.rows) * len(self.columns) * (self.source.density or 1.0)

    @property
    def tall(self) -> bool:
        return is_tall(self.shape)

    @property
    def by_rows(self) -> bool:
        """Whether a pass that could go either way goes over row blocks, as its source is stored."""
        if self.source.density is not None:
            return True
        column_chunks = self.source.chunk_edges(COLUMNS)
        return self.tall or (column_chunks is not None and len(column_chunks) == 1)

    @property
    def long_axis(self) -> int:
        return ROWS if self.tall else COLUMNS

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> Self:
        """View some of this view's rows and columns, each given as a slice or as positions."""
        steps = tuple(step.take(rows, columns) for step in self.steps)
        rows = _pick(self.rows, rows)
        columns = _pick(self.columns, columns)
        return type(self)(self.source, rows, columns, steps, self.dtype)

    def then(self, step: Entrywise) -> Self:
        """View this view's entries through one more step."""
        return replace(self, steps=(*self.steps, step))

    def minus(self, mean: np.ndarray, factors: np.ndarray | None = None) -> Self:
        """View the rows with `mean` subtracted, and then times any `factors`."""
        if factors is None:
            return self.then(Shift(np.subtract, by_column=(mean,)))
        return self.then(Shift(_standardized, by_column=(mean, factors)))

    def read(self, *, keep_sparse: bool = False) -> Block:
        """Read the whole view in this process."""
        if self.is_held_dense and self.steps and len(self.rows) * len(self.columns) > 16 * TILE:
            return self._stepped_in_tiles(lambda at: self.source.read(self.rows[at], self.columns))
        block = self.source.read(self.rows, self.columns)
        if type(block) is np.ndarray and not self.steps:
            return block.astype(self.dtype, copy=False)
        if sparse.issparse(block) or not self.steps or block.size <= 16 * TILE:
            block = with_type(_through(self.steps, block) if self.steps else block, self.dtype)
            return block if keep_sparse else _dense(block)
        return self._stepped_in_tiles(block.__getitem__)

    def _stepped_in_tiles(self, stored: Callable[[slice], np.ndarray]) -> np.ndarray:
        """`stored` gives some of the view's rows, before any step."""
        out: np.ndarray = np.empty(self.shape, self.dtype)
        length = max(1, TILE // self.shape[1])
        for rows in (slice(start, start + length) for start in range(0, len(out), length)):
            steps = [step.take(rows, slice(None)) for step in self.steps]
            out[rows] = _through(steps, stored(rows))
        return out

    def edges(self, axis: int, *, keep_sparse: bool = False) -> np.ndarray:
        """Where the blocks of a pass along `axis` start, and where the last one ends."""
        width = self.shape[1 - axis]
        density = self.source.density
        length = block_length(width)
        if keep_sparse and density is not None and all(s.keeps_zeros for s in self.steps):
            length = sparse_block_length(width, self.source.shape[1 - axis], density)
            width = int(width * density)
        index = (self.rows, self.columns)[axis]
        return block_edges(index, self.source.chunk_edges(axis), width, length)

    def reduce(
        self,
        axis: int,
        func: Callable[..., T],
        *aligned: Any,
        keep_sparse: bool = False,
        edges: np.ndarray | None = None,
    ) -> T:
        """Merge `func(block, *aligned)` over the blocks along `axis`, in order, with `add`.

        Each of `aligned` has one item per row (or column), and is sliced to match the block.
        """
        if axis == ROWS and edges is None and (ask := self._shared_pass()):
            return ask((Pass(self, aligned, keep_sparse), func))
        if edges is None:
            edges = self.edges(axis, keep_sparse=keep_sparse)
        if self.is_read_here and len(edges) == 2:  # A grid makes thousands of these tiny passes.
            return func(self.read(keep_sparse=keep_sparse), *aligned)
        jobs = []
        for span in spans(len(edges) - 1, here=self.is_read_here):
            cuts = edges[span.start : span.stop + 1]
            part, sliced = self._cut(axis, cuts[0], cuts[-1], aligned)
            jobs.append(partial(part._reduce_here, axis, sliced, cuts - cuts[0], keep_sparse))
        return add_jobs(jobs, here=self.is_read_here, funcs=[func])

    def reduce_rows(self, func: Callable[..., T], *aligned: Any) -> T:
        """Merge `func` over blocks of whole rows."""
        return self.reduce(ROWS, func, *aligned)

    def reduce_columns(self, func: Callable[..., T], *aligned: Any) -> T:
        """Merge `func` over blocks of whole columns."""
        return self.reduce(COLUMNS, func, *aligned)

    def map(
        self, axis: int, func: Callable[..., np.ndarray], *aligned: Any, keep_sparse: bool = False
    ) -> np.ndarray:
        """Stack `func`'s results, which have one item per row (or column) of their block."""
        parts = self.reduce(axis, partial(_in_a_list, func), *aligned, keep_sparse=keep_sparse)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def collect(self) -> np.ndarray:
        """Bring the whole view into memory. No pass gathers more than a small matrix of it."""
        if self.is_held_dense or (self.in_memory and is_small(*self.shape)):
            return self.read()
        axis = ROWS if self.by_rows else COLUMNS
        length = max(1, most_small_bytes() // (8 * max(self.shape[1 - axis], 1)))
        values: np.ndarray = np.empty(self.shape, self.dtype)
        for start in range(0, self.shape[axis], length):
            part = slice(start, start + length)
            window = (part, slice(None)) if axis == ROWS else (slice(None), part)
            view = self.take(*window)
            edges = view._edges_to_gather() if axis == ROWS else None
            blocks = view.reduce(axis, partial(_in_a_list, np.asarray), edges=edges)
            np.concatenate(blocks, axis=axis, out=values[window])
        return values

    def blocks(self, *, keep_sparse: bool = False) -> list[Block]:
        """Bring the row blocks into memory by a pass."""
        return self.reduce(ROWS, partial(_in_a_list, _itself), keep_sparse=keep_sparse)

    def collect_sparse(self) -> sparse.csr_array:
        """Bring a view whose steps keep zeros into memory."""
        edges = self._edges_to_gather(keep_sparse=True)
        blocks = self.reduce(ROWS, partial(_in_a_list, _itself), keep_sparse=True, edges=edges)
        return sparse.vstack(blocks, format="csr")

    def row_blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Read the row blocks one by one in this process, each with its first row's position."""
        for start, stop in pairwise(self.edges(ROWS).tolist()):
            yield start, self.take(slice(start, stop)).read()

    def run(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs that read parts of this view, where its passes would run."""
        return run_jobs(jobs, here=self.is_read_here)

    def add_up(self, jobs: Sequence[Callable[[], T]]) -> T:
        """Like `run`, but return the merged results."""
        return add_jobs(jobs, here=self.is_read_here)

    def _edges_to_gather(self, *, keep_sparse: bool = False) -> np.ndarray | None:
        """A few rows from all over a store make one block, but are worth reading in many tasks.

        None if the usual blocks will do.
        """
        if self.is_read_here or isinstance(self.rows, range) or self._shared_pass():
            return None
        row_values = self.source.shape[1] * (self.source.density or 1.0)
        stretches = self.rows // max(1, int(_VALUES_A_GATHER / row_values))
        cuts = np.flatnonzero(np.diff(stretches)) + 1
        if not len(cuts) or (np.diff(stretches) < 0).any() or not self.by_rows:
            return None
        return np.union1d(self.edges(ROWS, keep_sparse=keep_sparse), cuts)

    def _shared_pass(self) -> Callable[[tuple["Pass", Callable]], Any] | None:
        """How to join other jobs' pass over this source, if there are any and rows are in order."""
        source, ask = shared_passes.get()
        if source is not self.source or not len(self.rows):
            return None
        return ask if isinstance(self.rows, range) or (np.diff(self.rows) > 0).all() else None

    def _cut(self, axis: int, start: int, stop: int, aligned: Sequence[Any]) -> tuple[Self, list]:
        part = slice(int(start), int(stop))
        view = self.take(rows=part) if axis == ROWS else self.take(columns=part)
        return view, [values[part] for values in aligned]

    def _reduce_here(
        self, axis: int, aligned: list, edges: np.ndarray, keep_sparse: bool, func: Callable
    ) -> Any:
        def visit(start: int, stop: int) -> Any:
            view, sliced = self._cut(axis, start, stop, aligned)
            return func(view.read(keep_sparse=keep_sparse), *sliced)

        return add_jobs([partial(visit, *ends) for ends in pairwise(edges)], here=True)


@dataclass(frozen=True, eq=False)
class Pass:
    """A call of `Matrix.reduce` over rows, less its function, for `blocks.together`."""

    matrix: Matrix
    aligned: Sequence[Any]
    keep_sparse: bool

    def cut(self, start: int, stop: int) -> "Pass":
        view, aligned = self.matrix._cut(ROWS, start, stop, self.aligned)
        return replace(self, matrix=view, aligned=aligned)

    def run_on(self, view: Matrix, func: Callable) -> Any:
        """Run on a view in memory that equals its own, and is cut into the same blocks."""
        edges = self.matrix.edges(ROWS, keep_sparse=self.keep_sparse)
        return view._reduce_here(ROWS, list(self.aligned), edges, self.keep_sparse, func)


def _through(steps: Sequence[Entrywise], block: Block) -> Block:
    block = with_type(block, np.float64)
    for step in steps:
        block = step(block)
    return block


def _pick(index: Index, chosen: Any) -> Index:
    if isinstance(index, range) and not isinstance(chosen, slice):
        return chosen + index.start
    return index[chosen]


def _standardized(values: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
    centred = values - means
    centred *= factors
    return centred


def _dense(block: Block) -> np.ndarray:
    return block.toarray() if sparse.issparse(block) else block


def _in_a_list(func: Callable[..., T], *args: Any) -> list[T]:
    return [func(*args)]


def _itself(block: Block) -> Block:
    return block
