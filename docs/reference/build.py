"""An MkDocs hook: fill the reference pages from the parser, the settings and the docstrings."""

import inspect
from collections.abc import Iterator
from typing import Any

from prefect import Flow
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import dimred_dask
import dimred_flows
from dimred_dask.methods.core.base import Projector, Selector
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.settings.validation import Validation
from dimred_flows.cli.arguments import build_parser

_SHARED_GROUPS = ("using the model", "reading the input", "where to run")


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Keep a page's title, and replace the pointer below it by the reference itself."""
    builders = {
        "reference/commands.md": _commands,
        "reference/settings.md": _settings,
        "reference/api.md": _api,
    }
    if page.file.src_uri not in builders:
        return markdown
    title = markdown.partition("<!-- reference -->")[0]
    return "\n\n".join([title, *builders[page.file.src_uri]()])


def _commands() -> Iterator[str]:
    shared = {}
    for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
        yield f"## dimred {name}\n\n{_sentence(parser.description)}"
        particular = []
        links = []
        for group in parser._action_groups:
            flags = [_flag(parser, a) for a in group._group_actions if a.dest != "help"]
            if group.title in _SHARED_GROUPS:
                shared.setdefault(group.title, flags)
                links.append(f"[{group.title}](#{group.title.replace(' ', '-')})")
            else:
                particular += flags
        yield from particular
        if links:
            yield f"It also takes the flags for {', '.join(links)}."
    for title, flags in shared.items():
        yield from (f"## {title.capitalize()}", *flags)


def _flag(parser: Any, action: Any) -> str:
    formatter = parser._get_formatter()
    text = _sentence(action.help % vars(action), capital=False)
    return _entry(f"`{formatter._format_action_invocation(action)}`", text)


def _settings() -> Iterator[str]:
    public = [getattr(dimred_flows, name) for name in dimred_flows.__all__]
    models = [item for item in public if inspect.isclass(item)]
    for model in [dimred_dask.Study, Validation, ReadOptions, *models]:
        reads = issubclass(model, ReadOptions) and model is not ReadOptions
        yield f"## {model.__name__}\n\n{inspect.getdoc(model)}"
        if reads:
            yield "It also has the fields of [ReadOptions](#readoptions)."
        for name, field in model.model_fields.items():
            if not (reads and name in ReadOptions.model_fields):
                yield _entry(f"`{name}`{_default(field)}", field.description or "")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return ", required"
    value = field.get_default(call_default_factory=True)
    return "" if isinstance(value, BaseModel) or value in (None, [], {}) else f" = `{value!r}`"


def _api() -> Iterator[str]:
    """What mkdocstrings is to render: functions, other classes, methods, and what those share."""
    methods = list(dimred_dask.METHODS.values())
    names = [name for name in dimred_dask.__all__ if name not in ("METHODS", "Study")]
    public = [getattr(dimred_dask, name) for name in names]
    others = sorted((item for item in public if item not in methods), key=inspect.isclass)
    for item in [*others, *methods, Projector, Selector]:
        yield f"::: {item.__module__}.{item.__qualname__}"
    yield "## Flows\n\nThese are in `dimred_flows`. Each takes its [settings](settings.md)."
    for name in dimred_flows.__all__:
        flow = getattr(dimred_flows, name)
        if isinstance(flow, Flow):
            yield _entry(f"`{name}`", " ".join((flow.description or "").split()))


def _entry(term: str, text: str) -> str:
    return f"{term}\n:   {text or '&nbsp;'}"


def _sentence(text: str, *, capital: bool = True) -> str:
    return (text[0].upper() if capital else text[0]) + text[1:].removesuffix(".") + "."
