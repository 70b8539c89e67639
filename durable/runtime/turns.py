"""A turn of the host's loop costs a system call and as much Python as a whole step. These save idle ones."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_UNKNOWN = (None, None)  # a loop that is not asyncio's own always takes its turn


def outside_task(loop: asyncio.AbstractEventLoop, fn: Callable[[], T]) -> T:
    """Call it as a plain callback would be called, so that it may step other tasks."""
    if (task := asyncio.current_task(loop)) is None:
        return fn()
    asyncio._leave_task(loop, task)
    try:
        return fn()
    finally:
        asyncio._enter_task(loop, task)


def waiting_callbacks(loop: asyncio.AbstractEventLoop) -> int:
    return len(getattr(loop, "_ready", _UNKNOWN))


def run_only_callback(loop: Any) -> None:
    """For one that the caller has just scheduled. Other threads can only add behind it."""
    loop._ready.popleft()._run()
