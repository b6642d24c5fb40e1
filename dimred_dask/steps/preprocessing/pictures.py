"""Steps for pictures: shifted and mirrored copies, and a normalisation of the lighting."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np

from dimred_dask.blocks.derived import derive
from dimred_dask.blocks.layout import ROWS, is_small
from dimred_dask.blocks.matrix import Matrix
from dimred_dask.blocks.sources import Index
from dimred_dask.errors import InputError
from dimred_dask.steps.protocol import Fitted
from dimred_dask.steps.samples import PixelGrid, Samples

AUGMENT = "augment"
ILLUMINATION = "illumination"
FOR_PICTURES = (ILLUMINATION, AUGMENT)
_SHIFTS = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))
N_COPIES = 2 * len(_SHIFTS)  # the original among them
_SIDE_A_SHIFT = 32  # A picture of this side moves by one pixel, and a larger one in proportion.

# The constants of Tan and Triggs (2010):
_GAMMA = 0.2
_BLURS = (0.5, 2.0)  # in pixels; the first is 1 in the paper, for larger pictures
_ALPHA = 0.1
_TAU = 10.0


@dataclass(frozen=True, eq=False)
class Augment(Fitted, kind=AUGMENT):
    """Later steps learn from copies of each training picture. Other pictures pass unchanged."""

    @classmethod
    def learn(cls, train: Samples) -> Self:
        pixel_grid_for(train, AUGMENT)
        return cls()

    def apply(self, rows: Samples) -> Matrix:
        return rows.matrix

    def for_training(self, train: Samples) -> Samples:
        copies = Matrix.of(_Copies(train.matrix, _moves(pixel_grid_for(train, AUGMENT))))
        if is_small(*copies.shape):
            copies = Matrix.holding(copies.read())
        repeated = train.take(np.arange(train.shape[0]).repeat(N_COPIES))
        return replace(repeated, matrix=copies, cache=train.cache)

    def pulled_back(self, weights: np.ndarray | None, width: int) -> np.ndarray | None:
        return weights


@dataclass(frozen=True, eq=False)
class Illumination(Fitted, kind=ILLUMINATION):
    """Gamma correction, a difference of Gaussians, and contrast equalisation."""

    height: int
    width: int
    order: Literal["C", "F"]

    row_wise = True

    @classmethod
    def learn(cls, train: Samples) -> Self:
        return cls(*pixel_grid_for(train, ILLUMINATION))

    def apply(self, rows: Samples) -> Matrix:
        sides = (self.height, self.width) if self.order == "C" else (self.width, self.height)
        if is_small(*rows.shape):
            return Matrix.holding(_evenly_lit(sides, rows.matrix.collect()))
        return derive(rows.matrix, ROWS, rows.shape[1], partial(_evenly_lit, sides))


@dataclass(frozen=True, eq=False)
class _Copies:
    """A source that makes each picture's copies as they are read. They follow one another."""

    originals: Matrix
    moves: np.ndarray  # (copies, pixels): the original's pixel that each one shows

    in_memory: ClassVar[bool] = False
    density: ClassVar[None] = None

    @property
    def shape(self) -> tuple[int, int]:
        return N_COPIES * self.originals.shape[0], self.originals.shape[1]

    def chunk_edges(self, axis: int) -> np.ndarray | None:
        return None if axis == ROWS else np.zeros(1, dtype=int)

    def read(self, rows: Index, columns: Index) -> np.ndarray:
        originals, kinds = np.divmod(np.asarray(rows), N_COPIES)
        needed, places = np.unique(originals, return_inverse=True)
        pictures = self.originals.take(needed).read()
        block = np.empty((len(rows), len(columns)))
        for kind, move in enumerate(self.moves):
            block[kinds == kind] = pictures[places[kinds == kind]].take(move[columns], axis=1)
        return block


def pixel_grid_for(train: Samples, step: str) -> PixelGrid:
    grid = train.pixel_grid
    if grid is None:
        raise InputError(
            f"{step} works on pixels. Give a folder of images, or --image-shape such as 32x32; "
            "and no --embed."
        )
    if train.shape[1] != grid.height * grid.width:
        raise InputError(f"{step} needs whole pictures. Put it before any step that drops pixels.")
    return grid


def _moves(grid: PixelGrid) -> np.ndarray:
    """An edge that a shift lays bare repeats its neighbour."""
    height, width, order = grid
    pixels = np.arange(height * width).reshape((height, width), order=order)
    step = max(1, round(min(height, width) / _SIDE_A_SHIFT))
    shifted = []
    for down, across in _SHIFTS:
        rows = np.clip(np.arange(height) - step * down, 0, height - 1)
        columns = np.clip(np.arange(width) - step * across, 0, width - 1)
        shifted.append(pixels[np.ix_(rows, columns)])
    mirrored = [picture[:, ::-1] for picture in shifted]
    return np.array([picture.ravel(order) for picture in shifted + mirrored])


def _evenly_lit(sides: tuple[int, int], block: np.ndarray) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    lifted = block - np.minimum(block.min(axis=1, keepdims=True), 0)
    pictures = (lifted**_GAMMA).reshape(len(block), *sides)
    fine, coarse = (gaussian_filter(pictures, blur, axes=(1, 2)) for blur in _BLURS)
    contrast = (fine - coarse).reshape(block.shape)
    contrast[np.ptp(block, axis=1) == 0] = 0  # Rounding errors would be all that is left.
    for ceiling in (np.inf, _TAU):
        level = np.mean(np.minimum(np.abs(contrast), ceiling) ** _ALPHA, axis=1, keepdims=True)
        contrast /= np.maximum(level ** (1 / _ALPHA), 1e-100)
    return _TAU * np.tanh(contrast / _TAU)
