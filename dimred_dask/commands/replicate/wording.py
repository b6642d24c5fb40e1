"""A summary's tables as rows of text, for the page, the terminal and the Prefect UI."""

from typing import Any

Entry = dict[str, Any]
Rows = list[dict[str, str]]

PROTOCOLS = {"published": "published", "paper_protocol": "paper's protocol", "honest": "honest"}
EXPLANATION = (
    "The paper's protocol takes the best setting on the test rows themselves, which flatters every "
    "method that has settings. The honest figure takes the setting that does best on a third of "
    "the training rows, held out; where all rows are clustered, a setting fixed beforehand."
)


def protocols_of(table: Entry) -> list[str]:
    """The figures that a table's cells show: a published one only if any is known."""
    known = any(cell["published"] is not None for cell in table["cells"])
    return [protocol for protocol in PROTOCOLS if known or protocol != "published"]


def legend(table: Entry) -> str:
    return f"In percent: {' / '.join(PROTOCOLS[protocol] for protocol in protocols_of(table))}."


def percent(score: float | None) -> str:
    return "-" if score is None else f"{100 * score:.1f}"


def by_method(table: Entry) -> dict[str, dict[str, Entry | None]]:
    """Each method's cell on each of the table's data sets."""
    columns = dict.fromkeys(cell["data"] for cell in table["cells"])
    rows: dict[str, dict[str, Entry | None]] = {}
    for cell in table["cells"]:
        rows.setdefault(cell["method"], dict(columns))[cell["data"]] = cell
    return rows


def score_rows(table: Entry) -> Rows:
    protocols = protocols_of(table)

    def text(cell: Entry | None) -> str:
        return "not run" if cell is None else "/".join(percent(cell[p]) for p in protocols)

    return [
        {"method": method} | {data: text(cell) for data, cell in cells.items()}
        for method, cells in by_method(table).items()
    ]


def claim_rows(table: Entry) -> Rows:
    return [
        {PROTOCOLS.get(key, key): text for key, text in claim.items()} for claim in table["claims"]
    ]


def probe_rows(probe: Entry) -> Rows:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:.2f}" if isinstance(value, float) else "-" if value is None else str(value)

    return [
        {name: text(value) for name, value in row.items() if name != "diagnostics"}
        for row in probe["rows"]
    ]


def failure_rows(table: Entry) -> Rows:
    return [
        {"data": c["data"], "method": c["method"]}
        | {"fits": f"{c['n_failed']:,}", "first message": c["first_failure"]}
        for c in table["cells"]
        if c["n_failed"]
    ]
