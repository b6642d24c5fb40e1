"""What a command is. Its flags, its form, its reference page and its flow derive from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from operator import attrgetter
from typing import Any, Protocol, TypeVar

from upath import UPath

from dimred_dask.report.digest import Digest
from dimred_dask.settings.base import Settings

T = TypeVar("T")


class StepRunner(Protocol):
    """Runs one step of a command. A flow's runner records it under its name, and may repeat it."""

    def __call__(self, name: str, function: Callable[..., T], /, *arguments: Any) -> T: ...


def directly(name: str, function: Callable[..., T], /, *arguments: Any) -> T:
    """The runner that only calls."""
    return function(*arguments)


class Result(ABC):
    """What a command returns."""

    @abstractmethod
    def digest(self) -> Digest:
        """The result in brief, for a page, a terminal, a notebook and Prefect alike."""

    def _repr_html_(self) -> str:
        from dimred_dask.report.templates import rendered

        return rendered("report/notebook.html.jinja", digest=self.digest())


@dataclass(frozen=True)
class Printout(Result):
    """A result that is nothing but its digest."""

    blocks: Digest

    def digest(self) -> Digest:
        return self.blocks


Run = Callable[..., Any]  # of the settings and a `StepRunner`; it returns a `Result`


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    settings: type[Settings]
    run: Run
    position: int = 100  # in the help
    kind: str | None = None  # of the folder that it writes to `out`
    is_job: bool = True  # whether it may use a cluster, and be recorded in Prefect
    is_quick: bool = False  # so that on small data it is not worth starting a Prefect server
    forecast: Run | None = None  # what `--dry-run` does
    redraw: Callable[[UPath], list[str]] | None = None  # what `dimred report` does with its folder


@dataclass(frozen=True)
class Deferred:
    """A function of a module in `commands`, which is imported only when it is needed."""

    module: str
    path: str

    def load(self) -> Callable[..., Any]:
        return attrgetter(self.path)(import_module(f"dimred_dask.commands.{self.module}"))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.load()(*arguments, **keywords)


class DeferredFits(Deferred):
    """One that fits models. Any workers load their code while this process loads its own."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        from dimred_dask.blocks.workers import importing_on_workers

        modules = "dimred_dask.engine.engine", "dimred_dask.methods.catalogue", "numba"
        with importing_on_workers(*modules):
            return super().__call__(*arguments, **keywords)
