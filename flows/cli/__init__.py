"""The `dimred` command. Dask workers import this again, so it loads nothing heavy at the top."""

import atexit
import gc
import os
import signal
import stat
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from itertools import accumulate, chain
from typing import Any

from dimred_dask.errors import InputError
from dimred_dask.progress import command_started
from dimred_dask.storage.outages import outages
from dimred_flows.cli.arguments import build_parser
from dimred_flows.cli.embedded import embedded_server, server_is_configured

_SMALL_FILE_BYTES = 2**26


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
    module, _, function = options.pop("handler").partition(":")
    started = command_started.set(time.monotonic())
    try:
        if module.endswith(".jobs"):
            options |= _recording(function, options)
        with outages():
            getattr(import_module(module), function)(options)
    except InputError as error:
        return _stop(f"error: {error}", 2)
    except KeyboardInterrupt:
        return _stop("Interrupted. The same command goes on from what was finished.", 1)
    except (OSError, MemoryError) as error:
        return _stop(f"failed: {str(error) or 'out of memory'}. Run again once that is mended.", 1)
    finally:
        command_started.reset(started)
    return 0


def _hang_up(number: int, frame: object) -> None:
    """The shell passes the signal on again, and a closed terminal fails every write to it."""
    signal.signal(number, signal.SIG_IGN)
    with open(os.devnull, "w") as nowhere:
        for descriptor in (1, 2):
            if stat.S_ISCHR(os.fstat(descriptor).st_mode):
                os.dup2(nowhere.fileno(), descriptor)
    raise KeyboardInterrupt


def _recording(command: str, options: dict[str, Any]) -> dict[str, Any]:
    """Settle whether a job is recorded, and start any embedded server before loading the rest."""
    tracking = options.pop("tracking", None)
    if tracking is False or options.get("dry_run"):
        return {"recorded": False, "server": None}
    if server_is_configured():
        return {"recorded": True, "server": None}
    if command in ("apply", "evaluate") and not tracking and not _is_large(options["data"]):
        return {"recorded": False, "server": None}
    return {"recorded": True, "server": embedded_server()}


def _is_large(path: str) -> bool:
    """Whether a file, or the files of a folder, pass the limit. A URL is taken to."""
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    sizes = map(os.path.getsize, filter(os.path.isfile, chain([path], files)))
    return "://" in path or any(total > _SMALL_FILE_BYTES for total in accumulate(sizes))


def _stop(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
