"""Which task of a trial pass is which in the real one.

A task is known by its number among its spawner's tasks, and by its spawner's ancestry. New results may lead to more or
fewer tasks than the trial saw, so one that follows from a new result has the number 0, which stands for any.
"""

from __future__ import annotations

from collections.abc import Coroutine, Iterator
from contextvars import Context
from typing import Any, TypeVar

from sandbox import STRAND, Loop, Strand, Task
from sandbox.loop import Host

T = TypeVar("T")

Ancestry = tuple[int, ...]

_GENERATIONS = 32
"""Tasks that spawn each other without end must not get ever dearer."""


class ResumingLoop(Loop):
    """It gives each task its ancestry, which a new run has no use for."""

    def __init__(self, host: Host, first_new: int) -> None:
        super().__init__(host)
        self._first_new = first_new

    def spawn(
        self, coro: Coroutine[Any, Any, T], strand: Strand, context: Context, name: str | None = None
    ) -> Task[T]:
        spawner = STRAND.get(self._root)
        number = spawner.spawned + 1 if strand.seen < self._first_new else 0
        strand.ancestry = (*getattr(spawner, "ancestry", ()), number)[:_GENERATIONS]
        return super().spawn(coro, strand, context, name)


def likenesses(in_trial: Ancestry) -> Iterator[Ancestry]:
    """What the same task may have in the real pass."""
    return (in_trial[:known] + (0,) * (len(in_trial) - known) for known in range(1, len(in_trial) + 1))
