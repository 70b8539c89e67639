"""A missing `await` fails the run. Python would only warn, and the workflow go on as if the call were made."""

from __future__ import annotations

import asyncio
import dis
import gc
import inspect
import sys
import warnings
from collections.abc import Iterable
from types import CoroutineType, FrameType
from typing import TYPE_CHECKING, Any

from durable.replay.calls import BODIES, TIMERS, Call, Place
from durable.replay.describe import located
from durable.replay.forgotten import forgotten_in, has_not_begun
from durable.replay.stacks import awaiting, is_machinery, users_frames
from durable.replay.unheeded import watch
from durable.replay.uses import TESTS, call_site, is_in_all_or_any, may_catch
from sandbox import STRAND, Loop, Strand

if TYPE_CHECKING:
    from durable.replay.passes import Pass


class Unawaited:
    """The coroutines of one pass that never began, apart from those that were closed or cancelled."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        loop.on_future = watch
        self._questions: dict[CoroutineType[Any, Any, Any], Place | None] = {}
        self._lost: RuntimeError | None = None
        self._lost_by: asyncio.Task[Any] | None = None
        self._stillborn: set[Strand] = set()
        self._excused_in: object = False

    @property
    def _pass(self) -> Pass:
        return self._loop.host  # type: ignore[return-value]  # (holding it here would be a cycle)

    def made(self, coroutine: CoroutineType[Any, Any, Any], frame: FrameType, *, is_question: bool) -> None:
        """`frame` has called for it. A question guards what follows, so it must be put before another call starts."""
        place, use = call_site(frame)
        if is_question and use not in ("awaited", "handed on"):
            self._questions[coroutine] = place
        elif use == "wasted":
            self._pass.violation = self._pass.violation or _never_awaited(coroutine, place)

    def finds_forgotten(self, frame: FrameType) -> bool:
        """In the running task from `frame` outward, and in the workflow's own, which may be waiting for it."""
        this = self._pass
        if self._loop.closing or not (task := asyncio.current_task(self._loop)):
            return False
        frames = [*users_frames(frame), *(() if task is this.main else awaiting(this.main.get_coro()))]
        if coroutine := next(forgotten_in(frames, after_failure=self._excused_in is not False), None):
            this.violation = this.violation or _never_awaited(coroutine, _place_of(coroutine))
        return coroutine is not None

    def workflow_returns(self) -> None:
        """A task that it has only just made will never get to its first call."""
        for task in self._loop.tasks.values():
            if has_not_begun(task.get_coro()):
                self._stillborn.add(task.strand)

    def hand_over(self, awaitables: Iterable[object]) -> None:
        """To a fan-out, which will begin them when it has room."""
        for awaitable in awaitables if self._questions else ():
            if inspect.iscoroutine(awaitable):
                self._questions.pop(awaitable, None)

    def excuse(self, call: Call | None = None) -> None:
        """A failure or a cancellation is unwinding the workflow, which rightly drops what it had not come to."""
        self._excused_in = self._pass.matcher.delivering
        if call and call.action.kind in ("ask", "approve"):
            self._questions.clear()

    def dropped(self, coroutine: CoroutineType[Any, Any, Any], frame: FrameType) -> None:
        this, code = self._pass, frame.f_code
        instruction = dis.opname[code.co_code[frame.f_lasti]]
        is_written = frame.f_lineno is not None  # else it is the interpreter's own clean-up after an error
        is_users = is_written and not is_machinery(code.co_filename)
        if is_users and (instruction.startswith(("POP_TOP", *TESTS)) or is_in_all_or_any(frame)):
            this.violation = this.violation or _never_awaited(coroutine, (code.co_filename, frame.f_lineno))
        elif not self._lost and self._excused_in is not this.matcher.delivering and not _may_be_meant(frame):
            # An error may be on its way up, and must not be hidden. So this waits until that is ruled out.
            self._lost = _never_awaited(coroutine, _place_of(coroutine))
            self._lost_by = asyncio.current_task(self._loop)

    def fault(self) -> RuntimeError | None:
        """To be asked when no task can move, before the held calls start."""
        if not (self._questions or self._lost or self._stillborn):
            return None
        main = self._pass.main
        if main.done():
            if main.cancelled() or main.exception():
                return None
            return self._unasked() or self._lost or self._left_behind()
        is_due = any(
            isinstance(item, Call) and item.action.kind in BODIES for item in self._pass.matcher.held
        )
        if not is_due:
            return None
        return self._unasked() or (self._lost if self._lost_by and _goes_on(self._lost_by) else None)

    def _left_behind(self) -> RuntimeError | None:
        for call in self._pass.matcher.wanted():
            if call.strand in self._stillborn and call.action.kind not in TIMERS:
                return RuntimeError(
                    f"{call.action.name}(){located(*call.place)} is in a task that the workflow made and then "
                    "returned, so it did nothing. Put `await` before the gather, or await the task."
                )
        return None

    def _unasked(self) -> RuntimeError | None:
        questions, self._questions = self._questions, {}
        for question, place in questions.items():
            if has_not_begun(question):
                question.close()
                return RuntimeError(
                    f"{_named(question, place)} has not been awaited, so the run would go on with nobody asked. "
                    f"Write `await {question.__name__}(...)`, or give it to `asyncio.create_task` to ask meanwhile."
                )
        return None


def _may_be_meant(frame: FrameType | None) -> bool:
    """Whether it may have been dropped by an error that will be caught, or by closing the coroutine that held it."""
    if frame and "close" in frame.f_code.co_names:
        return True
    return any(may_catch(each.f_code) for each in users_frames(frame))


def _goes_on(task: asyncio.Task[Any]) -> bool:
    """Whether it waits with no error in hand. Only the collector is told of one that a coroutine is handling."""
    coroutine: Any = task.get_coro()
    while coroutine is not None:
        if any(isinstance(held, BaseException) for held in gc.get_referents(coroutine)):
            return False
        coroutine = getattr(coroutine, "cr_await", None)
    return not task.done()


def _place_of(coroutine: CoroutineType[Any, Any, Any]) -> Place | None:
    is_ours = is_machinery(coroutine.cr_code.co_filename)
    return inspect.getcoroutinelocals(coroutine).get("place") if is_ours else None


def _named(coroutine: CoroutineType[Any, Any, Any], place: Place | None) -> str:
    return f"{coroutine.__qualname__.rpartition('<locals>.')[2]}(){located(*place) if place else ''}"


def _never_awaited(coroutine: CoroutineType[Any, Any, Any], place: Place | None) -> RuntimeError:
    return RuntimeError(
        f"{_named(coroutine, place)} is never awaited, so it did nothing. "
        "Put `await` before it, or `.close()` one that you do not need."
    )


def _notice(coroutine: CoroutineType[Any, Any, Any]) -> None:
    strand = STRAND.get(None)
    # The garbage collector marks an object before it finalizes it. What it frees may be anyone's.
    if strand and not strand.loop.closing and not gc.is_finalized(coroutine):
        strand.loop.host.unawaited.dropped(coroutine, sys._getframe(1))  # type: ignore[attr-defined]
    if coroutine.cr_origin:
        _warn(coroutine)
    else:  # Python's own function would now blame this line
        message = f"coroutine '{coroutine.__qualname__}' was never awaited"
        warnings.warn(message, RuntimeWarning, stacklevel=2, source=coroutine)


# The interpreter looks this function up for each coroutine that is freed unstarted, so no call pays for the check.
_warn = vars(warnings)["_warn_unawaited_coroutine"]
vars(warnings)["_warn_unawaited_coroutine"] = _notice
