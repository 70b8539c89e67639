"""The runtime's own tasks on the host's loop."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextvars import Context
from typing import Any, TypeVar

T = TypeVar("T")


def start_task(
    work: Coroutine[Any, Any, T],
    *,
    loop: asyncio.AbstractEventLoop | None = None,
    name: str | None = None,
    context: Context | None = None,
) -> asyncio.Task[T]:
    """It begins on a later turn. The loop's task factory might begin it at once, in the middle of a step."""
    return asyncio.Task(work, loop=loop, name=name, context=context)


async def result_of(future: asyncio.Future[T]) -> T:
    """Like `asyncio.shield`, which from Python 3.14 logs the failure of what nobody waits for any more."""
    if not future.done():
        await asyncio.wait([future])
    return future.result()
