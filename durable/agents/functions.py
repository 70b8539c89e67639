"""A function, an activity or a workflow as a tool."""

from __future__ import annotations

import dataclasses
import inspect
import re
import typing
from collections.abc import Callable
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import msgspec

from durable import Activity, activity, unguarded
from durable.agents.fixed import with_fixed
from durable.agents.messages import ToolSpec
from durable.agents.schemas import Mismatch, Schema, schema_for
from durable.api.annotations import signature_of
from durable.api.signatures import innermost
from durable.api.workflow import is_workflow

_OMITTED = object()


def tool_name(name: str) -> str:
    """As providers require it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


class FunctionTool:
    def __init__(self, fn: Callable[..., Any]) -> None:
        base: Any = fn
        args: tuple[Any, ...] = ()
        keywords: dict[str, Any] = {}
        while isinstance(base, partial):
            base, args, keywords = base.func, base.args + args, base.keywords | keywords
        fixed = {*keywords, *(base.ignore if isinstance(base, Activity) else ())}
        function = innermost(fn)
        name = (
            base.name.rpartition(".")[2]
            if isinstance(base, Activity)
            else getattr(base, "__name__", type(base).__name__)
        )
        if name == "<lambda>":
            raise TypeError("a tool needs a name and typed parameters: write it with def, not lambda")

        # What a partial has fixed, or an activity ignores, is not the model's to choose.
        self._parameters = {
            each.name: each
            for each in signature_of(fn).parameters.values()
            if each.name not in fixed and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }
        try:
            self._schema = _schema_of(function, tuple(map(_shape, self._parameters.values())))
        except (TypeError, NameError) as error:
            cause = str(error).partition("cannot be a schema: ")[2] or error
            raise TypeError(f"a model cannot give the arguments of the tool {name}: {cause}") from None
        self.spec = ToolSpec(tool_name(name), inspect.getdoc(function) or "", self._schema.text)
        self._call: Callable[..., Any] = fn
        if not is_workflow(getattr(base, "__func__", base)):
            recorded = base if isinstance(base, Activity) else activity(base)
            self._call = with_fixed(recorded, args, keywords) if args or keywords else recorded

    async def use(self, arguments: str) -> Any:
        try:
            if unknown := msgspec.json.decode(arguments, type=dict).keys() - self._parameters.keys():
                raise Mismatch(f"there is no parameter {min(unknown)!r}")
            given = vars(self._schema.read(arguments))
        except ValueError as problem:
            raise Mismatch(f"Wrong arguments: {problem}") from None
        positional = [
            each.default if given[name] is _OMITTED else given[name]
            for name, each in self._parameters.items()
            if each.kind is each.POSITIONAL_ONLY
        ]
        named = list(given.items())[len(positional) :]
        return await self._call(
            *positional, **{name: value for name, value in named if value is not _OMITTED}
        )


def _shape(parameter: inspect.Parameter) -> tuple[str, Any, bool]:
    written = Any if parameter.annotation is parameter.empty else parameter.annotation
    return parameter.name, written, parameter.default is not parameter.empty


@lru_cache(maxsize=256)
def _schema_of(function: Any, parameters: tuple[tuple[str, Any, bool], ...]) -> Schema:
    holder = SimpleNamespace(__annotations__={name: written for name, written, _ in parameters})
    hints = typing.get_type_hints(holder, getattr(function, "__globals__", {}), include_extras=True)
    fields: list[Any] = [
        (name, hints[name], dataclasses.field(default_factory=lambda: _OMITTED))
        if is_optional
        else (name, hints[name])
        for name, _, is_optional in parameters
    ]
    return schema_for(dataclasses.make_dataclass("Arguments", fields, kw_only=True))


_remembered = lru_cache(maxsize=256)(FunctionTool)


def function_tool(fn: Callable[..., Any]) -> FunctionTool:
    if not callable(fn) or isinstance(fn, type):
        raise TypeError(f"a tool is a function, an activity or an MCPServer, not {fn!r}")
    # What a closure or an object holds is part of the key, and may have changed since it was last a tool.
    is_constant = (
        isinstance(fn, Activity) or is_workflow(fn) or (inspect.isfunction(fn) and not fn.__closure__)
    )
    with unguarded():
        return _remembered(fn) if is_constant else FunctionTool(fn)
