"""The address at which `dimred_flows.reports` serves a folder's report."""

import base64
import hmac
import os

from upath import UPath

from dimred_dask.storage.paths import OBJECT_STORES, locate
from dimred_dask.storage.secrets import secret

REPORT_PORT = 4201
REPORT_URL = "DIMRED_REPORT_URL"  # the variable that names that server, as a browser reaches it
LINK_KEY = "DIMRED_LINK_KEY"  # for a worker and a server that do not share a home


def report_link(folder: UPath) -> str:
    """The folder and its signature are one part of the path, so that relative links work."""
    server = os.environ.get(REPORT_URL, f"http://127.0.0.1:{REPORT_PORT}").rstrip("/")
    name = base64.urlsafe_b64encode(os.fsencode(str(folder))).decode().rstrip("=")
    return f"{server}/runs/{name}.{_signature(name)}/report.html"


def folder_of(part: str) -> UPath | None:
    """The folder of a link; None unless we signed it, and it is on a disk or in an object store."""
    name, _, signature = part.partition(".")
    if not hmac.compare_digest(signature.encode(), _signature(name).encode()):
        return None
    try:
        path = os.fsdecode(base64.urlsafe_b64decode(f"{name}=="))
        return locate(path) if path.startswith(OBJECT_STORES) or os.path.isabs(path) else None
    except (ValueError, ImportError):
        return None


def _signature(name: str) -> str:
    key = os.environ.get(LINK_KEY) or secret("link-key")
    return hmac.new(key.encode(), name.encode(), "sha256").hexdigest()[:32]
