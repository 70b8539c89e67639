"""The tools of one agent: what the model is told of them, and how its calls of them are made."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

from durable import UnstorableError, UsageError, parallel
from durable.agents.errors import OnceToolFailed, ToolError
from durable.agents.functions import function_tool
from durable.agents.mcp import MCPServer
from durable.agents.messages import Attachment, Content, Message, ToolCall, ToolSpec, words
from durable.agents.repeats import Repeats
from durable.agents.schemas import Mismatch
from journal import codec

Tool = Callable[..., Any] | MCPServer

_FATAL = UnstorableError, UsageError, OnceToolFailed
"""What no model can put right."""


class _Usable(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    def use(self, arguments: str) -> Awaitable[Any]: ...


class Toolbox:
    def __init__(self, tools: Iterable[Tool]) -> None:
        if not isinstance(tools, Iterable) or isinstance(tools, (str, set, frozenset, dict)):
            raise TypeError("tools must be a list of functions, activities and MCP servers")
        self._servers: list[MCPServer] = []
        self._tools: dict[str, _Usable] = {}
        self._repeats = Repeats()
        for tool in tools:
            if isinstance(tool, MCPServer):
                self._servers.append(tool)
            else:
                self._add(function_tool(tool))

    def __bool__(self) -> bool:
        return bool(self._tools or self._servers)

    def _add(self, tool: _Usable) -> None:
        if self._tools.setdefault(tool.spec.name, tool) is not tool:
            raise UsageError(
                f"two tools are named {tool.spec.name!r}. Rename one, or give its server a prefix=."
            )

    async def open(self) -> list[ToolSpec]:
        for server in self._servers:
            for tool in await server.tools():
                self._add(tool)
        return [tool.spec for tool in self._tools.values()]

    async def run(self, calls: Sequence[ToolCall]) -> list[Message]:
        return await parallel(map(self._answer, calls))

    async def _answer(self, call: ToolCall) -> Message:
        try:
            if call.name not in self._tools:
                raise Mismatch(
                    f"There is no tool {call.name!r}. The tools: {', '.join(self._tools) or 'none'}."
                )
            use = partial(self._tools[call.name].use, call.arguments.strip() or "{}")
            result = await self._repeats.use(call.name, use, unless=_FATAL)
        except _FATAL:
            raise
        except Exception as error:
            told = (
                str(error) if isinstance(error, (Mismatch, ToolError)) else f"{type(error).__name__}: {error}"
            )
            return Message("tool", (words(told),), answers=call, is_error=True)
        return Message("tool", _content(result), answers=call)


def _content(result: object) -> Content:
    if isinstance(result, list) and any(isinstance(part, Attachment) for part in result):
        return tuple(map(_part, result))
    return (_part(result),)


def _part(value: object) -> str | Attachment:
    if isinstance(value, Attachment):
        return value
    # Through the codec, so that a set reads the same in every process.
    return words(
        value
        if isinstance(value, str)
        else json.dumps(codec.to_plain(codec.encode(value)), ensure_ascii=False)
    )
