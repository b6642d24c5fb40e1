"""A comparison's tables as LaTeX that needs no package."""

from collections.abc import Callable

from dimred_dask.commands.compare import wording
from dimred_dask.report.wording import Summary, scale_of

_MOST_COLUMNS = 3  # of a mean, a spread and a dimension each, across an article's page
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # They would be options of the line break before.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def latex_tables(summary: Summary) -> str:
    """The scores, with the best of each column in bold; then the ranks, and the times."""
    parts = wording.in_parts(summary["columns"], _MOST_COLUMNS)
    ranks = [[_escaped(name), f"{rank:.2f}"] for name, rank in summary["mean_ranks"].items()]
    seconds = "Seconds to fit the chosen setting, as a median over the outer folds."
    return "\n".join(
        [
            *(_by_column(summary, part, _score, wording.legend(summary)) for part in parts),
            _table(["method", "mean rank"], ranks, " ".join(wording.verdict_sentences(summary))),
            *(_by_column(summary, part, wording.seconds_text, seconds) for part in parts),
        ]
    )


def _by_column(
    summary: Summary, columns: list[Summary], cell: Callable[[Summary, str], str], caption: str
) -> str:
    rows = [
        [_escaped(m), *(cell(column, m) or "--" for column in columns)] for m in summary["methods"]
    ]
    lines = (r"\\".join(map(_escaped, column["name"].split(", "))) for column in columns)
    return _table(
        ["method", *(rf"\shortstack{{\strut {text}\strut}}" for text in lines)], rows, caption
    )


def _score(column: Summary, method: str) -> str:
    scale = scale_of(column)
    mean, spread, width = wording.cell_parts(column, method)
    means = [wording.cell_parts(column, name)[0] for name in column["cells"]]
    if mean and mean == max(filter(None, means), key=lambda text: scale.sign * float(text)):
        mean = rf"\textbf{{{mean}}}"
    return wording.cell_text(mean, spread, width, r"$\pm$")


def _table(headings: list[str], rows: list[list[str]], caption: str) -> str:
    head, *body = (" & ".join(cells) + r" \\" for cells in (headings, *rows))
    return "\n".join(
        [
            r"\begin{table}[htbp]\centering\small",
            rf"\caption{{{_escaped(caption)}}}\smallskip",
            rf"\begin{{tabular}}{{l{'c' * (len(headings) - 1)}}}",
            r"\hline",
            head,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )


def _escaped(text: str) -> str:
    printable = "".join(sign if sign.isprintable() else " " for sign in text)
    return printable.translate(_ESCAPES)
