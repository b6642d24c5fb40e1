"""The `dimred` command. Dask workers import this again, so it loads nothing heavy at the top."""

import atexit
import gc
import os
import signal
import stat
import sys
import time
from collections.abc import Sequence
from typing import Any

from dimred_dask.commands import commands
from dimred_dask.errors import InputError
from dimred_dask.progress import command_started
from dimred_dask.storage.outages import outages
from dimred_flows.cli.arguments import build_parser
from dimred_flows.cli.runner import run_command


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 if done, 2 for bad input or usage, and otherwise 1."""
    if arguments is None:
        # Loading libraries makes millions of objects that stay, and sweeping them wastes a second.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # This is how Slurm and systemd stop a job, which must then clean up as after Ctrl-C.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # So must one whose terminal is closed, unless nohup has told it to go on.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, _hang_up)
    options = vars(build_parser().parse_args(arguments))
    started = command_started.set(time.monotonic())
    try:
        with outages():
            _dispatch(options.pop("command"), options)
    except InputError as error:
        return _stop(f"error: {error}", 2)
    except KeyboardInterrupt:
        return _stop("Interrupted. The same command goes on from what was finished.", 1)
    except (OSError, MemoryError) as error:
        return _stop(f"failed: {str(error) or 'out of memory'}. Run again once that is mended.", 1)
    finally:
        command_started.reset(started)
    return 0


def _dispatch(name: str, options: dict[str, Any]) -> None:
    if name == "schedule":
        from dimred_flows.cli.scheduling import schedule

        schedule(options)
    elif name == "up":
        from dimred_flows.cli.services import up

        up(options)
    else:
        run_command(commands()[name], options)


def _hang_up(number: int, frame: object) -> None:
    """The shell passes the signal on again, and a closed terminal fails every write to it."""
    signal.signal(number, signal.SIG_IGN)
    with open(os.devnull, "w") as nowhere:
        for descriptor in (1, 2):
            if stat.S_ISCHR(os.fstat(descriptor).st_mode):
                os.dup2(nowhere.fileno(), descriptor)
    raise KeyboardInterrupt


def _stop(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
