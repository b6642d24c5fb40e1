"""The library's progress, as Prefect's progress artifacts."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact

from dimred_dask.progress import TimeLeft, watching
from dimred_tasks.recording import if_the_server_answers

_UPDATE_SECONDS = 2
_LAST_UPDATE_SECONDS = 10
_LOG_SECONDS = 15  # The log is live, where a card in the UI waits for a reload.


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show a bar for each loop. A thread sends them, so a slow server never holds up the work."""
    bars = _Bars()
    sender = threading.Thread(target=copy_context().run, args=[bars.send_until_ended], daemon=True)
    sender.start()
    try:
        with watching(bars.note):
            yield
    finally:
        bars.ended.set()
        sender.join(_LAST_UPDATE_SECONDS)


class _Bars:
    def __init__(self) -> None:
        self.ended = threading.Event()
        self._unsent: dict[str, tuple[float, str]] = {}
        self._left = TimeLeft()
        self._artifacts: dict[str, Any] = {}
        self._next_log: dict[str, float] = {}

    def note(self, label: str, done: int, total: int, share: float) -> None:
        self._unsent[label] = 100 * share, self._left.sentence(label, done, total, share)

    def send_until_ended(self) -> None:
        last = False
        while not last:
            last = self.ended.wait(_UPDATE_SECONDS)
            for label in list(self._unsent):
                with if_the_server_answers():
                    self._send(label, *self._unsent.pop(label))

    def _send(self, label: str, percent: float, text: str) -> None:
        if percent == 100 or time.monotonic() > self._next_log.get(label, 0):
            get_run_logger().info("%s", text)
            self._next_log[label] = time.monotonic() + _LOG_SECONDS
        if label in self._artifacts:
            update_progress_artifact(self._artifacts[label], percent, text)
        else:
            self._artifacts[label] = create_progress_artifact(percent, description=text)
