"""BIOM tables, alone or inside an artifact of QIIME 2."""

import io
import json
import zipfile
from typing import Any

from scipy import sparse

from dimred_dask.data.contents import Contents, Request
from dimred_dask.data.files import open_file
from dimred_dask.data.formats.hierarchies import require_loadable
from dimred_dask.data.formats.tabular import read_delimited
from dimred_dask.data.limits import require_plausible
from dimred_dask.data.names import as_names, as_text
from dimred_dask.data.values import values_of
from dimred_dask.errors import InputError

_HDF5 = b"\x89HDF"


def read_biom(request: Request) -> Contents:
    """Read HDF5 or JSON; or the text that `biom convert` writes, which often keeps the name."""
    with open_file(request.path) as file:
        content = file.read()
    if not content.lstrip().startswith((_HDF5, b"{")):
        return read_delimited(request)
    return _contents(content, request)


def read_artifact(request: Request) -> Contents:
    """Read a `.qza` file, which is a zip archive."""
    with open_file(request.path) as file, zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if entry.filename.split("/")[1:] == ["data", "feature-table.biom"]:
                require_plausible(request.path, entry.file_size)
                return _contents(archive.read(entry), request)
    raise InputError(
        f"{request.path} is an artifact of QIIME 2, but holds no feature table. Give one of the "
        "type FeatureTable, or unpack this one with `qiime tools export`."
    )


def _contents(content: bytes, request: Request) -> Contents:
    import biom
    import h5py
    from biom.exception import TableException

    try:
        if content.startswith(_HDF5):
            with h5py.File(io.BytesIO(content)) as root:
                require_loadable(request.path, root)
                table = biom.Table.from_hdf5(root)
        else:
            table = biom.Table.from_json(json.loads(content))
    except (KeyError, ValueError, TableException) as error:
        raise InputError(
            f"{request.path} is not a whole BIOM table ({error}). Write it again, or as text with "
            "`biom convert --to-tsv`."
        ) from error
    return Contents(
        "BIOM",
        values_of(sparse.csr_array(table.matrix_data.T)),
        "columns",
        as_names(table.ids("sample")),
        as_names(table.ids("observation")),
        _metadata(table, "sample"),
        annotation=_metadata(table, "observation"),
    )


def _metadata(table: Any, axis: str) -> dict[str, Any]:
    """A list, such as a taxon's ranks, becomes one text."""
    entries = table.metadata(axis=axis) or ()
    columns = {}
    for key in dict.fromkeys(key for entry in entries for key in entry):
        cells = [entry.get(key) for entry in entries]
        texts = ["; ".join(map(str, cell)) if isinstance(cell, list) else cell for cell in cells]
        columns[str(key)] = as_text(texts)
    return columns
