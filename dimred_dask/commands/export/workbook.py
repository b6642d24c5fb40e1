"""A formula as a workbook: sheets for the samples, their predictions and the coefficients."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from dimred_dask.errors import InputError
from dimred_dask.model.formula import INTERCEPT, LEVEL, Block, Formula

N_SAMPLES = 50
_MOST_CELLS = 2_000_000
_MOST_TERMS = 1_000_000
_FIRST_SCORE = 4  # the column of `model` in which the coefficients begin
_TRANSFORMS = {
    "": "{x}",
    "log1p": "LN(1+{x})",
    "log_cpm": "LN(1+1000000*{x}/SUMPRODUCT({x}))/LN(2)",
    "asinh": "ASINH({x}/{scale!r})",
    "unit_rows": "{x}/SQRT(SUMPRODUCT({x}^2))",
}


def write_workbook(formula: Formula, file: Path) -> None:
    n_terms = sum(len(block.terms) for block in formula.blocks)
    if n_terms > _MOST_TERMS or n_terms * len(formula.intercepts) > _MOST_CELLS:
        raise InputError("The formula is too long for a workbook. Use .R or .py, or --panel-size.")
    book = Workbook()
    book.remove(book.worksheets[0])
    samples, predictions, model = map(book.create_sheet, ("samples", "predictions", "model"))
    scores = formula.classes if formula.kind == "classes" else ["coefficient"]
    _add(
        samples, ["Paste a sample into each column", *(f"sample {n + 1}" for n in range(N_SAMPLES))]
    )
    _add(model, ["term", "of", "if missing", *scores, "level"])
    _add(model, [INTERCEPT, None, None, *formula.intercepts])
    places = []
    for block in formula.blocks:
        places.append((block, samples.max_row + 1, model.max_row + 1))
        for name in block.inputs:
            _add(samples, [name])
        for number, term in enumerate(block.terms):
            level = block.levels[number] if block.levels else None
            _add(
                model,
                [term, block.wording, block.if_missing[number], *block.coefficients[number], level],
            )
    for column, heading in enumerate(_headings(formula), 1):
        _put(predictions.cell(1, column), heading)
    last_input = samples.max_row
    for number in range(N_SAMPLES):
        sample_letter = get_column_letter(number + 2)
        is_empty = f"COUNTA(samples!{sample_letter}2:{sample_letter}{last_input})=0"
        predictions.cell(number + 2, 1, f"=samples!{sample_letter}1")
        for column, text in enumerate(_cells(formula, places, sample_letter, number + 2), 2):
            predictions.cell(number + 2, column, f'=IF({is_empty},"",{text})')
    for sheet in book:
        sheet.freeze_panes = "B2"
        sheet.column_dimensions["A"].width = 32
        for cell in sheet[1]:
            cell.font = Font(bold=True)
            sheet.column_dimensions[cell.column_letter].width = max(12, len(cell.value or "") + 3)
    book.save(file)


def _add(sheet: Any, values: list[Any]) -> None:
    sheet.append([_put(Cell(sheet), value) for value in values])


def _put(cell: Any, value: Any) -> Any:
    """Text stays text, even if it begins with an equals sign."""
    if isinstance(value, str):
        cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value)
        cell.data_type = "s"
        cell.quotePrefix = True
    elif value is not None:
        cell.value = float(value)
    return cell


def _headings(formula: Formula) -> list[str]:
    constants = formula.constants
    probabilities = [f"probability_{name}" for name in formula.classes]
    if formula.kind == "two_classes":
        return ["sample", "log odds", "predicted", *probabilities]
    if formula.kind == "classes":
        return [
            "sample",
            *(f"score_{name}" for name in formula.classes),
            "predicted",
            *probabilities,
        ]
    if formula.kind == "continuous":
        return ["sample", "predicted", *(["low", "high"] if constants else [])]
    more = ["risk_group"] if constants else []
    return ["sample", "risk", *more, *([constants["column"]] if "column" in constants else [])]


def _cells(
    formula: Formula, places: list[tuple[Block, int, int]], sample_letter: str, row: int
) -> Iterator[str]:
    """One sample's formulas, in the order of the headings."""
    count = len(formula.intercepts)
    for number in range(count):
        letter = get_column_letter(_FIRST_SCORE + number)
        sums = (_sum(*place, sample_letter, letter, count) for place in places)
        yield "+".join([f"model!${letter}$2", *sums])
    constants = formula.constants
    first = f"B{row}"

    def name_of(number: int) -> str:
        """Read from a heading, so that no name stands in a formula."""
        return f"MID({get_column_letter(count + 3 + number)}$1,{len('probability_') + 1},32767)"

    if formula.kind == "two_classes":
        yield f"IF(D{row}>={constants['threshold']!r},{name_of(0)},{name_of(1)})"
        yield f"1/(1+EXP(MIN(-{first},700)))"
        yield f"1-D{row}"
    elif formula.kind == "classes":
        scores = f"{first}:{get_column_letter(count + 1)}{row}"
        votes = f"({scores}-{{{','.join(map(repr, constants['offsets']))}}})".replace("e", "E")
        names = f"{get_column_letter(count + 3)}$1:{get_column_letter(2 * count + 2)}$1"
        best = f"SUMPRODUCT(MAX(({votes}=MAX({votes}))*(COLUMN({scores})-1)))"
        yield f"MID(INDEX({names},{best}),{len('probability_') + 1},32767)"
        for number in range(count):
            own_score = f"{get_column_letter(number + 2)}{row}"
            yield f"EXP({own_score}-MAX({scores}))/SUMPRODUCT(EXP({scores}-MAX({scores})))"
    elif "half_width" in constants:
        yield f"{first}-{constants['half_width']!r}"
        yield f"{first}+{constants['half_width']!r}"
    elif constants:
        yield f'IF({first}>{constants["median"]!r},"high","low")'
        if "hazard" in constants:
            yield f"EXP(-{constants['hazard']!r}*EXP({first}))"


def _sum(
    block: Block, input_row: int, term_row: int, sample_letter: str, letter: str, n_scores: int
) -> str:
    """A block's part of one score. An empty cell takes the value for a missing one."""

    def terms(column: str) -> str:
        return f"model!${column}${term_row}:${column}${term_row + len(block.terms) - 1}"

    last_row = input_row + len(block.inputs) - 1
    values = f"samples!{sample_letter}{input_row}:{sample_letter}{last_row}"
    if block.transform == LEVEL:
        levels = terms(get_column_letter(_FIRST_SCORE + n_scores))
        is_it = f"({levels}=LOWER(TRIM(samples!{sample_letter}{input_row})))"
        x = f"({is_it}+(SUMPRODUCT(1*{is_it})=0)*{terms('C')})"
    else:
        x = _TRANSFORMS[block.transform].format(
            x=f"({values}+ISBLANK({values})*{terms('C')})", scale=block.scale
        )
    return f"SUMPRODUCT({terms(letter)}*{x})"
