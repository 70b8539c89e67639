"""A `gather`, or a question's task, needs no `await` to start. Without one, the workflow goes on beside it.

It is judged once, when the task that made it first waits. That point is the same live and on replay.
"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from functools import cache, partial
from inspect import CO_GENERATOR
from types import CodeType, FrameType
from typing import Any

from durable.replay.calls import QUESTIONS, Place
from durable.replay.describe import located
from durable.replay.stacks import awaiting, is_machinery
from durable.replay.uses import call_site, final_use, is_endless, is_only_tested, is_taken_for_an_answer
from sandbox import Task

_ASYNCIO = vars(asyncio.tasks)
_MAKERS = frozenset({"gather", "shield", "create_task", "ensure_future", "_ensure_future"})
_SIGNALS = ("asyncio.queues", "asyncio.locks", "anyio.streams", "anyio._backends")


class _Suspect:
    def __init__(self, future: asyncio.Future[Any], name: str, frame: FrameType, is_other: bool) -> None:
        self.future, self.name, self._is_other = future, name, is_other
        self.place: Place = frame.f_code.co_filename, frame.f_lineno
        self.use = final_use(frame)
        self.is_tested = False
        self.code = frame.f_code
        self._maker = asyncio.current_task()
        self._kind = type(future)
        future.__class__ = _watched(self._kind)
        _suspects[id(future)] = self

    def judge(self) -> None:
        future = self.future
        future.__class__ = self._kind
        del _suspects[id(future)]
        loop: Any = future.get_loop()
        if loop.closing or self._is_heeded() or not self._is_mistake():
            return
        loop.host.violation = loop.host.violation or RuntimeError(
            f"asyncio.{self.name}(){located(*self.place)} is never awaited, so the run would go on without "
            "waiting for it. Put `await` before it, or keep it and await it later."
        )

    def _is_heeded(self) -> bool:
        future: Any = self.future
        is_cancelled = future.cancelling() if isinstance(future, Task) else future._cancel_requested
        # `shield` adds a callback of its own, and so does `gather` from Python 3.14 on.
        waiters = [
            callback
            for callback, _ in future._callbacks or ()
            if not (isinstance(callback, partial) and callback.func is _ASYNCIO.get("_discard_awaited_by"))
        ]
        return bool(is_cancelled or (waiters and self.name != "shield"))

    def _is_mistake(self) -> bool:
        maker = self._maker
        if maker and maker.done() and (maker.cancelled() or maker._exception):
            return False  # that error is the one to tell
        if self._is_other:  # if it has been passed on, something else may await it
            frames = awaiting(self.future.get_coro())  # type: ignore[attr-defined]
            return self.use in ("dropped", "wasted") or any(_is_question(frame.f_code) for frame in frames)
        if self.is_tested:
            return True
        if self.use not in ("dropped", "wasted"):
            return False
        members = list(_members(self.future))
        if any(map(_is_call, members)):
            return True
        # The user's own coroutines may be meant to work in the background, or to serve a queue.
        return not (maker and _waits_for_a_signal(maker)) and any(map(_is_at_work, members))


_suspects: dict[int, _Suspect] = {}


def watch(future: asyncio.Future[Any], frame: FrameType) -> None:
    """`frame` has called for a new task, or for the future of a `gather`."""
    name = ""
    while frame.f_globals is _ASYNCIO and frame.f_code.co_name in _MAKERS and frame.f_back:
        name, frame = frame.f_code.co_name, frame.f_back
    if name == "gather" and isinstance(future, Task):
        return  # it is a member
    if is_machinery(frame.f_code.co_filename) or call_site(frame)[1] == "awaited":
        return
    # Any other task may be meant to work in the background.
    is_other = isinstance(future, Task) and not _is_question(_code(future))
    if not is_other or is_taken_for_an_answer(frame.f_code, frame.f_lasti):
        future.get_loop().call_soon(_Suspect(future, name or "create_task", frame, is_other).judge)


@cache
def _watched(kind: type[Any]) -> type[Any]:
    class Watched(kind):  # type: ignore[misc]
        __slots__ = ()

        def __bool__(self) -> bool:
            suspect, frame = _suspects[id(self)], sys._getframe(1)
            if not is_machinery(frame.f_code.co_filename):
                suspect.is_tested |= is_only_tested(frame, is_maker=frame.f_code is suspect.code)
            return True

        def __iter__(self) -> Any:
            # As in `any(results)`, which is true at once. A generator may await it with `yield from`.
            _suspects[id(self)].is_tested |= not sys._getframe(1).f_code.co_flags & CO_GENERATOR
            return super().__iter__()

    Watched.__name__ = kind.__name__
    return Watched


def _members(future: asyncio.Future[Any]) -> Iterator[Task[Any]]:
    if isinstance(future, Task):
        yield future
    for child in getattr(future, "_children", ()):
        yield from _members(child)


def _code(task: Task[Any]) -> CodeType | None:
    return getattr(task.get_coro(), "cr_code", None)


def _is_question(code: CodeType | None) -> bool:
    return code is not None and code.co_name in QUESTIONS and is_machinery(code.co_filename)


def _is_call(task: Task[Any]) -> bool:
    frame = next(awaiting(task.get_coro()), None)
    return frame is not None and frame.f_globals.get("__name__", "").startswith("durable.")


def _is_at_work(task: Task[Any]) -> bool:
    frames = list(awaiting(task.get_coro()))
    if not frames or any(
        is_endless(frame.f_code) for frame in frames if not is_machinery(frame.f_code.co_filename)
    ):
        return False
    return frames[-1].f_code is not asyncio.sleep.__code__ and not _waits_for_a_signal(task)


def _waits_for_a_signal(task: asyncio.Task[Any]) -> bool:
    frames = list(awaiting(task.get_coro()))
    return bool(frames) and frames[-1].f_globals.get("__name__", "").startswith(_SIGNALS)
