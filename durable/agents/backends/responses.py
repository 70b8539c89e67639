"""What the SDKs overlook in an HTTP response: a redirect, a body that is no stream, and a stream's last event."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, suppress
from typing import Any

import httpx2

_LAST_EVENT = re.compile(rb"event: ?(?:message_stop|response\.(?:completed|incomplete|failed))(?=[\r\n])")
_END_OF_EVENT = re.compile(rb"\n\r?\n|\r\r")
_OVERLAP = 32
"""Either of those may lie across two reads."""
_GRACE_SECONDS = 0.1
_ASKS_FOR_STREAM = re.compile(rb'"stream": ?true')
_KEPT = 10_000

_Body = AsyncGenerator[bytes, None]


class NotTheApi(Exception):
    """Something answered, but no model."""


async def watch(response: httpx2.Response) -> None:
    """A client's hook. Redirects are not followed, since the key and the prompt would go along."""
    if not response.is_success:
        if response.is_redirect:
            place = response.headers.get("location", "nowhere")
            raise NotTheApi(f"a redirect ({response.status_code}) to {place}")
        return
    kind = response.headers.get("content-type", "no content type")
    if not kind.startswith("text/event-stream") and _ASKS_FOR_STREAM.search(response.request.content):
        _read_through(response, lambda body: _requiring_events(body, kind))
    # OpenAI's SDK stops at the last event of a chat completion by itself.
    if not response.request.url.raw_path.endswith(b"/completions"):
        _read_through(response, _to_last_event)


def _read_through(response: Any, reader: Callable[[_Body], AsyncIterator[bytes]]) -> None:
    """Not by `response.stream`, which may be compressed."""
    read = response.aiter_bytes

    def once(*args: Any, **options: Any) -> AsyncIterator[bytes]:
        vars(response).pop("aiter_bytes", None)  # a cycle, which would wait for the collector
        return reader(read(*args, **options))

    response.aiter_bytes = once


async def _requiring_events(body: _Body, kind: str) -> _Body:
    """The content type alone does not tell: some servers send their streams under a wrong one."""
    start = b""
    async with aclosing(body):
        async for data in body:
            start += data[: _KEPT - len(start)]
            yield data
    if start.strip() and not re.search(rb"(?:^|[\r\n])data:", start):
        text = " ".join(start.decode(errors="replace").split())
        raise NotTheApi(f"{kind} in place of a stream: {text}")


async def _to_last_event(body: _Body) -> _Body:
    seen, is_last = b"", False
    async with aclosing(body):
        async for data in body:
            yield data
            seen = seen[-_OVERLAP:] + data
            if not is_last and (last := _LAST_EVENT.search(seen)):
                seen, is_last = seen[last.end() :], True
            if is_last and _END_OF_EVENT.search(seen):
                # The rest is read only so that the connection can be used again.
                with suppress(Exception):  # an SDK may have put its own errors in place of HTTPX's
                    async with asyncio.timeout(_GRACE_SECONDS):
                        async for _ in body:
                            pass
                return
