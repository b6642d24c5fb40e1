"""The commands. Each file or folder here declares its own as `COMMAND`; nothing lists them.

A declaration loads only settings, so that the command line starts quickly.
"""

import pkgutil
from functools import cache
from importlib import import_module

from dimred_dask.commands.base import Command


@cache
def commands() -> dict[str, Command]:
    """Every command by its name, in the order of the help."""
    modules = [import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)]
    declared = [module.COMMAND for module in modules if hasattr(module, "COMMAND")]
    declared.sort(key=lambda command: command.position)
    return {command.name: command for command in declared}
