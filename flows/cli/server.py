"""Talk to a Prefect server from a terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import httpx

from dimred_flows.cli.embedded import keep_prefect_quiet


@contextmanager
def prefect_in_terminal(advice: str) -> Iterator[None]:
    """Keep Prefect's log off the terminal, and turn its server's failure into one message.

    Enter this before Prefect is imported, which is when it reads its settings.
    """
    keep_prefect_quiet()
    logging.raiseExceptions = False  # or Prefect prints a line for each log that it cannot send
    try:
        yield
    except (httpx.HTTPError, RuntimeError) as error:
        # Prefect's first request wraps its failure in a RuntimeError.
        cause = error if isinstance(error, httpx.HTTPError) else error.__cause__
        if not isinstance(cause, httpx.HTTPError):
            raise
        raise ConnectionError(_message(cause, advice)) from error


def _message(error: httpx.HTTPError, advice: str) -> str:
    url = error.request.url
    server = f"The Prefect server at {url.scheme}://{url.netloc.decode()}"
    if not isinstance(error, httpx.HTTPStatusError):
        return f"{server} does not answer. {advice}"
    if error.response.status_code == HTTPStatus.UNAUTHORIZED:
        return f"{server} wants its user:password in PREFECT_API_AUTH_STRING"
    if "parameters must be less than" in error.response.text:
        return f"{server} takes no settings this large. Use fewer grid values, or --no-tracking"
    return f"{server} answered with status {error.response.status_code}. {advice}"
