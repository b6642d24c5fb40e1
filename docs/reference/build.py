"""An MkDocs hook: fill the reference pages from the parser, the settings and the docstrings."""

import inspect
from collections.abc import Iterator
from dataclasses import is_dataclass
from textwrap import fill
from typing import Any

from numpydoc.docscrape import NumpyDocString
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import dimred_dask
import dimred_flows
from dimred_dask.methods.core.base import Projector, Selector
from dimred_dask.model.model import Model
from dimred_dask.settings.reading import ReadOptions
from dimred_dask.settings.validation import Validation
from dimred_flows.cli.arguments import build_parser

_SHARED_GROUPS = ("using the model", "reading the input", "where to run")


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Keep a page's title, and replace the pointer below it by the reference itself."""
    builders = {"commands": _commands, "settings": _settings, "api": _api}
    build = {f"reference/{name}.md": own for name, own in builders.items()}.get(page.file.src_uri)
    return (
        "\n\n".join([markdown.partition("<!-- reference -->")[0], *build()]) if build else markdown
    )


def _commands() -> Iterator[str]:
    shared = {}
    for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
        yield f"## dimred {name}\n\n{_sentence(parser.description)}"
        own, links = [], []
        for group in parser._action_groups:
            flags = [_flag(parser, a) for a in group._group_actions if a.dest != "help"]
            if group.title in _SHARED_GROUPS:
                shared.setdefault(group.title, flags)
                links.append(f"[{group.title}](#{group.title.replace(' ', '-')})")
            else:
                own += flags
        yield from own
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
    models = [own for own in public if inspect.isclass(own)]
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
    methods = list(dimred_dask.METHODS.values())
    names = [name for name in dimred_dask.__all__ if name not in ("METHODS", "Study")]
    others = [own for name in names if (own := getattr(dimred_dask, name)) not in methods]
    for own in [*sorted(others, key=inspect.isclass), Model, *methods]:
        yield f"## {own.__name__}"
        yield from _documented(own, signed=not is_dataclass(own))
        if own in methods:
            kind = "projection" if issubclass(own, Projector) else "selector"
            yield f"It has the methods of [every {kind}](#every-{kind})."
        yield from _members(own)
    for kind, base in {"projection": Projector, "selector": Selector}.items():
        yield f"## Every {kind}\n\nIt is a scikit-learn transformer."
        for member in base.fit, base.transform:
            yield from _documented(member)
    yield "## Flows\n\nThese are in `dimred_flows`, with their [settings](settings.md)."
    for name in dimred_flows.__all__:
        if hasattr(flow := getattr(dimred_flows, name), "fn"):
            yield from _documented(flow.fn)


def _members(owner: Any) -> Iterator[str]:
    """Our public methods of a class, less those that every estimator shares."""
    for name, member in inspect.getmembers(owner, inspect.isfunction):
        shared = member.__qualname__.partition(".")[0] in ("Method", "Projector", "Selector")
        if member.__module__.startswith("dimred") and not (shared or name.startswith("_")):
            yield from _documented(member)


def _documented(own: Any, *, signed: bool = True) -> Iterator[str]:
    if signed and not (inspect.isclass(own) and issubclass(own, Exception)):
        parameters = [
            p.replace(annotation=p.empty)
            for p in inspect.signature(own).parameters.values()
            if p.name != "self"
        ]
        call = fill(f"{own.__name__}{inspect.Signature(parameters)}", 90, subsequent_indent="    ")
        yield f"```python\n{call}\n```"
    doc = NumpyDocString(inspect.getdoc(own))
    yield from ("\n".join(doc[part]) for part in ("Summary", "Extended Summary"))
    for part in "Parameters", "Returns", "Raises", "Attributes":
        if doc[part]:
            yield f"**{part}**"
        for name, kind, lines in doc[part]:
            term = " : ".join(filter(None, [name and f"`{name}`", kind]))
            yield _entry(term, " ".join(lines))
    if doc["References"]:
        yield from ("**References**", "\n".join(doc["References"]))
    if doc["Examples"]:
        yield "**Examples**\n\n```pycon\n{}\n```".format("\n".join(doc["Examples"]))


def _entry(term: str, text: str) -> str:
    return f"{term}\n:   {text or '&nbsp;'}"


def _sentence(text: str, *, capital: bool = True) -> str:
    return (text[0].upper() if capital else text[0]) + text[1:].removesuffix(".") + "."
