"""Threads for work that grows with a run or with the journal, so that it holds up no other request.

Each has an event loop and a connection of its own: a connection decodes records on its loop, and SQLite's runs one
query at a time.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any, Concatenate, ParamSpec, TypeVar

from durable.runtime.connection import Connection, connect

P = ParamSpec("P")
T = TypeVar("T")

_MOST = 8


class _Lane:
    """Its loop runs only while it has work, in whichever thread has taken it."""

    def __init__(self, journal: str) -> None:
        self._journal = journal
        self._loop = asyncio.new_event_loop()
        self._opened = AsyncExitStack()
        self._connection: Connection | None = None
        self._task: asyncio.Task[Any] | None = None

    def run(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        self._task = task = self._loop.create_task(self._connected(work))
        try:
            return self._loop.run_until_complete(task)
        finally:
            self._task = None

    async def _connected(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        self._connection = self._connection or await self._opened.enter_async_context(connect(self._journal))
        return await work(self._connection)

    def interrupt(self) -> None:
        """From any thread. The work may be waiting for a database that is out of reach."""
        if task := self._task:
            self._loop.call_soon_threadsafe(task.cancel)

    def close(self) -> None:
        try:
            self._loop.run_until_complete(self._opened.aclose())
        finally:
            self._loop.close()


class Lanes:
    def __init__(self, journal: str) -> None:
        self._threads = ThreadPoolExecutor(_MOST, "durable-web")
        self._all = [_Lane(journal) for _ in range(_MOST)]
        self._idle = list(self._all)

    async def run(
        self, work: Callable[Concatenate[Connection, P], Awaitable[T]], *args: P.args, **options: P.kwargs
    ) -> T:
        def in_a_lane() -> T:
            lane = self._idle.pop()  # the one used last, so that few are ever opened
            try:
                return lane.run(lambda connection: work(connection, *args, **options))
            finally:
                self._idle.append(lane)

        return await asyncio.wrap_future(self._threads.submit(in_a_lane))

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        for lane in self._all:
            lane.interrupt()
        self._threads.shutdown(cancel_futures=True)
        for lane in self._all:
            lane.close()
