"""What a job shows in the terminal while it runs."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from dimred_dask.progress import TimeLeft, watching
from dimred_dask.refusals import AlarmWarning
from dimred_flows.cli.console import ERR, say

_LOG_SECONDS = 30


@contextmanager
def live() -> Iterator[None]:
    """Show the notes, and a progress bar for each loop; in a log, a line now and then."""
    columns, left = (
        (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()),
        TimeLeft(),
    )
    due: dict[str, float] = {}
    bars = Progress(*columns, console=ERR, transient=True, disable=not ERR.is_terminal)
    known: dict[str, TaskID] = {}
    starting = bars.add_task("starting", total=None)

    def watch(label: str, done: int, total: int, share: float) -> None:
        if label not in known:
            bars.update(starting, visible=False)
            known[label] = bars.add_task(label)
            if bars.disable:
                say(f"{label}...", console=ERR)
        text, now = left.sentence(label, done, total, share), time.monotonic()
        bars.update(known[label], completed=share, total=1, description=text)
        if bars.disable and now > due.setdefault(label, now + _LOG_SECONDS) and 0 < done < total:
            say(text, console=ERR)
            due[label] = now + _LOG_SECONDS

    logger, handler = logging.getLogger("dimred_dask"), _NoteHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # A lost scheduler ends in one message of ours, without the traceback of each reconnection.
    logging.getLogger("distributed.client").addFilter(_has_no_traceback)
    try:
        with nullcontext() if bars.disable else bars, watching(watch), warnings.catch_warnings():
            warnings.simplefilter("ignore", AlarmWarning)  # They are printed with the result.
            yield
    finally:
        logger.removeHandler(handler)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"note: {record.getMessage()}", style="yellow", console=ERR)
