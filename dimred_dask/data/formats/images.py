"""A folder of images, with a subfolder for each person or class."""

import re
from functools import partial

import numpy as np
from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import open_file, reading
from dimred_dask.data.names import as_names, as_text
from dimred_dask.data.options import MAX_IMAGE_PIXELS, parse_image_shape
from dimred_dask.data.spill import in_threads, spill_rows
from dimred_dask.data.values import values_of
from dimred_dask.errors import InputError, listing

EXTENSIONS = (".pgm", ".ppm", ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
MAX_PHOTO_PIXELS = 80_000_000


def read_images(request: Request) -> Contents:
    """Read grey pixels row by row, from files in natural order: 2 comes before 10."""
    folder, names, others = _image_names(request.path)
    files = [folder / name for name in names]
    sizes, depths = zip(*in_threads(_size_and_depth, files), strict=True)
    wanted = request.options.image_shape
    shape = parse_image_shape(wanted) if wanted else _common_shape(folder, names, sizes)
    dtype = np.float32 if any(depths) else np.uint8
    rows = in_threads(partial(_pixels, shape), files)
    people = [name.partition("/")[0] if "/" in name else "" for name in names]
    return Contents(
        "images",
        values_of(spill_rows(rows, shape[0] * shape[1], dtype)),
        sample_ids=as_names(names),
        columns={"folder": as_text(people)} if any(people) else {},
        roles={"label": "folder"} if any(people) else {},
        image_shape=shape,
        notes=(f"Skipped the files that are not images: {listing(others)}.",) if others else (),
    )


def _image_names(path: UPath) -> tuple[UPath, list[str], list[str]]:
    if not path.is_dir():
        return path.parent, [path.name], []
    names = sorted(_files_below(path), key=_natural)
    images = [name for name in names if name.lower().endswith(EXTENSIONS)]
    if not images:
        raise InputError(
            f"{path} is a folder, but not one of images, a 10x matrix, Zarr data or a dataset "
            f"store. It holds {listing(names) or 'nothing'}. Give the path of the data file itself."
        )
    return path, images, [name for name in names if not name.lower().endswith(EXTENSIONS)]


def _files_below(folder: UPath) -> list[str]:
    """Hidden files and the shadow copies in a zip from macOS are not the user's images."""
    names = []
    for entry in folder.iterdir():
        if not entry.name.startswith((".", "__MACOSX")):
            below = _files_below(entry) if entry.is_dir() else None
            names += [entry.name] if below is None else [f"{entry.name}/{name}" for name in below]
    return names


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.lower())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def _size_and_depth(file: UPath) -> tuple[tuple[int, int], bool]:
    """The upright height and width, and whether a pixel has more than 8 bits."""
    from PIL import ExifTags, Image

    with reading(file), open_file(file) as stream, Image.open(stream) as image:
        if image.width * image.height > MAX_PHOTO_PIXELS:
            raise InputError(
                f"{file} is {image.height}x{image.width}, and an image may have "
                f"{MAX_PHOTO_PIXELS:,} pixels. Scale it down."
            )
        on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return image.size if on_its_side else image.size[::-1], image.mode[0] in "IF"


def _common_shape(
    folder: UPath, names: list[str], sizes: tuple[tuple[int, int], ...]
) -> tuple[int, int]:
    height, width = sizes[0]
    for name, size in zip(names, sizes, strict=True):
        if size != sizes[0]:
            raise InputError(
                f"In {folder}, {names[0]} is {height}x{width} but {name} is {size[0]}x{size[1]}. "
                "Pass --image-shape, like 64x64, to resize them all."
            )
    if height * width > MAX_IMAGE_PIXELS:
        raise InputError(
            f"The images in {folder} are {height}x{width}, and {MAX_IMAGE_PIXELS:,} pixels is the "
            "limit. Pass --image-shape, like 64x64, to resize them."
        )
    return height, width


def _pixels(shape: tuple[int, int], file: UPath) -> np.ndarray:
    from PIL import Image, ImageOps

    with reading(file), open_file(file) as stream, Image.open(stream) as image:
        grey = ImageOps.exif_transpose(image).convert("F" if image.mode[0] in "IF" else "L")
        return np.asarray(grey.resize(shape[::-1], Image.Resampling.BILINEAR)).reshape(1, -1)
