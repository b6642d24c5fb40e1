"""Corrupt a share of the samples on purpose: with noise, or by hiding a part of each picture.

A sample's corruption follows from one random number, its salt, which is 0 if it is spared. So a
view can work out any block of it on any worker, and no corrupted copy is stored.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np
import pandas as pd

from dimred_dask.blocks.matrix import Entrywise, Matrix
from dimred_dask.errors import InputError
from dimred_dask.kernels.finite import GAPS_AS_ZERO, IS_GAP
from dimred_dask.kernels.moments import column_moments

NOISE = "noise"
OCCLUSION = "occlusion"
_LOUDEST = 1e6


@dataclass(frozen=True)
class Corruption:
    kind: str
    share: float  # of the samples
    amount: float  # the noise's deviation over its feature's; or the share of a picture hidden
    shift: float = 0.0  # the noise's mean, in the same unit

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `noise:SHARE:SD` or `occlusion:SHARE:AREA`. A share may be a percentage."""
        kind, *parts = "".join(text.lower().split()).split(":")
        try:
            share, amount = (
                float(part.rstrip("%").replace(",", ".")) / (100 if part.endswith("%") else 1)
                for part in parts
            )
        except ValueError:
            share = amount = math.nan
        most = {NOISE: _LOUDEST, OCCLUSION: 1}.get(kind, -1)
        if not (0 <= share <= 1 and 0 <= amount <= most):
            raise InputError(
                f"--corrupt {text!r} must read noise:SHARE:SD or occlusion:SHARE:AREA, with shares "
                "from 0 to 1, as in noise:0.3:1 or occlusion:50%:20%."
            )
        return cls(kind, share, amount)

    def __str__(self) -> str:
        return f"{self.kind}:{self.share:.12g}:{self.amount:.12g}"

    @property
    def wording(self) -> str:
        """Completes "corrupted by"."""
        if self.kind == OCCLUSION:
            return f"a black block over {100 * self.amount:g}% of the picture"
        unit = "standard deviation" if self.amount == 1 else "standard deviations"
        return f"Gaussian noise of {self.amount:g} {unit}"

    def salts(self, strata: np.ndarray, seed: int) -> np.ndarray:
        """Draw the samples, evenly from each stratum. A larger share only adds to them."""
        rng = np.random.default_rng([seed, 1])
        count = len(strata)
        salts = rng.integers(1, 2**64, count, np.uint64)
        members = pd.Series(salts).groupby(strata)
        places = (members.rank(method="first") - rng.random(count)) / members.transform("size")
        salts[np.argsort(places.to_numpy())[round(self.share * count) :]] = 0
        return salts

    def on_matrix(
        self,
        matrix: Matrix,
        salts: np.ndarray,
        image_shape: tuple[int, int] | None = None,
        image_order: Literal["C", "F"] = "C",
    ) -> Matrix:
        columns = np.arange(matrix.shape[1])
        if self.kind == NOISE:
            by_column = columns.astype(np.uint64), _deviations(matrix)
            return matrix.then(Entrywise(partial(_noisy, self), (salts,), by_column))
        if image_shape is None:
            raise InputError(
                "Occlusion hides a part of each picture, and these rows are not marked as such. "
                "Give --image-shape, such as 32x32, or use --corrupt noise:SHARE:SD."
            )
        places = np.unravel_index(columns, image_shape, order=image_order)
        return matrix.then(Entrywise(partial(_occluded, self, image_shape), (salts,), places))

    def on_picture(self, pixels: np.ndarray, salt: int) -> np.ndarray:
        """For bytes by row, column and colour. Here noise is in the picture's own deviations."""
        salts = np.full((1, 1), salt, np.uint64)
        if self.kind == OCCLUSION:
            top, left = np.indices(pixels.shape[:2])[..., None]
            return _occluded(self, pixels.shape[:2], pixels, salts, top, left)
        places = np.arange(math.prod(pixels.shape[:2]), dtype=np.uint64)
        noise = _noise(self, salts, places).reshape(*pixels.shape[:2], 1)
        return np.clip(pixels + pixels.std() * noise, 0, 255).round().astype(np.uint8)


def _deviations(matrix: Matrix) -> np.ndarray:
    """Of each column's known values."""
    filled = column_moments(matrix.then(GAPS_AS_ZERO))
    absent = column_moments(matrix.then(IS_GAP)).mean
    known = np.maximum(1 - absent, 1 / filled.count)
    return np.sqrt(
        np.maximum(filled.within / filled.count - filled.mean**2 * absent / known, 0) / known
    )


def _noisy(
    how: Corruption, values: np.ndarray, salts: np.ndarray, columns: np.ndarray, units: np.ndarray
) -> np.ndarray:
    corrupted = values.copy()
    rows = salts[:, 0] > 0
    corrupted[rows] += units * _noise(how, salts[rows], columns)
    return corrupted


def _noise(how: Corruption, salts: np.ndarray, places: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    return how.shift + how.amount * ndtri(_uniform(salts, places))


def _occluded(
    how: Corruption,
    shape: tuple[int, ...],
    values: np.ndarray,
    salts: np.ndarray,
    *places: np.ndarray,
) -> np.ndarray:
    """The block has the picture's proportions, and lies wholly inside it."""
    height = max(1, round(shape[0] * math.sqrt(how.amount)))
    sides = (height, round(how.amount * math.prod(shape) / height))
    hidden = salts > 0
    for axis, (length, side, place) in enumerate(zip(shape, sides, places, strict=True)):
        slack = max(length - side, 0)
        start = np.floor((slack + 1) * _uniform(salts, np.full(1, axis, np.uint64)))
        hidden = hidden & (start <= place) & (place < start + side)
    return np.where(hidden, 0, values)


def _uniform(salts: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A number in (0, 1) for each pair, by SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = salts + places * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2**52
