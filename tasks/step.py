"""What every step has in common: its logs and progress reach the UI, and faults are retried."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import TerminationSignal
from prefect.logging.handlers import APILogHandler
from prefect.settings import get_current_settings
from prefect.states import Cancelled

from dimred_dask.blocks.faults import cluster_faults
from dimred_dask.blocks.standby import cluster_is_lost
from dimred_dask.errors import InputError
from dimred_dask.storage.outages import outages
from dimred_tasks.progress import progress_bars
from dimred_tasks.recording import count_task_run

T = TypeVar("T")

_RETRY_SECONDS = [5.0, 20.0, 60.0]

logger = logging.getLogger("dimred_dask")
_signals: list[TerminationSignal] = []  # caught in a step, to be raised again in its flow


def _without_traceback(record: logging.LogRecord) -> bool:
    """Log bad input as its message alone: a traceback would only bury it."""
    if record.exc_info and isinstance(error := record.exc_info[1], InputError):
        record.msg = "%s"
        record.args = (str(error),)
        record.exc_info = None
        return record.name != "prefect.task_runs"  # Its flow says it.
    return True


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_without_traceback)


def recorded_step(name: str, function: Callable[..., T], /, *arguments: Any) -> T:
    """The `StepRunner` of a flow: call a function as a Prefect task, again if it meets a fault.

    The task runs in the flow's own process and drives its Dask client, since one that waits for
    Dask from a worker can deadlock it. Prefect is not shown the arguments, which it would search.
    """

    def watched() -> Any:
        count_task_run()
        try:
            with _logged_to_prefect(), progress_bars(), cluster_faults(), outages():
                return _Unsearched(_stop_first(function, *arguments))
        except TerminationSignal as signal:  # Prefect would call that a crash.
            _signals.append(signal)
            return Cancelled(message="The run was stopped.")

    delays: Any = get_current_settings().tasks.default_retry_delay_seconds or _RETRY_SECONDS
    recorded = task(
        name=name,
        task_run_name=lambda: name,  # a function, since Prefect would read braces as fields
        # Resuming is the library's business, so Prefect caches and stores nothing.
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(_RETRY_SECONDS),
        retry_delay_seconds=delays,
        retry_condition_fn=_worth_retrying,
    )(watched)
    try:
        return recorded().value
    finally:
        if _signals:
            raise _signals.pop()


class _Unsearched:
    """Hides a step's result from Prefect, which would look through all of it for futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _stop_first(function: Callable, *args: Any, **kwargs: Any) -> Any:
    """A fault in cleaning up after a request to stop must not be retried in its place."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        earlier = error.__context__
        while earlier is not None:
            if isinstance(earlier, KeyboardInterrupt | TerminationSignal):
                raise earlier from None
            earlier = earlier.__context__
        raise


def _worth_retrying(task: Any, task_run: Any, state: State) -> bool:
    """Storage and clusters recover. Bad input does not, nor does a client that has given up."""
    if not isinstance(state.data, OSError) or cluster_is_lost():
        return False
    logger.warning("Trying to %s again, after this: %s", task.name, state.data)
    return True


@contextmanager
def _logged_to_prefect() -> Iterator[None]:
    handler = APILogHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(level or logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
