"""The error and the warning that are addressed to the user."""

from collections.abc import Iterable
from difflib import get_close_matches

_MESSAGE_END = 2000  # characters
_NAME_LENGTH = 200


class InputError(ValueError):
    """The data or the settings cannot be used. The message names the cause and the fix."""

    def __init__(self, message: str = "") -> None:
        """A message may quote a cell of any length, so the middle of a long one is cut out."""
        if len(message) > 2 * _MESSAGE_END:
            message = f"{message[:_MESSAGE_END]} [...] {message[-_MESSAGE_END:]}"
        super().__init__(message)


class MissingCodeError(InputError):
    """A user's estimator cannot be loaded here, whatever its settings."""


class NoSpaceError(OSError):
    """The disk cannot hold a working array. Unlike bad input, this can pass."""


class DimredWarning(UserWarning):
    """A result is valid, but approximate or less informative than it looks."""


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few names for a message, and count the rest."""
    quoted = [repr(str(name)[:_NAME_LENGTH]) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """Describe a name that is not among the known ones, with the likeliest correction."""
    known = list(known)
    close = get_close_matches(name, known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    choices = f"Choose from {listing(known, 40)}." if known else "There are none."
    return InputError(f"Unknown {what} {name!r}.{hint} {choices}")
