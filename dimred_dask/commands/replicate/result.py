"""A replication's digest and page."""

from typing import Any

from dimred_dask.commands.common.folder_result import FolderResult
from dimred_dask.metrics.scale import PERCENT
from dimred_dask.report.canvas import Picture
from dimred_dask.report.convergence import convergence
from dimred_dask.report.digest import Digest, Link, Paragraph, ResultTable, Rows
from dimred_dask.report.wording import Summary

_PROTOCOLS = {"published": "published", "paper_protocol": "paper's protocol", "honest": "honest"}
_EXPLANATION = (
    "The paper's protocol takes the best setting on the test rows themselves, which flatters every "
    "method that has settings. The honest figure takes the setting that does best on a third of "
    "the training rows, held out; where all rows are clustered, a setting fixed beforehand."
)
_MOST_COLUMNS = 4


class ReplicationResult(FolderResult):
    _template = "commands/replicate/page.html.jinja"

    def _overview(self) -> Digest:
        blocks: Digest = []
        for number, table in enumerate(self["tables"], 1):
            blocks.append(Paragraph(f"{table['title']}. {_legend(table)}", is_heading=True))
            blocks.append(ResultTable(f"table-{number}", _score_rows(table), is_wide=True))
            for claim in table["claims"]:
                verdicts = f"paper's protocol: {claim['paper_protocol']}; honest: {claim['honest']}"
                blocks.append(Paragraph(f"{claim['claim']}. {verdicts}"))
        for number, measured in enumerate(self["probes"], 1):
            blocks.append(Paragraph(measured["title"], is_heading=True))
            blocks.append(ResultTable(f"measurement-{number}", _measured_rows(measured)))
        return blocks

    def _verdict(self) -> list[str]:
        if self["tables"]:
            return [_EXPLANATION]
        return ["No table could be filled. The notes say which files are missing."]

    def _closing(self) -> Digest:
        return [
            Paragraph(f"Fits:   {self['fits_computed']:,} computed"),
            Link("Table", self.folder / "results.csv"),
        ]

    def _figures(self) -> dict[str, Picture | None]:
        drawn = {}
        for number, measured in enumerate(self["probes"], 1):
            rows = [row for row in measured["rows"] if "diagnostics" in row]
            curves = {f"{row['method']}, {row['data']}": row["diagnostics"] for row in rows}
            drawn[f"convergence-{number}"] = convergence(curves)
        return drawn

    def _page_values(self) -> dict[str, Any]:
        tables = [
            {
                "title": table["title"],
                "about": f"{table['about']} {_legend(table)}",
                "claims": _claim_rows(table),
                "scores": _in_parts(_score_rows(table)),
                "failures": _failure_rows(table),
            }
            for table in self["tables"]
        ]
        measurements = [found | {"rows": _measured_rows(found)} for found in self["probes"]]
        return {"tables": tables, "measurements": measurements}


def _protocols_of(table: Summary) -> list[str]:
    """The figures that a table's cells show: a published one only if any is known."""
    is_published = any(cell["published"] is not None for cell in table["cells"])
    return [protocol for protocol in _PROTOCOLS if is_published or protocol != "published"]


def _legend(table: Summary) -> str:
    return f"In percent: {' / '.join(_PROTOCOLS[protocol] for protocol in _protocols_of(table))}."


def _score_rows(table: Summary) -> Rows:
    """A row for each method, and a column for each data set, with its number of draws."""
    headings = {cell["data"]: f"{cell['data']} (x{cell['n_draws']})" for cell in table["cells"]}
    rows: dict[str, dict[str, str]] = {}
    for cell in table["cells"]:
        empty = {"method": cell["method"]} | dict.fromkeys(headings.values(), "not run")
        scores = [cell[protocol] for protocol in _protocols_of(table)]
        text = "/".join("-" if score is None else PERCENT.number(score) for score in scores)
        rows.setdefault(cell["method"], empty)[headings[cell["data"]]] = text
    return list(rows.values())


def _in_parts(rows: Rows) -> list[Rows]:
    first, *others = rows[0]
    parts = [others[at : at + _MOST_COLUMNS] for at in range(0, len(others), _MOST_COLUMNS)]
    return [[{name: row[name] for name in (first, *part)} for row in rows] for part in parts]


def _claim_rows(table: Summary) -> Rows:
    return [
        {_PROTOCOLS.get(key, key): text for key, text in claim.items()} for claim in table["claims"]
    ]


def _failure_rows(table: Summary) -> Rows:
    return [
        {
            "data": cell["data"],
            "method": cell["method"],
            "fits": f"{cell['n_failed']:,}",
            "first message": cell["first_failure"],
        }
        for cell in table["cells"]
        if cell["n_failed"]
    ]


def _measured_rows(measured: Summary) -> Rows:
    def text(value: object) -> str:
        if value is None:
            return "-"
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:.2f}" if isinstance(value, float) else str(value)

    return [
        {name: text(value) for name, value in row.items() if name != "diagnostics"}
        for row in measured["rows"]
    ]
