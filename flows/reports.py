"""Serve reports, so that a run's page in the Prefect UI can link to its own.

Only the report, tables and figures of a folder that we wrote are served, and nothing is written.
A request needs the Prefect UI's password, and a link that one of our runs signed.
"""

from argparse import ArgumentParser
from collections.abc import Iterator
from mimetypes import guess_type

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from upath import UPath

from dimred_dask.storage.manifests import KINDS, manifest_of
from dimred_dask.storage.paths import holds, is_local
from dimred_dask.storage.publishing import Published
from dimred_dask.storage.secrets import is_authorised
from dimred_flows.access import password
from dimred_tasks.links import REPORT_PORT, folder_of

_HEADERS = {
    # A page gets an origin of its own, so that a planted one can read no other.
    "Content-Security-Policy": "sandbox allow-scripts allow-downloads allow-modals",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
}


def serve(request: Request) -> Response:
    if not is_authorised(request.headers.get("Authorization", ""), password()):
        asking = {"WWW-Authenticate": 'Basic realm="dimred", charset="UTF-8"'}
        return PlainTextResponse("Give the Prefect UI's name and password.", 401, asking)
    file = _shown_file(folder_of(request.path_params["folder"]), request.path_params["name"])
    if file is None:
        return PlainTextResponse("There is no such report. Its folder may have been deleted.", 404)
    return StreamingResponse(_chunks(file), headers=_HEADERS, media_type=guess_type(file.name)[0])


def _shown_file(folder: UPath | None, name: str) -> UPath | None:
    try:
        if folder is None or (manifest := manifest_of(folder)) is None:
            return None
        parts = KINDS[manifest["kind"]].parts
        (first, *rest) = name.split("/")
        shown = first in parts and "report.html" in parts and len(rest) == (first == "figures")
        file = (Published(folder, manifest) / first).joinpath(*rest) if shown else None
        if file is None or not file.is_file():
            return None
        return file if not is_local(file) or holds(folder, file) else None
    except (OSError, ValueError):
        return None


def _chunks(file: UPath) -> Iterator[bytes]:
    with file.open("rb") as opened:
        while chunk := opened.read(2**20):
            yield chunk


app = Starlette(routes=[Route("/runs/{folder}/{name:path}", serve)])

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=REPORT_PORT)
    options = parser.parse_args()
    uvicorn.run(app, **vars(options), log_level="warning")
