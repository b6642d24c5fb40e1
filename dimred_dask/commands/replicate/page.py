"""The report of a replication: one file that opens offline."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from dimred_dask.commands.replicate import wording
from dimred_dask.commands.search.figures import convergence


def render(summary: wording.Entry) -> str:
    loader = PackageLoader("dimred_dask.commands.replicate", ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html.jinja").render(
        summary=summary, wording=wording, curves=_curves
    )


def _curves(probe: wording.Entry) -> str | None:
    rows = [row for row in probe["rows"] if "diagnostics" in row]
    drawn = convergence({f"{row['method']}, {row['data']}": row["diagnostics"] for row in rows})
    return drawn.url if drawn else None
