"""The `dimred` command. Dask workers import this again, so it loads nothing heavy at the top."""

import sys
from collections.abc import Sequence
from importlib import import_module

from dimred_dask.errors import InputError
from dimred_flows.cli.arguments import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 if done, 2 for bad input or usage, and otherwise 1."""
    options = vars(build_parser().parse_args(arguments))
    module, _, function = options.pop("handler").partition(":")
    try:
        getattr(import_module(module), function)(options)
    except InputError as error:
        return _stop(f"error: {error}", 2)
    except KeyboardInterrupt:
        return _stop("Interrupted. The same command goes on from what was finished.", 1)
    except (OSError, MemoryError) as error:
        return _stop(f"failed: {str(error) or 'out of memory'}. Run again once that is mended.", 1)
    return 0


def _stop(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
