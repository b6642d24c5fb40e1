"""Numbers as they are written in cells."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MISSING = pa.array(
    ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None"]
)

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Wide enough for 12%, $3, (0.5) and <0.1, so that such a column is refused and not taken for text.
_NUMERIC_LOOKING = (
    r"(?i)^[-+(<>~\p{Sc}\x{2212}\x{2013} ]*"
    r"([.,]?\p{Nd}[\p{Nd}.,'\pZ]*(e[-+]?\d+)?|inf|infinity)[-)%\p{Sc}\pZ]*$"
)
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{0}'\pZ]\d{{3}})+([{1}]\d*)?$"
_CACHED_BYTES = 2**17
_OTHER_MARK = {".": ",", ",": "."}


class NotANumberError(ValueError):
    """A cell that cannot be used, by its position among those given."""

    def __init__(self, position: int, text: str) -> None:
        super().__init__(text)
        self.position = position
        self.text = text

    def advice(self, mark: str | None) -> str:
        """Say what is wrong with the cell and how to put it right."""
        if self.text.lower().lstrip("+-") in ("inf", "infinity") or _is(self.text, _PLAIN, mark):
            return f"{self.text!r} is infinite. Correct the cell, or empty it to mark it missing"
        if _is(self.text, r"^[-+]?[\d.,]*\d[.,]\d+$", None):
            return (
                f"{self.text!r} does not show, or does not share, the table's decimal mark. Use "
                "one mark throughout, and name it with --decimal ',' or --decimal '.'"
            )
        return f"{self.text[:60]!r} is not a number. Correct the cell, or empty it if it is missing"


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Which cells match a regular expression."""
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def looks_numeric(cells: pa.Array) -> np.ndarray:
    """Which trimmed cells a person would call numbers, however they are written."""
    return matches(cells, _NUMERIC_LOOKING)


def is_missing(cells: pa.Array) -> np.ndarray:
    """Which trimmed cells stand for a missing value."""
    return pc.is_in(cells, _MISSING).to_numpy(zero_copy_only=False)


def decimal_mark(cells: pa.Array) -> str | None:
    """The mark that some cell shows beyond doubt, as 12,5 does and 1,250 does not."""
    for mark in ".,":
        decimals = matches(cells, rf"[{mark}]\d+([eE][-+]?\d+)?$")
        if decimals.any():
            grouped = matches(cells, rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+$")
            if (decimals & ~grouped).any():
                return mark
    return None


def doubtful_points(cells: pa.Array) -> np.ndarray:
    """Which cells, like 1.250, are a thousand times larger if the decimal mark is a comma."""
    return matches(cells, r"^[-+]?[1-9]\d{0,2}\.\d{3}$")


def to_numbers(cells: pa.Array, mark: str | None) -> np.ndarray:
    """Parse cells to float64, with NaN where missing. Without a mark, commas are refused."""
    text = _tidied(cells, mark)
    try:
        numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        wrong = np.isinf(numbers)
    except pa.ArrowInvalid:
        wrong = ~matches(text.fill_null("0"), f"{_PLAIN}|^[-+]?(?i:nan)$")
    if wrong.any():
        position = int(wrong.argmax())
        raise NotANumberError(position, cells[position].as_py().strip())
    return numbers


def _tidied(cells: pa.Array, mark: str | None) -> pa.Array:
    """Each cell as a parser expects it, or null. Only the few that need it meet a regex."""
    if not _odd(cells, mark).any():
        return pc.replace_substring(cells, ",", ".") if mark == "," else cells
    cells = pc.utf8_trim_whitespace(cells)
    missing = is_missing(cells)
    odd = _odd(cells, mark) & ~missing
    text = pc.replace_substring(cells, ",", ".") if mark == "," else cells
    if odd.any():
        text = pc.replace_with_mask(text, odd, _plainly(cells.filter(odd), mark))
    return pc.if_else(missing, pa.scalar(None, pa.string()), text)


def _odd(cells: pa.Array, mark: str | None) -> np.ndarray:
    """Which cells are empty, or hold more than digits, signs, an exponent and the decimal mark."""
    _, offsets, characters = cells.buffers()
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    codes = np.frombuffer(characters or b"", np.uint8)[ends[0] : ends[-1]]
    odd = ends[1:] == ends[:-1]
    for start in range(0, len(codes), _CACHED_BYTES):
        part = codes[start : start + _CACHED_BYTES]
        foreign = part - np.uint8(ord("+")) > ord("9") - ord("+")
        foreign |= part == ord(_OTHER_MARK[mark or "."])
        places = np.flatnonzero(foreign).astype(np.int32)
        places = places[part[places] | 32 != ord("e")] + np.int32(ends[0] + start)
        odd[np.searchsorted(ends, places, side="right") - 1] = True
    return odd


def _plainly(text: pa.Array, mark: str | None) -> pa.Array:
    """Rewrite typographic signs, digit groups and decimal commas as a parser expects them."""
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    grouping = _OTHER_MARK[mark] if mark else " "
    grouped = pc.match_substring_regex(text, _GROUPED.format(grouping, mark or "."))
    text = pc.if_else(grouped, pc.replace_substring_regex(text, rf"[{grouping}'\pZ]", ""), text)
    if mark == ",":  # A point that is left is not a group mark, so the cell must fail.
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    return text


def _is(text: str, pattern: str, mark: str | None) -> bool:
    return bool(matches(_plainly(pa.array([text]), mark), pattern)[0])
