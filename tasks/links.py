"""The address at which `dimred_flows.reports` serves a folder's report."""

import base64
import hmac
import os

from upath import UPath

from dimred_dask.storage.keeping import EARLIER
from dimred_dask.storage.manifests import manifest_of
from dimred_dask.storage.paths import OBJECT_STORES, entries, locate
from dimred_dask.storage.secrets import secret

REPORT_PORT = 4201
REPORT_URL = "DIMRED_REPORT_URL"  # the variable that names that server, as a browser reaches it
LINK_KEY = "DIMRED_LINK_KEY"  # for a worker and a server that do not share a home


def report_link(folder: UPath) -> str:
    """The folder, its result's recipe and a signature are one part, so that relative links work."""
    server = os.environ.get(REPORT_URL, f"http://127.0.0.1:{REPORT_PORT}").rstrip("/")
    named = os.fsencode(f"{folder}\0{_recipe_of(folder)}")
    name = base64.urlsafe_b64encode(named).decode().rstrip("=")
    return f"{server}/runs/{name}.{_signature(name)}/report.html"


def folder_of(part: str) -> UPath | None:
    """Where a link's result is now; None unless we signed it, and it is on a disk or in a store."""
    name, _, signature = part.partition(".")
    if not hmac.compare_digest(signature.encode(), _signature(name).encode()):
        return None
    try:
        path, _, recipe = os.fsdecode(base64.urlsafe_b64decode(f"{name}==")).partition("\0")
        if not (path.startswith(OBJECT_STORES) or os.path.isabs(path)):
            return None
        folder = locate(path)
        if _recipe_of(folder) == recipe:
            return folder
        return next(
            (kept for kept in entries(folder / EARLIER) if _recipe_of(kept) == recipe), None
        )
    except (ValueError, ImportError, OSError):
        return None


def _recipe_of(folder: UPath) -> str:
    manifest = manifest_of(folder) or {}
    return manifest.get("recipe") or manifest.get("edition") or ""


def _signature(name: str) -> str:
    key = os.environ.get(LINK_KEY) or secret("link-key")
    return hmac.new(key.encode(), name.encode(), "sha256").hexdigest()[:32]
