"""Fill a page's template, and write its figures."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from markupsafe import Markup
from upath import UPath

from dimred_dask.data.output import csv_bytes
from dimred_dask.report.canvas import Picture
from dimred_dask.report.digest import Alarm, Digest, Note, Verdict
from dimred_dask.report.templates import rendered
from dimred_dask.storage.paths import write_atomically

Pictures = dict[str, Picture]  # by the name of their files


def write_figures(pictures: Pictures, folder: UPath) -> list[str]:
    """Write each as SVG and PDF, with its numbers, and return the files' paths in the folder."""
    written = []
    for name, drawn in pictures.items():
        forms = {"svg": drawn.svg_file, "pdf": drawn.pdf, "csv": csv_bytes(drawn.numbers)}
        for suffix, content in forms.items():
            written.append(f"figures/{name}.{suffix}")
            write_atomically(folder / written[-1], content)  # type: ignore[arg-type]
    return written


def page_html(template: str, digest: Digest, **values: Any) -> str:
    """The digest heads the page. No script but ours may run."""
    script = files(__package__).joinpath("report.js").read_text("utf-8")
    return rendered(
        template,
        alarms=[block.text for block in digest if isinstance(block, Alarm)],
        verdict=[s for block in digest if isinstance(block, Verdict) for s in block.sentences],
        notes=[block.text for block in digest if isinstance(block, Note)],
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
    )
