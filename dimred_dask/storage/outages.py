"""An object store that does not answer is a fault that can pass, and never bad input."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Their libraries are optional, and an error of theirs means that they are loaded.
_SILENCES = {
    "botocore.exceptions": ("ConnectionError", "HTTPClientError", "IncompleteReadError"),
    "aiohttp": ("ClientConnectionError", "ClientPayloadError"),
}
_BUSY = {"500", "503", "InternalError", "ServiceUnavailable", "SlowDown"}


class OutageError(ConnectionError):
    """The store did not answer."""


@contextmanager
def outages() -> Iterator[None]:
    """Turn the many ways in which a store's client says so, few of them an OSError, into one."""
    try:
        yield
    except Exception as error:
        kinds = tuple(
            getattr(sys.modules[module], name)
            for module, names in _SILENCES.items()
            if module in sys.modules
            for name in names
        )
        answer = getattr(error.__cause__, "response", None)
        busy = isinstance(answer, dict) and answer.get("Error", {}).get("Code") in _BUSY
        if busy or isinstance(error, kinds):
            raise OutageError(f"The object store does not answer ({error})") from error
        raise
