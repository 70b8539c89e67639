"""Chunks of a chat completion that have arrived together, as one.

The libraries build several objects for each chunk, and give up the loop after it. So a host that has fallen
behind would fall further. Nothing is held back, and whatever is more than plain text is left as it is.
"""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

import httpx2
import msgspec

_DATA, _END = b"data: ", b"\n\n"


class _Delta(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    role: str | None = None
    content: str | None = None
    refusal: None = None


class _Choice(msgspec.Struct, forbid_unknown_fields=True):
    index: int
    delta: _Delta
    finish_reason: str | None = None
    logprobs: None = None


class _Chunk(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    object: str
    created: int
    model: str
    choices: list[_Choice]
    usage: dict[str, Any] | None = None
    service_tier: str | None = None
    system_fingerprint: str | None = None
    obfuscation: str | None = None
    """Padding."""

    def absorb(self, later: _Chunk) -> bool:
        if self.usage or len(self.choices) != 1 or len(later.choices) > 1 or self._head() != later._head():
            return False
        ours = self.choices[0]
        for theirs in later.choices:
            if ours.finish_reason or ours.index != theirs.index:
                return False
            if theirs.delta.content is not None:
                ours.delta.content = (ours.delta.content or "") + theirs.delta.content
            ours.finish_reason = theirs.finish_reason
        self.usage = later.usage
        return True

    def _head(self) -> tuple[Any, ...]:
        return self.id, self.model, self.service_tier, self.system_fingerprint


_decode = msgspec.json.Decoder(_Chunk).decode


def _read(event: bytes) -> _Chunk | bytes:
    try:
        return _decode(event[len(_DATA) :]) if event.startswith(_DATA) else event
    except ValueError:
        return event


def joined(data: bytes) -> bytes:
    """`data` may begin and end in the middle of an event."""
    *whole, rest = data.split(_END)
    if len(whole) < 2:
        return data
    events: list[_Chunk | bytes] = []
    for event in map(_read, whole):
        last = events[-1] if events else None
        if not (isinstance(last, _Chunk) and isinstance(event, _Chunk) and last.absorb(event)):
            events.append(event)
    written = (each if isinstance(each, bytes) else _DATA + msgspec.json.encode(each) for each in events)
    return _END.join([*written, rest])


class Joined(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for data in self._stream:
            yield joined(data)

    async def aclose(self) -> None:
        await self._stream.aclose()
