"""Whole pictures in colour, as a network takes them: from image files, or from rows of pixels."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from upath import UPath

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.corruption import Corruption
from dimred_dask.data.files import open_file, reading
from dimred_dask.data.values import Values
from dimred_dask.errors import InputError
from dimred_dask.storage.fingerprints import digest


@dataclass(frozen=True, eq=False)
class RawImage:
    """It holds its content, so that a worker need not see the file."""

    name: str
    content: np.ndarray  # a file's bytes, or grey values by row and column
    corruption: tuple[Corruption, int] | None = None

    @property
    def key(self) -> str:
        return digest(self.content, self.content.shape, self.content.dtype, self.corruption)

    def in_colour(self) -> Any:
        """As an upright RGB image of Pillow's."""
        from PIL import Image

        grey = self.content
        if self.content.ndim == 1:
            with reading(self.name), Image.open(io.BytesIO(self.content.tobytes())) as opened:
                image = upright(opened)[0]
                grey = np.asarray(image) if is_deep(image) else grey
        if grey.ndim == 2:
            image = Image.fromarray(self._as_bytes(grey))
        image = image.convert("RGB")
        if self.corruption is None:
            return image
        return Image.fromarray(self.corruption[0].on_picture(np.asarray(image), self.corruption[1]))

    def _as_bytes(self, grey: np.ndarray) -> np.ndarray:
        """Values on any other scale than 0 to 255 are stretched to that."""
        if not np.isfinite(grey := grey.astype(np.float64)).all():
            raise InputError(f"{self.name} has missing or infinite pixels. Correct them.")
        if grey.min() < 0 or not 1 < grey.max() <= 255:
            grey = 255 * (grey - grey.min()) / (np.ptp(grey) or 1)
        return grey.round().astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Pictures:
    """One for each sample, read on request."""

    count: int
    fetch: Callable[[range], list[RawImage]]
    corruption: tuple[Corruption, np.ndarray] | None = None  # with each sample's salt

    @classmethod
    def in_files(cls, files: Sequence[UPath]) -> Self:
        return cls(len(files), lambda rows: [_of_file(files[row]) for row in rows])

    @classmethod
    def in_rows(cls, values: Values, shape: tuple[int, int], order: Literal["C", "F"]) -> Self:
        def fetch(rows: range) -> list[RawImage]:
            block = values.read(slice(rows.start, rows.stop))
            block = block.toarray() if sparse.issparse(block) else block
            grids = (pixels.reshape(shape, order=order) for pixels in block)
            return [RawImage(f"Sample {n} (from 0)", g) for n, g in zip(rows, grids, strict=True)]

        return cls(values.shape[0], fetch)

    def take(self, kept: np.ndarray) -> "Pictures":
        """Only these, of pictures that are not corrupted yet."""

        def fetch(rows: range) -> list[RawImage]:
            return [self.fetch(range(kept[row], kept[row] + 1))[0] for row in rows]

        return Pictures(len(kept), fetch)

    def read(self, rows: range) -> list[RawImage]:
        pictures = self.fetch(rows)
        if self.corruption is None:
            return pictures
        corruption, salts = self.corruption
        return [
            replace(picture, corruption=(corruption, int(salts[row]))) if salts[row] else picture
            for row, picture in zip(rows, pictures, strict=True)
        ]


def is_deep(image: Any) -> bool:
    """Whether a pixel has more than 8 bits."""
    return image.mode[0] in "IF"


def upright(opened: Any) -> tuple[Any, bool]:
    """An image turned as its tags say, and on white; and whether any of it was transparent."""
    from PIL import Image, ImageOps

    image: Any = ImageOps.exif_transpose(opened)
    if is_deep(image) or not image.has_transparency_data:
        return image, False
    if (image := image.convert("RGBA")).getextrema()[3][0] == 255:
        return image, False
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image), True


def _of_file(file: UPath) -> RawImage:
    with reading(file), open_file(file) as stream:
        return RawImage(str(file), np.frombuffer(stream.read(), np.uint8))


@dataclass(frozen=True, eq=False)
class Corrupted:
    """A data set once some of its samples are corrupted."""

    rows: np.ndarray  # a mask
    matrix: Matrix
    pictures: Pictures | None  # if the matrix holds a network's features of these
