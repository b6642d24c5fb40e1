"""Our HTML templates. Every value is escaped, so users' names stay text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dimred_dask.report.digest import filled_columns
from dimred_dask.report.wording import counted


def rendered(template: str, **values: Any) -> str:
    """`template` is a path inside the package."""
    loader = PackageLoader("dimred_dask", ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"count": "{:,}".format, "filled_columns": filled_columns}
    templates.filters["counted"] = counted
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template(template).render(values)
