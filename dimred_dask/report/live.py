"""What a job shows while it runs: bars in a terminal or a notebook, and lines in a log."""

import html
import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from dimred_dask.progress import TimeLeft, watching
from dimred_dask.refusals import AlarmWarning
from dimred_dask.report.console import ERR, say

_LOG_SECONDS = 30
_NOTEBOOK_SECONDS = 0.2


@contextmanager
def live_in_command() -> Iterator[None]:
    """Show the notes as they come, and the progress."""
    logger = logging.getLogger("dimred_dask")
    handler = _NoteHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # A lost scheduler ends in one message of ours, without the traceback of each reconnection.
    logging.getLogger("distributed.client").addFilter(_has_no_traceback)
    try:
        with _bars() if ERR.is_terminal else watching(_Lines()), warnings.catch_warnings():
            warnings.simplefilter("ignore", AlarmWarning)  # They are printed with the result.
            yield
    finally:
        logger.removeHandler(handler)


def live_in_program() -> AbstractContextManager:
    """Show the progress where a person is watching, and keep a script's log quiet."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _notebook_bar()
    return _bars() if ERR.is_terminal else nullcontext()


@contextmanager
def _bars() -> Iterator[None]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=ERR, transient=True)
    starting = bars.add_task("starting", total=None)
    known: dict[str, TaskID] = {}
    left = TimeLeft()

    def watch(label: str, done: int, total: int, share: float) -> None:
        if label not in known:
            bars.update(starting, visible=False)
            known[label] = bars.add_task(label)
        text = left.sentence(label, done, total, share)
        bars.update(known[label], completed=share, total=1, description=text)

    with bars, watching(watch):
        yield


@contextmanager
def _notebook_bar() -> Iterator[None]:
    """One bar of plain HTML, which needs no widgets. It goes when the job ends."""
    from IPython.display import display

    def bar(text: str, share: float) -> dict[str, str]:
        markup = f'<progress value="{share:.3f}"></progress> {html.escape(text)}'
        return {"text/html": markup, "text/plain": text}

    shown = display(bar("starting", 0), raw=True, display_id=True)
    left = TimeLeft()
    due = 0.0

    def watch(label: str, done: int, total: int, share: float) -> None:
        nonlocal due
        text = left.sentence(label, done, total, share)
        if time.monotonic() > due or done in (0, total):
            shown.update(bar(text, share), raw=True)
            due = time.monotonic() + _NOTEBOOK_SECONDS

    try:
        with watching(watch):
            yield
    finally:
        shown.update({"text/plain": ""}, raw=True)


class _Lines:
    """A line when each loop starts, and then one now and again."""

    def __init__(self) -> None:
        self._left = TimeLeft()
        self._due: dict[str, float] = {}

    def __call__(self, label: str, done: int, total: int, share: float) -> None:
        now = time.monotonic()
        text = self._left.sentence(label, done, total, share)
        if label not in self._due:
            say(f"{label}...", console=ERR)
            self._due[label] = now + _LOG_SECONDS
        elif now > self._due[label] and 0 < done < total:
            say(text, console=ERR)
            self._due[label] = now + _LOG_SECONDS


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"note: {record.getMessage()}", style="yellow", console=ERR)
