"""The connection to an MCP server, shared by all the calls of a Runtime."""

from __future__ import annotations

import base64
import json
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from functools import partial
from typing import IO, Any

import anyio.to_thread
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from durable import current_call
from durable.agents.backends.process import tail
from durable.agents.errors import ToolError
from durable.agents.mcp import MCPServer
from durable.agents.messages import Attachment
from durable.agents.secrets import scrub

_PIPE_ERRORS = OSError, anyio.ClosedResourceError, anyio.BrokenResourceError


class Session:
    client: Client
    is_broken = False

    def __init__(self, server: MCPServer, stderr: IO[bytes]) -> None:
        self._server = server
        self._stderr = stderr

    async def list_tools(self) -> list[tuple[str, str, str]]:
        tools: list[types.Tool] = []
        cursor = None
        with self.explaining():
            while True:
                page = await self.client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
        return sorted((tool.name, tool.description or "", json.dumps(tool.input_schema)) for tool in tools)

    async def call_tool(self, name: str, arguments: dict[str, Any], timeout: float) -> Any:
        with self.explaining():
            result = await self.client.call_tool(name, arguments, read_timeout_seconds=timeout)
        parts = [_part(block) for block in result.content]
        text = "\n".join(part for part in parts if isinstance(part, str))
        if result.is_error:
            raise ToolError(self._scrubbed(text or f"{name} failed"))
        if not parts and result.structured_content is not None:
            return json.dumps(result.structured_content, ensure_ascii=False)
        return parts if any(isinstance(part, Attachment) for part in parts) else text

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as caught:
            error: BaseException = caught
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            told = f"the MCP server {self._server.title} failed: {str(error) or type(error).__name__}"
            is_closed = isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED
            # A server over HTTP may have forgotten the session, and a new one costs little.
            self.is_broken |= is_closed or isinstance(error, _PIPE_ERRORS) or bool(self._server.url)
            if self.is_broken or not hasattr(self, "client"):
                told = f"{told}\n{tail(self._stderr)}".strip()
            raise ToolError(self._scrubbed(told)) from None

    def _scrubbed(self, text: str) -> str:
        server = self._server
        return scrub(text, {"headers": [server.headers, server.env, server.url.partition("?")[2]]})


def _part(block: Any) -> str | Attachment:
    block = getattr(block, "resource", block)
    if isinstance(text := getattr(block, "text", None), str):
        return text
    if (data := getattr(block, "data", None) or getattr(block, "blob", None)) and block.mime_type:
        return Attachment(base64.b64decode(data), block.mime_type)
    return str(block.model_dump_json(exclude_none=True))


async def session_with(server: MCPServer) -> Session:
    """If the server has died, it is started again."""
    shared = current_call().shared
    given = *server.env.items(), *server.headers.items()
    identity = server.url, server.command, server.cwd, server.timeout, given
    restarts = await shared(Session, lambda: nullcontext(Counter[object]()))
    while True:
        number = restarts[identity]
        session = await shared((Session, identity, number), partial(_connect, server))
        if not session.is_broken:
            return session
        restarts[identity] = number + 1


@asynccontextmanager
async def _connect(server: MCPServer) -> AsyncIterator[Session]:
    # Its stderr would tear the live tree, and is wanted only if it dies.
    with tempfile.TemporaryFile("a+b") as stderr:
        session, stack = Session(server, stderr), AsyncExitStack()
        try:
            with session.explaining():
                transport = await _transport(server, stderr, stack)
                # The journal is the cache. With another, `--redo` could not list the tools anew.
                client = Client(transport, read_timeout_seconds=server.timeout, cache=None)
                session.client = await stack.enter_async_context(client)
            yield session
        finally:
            session.is_broken = True
            with suppress(Exception):  # a server that ends badly must not cost the run its result
                await stack.aclose()


async def _transport(server: MCPServer, stderr: Any, stack: AsyncExitStack) -> Any:
    if server.url:
        timeout = httpx2.Timeout(30, read=server.timeout)
        http = await anyio.to_thread.run_sync(
            partial(httpx2.AsyncClient, headers=server.headers, timeout=timeout)
        )
        return streamable_http_client(
            server.url,
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=None,  # a result may be as large as over stdio
            keep_open_on_network_error=True,  # one call's broken connection must not end the others
        )
    program, *args = server.command
    return stdio_client(
        StdioServerParameters(command=program, args=args, env=server.env, cwd=server.cwd), stderr
    )
