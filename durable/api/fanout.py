"""Tasks that start from one point and are joined at another: what `parallel` and `race` are made of."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from contextvars import copy_context
from typing import Any

from durable.api.retry import check_number
from durable.api.scopes import NEAR
from durable.api.shielding import anyio_shield
from durable.replay.passes import current_pass
from durable.replay.stacks import caller
from sandbox import STRAND, Strand

_NOTED = 5


class FanOut:
    def __init__(self, decides: Callable[[bool], bool] | None = None) -> None:
        """`decides(succeeded)` says whether an item's end is the end of all."""
        self.results: list[Any] = []
        self.errors: dict[int, BaseException] = {}
        self.winner: int | None = None
        self._decides = decides
        self._pass = current_pass()
        self._loop = asyncio.get_running_loop()
        self._origin = STRAND.get().fork() if self._pass else None
        self._seen = -1
        self._context = copy_context()
        self._context.run(NEAR.set, caller() or NEAR.get())
        self._running: dict[int, tuple[asyncio.Task[None], Awaitable[Any]]] = {}
        self._slot: asyncio.Future[Any] | None = None
        self._join: asyncio.Future[None] | None = None

    async def run(self, awaitables: Iterable[Awaitable[Any]], limit: int | None = None) -> None:
        try:
            if limit is not None:
                check_number("limit", limit, whole=True)
                if self._pass and isinstance(awaitables, (list, tuple)):
                    self._pass.unawaited.hand_over(awaitables)
            try:
                for awaitable in awaitables:
                    self._spawn(awaitable)
                    if limit and len(self._running) >= limit:
                        await self._free_slot()
            except Exception:
                await self._joined()  # what has started is paid for
                raise
            await self._joined()
        except asyncio.CancelledError:
            self._cancel_all()
            await self._unwound()
            raise
        finally:
            if isinstance(awaitables, (list, tuple)):
                for unstarted in awaitables[len(self.results) :]:
                    _discard(unstarted)
            if self._origin:
                STRAND.get(self._origin).see(self._seen)

    def _spawn(self, awaitable: Awaitable[Any]) -> None:
        index = len(self.results)
        if not inspect.isawaitable(awaitable):
            hint = ": call it, as in f(x)" if callable(awaitable) else ". Is its function an @activity?"
            raise TypeError(f"item {index} is a {type(awaitable).__name__}, which cannot be awaited{hint}")
        self.results.append(None)
        item, context = self._item(index, awaitable), self._context.copy()
        task: asyncio.Task[None]
        if origin := self._origin:
            # However late it is drawn, an item comes after what the fan-out came after, and nothing else.
            task = origin.loop.spawn(
                item, Strand(origin.loop, origin.after, origin.seen, origin.handling), context
            )
        else:
            task = self._loop.create_task(item, context=context)
        self._running[index] = task, awaitable

    async def _item(self, index: int, awaitable: Awaitable[Any]) -> None:
        try:
            self.results[index] = await awaitable
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            self.results[index] = self.errors[index] = error
        self._ended(index)
        if self._decides and self.winner is None and self._decides(index not in self.errors):
            self.winner = index
            self._cancel_all()

    def _ended(self, index: int) -> None:
        del self._running[index]
        if self._origin:
            self._seen = max(self._seen, STRAND.get().seen)
        waiter = self._slot or (None if self._running else self._join)
        if waiter and not waiter.done():
            waiter.set_result(None)

    def _cancel_all(self) -> None:
        if self._pass:
            self._pass.unawaited.excuse()
        for index, (task, awaitable) in list(self._running.items()):
            task.cancel()
            if inspect.getcoroutinestate(task.get_coro()) == inspect.CORO_CREATED:  # type: ignore[arg-type]
                _discard(awaitable)
                self._ended(index)

    async def _free_slot(self) -> None:
        slot = self._slot = self._loop.create_future()
        if self._origin:
            self._origin.loop.throttles.add(slot)
        try:
            await slot
        finally:
            self._slot = None

    async def _joined(self) -> None:
        if self._running:
            self._join = self._loop.create_future()
            await self._join

    async def _unwound(self) -> None:
        with anyio_shield():
            await self._joined()

    def first_error(self) -> BaseException:
        """The error of the earliest item, with the others noted on it."""
        (index, first), *others = sorted(self.errors.items())
        if others:
            lines = [f"  item {i}: {type(error).__name__}: {error}"[:200] for i, error in others[:_NOTED]]
            lines += ["  ..."] * (len(others) > _NOTED)
            first.add_note("\n".join([f"This was item {index}; {len(others)} more failed:", *lines]))
            if self._pass:
                self._pass.siblings.append((first, [error for _, error in others]))
        return first


def _discard(awaitable: object) -> None:
    if inspect.iscoroutine(awaitable):
        awaitable.close()
    elif isinstance(awaitable, asyncio.Future):
        awaitable.cancel()
