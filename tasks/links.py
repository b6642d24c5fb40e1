"""The address at which `dimred_flows.reports` serves a folder's report."""

import base64
import os

from upath import UPath

from dimred_dask.storage.paths import OBJECT_STORES, locate

REPORT_PORT = 4201
REPORT_URL = "DIMRED_REPORT_URL"  # the variable that names that server, as a browser reaches it


def report_link(folder: UPath) -> str:
    """The folder is one part of the path, so that the report's relative links work."""
    server = os.environ.get(REPORT_URL, f"http://127.0.0.1:{REPORT_PORT}").rstrip("/")
    part = base64.urlsafe_b64encode(os.fsencode(str(folder))).decode().rstrip("=")
    return f"{server}/runs/{part}/report.html"


def folder_of(part: str) -> UPath | None:
    """The folder of a link; None unless it is on a disk or in an object store."""
    try:
        path = os.fsdecode(base64.urlsafe_b64decode(f"{part}=="))
        return locate(path) if path.startswith(OBJECT_STORES) or os.path.isabs(path) else None
    except (ValueError, ImportError):
        return None
