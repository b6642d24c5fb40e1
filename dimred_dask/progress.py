"""How a job says how far it is and what it noticed, without knowing who is watching."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Watcher = Callable[[str, int, int, float], None]

_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())
# By `time.monotonic`. A time budget counts a command's start-up too.
command_started: ContextVar[float | None] = ContextVar("command_started", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Call `watcher(label, done, total, share)` for all progress made in this context."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


def unwatched(func: Callable[..., T], *args: Any) -> T:
    """Call a small part of a loop, whose own progress would only distract."""
    token = _watchers.set(())
    try:
        return func(*args)
    finally:
        _watchers.reset(token)


def report_progress(label: str, done: int, total: int, share: float | None = None) -> None:
    """Tell the watchers, if any. Where items differ in cost, give the `share` that is done."""
    for watcher in _watchers.get():
        watcher(label, done, total, (done / total if total else 1.0) if share is None else share)


class TimeLeft:
    """Judges each loop by its pace since it began, or began again."""

    def __init__(self) -> None:
        self._starts: dict[str, tuple[float, float, int]] = {}  # when, and what share of how many
        self._done: dict[str, int] = {}

    def sentence(self, label: str, done: int, total: int, share: float) -> str:
        """Such as "inner folds: 120 of 900, about 4 minutes left"."""
        now = time.monotonic()
        if done < self._done.get(label, done + 1) or total != self._starts[label][2]:
            self._starts[label] = now, share, total
        (start, first, _) = self._starts[label]
        self._done[label] = done
        text = f"{label}: {done:,} of {total:,}"
        if done == total or share <= first:
            return text
        return f"{text}, about {duration((now - start) * (1 - share) / (share - first))} left"


def duration(seconds: float) -> str:
    """Spell a rough duration."""
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def warn_user(notes: list[str], *new: str) -> None:
    """Log remarks for the user now, and keep them for the result."""
    for note in new:
        logging.getLogger("dimred_dask").warning(note)
    notes += new


def tell_user(news: str) -> None:
    """Log what matters only while the job runs."""
    logging.getLogger("dimred_dask").warning(news)
