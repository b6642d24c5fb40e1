"""Image files, made grey and upright."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import open_file, reading
from dimred_dask.data.formats.image_labels import path_columns
from dimred_dask.data.images.pictures import Pictures, is_deep, upright
from dimred_dask.data.names import as_names, as_text
from dimred_dask.data.spill import in_threads, spill_rows
from dimred_dask.data.values import values_of
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.reading import MAX_IMAGE_PIXELS, parse_image_shape

EXTENSIONS: tuple[str, ...] = (
    ".pgm",
    ".ppm",
    ".png",
    ".jpg",
    ".jpeg",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
)
MAX_PHOTO_PIXELS = 80_000_000

_FORMATS = ("PPM", "PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
# Yale B has a frame without a flash for each person, and marks its spoiled ones.
_NO_FACE = re.compile(r"(?i).*(_Ambient\.pgm|\.bad)")


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, int]  # upright
    deep: bool  # whether a pixel has more than 8 bits
    n_pages: int


def image_names(folder: UPath, names: list[str]) -> list[str]:
    """By their endings; but by their content where most files have no image's ending."""
    named = [name for name in names if name.lower().endswith(EXTENSIONS)]
    if 2 * len(named) < len(names):
        found = in_threads(is_image, (folder / name for name in names))
        named = [
            n
            for n, seen in zip(names, found, strict=True)
            if seen or n.lower().endswith(EXTENSIONS)
        ]
    return [name for name in named if not _NO_FACE.fullmatch(name)]


def is_image(file: UPath) -> bool:
    from PIL import Image

    try:
        with file.open("rb") as stream, Image.open(stream, formats=_FORMATS):
            return True
    except (OSError, ValueError):
        return False


def read_image(request: Request) -> Contents:
    """Read one image as one sample."""
    return read_images(request, request.path.parent, [request.path.name], [])


def read_images(request: Request, folder: UPath, names: list[str], every: list[str]) -> Contents:
    """Read grey pixels row by row; or leave the files whole, for a network."""
    files = [folder / name for name in names]
    headers = list(in_threads(_header, files))
    transparent = list[str]()
    if request.options.embed or request.known_network:
        pictures = Pictures.in_files(files)
        shape = None
        values = values_of(np.zeros((len(files), 1)))
    else:
        pictures = None
        wanted = request.options.image_shape
        shape = parse_image_shape(wanted) if wanted else _common_shape(request.path, names, headers)
        dtype = np.float32 if any(header.deep for header in headers) else np.uint8
        rows = in_threads(partial(_pixels, shape, transparent), files)
        values = values_of(spill_rows(rows, shape[0] * shape[1], dtype))
    columns, notes = path_columns(names)
    label = next((name for name in ("folder", "name") if name in columns), None)
    if label == "name" and request.sheet is not None:
        label = None
        notes = notes[:-1]
    skipped = sorted(set(every) - set(names))
    return Contents(
        "images",
        values,
        sample_ids=as_names(names),
        columns={name: as_text(cells) for name, cells in columns.items()},
        roles={"label": label} if label else {},
        image_shape=shape,
        notes=(*_skipped_notes(skipped), *notes, *_pixel_notes(names, headers, transparent)),
        pictures=pictures,
    )


def _skipped_notes(skipped: list[str]) -> list[str]:
    kinds = {
        "that are not images": [name for name in skipped if not _NO_FACE.fullmatch(name)],
        "that Yale B marks as Ambient or bad": list(filter(_NO_FACE.fullmatch, skipped)),
    }
    return [f"Skipped the files {kind}: {listing(some)}." for kind, some in kinds.items() if some]


def _pixel_notes(names: list[str], headers: list[_Header], transparent: list[str]) -> list[str]:
    deep = [name for name, header in zip(names, headers, strict=True) if header.deep]
    paged = [name for name, header in zip(names, headers, strict=True) if header.n_pages > 1]
    notes = {
        f"Some images have more than 8 bits a pixel and others do not, so their values are on "
        f"different scales: {listing(deep, 3)}. Convert them to one depth.": (
            0 < len(deep) < len(names)
        ),
        f"Only the first page of {listing(paged, 3)} is read. Save each page as a file.": paged,
        f"The transparent parts of {listing(sorted(transparent), 3)} are white.": transparent,
    }
    return [note for note, applies in notes.items() if applies]


def _header(file: UPath) -> _Header:
    from PIL import ExifTags, Image

    with reading(file), open_file(file) as stream, Image.open(stream) as image:
        if image.width * image.height > MAX_PHOTO_PIXELS:
            raise InputError(
                f"{file} is {image.height}x{image.width}, and an image may have "
                f"{MAX_PHOTO_PIXELS:,} pixels. Scale it down."
            )
        # Pillow turns a TIFF as it opens it. A camera's second frame is only a preview.
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        n_pages = 1 + (image.format != "MPO" and getattr(image, "is_animated", False))
        return _Header(image.size if turned else image.size[::-1], is_deep(image), n_pages)


def _common_shape(folder: UPath, names: list[str], headers: list[_Header]) -> tuple[int, int]:
    height, width = headers[0].shape
    for name, header in zip(names, headers, strict=True):
        if header.shape != (height, width):
            raise InputError(
                f"In {folder}, {names[0]} is {height}x{width} but {name} is "
                "{}x{}. Pass --image-shape, like 64x64, to resize them all.".format(*header.shape)
            )
    if height * width > MAX_IMAGE_PIXELS:
        raise InputError(
            f"The images in {folder} are {height}x{width}, and {MAX_IMAGE_PIXELS:,} pixels is the "
            "limit. Pass --image-shape, like 64x64, to resize them."
        )
    return height, width


def _pixels(shape: tuple[int, int], transparent: list[str], file: UPath) -> np.ndarray:
    from PIL import Image

    with reading(file), open_file(file) as stream, Image.open(stream) as opened:
        image, was_transparent = upright(opened)
        if was_transparent:
            transparent.append(file.name)
        grey = image.convert("F" if is_deep(image) else "L")
        return np.asarray(grey.resize(shape[::-1], Image.Resampling.BILINEAR)).reshape(1, -1)
