"""Storage that does not answer is a fault that can pass, and never bad input."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Their libraries are optional, and an error of theirs means that they are loaded.
_SILENCES = {
    "botocore.exceptions": ("ConnectionError", "HTTPClientError", "IncompleteReadError"),
    "aiohttp": ("ClientConnectionError", "ClientPayloadError"),
}
_BUSY_CODES = {"InternalError", "ServiceUnavailable", "SlowDown", "RequestTimeout"}
_BUSY_STATUSES = {"408", "429", "500", "502", "503", "504"}
_FAULTS = ("EIO", "ESTALE", "ETIMEDOUT", "EHOSTDOWN", "ENOTCONN", "EMFILE", "ENFILE", "ENOMEM")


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
        if _is_busy(error) or _is_busy(error.__cause__) or isinstance(error, kinds):
            raise OutageError(f"The object store does not answer ({error})") from error
        raise


def is_fault_of_machine(error: BaseException) -> bool:
    """Whether a disk, a mount or the system failed, so that the file may well be sound."""
    return isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in _FAULTS


def _is_busy(error: BaseException | None) -> bool:
    """S3's client keeps the server's answer as `response`, and that of plain HTTP as `status`."""
    answer = getattr(error, "response", None)
    if not isinstance(answer, dict):
        return str(getattr(error, "status", "")) in _BUSY_STATUSES
    code = answer.get("Error", {}).get("Code")
    status = str(answer.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    return code in _BUSY_CODES | _BUSY_STATUSES or status in _BUSY_STATUSES
