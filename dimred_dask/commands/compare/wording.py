"""A comparison of runs in words and rows, for its page, its files and the terminal alike."""

from typing import Any

import pandas as pd

from dimred_dask.commands.compare.rank_tests import LEVEL
from dimred_dask.errors import listing
from dimred_dask.report.method_names import marked
from dimred_dask.report.wording import SCORINGS, Summary

Rows = list[dict[str, str]]

_BESIDE = {"sd": "sd", "n_dimensions": "dimensions", "fit_seconds": "seconds"}


def table(summary: Summary) -> pd.DataFrame:
    """table.csv: a row for each method, with its mean on each set first."""
    methods = summary["methods"]

    def figures(key: str, ending: str) -> list[pd.Series]:
        return [
            pd.Series(
                [own["cells"].get(m, {}).get(key) for m in methods], name=own["name"] + ending
            ).astype("Int64" if key == "n_dimensions" else float)
            for own in summary["columns"]
        ]

    ranks = pd.Series(map(summary["mean_ranks"].get, methods), name="mean_rank")
    beside = [part for key, word in _BESIDE.items() for part in figures(key, f" {word}")]
    return pd.concat(
        [pd.Series(methods, name="method"), *figures("score", ""), ranks, *beside], axis=1
    )


def legend(summary: Summary) -> str:
    return (
        f"Nested {SCORINGS[summary['scoring']]} in percent, with its standard deviation over all "
        "outer folds and repeats; in brackets, the median dimension that was chosen."
    )


def cell_parts(column: Summary, method: str) -> tuple[str, str, str]:
    """The mean, the spread and the dimension, each empty if unknown."""
    cell = column["cells"].get(method, {})
    score, sd, width = (cell.get(key) for key in ("score", "sd", "n_dimensions"))
    mean, spread = ("" if x is None else f"{100 * x:.1f}" for x in (score, sd))
    return mean, spread, "" if width is None else f"{width:.0f}"


def seconds_text(column: Summary, method: str) -> str:
    seconds = column["cells"].get(method, {}).get("fit_seconds")
    return "" if seconds is None else f"{float(f'{seconds:.2g}'):f}".rstrip("0").rstrip(".")


def score_rows(summary: Summary, columns: list[Summary]) -> Rows:
    def text(column: Summary, method: str) -> str:
        mean, spread, width = cell_parts(column, method)
        absent = "failed" if method in column["cells"] else "not run"
        return (
            (mean or absent)
            + f" \N{PLUS-MINUS SIGN} {spread}" * bool(spread)
            + f" ({width})" * bool(width)
        )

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
        own = [column for column in columns if column["data"] == name]
        length = -(-len(own) // -(-len(own) // most))
        for piece in (own[start : start + length] for start in range(0, len(own), length)):
            if len(parts[-1]) + len(piece) > most:
                parts.append([])
            parts[-1] += piece
    return parts


def pair_rows(summary: Summary) -> Rows:
    return [
        {"method": marked(test["method"]), "against": marked(test["other"])}
        | {"wins": str(test["wins"]), "losses": str(test["losses"])}
        | {"mean gain in points": f"{100 * test['mean_difference']:+.1f}"}
        | {"p": f"{test['p_value']:.2g}", "p after Holm": f"{test['p_holm']:.2g}"}
        for test in _tests(summary, "wilcoxon")
    ]


def verdict_sentences(summary: Summary) -> list[str]:
    ranks, n_sets = summary["mean_ranks"], summary["n_sets"]
    if len(ranks) < 2:
        return ["Fewer than two methods have a score in every run, so none can be ranked."]
    top = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    sets = f"{n_sets:,} data set{'s' * (n_sets > 1)}"
    first = (
        f"Over {sets}, {' and '.join(top)} {'share' if top[1:] else 'has'} the best mean rank: "
        f"{ranks[top[0]]:.2f} among {len(ranks)} methods."
    )
    if n_sets < summary["sets_needed"]:
        return [
            first,
            f"The sets are too few to tell whether that would hold on others. With {len(ranks)} "
            f"methods, even one that won on every set would need {summary['sets_needed']} of them "
            "to pass Wilcoxon's test after Holm's correction.",
        ]
    pairs = [test for test in _tests(summary, "wilcoxon") if test["method"] == top[0]]
    beaten = [t["other"] for t in pairs if t["p_holm"] < LEVEL and t["wins"] > t["losses"]]
    others = [test["other"] for test in pairs if test["other"] not in beaten]
    findings = [f"beats {listing(beaten, 30)}"] * bool(beaten)
    findings += [f"is not shown to beat {listing(others, 30)}"] * bool(others)
    return [
        first,
        f"By Wilcoxon's test at {LEVEL:.0%}, after Holm's correction, {top[0]} "
        f"{', and '.join(findings)}.",
        *(
            f"Friedman's test of whether any methods differ gives p = {test['p_value']:.2g}."
            for test in _tests(summary, "friedman")
        ),
    ]


def _tests(summary: Summary, kind: str) -> list[dict[str, Any]]:
    return [test for test in summary["tests"] if test["test"] == kind]
