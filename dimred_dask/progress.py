"""How a job says how far it is and what it noticed, without knowing who is watching."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Watcher = Callable[[str, int, int], None]

_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Call `watcher(label, done, total)` for all progress made in this context."""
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


def report_progress(label: str, done: int, total: int) -> None:
    """Tell the watchers, if any."""
    for watcher in _watchers.get():
        watcher(label, done, total)


def warn_user(notes: list[str], *new: str) -> None:
    """Log remarks for the user now, and keep them for the result."""
    for note in new:
        logging.getLogger("dimred_dask").warning(note)
    notes += new
