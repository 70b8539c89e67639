"""Calls that share a commit begin together. In lockstep they would all compute, and then all wait."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

_WIDEST = 0.002
"""About the processor time of one request."""


class Stagger:
    """Spreads the requests over the time that one takes, so it never holds down their rate."""

    def __init__(self) -> None:
        self._next = 0.0
        self._fastest = 0.05
        self._count = 0

    @asynccontextmanager
    async def request(self) -> AsyncIterator[None]:
        self._count += 1
        try:
            now = anyio.current_time()
            start = max(now, self._next)
            self._next = start + min(_WIDEST, self._fastest / self._count)
            if start > now:
                await anyio.sleep(start - now)
            yield
            self._fastest = min(self._fastest, anyio.current_time() - start)
        finally:
            self._count -= 1
