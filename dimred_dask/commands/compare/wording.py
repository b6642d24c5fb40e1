"""A comparison of runs in words and rows."""

import math
from typing import Any

import pandas as pd

from dimred_dask.commands.compare.rank_tests import LEVEL
from dimred_dask.errors import listing
from dimred_dask.report.digest import Rows
from dimred_dask.report.method_names import marked
from dimred_dask.report.wording import Summary, counted, scale_of

_BESIDE = {"sd": "sd", "n_dimensions": "dimensions", "fit_seconds": "seconds"}


def table(summary: Summary) -> pd.DataFrame:
    """table.csv: a row for each method, with its mean on each set first."""
    methods = summary["methods"]

    def figures(key: str, ending: str) -> list[pd.Series]:
        return [
            pd.Series(
                [column["cells"].get(m, {}).get(key) for m in methods], name=column["name"] + ending
            ).astype("Int64" if key == "n_dimensions" else float)
            for column in summary["columns"]
        ]

    ranks = pd.Series(map(summary["mean_ranks"].get, methods), name="mean_rank")
    beside = [part for key, word in _BESIDE.items() for part in figures(key, f" {word}")]
    return pd.concat(
        [pd.Series(methods, name="method"), *figures("score", ""), ranks, *beside], axis=1
    )


def legend(summary: Summary) -> str:
    scale = scale_of(summary)
    unit = " in percent" if scale.is_percentage else ""
    direction = "" if scale.greater_is_better else " Lower is better."
    if any(column["scoring"] != summary["scoring"] for column in summary["columns"]):
        direction += " Unseen classes are matched by cosine; of their EER, lower is better."
    return (
        f"{scale.title[0].upper()}{scale.title[1:]}{unit} by nested cross-validation, with its "
        "standard deviation over all outer folds and repeats; in brackets, the median dimension "
        f"that was chosen.{direction}"
    )


def cell_parts(column: Summary, method: str) -> tuple[str, str, str]:
    """The mean, the spread and the dimension, each empty if unknown."""
    scale = scale_of(column)
    cell = column["cells"].get(method, {})
    mean = "" if cell.get("score") is None else scale.number(cell["score"])
    spread = "" if cell.get("sd") is None else scale.number(cell["sd"])
    width = "" if cell.get("n_dimensions") is None else f"{cell['n_dimensions']:.0f}"
    return mean, spread, width


def cell_text(mean: str, spread: str, width: str, plus_minus: str) -> str:
    if spread:
        mean += f" {plus_minus} {spread}"
    return f"{mean} ({width})" if width else mean


def seconds_text(column: Summary, method: str) -> str:
    seconds = column["cells"].get(method, {}).get("fit_seconds")
    return "" if seconds is None else f"{float(f'{seconds:.2g}'):f}".rstrip("0").rstrip(".")


def score_rows(summary: Summary, columns: list[Summary]) -> Rows:
    def text(column: Summary, method: str) -> str:
        mean, spread, width = cell_parts(column, method)
        absent = "failed" if method in column["cells"] else "not run"
        return cell_text(mean or absent, spread, width, "\N{PLUS-MINUS SIGN}")

    return [
        {" ": marked(method)} | {column["name"]: text(column, method) for column in columns}
        for method in summary["methods"]
    ]


def seconds_rows(summary: Summary, columns: list[Summary]) -> Rows:
    return [
        {" ": marked(method)} | {column["name"]: seconds_text(column, method) for column in columns}
        for method in summary["methods"]
    ]


def in_parts(columns: list[Summary], most: int) -> list[list[Summary]]:
    """Cut a wide table into narrow ones: between data sets where that can be."""
    parts: list[list[Summary]] = [[]]
    for name in dict.fromkeys(column["data"] for column in columns):
        of_data_set = [column for column in columns if column["data"] == name]
        length = math.ceil(len(of_data_set) / math.ceil(len(of_data_set) / most))
        for piece in (
            of_data_set[start : start + length] for start in range(0, len(of_data_set), length)
        ):
            if len(parts[-1]) + len(piece) > most:
                parts.append([])
            parts[-1] += piece
    return parts


def pair_rows(summary: Summary) -> Rows:
    scale = scale_of(summary)
    heading = "mean gain in points" if scale.is_percentage else "mean gain"
    return [
        {"method": marked(test["method"]), "against": marked(test["other"])}
        | {"wins": str(test["wins"]), "losses": str(test["losses"])}
        | {heading: scale.number(test["mean_difference"])}
        | {"p": f"{test['p_value']:.2g}", "p after Holm": f"{test['p_holm']:.2g}"}
        for test in _tests(summary, "wilcoxon")
    ]


def verdict_sentences(summary: Summary) -> list[str]:
    ranks = summary["mean_ranks"]
    n_sets = summary["n_sets"]
    if len(ranks) < 2:
        return ["Fewer than two methods have a score in every run, so none can be ranked."]
    top = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    sets = counted(n_sets, "data set")
    first = (
        f"Over {sets}, {' and '.join(top)} {'share' if top[1:] else 'has'} the best mean rank: "
        f"{ranks[top[0]]:.2f} among {len(ranks)} methods."
    )
    first += "".join(map(_friedman_text, _tests(summary, "friedman")))
    if n_sets < summary["sets_needed"]:
        return [
            "The data sets are too few to show that any one method beats another.",
            first,
            f"With {len(ranks)} methods, even one that won on every set would need "
            f"{summary['sets_needed']} of them to pass Wilcoxon's test after Holm's correction.",
        ]
    subject = summary["against"] or top[0]
    pairs = [test for test in _tests(summary, "wilcoxon") if test["method"] == subject]
    beaten = [t["other"] for t in pairs if t["p_holm"] < LEVEL and t["wins"] > t["losses"]]
    better = [t["other"] for t in pairs if t["p_holm"] < LEVEL and t["wins"] < t["losses"]]
    others = [test["other"] for test in pairs if test["other"] not in beaten + better]
    findings = []
    if beaten:
        findings.append(f"beats {listing(beaten, 30)}")
    if better:
        findings.append(f"loses to {listing(better, 30)}")
    if others:
        findings.append(f"is not shown to beat {listing(others, 30)}")
    return [
        f"By Wilcoxon's test at {LEVEL:.0%}, after Holm's correction, {subject} "
        f"{', and '.join(findings)}.",
        first,
    ]


def _friedman_text(test: dict[str, Any]) -> str:
    found = (
        "finds that some differ, but not which"
        if test["p_value"] < LEVEL
        else "finds no difference"
    )
    return f" Friedman's test of them all {found} (p = {test['p_value']:.2g})."


def pasted_table(summary: Summary) -> pd.DataFrame:
    """table-text.csv: the page's table, for a word processor or a spreadsheet."""
    table = pd.DataFrame(score_rows(summary, summary["columns"])).rename(columns={" ": "method"})
    ranks = [summary["mean_ranks"].get(method) for method in summary["methods"]]
    return table.assign(**{"mean rank": ["" if rank is None else f"{rank:.2f}" for rank in ranks]})


def _tests(summary: Summary, kind: str) -> list[dict[str, Any]]:
    return [test for test in summary["tests"] if test["test"] == kind]
