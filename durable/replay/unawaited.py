"""A missing `await` fails the run. Python would only warn, and the workflow go on as if the call were made."""

from __future__ import annotations

import dis
import gc
import inspect
import sys
import warnings
from collections.abc import Iterable
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from durable.replay.calls import BODIES, Call, Place
from durable.replay.describe import located
from durable.replay.stacks import is_machinery
from sandbox import STRAND, Loop

if TYPE_CHECKING:
    from durable.replay.passes import Pass

_DISCARDING = ("POP_TOP", "POP_JUMP", "JUMP_IF", "TO_BOOL", "UNARY_NOT")
"""The instructions that drop a value, or only test its truth."""


class Unawaited:
    """The coroutines of one pass that never began, apart from those that were closed or cancelled."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._questions: dict[CoroutineType[Any, Any, Any], Place | None] = {}
        self._lost: RuntimeError | None = None
        self._excused_in: object = False

    @property
    def _pass(self) -> Pass:
        return self._loop.host  # type: ignore[return-value]  # (holding it here would be a cycle)

    def expect(self, question: CoroutineType[Any, Any, Any], place: Place | None) -> None:
        """A question guards what follows it, so it must have been put before another call starts."""
        self._questions[question] = place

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

    def dropped(self, coroutine: CoroutineType[Any, Any, Any], instruction: str, place: Place) -> None:
        this = self._pass
        if instruction.startswith(_DISCARDING) and not is_machinery(place[0]):
            this.violation = this.violation or _never_awaited(coroutine, place)
        elif self._excused_in is not this.matcher.delivering and instruction != "POP_EXCEPT":
            # An error may be on its way up, and must not be hidden. So this counts only against a success.
            self._lost = self._lost or _never_awaited(coroutine, None)

    def fault(self) -> RuntimeError | None:
        """To be asked when no task can move, before the held calls start."""
        if not self._questions and not self._lost:
            return None
        main = self._pass.main
        if main.done():
            if main.cancelled() or main.exception():
                return None
            return self._unasked() or self._lost
        is_due = any(
            isinstance(item, Call) and item.action.kind in BODIES for item in self._pass.matcher.held
        )
        return self._unasked() if is_due else None

    def _unasked(self) -> RuntimeError | None:
        questions, self._questions = self._questions, {}
        for question, place in questions.items():
            if inspect.getcoroutinestate(question) == inspect.CORO_CREATED:
                question.close()
                return RuntimeError(
                    f"{_named(question, place)} has not been awaited, so the run would go on with nobody asked. "
                    f"Write `await {question.__name__}(...)`, or give it to `asyncio.create_task` to ask meanwhile."
                )
        return None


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
        frame = sys._getframe(1)
        code, this = frame.f_code, strand.loop.host
        instruction = dis.opname[code.co_code[frame.f_lasti]]
        this.unawaited.dropped(coroutine, instruction, (code.co_filename, frame.f_lineno))  # type: ignore[attr-defined]
    if coroutine.cr_origin:
        _warn(coroutine)
    else:  # Python's own function would now blame this line
        message = f"coroutine '{coroutine.__qualname__}' was never awaited"
        warnings.warn(message, RuntimeWarning, stacklevel=2, source=coroutine)


# The interpreter looks this function up for each coroutine that is freed unstarted, so no call pays for the check.
_warn = vars(warnings)["_warn_unawaited_coroutine"]
vars(warnings)["_warn_unawaited_coroutine"] = _notice
