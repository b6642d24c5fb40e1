"""Find a user's class, name it by its source, and carry that source to other processes."""

import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

import dimred_dask
from dimred_dask.errors import InputError, MissingCodeError
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.paths import locate
from dimred_dask.storage.upgrade import current_module

_MAX_SOURCE_BYTES = 2**20
_TEXT = "__dimred_source__"


@dataclass(frozen=True)
class SourceFile:
    """A user's one-file module. No other process can be expected to have it."""

    module: str
    text: str

    def load(self, file: str = "") -> ModuleType:
        """Run it, unless this process already has just this module."""
        known = sys.modules.get(self.module)
        if known is not None and source_of(known) == self:
            return known
        module = sys.modules[self.module] = ModuleType(self.module)
        setattr(module, _TEXT, self.text)
        if file:
            module.__file__ = file
        try:
            exec(compile(self.text, file or self.module, "exec"), vars(module))
        except Exception as error:
            del sys.modules[self.module]
            raise MissingCodeError(f"Cannot load {file or self.module}: {error!r}.") from error
        return module


@dataclass(frozen=True)
class Parcel:
    """An object on its way to or from a worker, with the sources that it needs there."""

    sources: tuple[SourceFile, ...]
    content: bytes

    @classmethod
    def of(cls, value: Any) -> "Parcel":
        return cls(sources_of(value), cloudpickle.dumps(value))

    def opened(self) -> Any:
        with importable(self.sources):
            return cloudpickle.loads(self.content)


@contextmanager
def importable(sources: Sequence[SourceFile]) -> Iterator[None]:
    """Load sources under their names, and then put back any module that had such a name."""
    displaced = {s.module: sys.modules[s.module] for s in sources if s.module in sys.modules}
    try:
        for source in sources:
            source.load()
        yield
    finally:
        sys.modules.update(displaced)


def is_reference(text: object) -> bool:
    """Whether this names a class, as `file.py:Class` and `package.module:Class` do."""
    return isinstance(text, str) and ":" in text


def find_class(reference: str) -> Any:
    """Import or run what `file.py:Class` or `package.module:Class` names."""
    place, _, name = (part.strip() for part in reference.rpartition(":"))
    if not (place and name):
        raise InputError(f"estimator={reference!r} must read file.py:Class or module:Class.")
    module = _from_file(place) if place.endswith(".py") else _imported(current_module(place))
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise InputError(f"{place} defines no {name}. Check the estimator's name.") from None


def reference_to(kind: type) -> str:
    """Text from which `find_class` finds this class again."""
    if getattr(dimred_dask, kind.__name__, None) is kind:
        return f"dimred_dask:{kind.__name__}"  # Only the public name is promised to last.
    module = sys.modules.get(kind.__module__)
    own_file = module is not None and source_of(module) and getattr(module, "__file__", None)
    return f"{own_file or kind.__module__}:{kind.__qualname__}"


def source_of(module: ModuleType) -> SourceFile | None:
    """The module's source, unless it is installed or is the running program."""
    if hasattr(module, _TEXT):
        return SourceFile(module.__name__, getattr(module, _TEXT))
    file = Path(getattr(module, "__file__", None) or "")
    alone = file.suffix == ".py" and file.is_file() and not (file.parent / "__init__.py").exists()
    if not alone or module.__name__ == "__main__" or _installed(file):
        return None
    return SourceFile(module.__name__, decode_source(file.read_bytes()))


def sources_of(value: Any) -> tuple[SourceFile, ...]:
    """The users' files that define an estimator or any of its parts."""
    modules = (sys.modules.get(code.__module__) for code in _definitions(value))
    return tuple(dict.fromkeys(s for module in modules if module and (s := source_of(module))))


def identity(estimator: Any) -> str:
    """Changes with an unfitted estimator's parameters, and with the code behind any part of it."""
    return digest(*map(_token, parts_of(estimator)))


def parts_of(value: Any) -> Iterator[Any]:
    """A value and, however deep, its parameters or items."""
    yield value
    inner: Iterable[Any] = ()
    if hasattr(value, "get_params") and not isinstance(value, type):
        inner = value.get_params(deep=False).items()
    elif isinstance(value, dict | list | tuple):
        inner = value.items() if isinstance(value, dict) else value
    for item in inner:
        yield from parts_of(item)


def _definitions(value: Any) -> list[Any]:
    is_code = [(p, isinstance(p, type) or inspect.isfunction(p)) for p in parts_of(value)]
    return [part if code else type(part) for part, code in is_code]


def _token(part: Any) -> Any:
    if isinstance(part, dict | list | tuple):
        return type(part).__name__, len(part)
    if part is None or isinstance(part, str | int | float):
        return part
    if isinstance(part, np.ndarray):
        return part.shape, digest(part)
    code = _definitions(part)[0]
    module = sys.modules.get(code.__module__)
    package = sys.modules.get(code.__module__.partition(".")[0])
    file = Path(getattr(module, "__file__", None) or "")
    text = getattr(module, _TEXT, None) or (file.read_bytes() if file.is_file() else "")
    # A module that was edited and not reloaded runs other code than its file holds.
    running = [_instructions(f.__code__) for f in vars(code).values() if inspect.isfunction(f)]
    if hasattr(part, "get_params") and part is not code:
        params = part.get_params(deep=False)
        part = code, {name: value for name, value in vars(part).items() if name not in params}
    # What a notebook or a function defines has no file of its own, but pickles with its code.
    return digest(text, running, getattr(package, "__version__", ""), cloudpickle.dumps(part))


def _instructions(code: CodeType) -> tuple:
    numbers_and_text = [c for c in code.co_consts if isinstance(c, int | float | str)]
    return code.co_code, code.co_names, numbers_and_text


def _from_file(place: str) -> ModuleType:
    file = locate(place)
    if not file.is_file() or file.stat().st_size > _MAX_SOURCE_BYTES:
        raise InputError(f"The estimator's file {file} does not exist, or is over 1 MiB.")
    try:
        text = decode_source(file.read_bytes())
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not Python source in UTF-8: {error}.") from error
    return SourceFile(f"dimred_user_{digest(text)}", text).load(str(file))


def _imported(name: str) -> ModuleType:
    try:
        if name in sys.modules or find_spec(name):
            return import_module(name)
        problem = "there is no such module"
    except Exception as error:
        problem = repr(error)
    raise InputError(f"Cannot import {name}: {problem}. Install it, or name a file.py:Class.")


def _installed(file: Path) -> bool:
    in_stdlib = file.is_relative_to(sysconfig.get_path("stdlib"))
    return in_stdlib or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
