"""A folder or a zip archive that holds a file for each sample."""

import zipfile
from dataclasses import replace

from upath import UPath

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import extension, files_below, open_file
from dimred_dask.data.formats.images import image_names, read_images
from dimred_dask.data.formats.sample_files import read_sample_files, sample_files
from dimred_dask.data.formats.tabular import read_delimited
from dimred_dask.data.formats.tenx import read_tenx, tenx_matrices
from dimred_dask.data.formats.unread import refuse_by_name
from dimred_dask.data.limits import require_plausible
from dimred_dask.errors import InputError, listing


def read_folder(request: Request) -> Contents:
    """Read the tables of a counting tool, or else images."""
    folder = opened(request.path)
    names, repeats = files_below(folder)
    tables = sample_files(names, request)
    matrices = tenx_matrices(folder, names)
    if matrices and (len(matrices) == 1 or not tables.known):
        contents = read_tenx(request, matrices)
    elif not tables.known and (images := image_names(folder, names)):
        contents = read_images(request, folder, images, names)
    elif len(tables.names) > 1 or tables.known:
        contents = read_sample_files(request, folder, tables.names)
    elif tables.names and folder is not request.path:
        contents = read_delimited(replace(request, path=folder / tables.names[0]))
    else:
        if len({extension(folder / name) for name in names}) == 1:
            refuse_by_name(request.path / names[0])
        raise InputError(
            f"{request.path} is not a folder of images or of a table for each sample, a 10x "
            f"matrix, Zarr data or a dataset store. It holds {listing(names) or 'nothing'}. Give "
            "the path of the data file itself, unpacked."
        )
    if not repeats:
        return contents
    note = f"Did not follow the links {listing(repeats)}, which lead to folders read already."
    return replace(contents, notes=(*contents.notes, note))


def holds_images(path: UPath) -> bool:
    folder = opened(path)
    return bool(image_names(folder, files_below(folder)[0]))


def opened(path: UPath) -> UPath:
    """A folder as it is, or the inside of an archive."""
    if path.is_dir():
        return path
    with open_file(path) as file:
        if not zipfile.is_zipfile(file):
            raise InputError(f"{path} is no whole zip archive. Unpack it, or download it again.")
        require_plausible(path, sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()))
    return UPath("zip://", fo=str(path), skip_instance_cache=True)
