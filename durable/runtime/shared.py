"""Things that activities share, such as a client: each opened once, and closed with the Runtime."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager
from contextvars import Context
from typing import Any, TypeVar

from durable.api.shielding import to_its_end
from durable.runtime.tasks import result_of, start_task

T = TypeVar("T")


class Shared:
    def __init__(self) -> None:
        self._opened: dict[Hashable, asyncio.Future[Any]] = {}
        self._holders: dict[asyncio.Task[None], asyncio.Future[Any]] = {}
        self._closing = asyncio.Event()

    async def get(self, key: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        if (opened := self._opened.get(key)) is None:
            opened = self._opened[key] = asyncio.get_running_loop().create_future()
            # A context manager must be left by the task that entered it, and that outlives any one call.
            self._holders[start_task(self._hold(key, opener, opened), context=Context())] = opened
        value: T = await result_of(opened)
        return value

    async def _hold(
        self,
        key: Hashable,
        opener: Callable[[], AbstractAsyncContextManager[Any]],
        opened: asyncio.Future[Any],
    ) -> None:
        try:
            async with opener() as value:
                opened.set_result(value)
                await self._closing.wait()
        except Exception as error:
            if opened.done():
                raise
            opened.set_exception(error)
            opened.exception()  # whoever asked may have been cancelled since
        finally:
            del self._opened[key]  # a later call may try again
            opened.cancel()

    async def close(self) -> None:
        self._closing.set()
        for holder, opened in self._holders.items():
            if not opened.done():
                holder.cancel()
        if self._holders:
            await to_its_end(asyncio.wait(self._holders))
        if errors := [
            error for holder in self._holders if not holder.cancelled() and (error := holder.exception())
        ]:
            raise errors[0]
